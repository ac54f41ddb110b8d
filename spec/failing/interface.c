// The C interface, as steps that a scenario can take. Each raises the message of a call that fails.
#include <dlpack/dlpack.h>
#include <stdlib.h>

#include "failing.h"
#include "include/gpulua.h"
#include "include/gpulua_pool.h"

static int finish(lua_State *L, gpulua_status status, int results) {
  return status ? luaL_error(L, "%s", gpulua_error_message()) : results;
}

static int open_module(lua_State *L) { return finish(L, gpulua_open(L, NULL), 1); }

// failing.lend(): an array of the host's memory, which counts as a leak unless it is given back.
static int lend(lua_State *L) {
  gpulua_memory memory = GPULUA_MEMORY_DEFAULTS;
  memory.length = 5;
  memory.data = calloc((size_t)memory.length, sizeof(double));
  if (!memory.data) return luaL_error(L, "not enough memory");
  gpulua_array *array = NULL;
  gpulua_status status = gpulua_wrap(NULL, &memory, free, memory.data, &array);
  if (status) free(memory.data);
  if (!status) status = gpulua_push(L, array);
  gpulua_drop(array);
  return finish(L, status, 1);
}

// failing.borrow(x): acquires it for writing and releases it, then takes it through DLPack. Gives the array made so.
static int borrow(lua_State *L) {
  gpulua_array *array = NULL, *imported = NULL;
  struct DLManagedTensor *tensor = NULL;
  gpulua_status status = gpulua_get(L, 1, &array);
  if (!status) status = gpulua_acquire(NULL, array, GPULUA_READ_WRITE, NULL);
  if (!status) status = gpulua_release(NULL, array);
  if (!status) status = gpulua_to_dlpack(NULL, array, &tensor);
  if (!status) status = gpulua_from_dlpack(NULL, tensor, &imported);
  if (status && tensor) tensor->deleter(tensor);
  if (!status) status = gpulua_push(L, imported);
  gpulua_drop(imported);
  gpulua_drop(array);
  return finish(L, status, 1);
}

// failing.through_arrow(t): the table, after it has been a record batch on its device.
static int through_arrow(lua_State *L) {
  struct ArrowSchema schema;
  struct ArrowDeviceArray batch;
  gpulua_status status = gpulua_to_arrow_device(L, 1, &schema, &batch);
  if (!status) status = gpulua_from_arrow_device(L, &schema, &batch);
  if (batch.array.release) batch.array.release(&batch.array);
  if (schema.release) schema.release(&schema);
  return finish(L, status, 1);
}

// failing.attach(): puts the thread on the host's default stream.
static int attach(lua_State *L) { return finish(L, gpulua_attach_stream(NULL, 0), 0); }
static int detach(lua_State *L) { return finish(L, gpulua_detach_stream(0), 0); }

#if GPULUA_HAS_CUDA
static gpulua_pool *pool;

// failing.use_pool(): takes blocks on two streams and frees them. The pool lasts until end_pool succeeds.
static int use_pool(lua_State *L) {
  enum { BLOCKS = 4 };
  gpulua_status status = pool ? GPULUA_OK : gpulua_pool_create(NULL, &pool);
  for (intptr_t stream = 1; stream <= 2 && !status; stream++) {
    void *blocks[BLOCKS] = {0};
    for (int k = 0; k < BLOCKS && !status; k++)
      status = gpulua_pool_allocate(pool, 0, (size_t)1000 << k, (gpulua_stream)stream, &blocks[k]);
    for (int k = 0; k < BLOCKS; k++) {
      gpulua_status freed = gpulua_pool_free(pool, blocks[k]);
      if (freed) status = freed;
    }
  }
  return finish(L, status, 0);
}

static int end_pool(lua_State *L) {
  gpulua_status status = gpulua_pool_destroy(pool);
  if (!status) pool = NULL;
  return finish(L, status, 0);
}

#else
#define use_pool NULL
#define end_pool NULL
#endif

const luaL_Reg interface_functions[] = {{"open", open_module},
                                        {"lend", lend},
                                        {"borrow", borrow},
                                        {"through_arrow", through_arrow},
                                        {"attach", attach},
                                        {"detach", detach},
                                        {"use_pool", use_pool},
                                        {"end_pool", end_pool},
                                        {0}};
