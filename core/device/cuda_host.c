// Asking the driver about the devices, streams and pointers of a host program that calls CUDA itself.
#include <dlfcn.h>
#include <stdlib.h>

#include "device/cuda_parts.h"

// Sets the identities of borrowed streams apart from those that stream_create counts.
#define BORROWED_BIT (UINT64_C(1) << 62)

// The driver's handle of a device is its ordinal. Without a context the runtime chooses the first device.
static int current_ordinal(void) {
  CUdevice current;
  return cuda.cuCtxGetDevice(&current) == CUDA_SUCCESS ? current : 0;
}

Status cuda_host_device(int ordinal, Device **device) {
  if (ordinal < CURRENT_GPU) return FAIL(STATUS_INVALID, "there is no device %d", ordinal);
  TRY(device_begin_use());
  if (ordinal == CURRENT_GPU) ordinal = cuda_device_count() > 0 ? current_ordinal() : 0;
  return cuda_device_without_compiler(ordinal, device);
}

static Status refuse_context(const Device *device) {
  return FAIL(STATUS_INVALID, "the stream does not belong to the primary context of %s", device->name);
}

static Status refuse_capture(CUstream handle) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  CUresult result = cuda.cuStreamIsCapturing(handle, &capture);
  bool joins_capture = result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  if (!joins_capture) TRY(cuda_status(result, "examine a stream"));
  if (joins_capture || capture != CU_STREAM_CAPTURE_STATUS_NONE)
    return FAIL(STATUS_INVALID, "the stream is capturing a graph, which could run after the memory is reused");
  return STATUS_OK;
}

// Capturing is asked about first, since other questions may spoil a capture.
static Status identify(CUstream handle, uint64_t *identity) {
  TRY(refuse_capture(handle));
  unsigned long long id;
  TRY(cuda_status(cuda.cuStreamGetId(handle, &id), "identify a stream"));
  *identity = id ? id : UINT64_MAX;
  return STATUS_OK;
}

Status cuda_host_identify(Device *device, CUstream handle, uint64_t *identity) {
  if (!handle) return FAIL(STATUS_INVALID, "handle 0 has two meanings; pass cudaStreamLegacy or cudaStreamPerThread");
  CudaScope scope;
  TRY(cuda_enter(device, &scope));
  Status status = identify(handle, identity);
  cuda_leave(scope);
  // These handles follow the current context, so in one of the host's own making they name other streams.
  bool follows_context = handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
  if (follows_context && scope.switched && scope.displaced && current_ordinal() == ((CudaDevice *)device)->handle)
    return refuse_context(device);
  return status;
}

// A stream that is capturing is asked nothing more; borrowing it then says why it is refused.
void cuda_host_find_stream(CUstream handle, int *ordinal) {
  CUcontext own, current;
  if (cuda_device_count() == 0 || refuse_capture(handle) == STATUS_INVALID) return;
  if (cuda.cuStreamGetCtx(handle, &own) || cuda.cuCtxGetCurrent(&current) || cuda.cuCtxSetCurrent(own)) return;
  *ordinal = current_ordinal();
  (void)cuda.cuCtxSetCurrent(current);
}

Status cuda_host_check(Device *device, CUstream handle) {
  CUcontext context = NULL;
  TRY(CUDA_CALL(device, cuda.cuStreamGetCtx(handle, &context), "examine a stream"));
  return context == ((CudaDevice *)device)->context ? STATUS_OK : refuse_context(device);
}

Status cuda_host_borrow(Device *device, CUstream handle, Stream **stream) {
  uint64_t identity;
  TRY(cuda_host_identify(device, handle, &identity));
  TRY(cuda_host_check(device, handle));
  CudaStream *made = malloc(sizeof *made);
  if (!made) return FAIL_HOST_MEMORY();
  identity = BORROWED_BIT | identity % BORROWED_BIT;
  *made = (CudaStream){{.device = device, .identity = identity, .borrowed = true, .references = 1}, handle};
  cuda_count_stream(device);
  *stream = &made->stream;
  return STATUS_OK;
}

Status cuda_check_borrowed(Stream *stream) {
  return CUDA_WITHIN(stream->device, refuse_capture(cuda_stream_handle(stream)));
}

bool cuda_host_is_capturing(Stream *stream) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  return !CUDA_CALL(stream->device, cuda.cuStreamIsCapturing(cuda_stream_handle(stream), &capture),
                    "examine a stream") &&
         capture == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

// ---- Where a host's pointer leads ----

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

// If not, as on Jetson and WSL2, the CPU crashes on touching any managed memory while any kernel runs.
static bool shares_managed_memory(void *library, int ordinal) {
  __typeof__(cuDeviceGetAttribute) *ask = (__typeof__(ask))dlsym(library, "cuDeviceGetAttribute");
  int shares = 0;
  return ask && ask(&shares, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, ordinal) == CUDA_SUCCESS && shares;
}

// A process that has not loaded and started the driver has no GPU memory, and is not made to.
static Status check_for_cpu(const Device *cpu, const void *byte) {
  void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return STATUS_OK;
  Query query = (Query)dlsym(library, "cuPointerGetAttributes");
  Whereabouts place = {0};
  bool on_gpu = query && locate(query, byte, &place) == CUDA_SUCCESS && place.type == CU_MEMORYTYPE_DEVICE;
  bool is_shared = on_gpu && place.managed && shares_managed_memory(library, place.ordinal);
  dlclose(library);
  if (!on_gpu || is_shared) return STATUS_OK;
  if (!place.managed) return refuse_gpu(cpu, byte, place.ordinal);
  return FAIL(STATUS_INVALID,
              "the memory at %p is managed, and on this system the CPU cannot touch that while cuda:%d works; wrap it "
              "for the GPU",
              byte, place.ordinal);
}

Status cuda_host_check_memory(Device *device, const void *byte) {
  if (device->kind == DEVICE_CPU) return check_for_cpu(device, byte);
  const CudaDevice *gpu = (CudaDevice *)device;
  Whereabouts place = {0};
  TRY(CUDA_CALL(device, locate(cuda.cuPointerGetAttributes, byte, &place), "examine a pointer"));
  if (place.managed) return STATUS_OK;
  if (place.type != CU_MEMORYTYPE_DEVICE)
    return FAIL(STATUS_INVALID, "the memory at %p is not on %s, nor on any GPU", byte, device->name);
  if (place.ordinal != gpu->handle) return refuse_gpu(device, byte, place.ordinal);
  if (place.context && place.context != gpu->context)
    return FAIL(STATUS_INVALID, "the memory at %p does not belong to the primary context of %s", byte, device->name);
  return STATUS_OK;
}

// ---- Events that pass between libraries ----

Status shared_event_await(Device *gpu, Stream *stream, const void *event) {
  CUevent handle = *(const CUevent *)event;
  if (!stream) return CUDA_RELAXED(gpu, cuda.cuEventSynchronize(handle), "wait for an event");
  return CUDA_CALL(gpu, cuda.cuStreamWaitEvent(cuda_stream_handle(stream), handle, 0), "wait for an event");
}

Status shared_event_record(Stream *stream, void **handle) {
  Device *gpu = stream_device(stream);
  CUevent made = NULL;
  TRY(CUDA_CALL(gpu, cuda.cuEventCreate(&made, CU_EVENT_DISABLE_TIMING), "make an event"));
  *handle = made;
  return CUDA_CALL(gpu, cuda.cuEventRecord(made, cuda_stream_handle(stream)), "record an event");
}

void shared_event_destroy(Device *gpu, void *handle) {
  if (!device_forked()) (void)CUDA_CALL(gpu, cuda.cuEventDestroy(handle), "destroy an event");
}
