// A real-time host. Each frame its own kernel stirs some particles, and then a recorded script moves them and rebuilds
// their neighbour grid. The script is read again whenever it changes; one that fails leaves the last running.
//
//   particles step.lua [FRAMES]
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <thread>
#include <vector>

#include <cuda_runtime.h>
#include <gpulua.h>
#include <lua.hpp>

namespace {

constexpr int COUNT = 10000, CELLS = 64, THREADS = 256, HELD_FRAMES = 20, FRAMES_BETWEEN_LOOKS = 100;

struct Particle {
  float x, y, vx, vy;
  int crowd; // the particles within a cell's width, itself too
};
constexpr int FIELDS = sizeof(Particle) / 4;

__global__ void stir(Particle *particles) {
  int k = blockIdx.x * blockDim.x + threadIdx.x;
  if (k < COUNT && particles[k].y < 0.1F) particles[k].vx += 0.001F;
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

struct World {
  cudaStream_t stream;
  Particle *particles;
  gpulua_array *fields[FIELDS];
  lua_State *L; // with the frame on its stack
};

World create_world() {
  World world;
  std::vector<Particle> start(COUNT);
  std::mt19937 random(1);
  std::uniform_real_distribution<float> place;
  for (Particle &particle : start) particle = {place(random), place(random), 0, 0, 0};
  check(cudaStreamCreateWithFlags(&world.stream, cudaStreamNonBlocking));
  check(cudaMalloc(&world.particles, COUNT * sizeof(Particle)));
  check(cudaMemcpyAsync(world.particles, start.data(), COUNT * sizeof(Particle), cudaMemcpyDefault, world.stream));
  check(gpulua_attach_stream(world.stream, GPULUA_CURRENT_DEVICE));
  for (int k = 0; k < FIELDS; k++) {
    gpulua_memory memory = GPULUA_MEMORY_DEFAULTS;
    memory.data = reinterpret_cast<char *>(world.particles) + 4 * k;
    memory.length = COUNT;
    memory.stride = FIELDS;
    memory.type = 4 * k == offsetof(Particle, crowd) ? GPULUA_I32 : GPULUA_F32;
    memory.device = GPULUA_CURRENT_DEVICE;
    check(gpulua_wrap(world.stream, &memory, nullptr, nullptr, &world.fields[k]));
  }

  // The script is the user's, so it gets a budget.
  gpulua_open_options options = GPULUA_OPEN_DEFAULTS;
  options.confined = 1;
  options.limit_bytes = 64 << 20;
  options.max_tasks = 2;
  world.L = luaL_newstate();
  if (!world.L) fail("out of memory");
  luaL_openlibs(world.L);
  check(gpulua_open(world.L, &options));
  lua_settop(world.L, 0);
  return world;
}

void destroy_world(World &world) {
  lua_close(world.L);
  for (gpulua_array *field : world.fields) gpulua_drop(field);
  check(gpulua_detach_stream(GPULUA_CURRENT_DEVICE));
  check(cudaFree(world.particles));
  check(cudaStreamDestroy(world.stream));
}

void load_script(World &world, const char *path) {
  lua_State *L = world.L;
  int status = luaL_loadfile(L, path);
  if (status == LUA_OK) {
    for (gpulua_array *field : world.fields) check(gpulua_push(L, field));
    lua_pushinteger(L, CELLS);
    status = lua_pcall(L, FIELDS + 1, 1, 0);
  }
  if (status != LUA_OK && lua_gettop(L) == 1) fail(lua_tostring(L, -1));
  std::printf("%s\n", status == LUA_OK ? "the script is recorded" : lua_tostring(L, -1));
  if (lua_gettop(L) == 2) lua_remove(L, status == LUA_OK ? 1 : 2);
  lua_gc(L, LUA_GCCOLLECT);
}

void run_frame(World &world) {
  for (gpulua_array *field : world.fields) check(gpulua_acquire(world.stream, field, GPULUA_READ_WRITE, nullptr));
  stir<<<(COUNT + THREADS - 1) / THREADS, THREADS, 0, world.stream>>>(world.particles);
  for (gpulua_array *field : world.fields) check(gpulua_release(world.stream, field));
  lua_pushvalue(world.L, 1);
  if (lua_pcall(world.L, 0, 0, 0) == LUA_OK) return;
  std::printf("%s\n", lua_tostring(world.L, -1));
  lua_pop(world.L, 1);
}

// The stream is held meanwhile, so a frame that waited for it would never end. Gives the host's seconds for each.
double run_held_frames(World &world) {
  static std::atomic<bool> is_held;
  is_held = true;
  check(cudaLaunchHostFunc(
      world.stream,
      [](void *) {
        while (is_held) std::this_thread::yield();
      },
      nullptr));
  auto start = std::chrono::steady_clock::now();
  for (int frame = 0; frame < HELD_FRAMES; frame++) run_frame(world);
  std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  is_held = false;
  return taken.count() / HELD_FRAMES;
}

size_t free_bytes() {
  size_t free, total;
  check(cudaMemGetInfo(&free, &total));
  return free;
}

// Against all pairs. Rounding may count one at the very edge either way.
bool crowds_are_right(World &world) {
  std::vector<Particle> all(COUNT);
  for (gpulua_array *field : world.fields) check(gpulua_acquire(world.stream, field, GPULUA_READ, nullptr));
  check(cudaMemcpyAsync(all.data(), world.particles, COUNT * sizeof(Particle), cudaMemcpyDefault, world.stream));
  for (gpulua_array *field : world.fields) check(gpulua_release(world.stream, field));
  check(cudaStreamSynchronize(world.stream));
  for (const Particle &one : all) {
    int least = 0, most = 0;
    for (const Particle &other : all) {
      double dx = one.x - other.x, dy = one.y - other.y, widths = (dx * dx + dy * dy) * CELLS * CELLS;
      least += widths < 0.9999;
      most += widths < 1.0001;
    }
    if (one.crowd < least || one.crowd > most) return false;
  }
  return true;
}

} // namespace

int main(int count, char **words) {
  long frames = count > 2 ? std::atol(words[2]) : 100000;
  if (count < 2 || frames < 1) fail("usage: particles step.lua [FRAMES]");
  World world = create_world();
  std::error_code absent; // as it is while some editors save it
  auto seen = std::filesystem::last_write_time(words[1], absent);
  load_script(world, words[1]);
  run_frame(world);
  double host_seconds = run_held_frames(world);

  size_t free_before = free_bytes();
  auto start = std::chrono::steady_clock::now();
  for (long frame = 0; frame < frames; frame++) {
    run_frame(world);
    if (frame % FRAMES_BETWEEN_LOOKS) continue;
    auto written = std::filesystem::last_write_time(words[1], absent);
    if (!absent && written != seen) load_script(world, words[1]);
    if (!absent) seen = written;
  }
  check(cudaStreamSynchronize(world.stream));
  std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::printf("%ld frames of %.1f us, of which the host takes %.1f; the GPU's memory grew by %lld bytes\n", frames,
              1e6 * taken.count() / frames, 1e6 * host_seconds, static_cast<long long>(free_before - free_bytes()));
  if (!crowds_are_right(world)) fail("the counts of neighbours differ from a plain loop's");
  std::printf("the counts of neighbours agree with a plain loop\n");
  destroy_world(world);
}
