// Asking the driver where a host's pointer leads.
#include <dlfcn.h>

#include "device/cuda_host.h"
#include "device/cuda_parts.h"

// The driver leaves `type` zero for memory that it does not know.
typedef struct {
  unsigned type, managed;
  int ordinal;
  CUcontext context; // NULL for memory that belongs to the device as a whole
} Whereabouts;

typedef __typeof__(cuPointerGetAttributes) *Query;

static CUresult locate(Query query, const void *byte, Whereabouts *place) {
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_CONTEXT};
  void *answers[] = {&place->type, &place->managed, &place->ordinal, (void *)&place->context};
  CUresult result = query(sizeof asked / sizeof *asked, asked, answers, cuda_address(byte));
  return result == CUDA_ERROR_INVALID_VALUE ? CUDA_SUCCESS : result;
}

static Status refuse_gpu(const Device *device, const void *byte, int ordinal) {
  return FAIL(STATUS_INVALID, "the memory at %p is on cuda:%d, not on %s", byte, ordinal, device->name);
}

// A process that has not loaded and started the driver has no GPU memory, and is not made to.
static Status check_for_cpu(const Device *cpu, const void *byte) {
  void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return STATUS_OK;
  Query query = (Query)dlsym(library, "cuPointerGetAttributes");
  Whereabouts place = {0};
  bool on_gpu = query && locate(query, byte, &place) == CUDA_SUCCESS && place.type == CU_MEMORYTYPE_DEVICE;
  dlclose(library);
  return on_gpu && !place.managed ? refuse_gpu(cpu, byte, place.ordinal) : STATUS_OK;
}

Status cuda_host_check_memory(Device *device, const void *byte) {
  if (device->kind == DEVICE_CPU) return check_for_cpu(device, byte);
  const CudaDevice *gpu = (CudaDevice *)device;
  Whereabouts place = {0};
  TRY(CALL(device, locate(cuda.cuPointerGetAttributes, byte, &place), "examine a pointer"));
  if (place.managed) return STATUS_OK;
  if (place.type != CU_MEMORYTYPE_DEVICE)
    return FAIL(STATUS_INVALID, "the memory at %p is not on %s, nor on any GPU", byte, device->name);
  if (place.ordinal != gpu->handle) return refuse_gpu(device, byte, place.ordinal);
  if (place.context && place.context != gpu->context)
    return FAIL(STATUS_INVALID, "the memory at %p does not belong to the primary context of %s", byte, device->name);
  return STATUS_OK;
}
