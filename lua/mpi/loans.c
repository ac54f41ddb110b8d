// Lends the memory of arrays to MPI.
#include <dlfcn.h>

#include "base/dtype.h"
#include "mpi/native.h"

Status loan_begin(lua_State *L, int index, gpulua_access access, Loan *loan) {
  *loan = (Loan){.memory = GPULUA_MEMORY_DEFAULTS};
  if (gpulua_get(L, index, &loan->array) || gpulua_acquire(NULL, loan->array, access, &loan->memory))
    return FAIL(STATUS_INVALID, "%s", gpulua_error_message());
  loan->is_acquired = true;
  return loan->memory.stride == 1 || loan->memory.length < 2 ? STATUS_OK : FAIL(STATUS_INVALID, "a buffer has gaps");
}

void loan_end(Loan *loan) {
  // A device that fails here fails the array's next use too.
  if (loan->is_acquired) (void)gpulua_release(NULL, loan->array);
  gpulua_drop(loan->array);
}

int64_t loan_element_bytes(const Loan *loan) { return dtype_size((Dtype)loan->memory.type); }

// Declared here, so that the module builds without the CUDA Toolkit. Each returns 0 for success.
static struct {
  int (*get_device)(int *device, int ordinal);
  int (*retain)(void **context, int device);
  int (*get_context)(void **context);
  int (*set_context)(void *context);
  int (*synchronize)(gpulua_stream stream);
} driver;

#define FIND(library, field, name) ((driver.field = (__typeof__(driver.field))dlsym(library, name)) != NULL)

// gpulua has loaded it already, since there is an array on a GPU.
static bool find_driver(void) {
  if (driver.synchronize) return true;
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  return library && FIND(library, get_device, "cuDeviceGet") && FIND(library, retain, "cuDevicePrimaryCtxRetain") &&
         FIND(library, get_context, "cuCtxGetCurrent") && FIND(library, set_context, "cuCtxSetCurrent") &&
         FIND(library, synchronize, "cuStreamSynchronize");
}

Status gpu_enter(int ordinal, void **displaced) {
  int device;
  void *context;
  // Like gpulua, this never lets go of the context.
  if (!find_driver() || driver.get_context(displaced) || driver.get_device(&device, ordinal) ||
      driver.retain(&context, device))
    return FAIL(STATUS_DEVICE, "cannot find the context of cuda:%d for MPI", ordinal);
  if (!driver.set_context(context) && !driver.synchronize(gpulua_explicit_stream(NULL))) return STATUS_OK;
  gpu_leave(*displaced);
  return FAIL(STATUS_DEVICE, "cuda:%d failed before its memory could go to MPI", ordinal);
}

void gpu_leave(void *displaced) { (void)driver.set_context(displaced); }
