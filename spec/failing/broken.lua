-- spec_failing spec/failing/broken.lua hide|answer ARGUMENT...
-- Breaks the driver or NVRTC so, and gives the error that using a GPU then raises. The CPU must still work.
local how, name, result, value = ...
failing[how](name, tonumber(result), tonumber(value))
local gpu = failing.open()
local ok, message = pcall(function()
  gpu.device "cuda:0"
  return (gpu.array {1, 2} + 1):totable()
end)
assert(not ok, "the GPU worked")
gpu.device "cpu"
assert(gpu.array {1, 2}:sum() == 3)
return message
