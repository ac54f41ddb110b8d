// Loading the driver and NVRTC, finding the GPUs, and saying why one does not work.
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>

#include "base/library.h"
#include "device/cuda_driver.h"
#include "device/cuda_parts.h"

// Quoted after expansion, since the toolkit's headers rename functions to their versions.
#define SYMBOL(function) LIBRARY_NAME(, function, )

// ---- The driver ----

CudaDriver cuda;

// Fills the table `cuda` and starts the driver. Called once.
static Status cuda_load(void) {
  void *library = library_open("libcuda.so.1", NULL);
  if (!library)
    return FAIL(STATUS_DEVICE, "the NVIDIA driver cannot be loaded (%s); install it, or give the container a GPU",
                dlerror());
  static const char *const names[] = {CUDA_DRIVER_FUNCTIONS(SYMBOL) NULL};
  const char *missing = library_bind(library, "", names, &cuda);
  if (missing) return FAIL(STATUS_DEVICE, "the NVIDIA driver lacks %s; update the driver", missing);
  cuda.cuCtxRecordEvent = (__typeof__(cuda.cuCtxRecordEvent))dlsym(library, "cuCtxRecordEvent");
  return cuda_status(cuda.cuInit(0), "start");
}

// CUDA_ERROR_CONTAINED and CUDA_ERROR_TENSOR_MEMORY_LEAK, which a driver may know though the Toolkit does not.
enum { ERROR_CONTAINED = 226, ERROR_TENSOR_MEMORY_LEAK = 721 };

static const char *remedy_for(CUresult result) {
  switch ((int)result) {
  case CUDA_ERROR_STUB_LIBRARY: return "; take the Toolkit's folder of stubs off the library path";
  case CUDA_ERROR_NO_DEVICE: return "; check nvidia-smi and CUDA_VISIBLE_DEVICES";
  case CUDA_ERROR_DEVICE_UNAVAILABLE: return "; check with nvidia-smi whether another process has the GPU to itself";
  case CUDA_ERROR_SYSTEM_NOT_READY: return "; start the driver's services, such as the fabric manager";
  case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
  case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
    return "; the driver's library does not match its kernel module, so reboot or install the driver again";
  case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
  case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return "; update the driver";
  // These stay with the context, and every later call repeats them.
  case CUDA_ERROR_ECC_UNCORRECTABLE:
  case ERROR_CONTAINED:
  case CUDA_ERROR_ILLEGAL_ADDRESS:
  case CUDA_ERROR_LAUNCH_TIMEOUT:
  case CUDA_ERROR_ASSERT:
  case CUDA_ERROR_HARDWARE_STACK_ERROR:
  case CUDA_ERROR_ILLEGAL_INSTRUCTION:
  case CUDA_ERROR_MISALIGNED_ADDRESS:
  case CUDA_ERROR_INVALID_ADDRESS_SPACE:
  case CUDA_ERROR_INVALID_PC:
  case CUDA_ERROR_LAUNCH_FAILED:
  case ERROR_TENSOR_MEMORY_LEAK:
  case CUDA_ERROR_MPS_CLIENT_TERMINATED:
  case CUDA_ERROR_EXTERNAL_DEVICE: return "; the GPU is lost to this process, which must be started again";
  case CUDA_ERROR_UNKNOWN: return "; if this lasts, check nvidia-smi, and reload the driver or reboot";
  default: return "";
  }
}

Status cuda_status(CUresult result, const char *doing) {
  if (result == CUDA_SUCCESS) return STATUS_OK;
  const char *reason = NULL;
  if (cuda.cuGetErrorString(result, &reason) != CUDA_SUCCESS || !reason) reason = "unknown error";
  Status status = result == CUDA_ERROR_OUT_OF_MEMORY ? STATUS_OUT_OF_MEMORY : STATUS_DEVICE;
  return FAIL(status, "CUDA failed to %s: %s (error %d)%s", doing, reason, (int)result, remedy_for(result));
}

// Needs no lock: threads that race here all get the one primary context, which is never released.
Status cuda_device_start(Device *device) {
  CudaDevice *gpu = (CudaDevice *)device;
  if (gpu->context) return STATUS_OK;
  CUcontext context;
  TRY(cuda_status(cuda.cuDevicePrimaryCtxRetain(&context, gpu->handle), "make a context"));
  gpu->context = context;
  return STATUS_OK;
}

Status cuda_enter(Device *device, CudaScope *scope) {
  TRY(device_refuse_fork());
  TRY(cuda_device_start(device));
  CUcontext context = ((CudaDevice *)device)->context;
  TRY(cuda_status(cuda.cuCtxGetCurrent(&scope->displaced), "find the current context"));
  scope->switched = scope->displaced != context;
  return scope->switched ? cuda_status(cuda.cuCtxSetCurrent(context), "enter its context") : STATUS_OK;
}

void cuda_leave(CudaScope scope) {
  if (scope.switched) (void)cuda.cuCtxSetCurrent(scope.displaced);
}

Status cuda_free_bytes(Device *device, size_t *bytes) {
  size_t total;
  return CUDA_CALL(device, cuda.cuMemGetInfo(bytes, &total), "measure its free memory");
}

// ---- NVRTC ----

Nvrtc nvrtc;
static char nvrtc_problem[STATUS_MESSAGE_BYTES];

static Status describe_nvrtc(void) {
  char name[32], in_toolkit[PATH_MAX];
  (void)snprintf(name, sizeof name, "libnvrtc.so.%d", CUDA_VERSION / 1000);
  (void)snprintf(in_toolkit, sizeof in_toolkit, "%s/%s", GPULUA_CUDA_LIBRARIES, name);
  void *library = library_open(name, in_toolkit);
  struct link_map *loaded;
  if (!library || dlinfo(library, RTLD_DI_LINKMAP, &loaded) != 0)
    return FAIL(STATUS_DEVICE,
                "NVRTC cannot be loaded (%s); install the CUDA Toolkit %d, or add the folder of %s to LD_LIBRARY_PATH",
                dlerror(), CUDA_VERSION / 1000, name);
  nvrtc.path = loaded->l_name;
  NvrtcFunctions call;
  const char *missing = library_bind(library, "", (const char *const[]){NVRTC_FUNCTIONS(SYMBOL) NULL}, &call);
  if (missing) return FAIL(STATUS_DEVICE, "%s lacks %s; install the CUDA Toolkit again", name, missing);
  if (call.nvrtcVersion(&nvrtc.version[0], &nvrtc.version[1]) ||
      call.nvrtcGetNumSupportedArchs(&nvrtc.architecture_count) || nvrtc.architecture_count > MAX_ARCHITECTURES ||
      call.nvrtcGetSupportedArchs(nvrtc.architectures))
    return FAIL(STATUS_DEVICE, "NVRTC cannot list its architectures; install the CUDA Toolkit again");
  return STATUS_OK;
}

static void find_nvrtc(void) {
  if (describe_nvrtc()) (void)snprintf(nvrtc_problem, sizeof nvrtc_problem, "%s", status_message());
}

Status nvrtc_load(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_nvrtc);
  return *nvrtc_problem ? FAIL(STATUS_DEVICE, "%s", nvrtc_problem) : STATUS_OK;
}

// ---- The GPUs ----

enum { OLDEST_CAPABILITY = 75 };

static pthread_once_t discovered = PTHREAD_ONCE_INIT;
static CudaDevice gpus[MAX_GPUS];
static int gpu_count;
// Empty where all is well.
static char driver_problem[STATUS_MESSAGE_BYTES], gpu_problems[MAX_GPUS][STATUS_MESSAGE_BYTES];

static Status attribute(const CudaDevice *gpu, CUdevice_attribute which, int *value) {
  return cuda_status(cuda.cuDeviceGetAttribute(value, which, gpu->handle), "describe a GPU");
}

static Status size_attribute(const CudaDevice *gpu, CUdevice_attribute which, size_t *bytes) {
  int value;
  TRY(attribute(gpu, which, &value));
  *bytes = (size_t)value;
  return STATUS_OK;
}

static Status describe(int ordinal) {
  CudaDevice *gpu = &gpus[ordinal];
  Device *device = &gpu->device;
  *device = (Device){.kind = DEVICE_CUDA, .slot = ordinal + 1, .driver = &cuda_device_driver};
  pthread_mutex_init(&gpu->events.lock, NULL);
  (void)snprintf(device->name, sizeof device->name, "cuda:%u", (unsigned)ordinal);
  TRY(cuda_status(cuda.cuDeviceGet(&gpu->handle, ordinal), "find a GPU"));
  TRY(cuda_status(cuda.cuDeviceGetName(device->model, sizeof device->model - 1, gpu->handle), "name a GPU"));
  TRY(cuda_status(cuda.cuDeviceTotalMem(&device->memory_bytes, gpu->handle), "measure a GPU's memory"));
  int major, minor;
  TRY(attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
  TRY(attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
  device->capability = major * 10 + minor;
  if (device->capability < OLDEST_CAPABILITY)
    return FAIL(STATUS_DEVICE, "%s is sm_%d, and gpulua needs sm_%d or later; use a newer GPU", device->model,
                device->capability, OLDEST_CAPABILITY);
  TRY(attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &device->processors));
  TRY(size_attribute(gpu, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &device->l2_bytes));
  TRY(size_attribute(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &device->shared_per_block));
  return size_attribute(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &device->shared_per_processor);
}

static Status check_driver(void) {
  int count, version;
  TRY(cuda_load());
  TRY(cuda_status(cuda.cuDeviceGetCount(&count), "count the GPUs"));
  if (count == 0)
    return FAIL(STATUS_DEVICE, "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  gpu_count = count < MAX_GPUS ? count : MAX_GPUS;
  TRY(cuda_status(cuda.cuDriverGetVersion(&version), "give its version"));
  if (version / 1000 < CUDA_VERSION / 1000)
    return FAIL(STATUS_DEVICE,
                "the NVIDIA driver supports CUDA %d.%d, and this build needs %d; update the driver, or build with an "
                "older CUDA Toolkit",
                version / 1000, version % 1000 / 10, CUDA_VERSION / 1000);
  return STATUS_OK;
}

static void discover(void) {
  if (check_driver()) {
    (void)snprintf(driver_problem, sizeof driver_problem, "%s", status_message());
    return;
  }
  for (int ordinal = 0; ordinal < gpu_count; ordinal++)
    if (describe(ordinal)) (void)snprintf(gpu_problems[ordinal], sizeof *gpu_problems, "%s", status_message());
}

int cuda_device_count(void) {
  pthread_once(&discovered, discover);
  return gpu_count;
}

Status cuda_device_without_compiler(int ordinal, Device **device) {
  int count = cuda_device_count();
  if (*driver_problem) return FAIL(STATUS_DEVICE, "%s", driver_problem);
  if (ordinal >= count) return FAIL(STATUS_DEVICE, "the last GPU is cuda:%d", count - 1);
  if (*gpu_problems[ordinal]) return FAIL(STATUS_DEVICE, "%s", gpu_problems[ordinal]);
  *device = &gpus[ordinal].device;
  return STATUS_OK;
}

Status cuda_device(int ordinal, Device **device) {
  TRY(cuda_device_without_compiler(ordinal, device));
  return nvrtc_load();
}
