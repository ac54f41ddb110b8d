local check = require "spec.support.check"
local support = require "spec.support"
local gpu = support.gpu
local fails = support.fails

local SAXPY = [[
__global__ void saxpy(float a, const float *__restrict__ x, float *y, long long n) {
  long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}]]
local ARGS = {"f32", "f32[]", "out f32[]", "i64"}
local SMALL = {grid = 2, block = 3}

local function define(source, name, args) return gpu.kernel {source = source, name = name, args = args} end
local function new_saxpy() return define(SAXPY, "saxpy", ARGS) end
local function floats(list) return gpu.array(list, "f32") end

describe("gpu.kernel", function()
  it("checks its description", function()
    fails(function() gpu.kernel {name = "saxpy", args = ARGS} end, "'source' must be a string")
    fails(function() gpu.kernel {source = SAXPY, args = ARGS} end, "'name' must be a string")
    fails(function() define(SAXPY, "saxpy") end, "'args' must be a list")
    fails(function() define(SAXPY, "saxpy", {a = "f32"}) end, "'args' must be a list")
    fails(function() define(SAXPY, "saxpy", {"float"}) end, "dtype", "float")
    for _, entry in ipairs {"out f32", "f32[", "in f32[]", "f32[] "} do
      fails(function() define(SAXPY, "saxpy", {entry}) end, "like 'f32', 'f32[]' or 'out f32[]'")
    end
  end)

  it("needs a GPU", function()
    support.contains(support.run {"--device", "cpu", "-e", "gpu.kernel {source = '', name = 'k', args = {}}"}.err,
                     "kernel: CUDA C needs a GPU")
  end)
end)

local it = support.on_cuda

describe("a user's kernel", function()
  it("gives its results, from recipes, views and lists", function()
    local saxpy, y = new_saxpy(), gpu.zeros(4, "f32") + 1
    local x = gpu.range(1, 8):cast "f32"
    saxpy(SMALL, 2, x:slice(3, 6), y, 4)
    check.holds(y, "f32", {7.0, 9.0, 11.0, 13.0})
    saxpy(SMALL, 1, x:slice(8, 1, -2), y, 4)
    check.holds(y, "f32", {15.0, 15.0, 15.0, 15.0})
    saxpy(SMALL, -1, x:slice(1, 4):reshape {2, 2}:transpose(), y, 4)
    saxpy(SMALL, 1, {100, 200}, y:slice(2, 3), 2)
    check.holds(y, "f32", {14.0, 112.0, 213.0, 11.0})
    assert.are.equal("kernel saxpy", tostring(saxpy))
  end)

  it("is compiled once, and a warm call is one launch", function()
    local x, y = floats {1, 2}, floats {0, 0}
    new_saxpy()
    local before = gpu.stats()
    new_saxpy()(SMALL, 1, x, y, 2)
    assert.are.same({before.compiles, before.launches + 1}, {gpu.stats().compiles, gpu.stats().launches})
  end)

  it("writes as any other call does", function()
    local saxpy, y = new_saxpy(), floats {1, 2, 3}
    local old = y * 10
    y[2] = 5
    assert.are.equal(1, y[1])
    saxpy(SMALL, 1, floats {1, 1, 1}, y, 3)
    assert.are.same({2, 6, 4}, {y[1], y[2], y[3]})
    check.holds(old, "f32", {10.0, 20.0, 30.0})
  end)

  it("reads the old values of an array that it also writes", function()
    local saxpy, y = new_saxpy(), gpu.range(1, 7):cast "f32"
    saxpy(SMALL, 1, y:slice(1, 6), y:slice(2, 7), 6)
    check.holds(y, "f32", {1.0, 3.0, 5.0, 7.0, 9.0, 11.0, 13.0})
    saxpy(SMALL, 1, y:slice(2, 7), y:slice(1, 6), 6)
    check.holds(y, "f32", {4.0, 8.0, 12.0, 16.0, 20.0, 24.0, 13.0})
  end)

  it("makes what was known of a map be forgotten", function()
    local spoil = define('extern "C" __global__ void spoil(int *map) { map[1] = 9; }', "spoil", {"out i32[]"})
    local x, map, target = gpu.array {5, 6}, gpu.array({2, 1}, "i32"), gpu.array {0, 0}
    x:gather(map, {out = target})
    spoil({grid = 1, block = 1}, map)
    fails(function() x:gather(map, {out = target}) end, "index 9")
  end)

  it("takes grids and blocks of three dimensions, shared memory, and a template", function()
    local place = define([[
      namespace mine {
      template <class T> __global__ void place(T *out, unsigned char step, bool negates) {
        extern __shared__ int numbers[];
        int count = blockDim.x * blockDim.y * blockDim.z;
        int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
        int block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
        numbers[count - 1 - thread] = block * count + count - 1 - thread;
        __syncthreads();
        out[block * count + thread] = numbers[thread] * (negates ? -step : step);
      }
      }]], "mine::place<short>", {"out i16[]", "u8", "bool"})
    local out, expected = gpu.zeros(720, "i16"), {}
    for i = 1, #out do expected[i] = -3 * (i - 1) end
    place({grid = {2, 3, 2}, block = {5, 4, 3}, shared = 60 << 10}, out, 3, true)
    check.holds(out, "i16", expected)
    fails(function() place(SMALL, out, 256, true) end, "argument 2", "256", "u8")
    fails(function() place(SMALL, out, 1.5, true) end, "argument 2", "1.5")
  end)

  it("does nothing on an empty grid, and takes empty arrays", function()
    local saxpy, y = new_saxpy(), floats {1}
    saxpy({grid = 0, block = 32}, 1, y + 1, y, 1)
    saxpy(SMALL, 1, floats {}, floats {}, 0)
    check.holds(y, "f32", {1.0})
  end)

  it("is in order with the work of other streams", function()
    local saxpy, n = new_saxpy(), 2000
    local x, y, streams = gpu.zeros(n, "f32"):eval(), gpu.zeros(n, "f32"):eval(), {gpu.new_stream(), gpu.new_stream()}
    for _ = 1, 10 do
      do
        local _ <close> = gpu.use(streams[1])
        x:assign(x + 1)
      end
      local _ <close> = gpu.use(streams[2])
      saxpy({grid = 16, block = 128}, 1, x, y, n)
    end
    assert.are.same({55, 55}, {y:min(), y:max()})
  end)

  it("crosses to a task", function()
    local y = floats {1, 2}
    gpu.spawn(function(saxpy, out) saxpy({grid = 1, block = 2}, 2, {3, 4}, out, 2) end, new_saxpy(), y):join()
    check.holds(y, "f32", {7.0, 10.0})
  end)

  it("is recorded in a frame, which works on the present values", function()
    local x, y, z = floats {1, 2, 3}, floats {0, 0, 0}, gpu.zeros(3, "f32")
    local earlier = x + 0
    local frame <close> = gpu.record(function()
      local saxpy = new_saxpy()
      saxpy(SMALL, 1, x * 2, y, 3)
      saxpy(SMALL, 1, y:reverse(), y, 3)
      saxpy(SMALL, 1, y:slice(1, 2), y:slice(2, 3), 2)
      local own = gpu.zeros(3, "f32")
      saxpy(SMALL, 2, earlier, own, 3)
      saxpy(SMALL, -1, {1, 2, 3}, own, 3)
      saxpy(SMALL, 1, own, z, 3)
      x:assign(x + y)
    end)
    support.collect()
    local old = y + 1
    check.holds(earlier, "f32", {1.0, 2.0, 3.0})
    check.holds(y, "f32", {0.0, 0.0, 0.0})
    frame()
    check.holds(y, "f32", {8.0, 16.0, 16.0})
    y[1] = 0
    frame()
    check.holds(y, "f32", {72.0, 176.0, 176.0})
    check.holds(z, "f32", {2.0, 4.0, 6.0})
    check.holds(old, "f32", {1.0, 1.0, 1.0})
  end)

  it("is skipped after a fault in a replay", function()
    local map, y = gpu.array {2, 1}, floats {0, 0}
    local add = define([[
      template <int step> __global__ void add(const float *x, float *y) {
        __shared__ float staged[2];
        staged[threadIdx.x] = x[threadIdx.x];
        __syncthreads();
        y[threadIdx.x] += staged[1 - threadIdx.x] + step;
      }]], "add<10>", {"f32[]", "out f32[]"})
    local frame <close> = gpu.record(function() add({grid = 1, block = 2}, floats {1, 2}:gather(map), y) end)
    frame()
    map[1] = 3
    frame()
    fails(gpu.sync, "index 3")
    check.holds(y, "f32", {11.0, 12.0})
  end)

  it("gets copies of its inputs unless they are const", function()
    local x, y = floats {1, 2}, floats {0, 0}
    local swap = define("__global__ void swap(float *x, float *y) { y[0] = x[1]; x[1] = 9; }", "swap",
                        {"f32[]", "out f32[]"})
    swap({grid = 1, block = 1}, x, y)
    check.holds(y, "f32", {2.0, 0.0})
    check.holds(x, "f32", {1.0, 2.0})
  end)

  it("checks its arguments before any work", function()
    local saxpy, x, y = new_saxpy(), floats {1, 2, 3}, floats {4, 5, 6}
    fails(function() saxpy(2, x, y, 3) end, "a table with 'grid' and 'block'")
    fails(function() saxpy(SMALL, 2, x, y) end, "saxpy takes 4 arguments after the table, and got 3")
    fails(function() saxpy(SMALL, x, x, y, 3) end, "argument 1 must be a number")
    fails(function() saxpy(SMALL, 1e300, x, y, 3) end, "argument 1", "does not fit f32")
    fails(function() saxpy(SMALL, 2, 1, y, 3) end, "argument 2 must be an array")
    fails(function() saxpy(SMALL, 2, x:cast "f64", y, 3) end, "argument 2: the array must be f32, not f64")
    fails(function() saxpy(SMALL, 2, gpu.array {"a"}, y, 1) end, "argument 2: the array must be f32, not text")
    fails(function() saxpy(SMALL, 2, x, {1, 2, 3}, 3) end, "argument 3 must be an array")
    fails(function() saxpy(SMALL, 2, x, y:reverse(), 3) end, "argument 3", "packed")
    fails(function() saxpy(SMALL, 2, x:to "cpu", y, 3) end, "different devices")
    fails(function() saxpy(SMALL, 2, x:to "cpu", y:to "cpu", 3) end, "needs a GPU")
    fails(function() saxpy(SMALL, 2, x:gather {4}, y, 1) end, "index 4")
    for text, shape in pairs {
      ["'block' must be an integer or a list"] = {grid = 1},
      ["'grid' must be an integer or a list"] = {grid = {1, 1, 1, 1}, block = 1},
      ["'grid' must not be negative"] = {grid = -1, block = 1},
      ["'grid' has 4294967297 along x"] = {grid = (1 << 32) + 1, block = 1},
      ["'grid' has 65536 along y"] = {grid = {1, 65536}, block = 1},
      ["'block' has 0 along x"] = {grid = 1, block = 0},
      ["'block' has 2048 threads"] = {grid = 1, block = {64, 32}},
      ["'shared' is 1048576 bytes"] = {grid = 1, block = 1, shared = 1 << 20},
      ["did you mean 'block'"] = {grid = 1, blocks = 1},
    } do
      fails(function() saxpy(shape, 2, x, y, 3) end, text)
    end
    check.holds(y, "f32", {4.0, 5.0, 6.0})
  end)
end)

-- The emulator's driver cannot load what the real NVRTC makes, so that shows as the error of a source that compiled.
for compiler in pairs {["the compiler"] = true, ["the real NVRTC"] = support.has_real_nvrtc() or nil} do
  local function outcome(source, name, args)
    local script = ("print(select(2, pcall(gpu.kernel, {source = %q, name = %q, args = {%s}})))")
      :format(source, name, args)
    return support.output {"-e", script, env = compiler == "the real NVRTC" and support.real_nvrtc_environment() or nil}
  end

  describe(compiler, function()
    it("shows the source's own line", function()
      local message = outcome("__global__ void k(int *x) {\n\n  x[0] = missing;\n}", "k", "'out i32[]'")
      support.contains(message, "k does not compile", "missing")
      assert(message:find "source[(:]3[):]", message)
    end)

    it("refuses a name or 'args' that the source does not have", function()
      local source = "__global__ void k(int n, float *x) {}"
      support.contains(outcome(source, "other", ""), "'other' does not name one __global__ function")
      for args, text in pairs {
        ["'i32'"] = "'args' has a length of 1",
        ["'i64', 'out f32[]'"] = "'args' has i64 for parameter 1, which has another type",
        ["'f32', 'out f32[]'"] = "'args' has f32 for parameter 1",
        ["'i32', 'i64'"] = "'args' has i64 for parameter 2",
        ["'i32', 'out i32[]'"] = "'args' has i32[] for parameter 2",
      } do
        support.contains(outcome(source, "k", args), text)
      end
    end)

    if compiler == "the real NVRTC" or support.real_gpu then
      it("takes templates, vectors and the Toolkit's headers", function()
        local source = [[
          #include <cuda_fp16.h>
          template <int n> __global__ void k(__half a, const float4 *__restrict__ x, __half *y) { y[n] = a; }]]
        support.contains(outcome(source, "k<2>", "'f16', 'f32[]', 'out f16[]'"),
                         support.real_gpu and "kernel k<2>" or "failed to load a kernel")
      end)
    end
  end)
end
