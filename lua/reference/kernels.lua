return {title = "Kernels in CUDA C", page = "kernels.md", entries = [=[
gpu.kernel(options) -> Kernel
  Compiles a kernel in CUDA C for the current GPU. `k({grid = g, block = b, shared = bytes}, ...)` then launches it, in
  order with all other work. The CPU cannot run one.
  * source: string -- the CUDA C
  * name: string -- of its `__global__` function, such as `"saxpy"` or `"fill<float>"`
  * args: string[] -- for each parameter, a scalar such as `"f32"`, an array that is read, `"f32[]"`, or one that is
    written, `"out f32[]"`
  > twice = {source = "__global__ void twice(int *x) { x[threadIdx.x] *= 2; }", name = "twice", args = {"out i32[]"}}
  > x = gpu.array({1, 2}, "i32")
  > if x.device == "cpu" then x:assign(x * 2) else gpu.kernel(twice)({grid = 1, block = #x}, x) end
  > x    --> i32[2] {2, 4}
]=]}
