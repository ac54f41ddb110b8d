// A kernel and a Lua script take turns on one buffer and one stream, with no copy and no synchronisation between them.
// The kernel lets snow fall on a ridge. The script is the wind, which fills each hollow to near the height upwind.
//
//   cuda_simulation [own | legacy | per-thread]
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <cuda_runtime.h>
#include <gpulua.h>
#include <lua.hpp>

namespace {

constexpr int CELLS = 1000003, STEPS = 50, SLOPE = 3, THREADS = 256;

// Each operation writes its own operand, and so works in place. None can fault, so none waits for the GPU.
constexpr char SCRIPT[] = R"(
  local depth, slope = ...
  gpu.device(depth.device)
  local cells = gpu.range(1, #depth, 1, "i32")
  local function tilt(height, cell) return height + cell * slope end
  local function level(height, cell) return height - cell * slope end
  return function()
    gpu.map(tilt, depth, cells, {out = depth})
    depth:scan("max", {out = depth})
    gpu.map(level, depth, cells, {out = depth})
  end
)";

__host__ __device__ int snowfall(int cell, int step) { return (cell * 2654435761U + step * 40503U) >> 28; }

__global__ void snow(int *depth, int step) {
  int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell < CELLS) depth[cell] += snowfall(cell, step);
}

[[noreturn]] void fail(const char *message) {
  std::fprintf(stderr, "%s\n", message);
  std::exit(EXIT_FAILURE);
}

void check(gpulua_status status) {
  if (status != GPULUA_OK) fail(gpulua_error_message());
}

void check(cudaError_t error) {
  if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

void free_buffer(void *buffer) { check(cudaFree(buffer)); }

std::vector<int> simulate(cudaStream_t stream) {
  int *depth;
  check(cudaMalloc(&depth, CELLS * sizeof *depth));
  check(cudaMemsetAsync(depth, 0, CELLS * sizeof *depth, stream));
  check(gpulua_attach_stream(stream, GPULUA_CURRENT_DEVICE));

  gpulua_memory memory = GPULUA_MEMORY_DEFAULTS;
  memory.data = depth;
  memory.length = CELLS;
  memory.type = GPULUA_I32;
  memory.device = GPULUA_CURRENT_DEVICE;
  gpulua_array *array;
  check(gpulua_wrap(stream, &memory, free_buffer, depth, &array));

  lua_State *L = luaL_newstate();
  if (!L) fail("out of memory");
  luaL_openlibs(L);
  check(gpulua_open(L, nullptr));
  lua_setglobal(L, "gpu");
  if (luaL_loadstring(L, SCRIPT)) fail(lua_tostring(L, -1));
  check(gpulua_push(L, array));
  lua_pushinteger(L, SLOPE);
  if (lua_pcall(L, 2, 1, 0)) fail(lua_tostring(L, -1));

  for (int step = 0; step < STEPS; step++) {
    check(gpulua_acquire(stream, array, GPULUA_READ_WRITE, nullptr));
    snow<<<(CELLS + THREADS - 1) / THREADS, THREADS, 0, stream>>>(depth, step);
    check(cudaGetLastError());
    check(gpulua_release(stream, array));

    lua_pushvalue(L, -1);
    if (lua_pcall(L, 0, 0, 0)) fail(lua_tostring(L, -1));
  }

  std::vector<int> result(CELLS);
  check(gpulua_acquire(stream, array, GPULUA_READ, nullptr));
  check(cudaMemcpyAsync(result.data(), depth, CELLS * sizeof *depth, cudaMemcpyDeviceToHost, stream));
  check(gpulua_release(stream, array));
  check(cudaStreamSynchronize(stream));

  lua_close(L);
  gpulua_drop(array); // the last reference, so free_buffer runs here
  check(gpulua_detach_stream(GPULUA_CURRENT_DEVICE));
  return result;
}

std::vector<int> simulate_on_host() {
  std::vector<int> depth(CELLS);
  for (int step = 0; step < STEPS; step++)
    for (int cell = 0; cell < CELLS; cell++)
      depth[cell] = std::max(depth[cell] + snowfall(cell, step), cell ? depth[cell - 1] - SLOPE : 0);
  return depth;
}

} // namespace

int main(int count, char **words) {
  std::string kind = count > 1 ? words[1] : "own";
  if (kind != "own" && kind != "legacy" && kind != "per-thread") fail("the stream is own, legacy or per-thread");
  cudaStream_t stream = kind == "legacy" ? cudaStreamLegacy : cudaStreamPerThread;
  if (kind == "own") check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  std::vector<int> depth = simulate(stream);
  if (kind == "own") check(cudaStreamDestroy(stream));

  if (depth != simulate_on_host()) fail("the depths differ from a plain loop's");
  std::printf("%d steps on the %s stream agree with a plain loop\n", STEPS, kind.c_str());
}
