// Messages between the ranks. Each step begins with the same meeting, where every rank says whether it goes on, has
// failed or has ended. So a rank that drops out, wherever that is, answers the others' next step, and none is left
// waiting. A failure of MPI itself ends the job, as MPI has it by default.
#include <limits.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include "mpi/native.h"

enum { NOBODY = -1, MAX_FAILURE_BYTES = 4096 };
enum { MAX_MESSAGE_BYTES = 1 << 30 }; // MPI counts in 31 bits

// What a rank says at a meeting, unless it is the number of bytes that it has to share.
enum { FAILED = -1, ENDED = -2 };

// One direction of a transfer with one rank.
typedef struct {
  char *next;
  int64_t bytes_left;
} Route;

static struct {
  MPI_Comm ranks;
  int rank, size, message_bytes;
  pid_t process;
  bool owns_mpi, is_open;
  int ended; // the rank whose end has been met, after which there are no more meetings
  char failure[MAX_FAILURE_BYTES];
  // Allocated at the start, so that nothing can fail between a meeting and its messages.
  int64_t *said;
  int *counts, *offsets;
  Route *routes; // receiving from each rank, then sending to each
  MPI_Request *requests;
  char *shared;
} world = {.ended = NOBODY};

// The first rank that has ended, else the first that has failed, whose message is then in `failure`; or NOBODY.
static int meet(int64_t word, const char *failure) {
  if (world.ended != NOBODY) return world.ended;
  MPI_Allgather(&word, 1, MPI_INT64_T, world.said, 1, MPI_INT64_T, world.ranks);
  int failed = NOBODY;
  for (int rank = 0; rank < world.size; rank++) {
    if (world.said[rank] == ENDED) return world.ended = rank;
    if (world.said[rank] == FAILED && failed == NOBODY) failed = rank;
  }
  if (failed == world.rank) (void)snprintf(world.failure, sizeof world.failure, "%s", failure);
  if (failed != NOBODY) MPI_Bcast(world.failure, sizeof world.failure, MPI_CHAR, failed, world.ranks);
  return failed;
}

// What a step returns when it is called off: nil, the rank, and its message unless it has ended.
static int push_dropout(lua_State *L, int rank) {
  lua_pushnil(L);
  lua_pushinteger(L, rank);
  lua_pushstring(L, world.ended == NOBODY ? world.failure : NULL);
  return 3;
}

// fail(message) calls off the others' next step.
static int fail(lua_State *L) { return push_dropout(L, meet(FAILED, luaL_checkstring(L, 1))); }

// share(string) gives the list of every rank's.
static int share(lua_State *L) {
  size_t bytes;
  const char *own = luaL_checklstring(L, 1, &bytes);
  int dropout = meet((int64_t)bytes, NULL), total = 0;
  if (dropout != NOBODY) return push_dropout(L, dropout);
  for (int rank = 0; rank < world.size; rank++) {
    if (world.said[rank] > INT_MAX - total) return luaL_error(L, "the ranks' states take more than 2 GiB together");
    world.offsets[rank] = total;
    total += world.counts[rank] = (int)world.said[rank];
  }
  free(world.shared);
  world.shared = malloc((size_t)total + 1);
  if (!world.shared) MPI_Abort(world.ranks, EXIT_FAILURE);
  MPI_Allgatherv(own, (int)bytes, MPI_BYTE, world.shared, world.counts, world.offsets, MPI_BYTE, world.ranks);
  lua_createtable(L, world.size, 0);
  for (int rank = 0; rank < world.size; rank++) {
    lua_pushlstring(L, world.shared + world.offsets[rank], (size_t)world.counts[rank]);
    lua_rawseti(L, -2, rank + 1);
  }
  return 1;
}

// The array at `index` is divided among the ranks by the list of counts after it.
static Status plan_routes(lua_State *L, int index, gpulua_access access, Loan *loan, Route *routes) {
  TRY(loan_begin(L, index, access, loan));
  int64_t done = 0, size = loan_element_bytes(loan);
  for (int rank = 0; rank < world.size; rank++) {
    lua_rawgeti(L, index + 1, rank + 1);
    int64_t count = lua_tointeger(L, -1);
    lua_pop(L, 1);
    if (count < 0 || count > loan->memory.length - done) return FAIL(STATUS_INVALID, "a message overruns its buffer");
    routes[rank] = (Route){count ? (char *)loan->memory.data + done * size : NULL, count * size};
    done += count;
  }
  return STATUS_OK;
}

// One message on each route that has bytes left. Returns how many that was.
static int run_round(void) {
  int started = 0;
  for (int k = 0; k < 2 * world.size; k++) {
    Route *route = &world.routes[k];
    int bytes = route->bytes_left < world.message_bytes ? (int)route->bytes_left : world.message_bytes;
    if (bytes == 0) continue;
    if (k < world.size)
      MPI_Irecv(route->next, bytes, MPI_BYTE, k, 0, world.ranks, &world.requests[started++]);
    else
      MPI_Isend(route->next, bytes, MPI_BYTE, k - world.size, 0, world.ranks, &world.requests[started++]);
    *route = (Route){route->next + bytes, route->bytes_left - bytes};
  }
  MPI_Waitall(started, world.requests, MPI_STATUSES_IGNORE);
  return started;
}

// transfer(outgoing, counts, incoming, counts) gives true. The arrays are on one device.
static int transfer(lua_State *L) {
  Loan outgoing = {0}, incoming = {0};
  void *displaced = NULL;
  Status status = plan_routes(L, 1, GPULUA_READ, &outgoing, world.routes + world.size);
  if (!status) status = plan_routes(L, 3, GPULUA_READ_WRITE, &incoming, world.routes);
  bool on_gpu = !status && incoming.memory.device != GPULUA_CPU;
  if (on_gpu) status = gpu_enter(incoming.memory.device, &displaced);
  int dropout = meet(status ? FAILED : 0, status_message());
  while (dropout == NOBODY && run_round() > 0) continue;
  if (on_gpu && !status) gpu_leave(displaced);
  loan_end(&incoming);
  loan_end(&outgoing);
  if (dropout != NOBODY) return push_dropout(L, dropout);
  lua_pushboolean(L, true);
  return 1;
}

// When the Lua state closes, or else when the process exits.
static void end_rank(void) {
  int is_finalized;
  if (!world.is_open || world.process != getpid()) return;
  world.is_open = false;
  MPI_Finalized(&is_finalized);
  // Once another rank has exited with a failure, this one may be killed.
  (void)fflush(stdout);
  if (!is_finalized) meet(ENDED, NULL);
  world.ended = world.rank;
  if (!is_finalized) MPI_Comm_free(&world.ranks);
  if (!is_finalized && world.owns_mpi) MPI_Finalize();
}

static int close_state(lua_State *L) {
  (void)L;
  end_rank();
  return 0;
}

// For tests, which cannot afford long messages, and whose MPI may not know the emulator.
static long test_setting(const char *name, long usual) {
  const char *value = getenv(name);
  return value ? strtol(value, NULL, 10) : usual;
}

static void start_rank(void) {
  int is_initialized, threads;
  MPI_Initialized(&is_initialized);
  if (!is_initialized) MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threads);
  MPI_Comm_dup(MPI_COMM_WORLD, &world.ranks);
  MPI_Comm_set_errhandler(world.ranks, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(world.ranks, &world.rank);
  MPI_Comm_size(world.ranks, &world.size);
  size_t size = (size_t)world.size;
  world.said = calloc(size, sizeof *world.said);
  world.counts = calloc(size, sizeof *world.counts);
  world.offsets = calloc(size, sizeof *world.offsets);
  world.routes = calloc(2 * size, sizeof *world.routes);
  world.requests = (MPI_Request *)calloc(2 * size, sizeof(MPI_Request));
  if (!world.said || !world.counts || !world.offsets || !world.routes || !world.requests || atexit(end_rank) != 0)
    MPI_Abort(world.ranks, EXIT_FAILURE);
  long bytes = test_setting("GPULUA_TEST_MPI_MESSAGE_BYTES", 0);
  world.message_bytes = bytes > 0 && bytes < MAX_MESSAGE_BYTES ? (int)bytes : MAX_MESSAGE_BYTES;
  world.process = getpid();
  world.owns_mpi = !is_initialized;
  world.is_open = true;
}

static int rank_in_node(void) {
  MPI_Comm node;
  int rank;
  MPI_Comm_split_type(world.ranks, MPI_COMM_TYPE_SHARED, world.rank, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &rank);
  MPI_Comm_free(&node);
  return rank;
}

static bool takes_device_memory(void) {
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
  return MPIX_Query_cuda_support();
#else
  return false;
#endif
}

// Under a host that has started MPI for its main thread alone, no other may call it.
static bool thread_may_call(void) {
  int is_initialized, level, is_main;
  MPI_Initialized(&is_initialized);
  if (!is_initialized) return true;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  return is_main || level >= MPI_THREAD_SERIALIZED;
}

void open_ranks(lua_State *L) {
  static atomic_flag taken = ATOMIC_FLAG_INIT;
  static const luaL_Reg functions[] = {{"fail", fail}, {"share", share}, {"transfer", transfer}, {0}};
  int is_finalized;
  MPI_Finalized(&is_finalized);
  if (!is_finalized && !thread_may_call())
    luaL_error(L, "only the thread that started MPI may open gpulua.mpi; or start it with MPI_THREAD_SERIALIZED");
  if (atomic_flag_test_and_set(&taken) || is_finalized)
    luaL_error(L, "gpulua.mpi can be opened only once in a process, and so not by a task");
  lua_newuserdatauv(L, 0, 0);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close_state);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &world);

  start_rank();
  lua_pushinteger(L, rank_in_node());
  lua_setfield(L, -2, "rank_in_node");
  lua_pushinteger(L, world.rank);
  lua_setfield(L, -2, "rank");
  lua_pushinteger(L, world.size);
  lua_setfield(L, -2, "size");
  lua_pushboolean(L, test_setting("GPULUA_TEST_MPI_DEVICE_BUFFERS", takes_device_memory()) != 0);
  lua_setfield(L, -2, "takes_device_memory");
  luaL_setfuncs(L, functions, 0);
}
