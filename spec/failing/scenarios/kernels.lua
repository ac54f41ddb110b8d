local scenarios = {}

local ADD = {
  source = "__global__ void add(const int *x, int *y) { y[threadIdx.x] += x[threadIdx.x]; }",
  name = "add", args = {"i32[]", "out i32[]"},
}

function scenarios.kernels(gpu)
  local y = gpu.array({1, 2, 3}, "i32")
  -- The CPU runs no CUDA C.
  if gpu.device() == "cpu" then return {kept = {y}, function() y:assign(y + y:reverse()) end} end
  local add, frame
  return {
    kept = {y}, late = {y * 2},
    function() add = gpu.kernel(ADD) end,
    function() add({grid = 1, block = 3}, y:reverse(), y) end,
    function() add({grid = 1, block = 3}, y + 1, y) end,
    function() frame = gpu.record(function() add({grid = 1, block = 3}, y:gather {3, 1, 2}, y) end) end,
    function() frame() end,
  }
end

return scenarios
