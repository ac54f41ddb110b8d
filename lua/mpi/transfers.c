// Arrays divided among the ranks, as messages.
#include <stdlib.h>

#include "mpi/world.h"

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

enum { MAX_MESSAGE_BYTES = 1 << 30 }; // MPI counts in 31 bits

static int message_bytes;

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
    int bytes = route->bytes_left < message_bytes ? (int)route->bytes_left : message_bytes;
    if (bytes == 0) continue;
    if (k < world.size)
      MUST(MPI_Irecv, route->next, bytes, MPI_BYTE, k, 0, world.ranks, &world.requests[started++]);
    else
      MUST(MPI_Isend, route->next, bytes, MPI_BYTE, k - world.size, 0, world.ranks, &world.requests[started++]);
    *route = (Route){route->next + bytes, route->bytes_left - bytes};
  }
  MUST(MPI_Waitall, started, world.requests, MPI_STATUSES_IGNORE);
  return started;
}

// transfer(outgoing, counts, incoming, counts). The arrays are on one device.
static int transfer(lua_State *L) {
  Loan outgoing = {0}, incoming = {0};
  void *displaced = NULL;
  Status status = plan_routes(L, 1, GPULUA_READ, &outgoing, world.routes + world.size);
  if (!status) status = plan_routes(L, 3, GPULUA_READ_WRITE, &incoming, world.routes);
  bool on_gpu = !status && incoming.memory.device != GPULUA_CPU;
  if (on_gpu) status = gpu_enter(incoming.memory.device, &displaced);
  bool goes_ahead = meet(status ? FAILED : 0, status_message());
  while (goes_ahead && run_round() > 0) continue;
  if (on_gpu && !status) gpu_leave(displaced);
  loan_end(&incoming);
  loan_end(&outgoing);
  return goes_ahead ? 0 : raise_called_off(L);
}

// For tests, which cannot afford long messages, and whose MPI may not know the emulator.
static long test_setting(const char *name, long usual) {
  const char *value = getenv(name);
  return value ? strtol(value, NULL, 10) : usual;
}

static bool takes_device_memory(void) {
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
  return MPIX_Query_cuda_support();
#else
  return false;
#endif
}

void open_transfers(lua_State *L) {
  long bytes = test_setting("GPULUA_TEST_MPI_MESSAGE_BYTES", 0);
  message_bytes = bytes > 0 && bytes < MAX_MESSAGE_BYTES ? (int)bytes : MAX_MESSAGE_BYTES;
  lua_pushboolean(L, test_setting("GPULUA_TEST_MPI_DEVICE_BUFFERS", takes_device_memory()) != 0);
  lua_setfield(L, -2, "takes_device_memory");
  lua_pushcfunction(L, transfer);
  lua_setfield(L, -2, "transfer");
}
