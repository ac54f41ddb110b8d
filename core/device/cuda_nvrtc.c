#include "device/cuda_nvrtc.h"

#include <cuda.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#include "device/cuda_library.h"

Nvrtc nvrtc;
static char problem[STATUS_MESSAGE_BYTES];

// NVRTC opens its builtins by bare name, which finds them outside the loader's path only if they are open already.
static void *open_in_toolkit(const char *name) {
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", GPULUA_CUDA_LIBRARIES, CUDA_VERSION / 1000,
                 CUDA_VERSION % 1000 / 10);
  (void)dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  (void)snprintf(path, sizeof path, "%s/%s", GPULUA_CUDA_LIBRARIES, name);
  return dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

static void load(void) {
  char name[32];
  (void)snprintf(name, sizeof name, "libnvrtc.so.%d", CUDA_VERSION / 1000);
  void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  if (!library) library = open_in_toolkit(name);
  if (!library) {
    (void)snprintf(problem, sizeof problem,
                   "NVRTC cannot be loaded (%s); install the CUDA Toolkit %d, or add the folder of %s to "
                   "LD_LIBRARY_PATH",
                   dlerror(), CUDA_VERSION / 1000, name);
    return;
  }
  const char *missing = NULL;
#define X(function) LIBRARY_BIND(library, nvrtc, function, missing)
  NVRTC_FUNCTIONS(X)
#undef X
  if (missing) (void)snprintf(problem, sizeof problem, "%s lacks %s; install the CUDA Toolkit again", name, missing);
}

Status nvrtc_load(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return *problem ? FAIL(STATUS_DEVICE, "%s", problem) : STATUS_OK;
}
