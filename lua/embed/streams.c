// gpulua.h: a host's streams.
#include "device/host.h"
#include "embed/interface.h"

static Status find_gpu(int number, Device **device) {
  if (number == GPULUA_CPU) return FAIL(STATUS_INVALID, "a CUDA stream belongs to a GPU, not to the CPU");
  return host_gpu(number, device);
}

static Status attach(gpulua_stream stream, int number) {
  Device *device;
  TRY(find_gpu(number, &device));
  return host_attach_stream(device, stream);
}

static Status detach(int number) {
  Device *device;
  TRY(find_gpu(number, &device));
  return host_detach_stream(device);
}

static Status identify(gpulua_stream stream, int number, uint64_t *identity) {
  Device *device;
  Stream *borrowed;
  TRY(check_given(identity, "the place for the identity"));
  TRY(find_gpu(number, &device));
  TRY(host_borrow_stream(device, stream, &borrowed));
  *identity = stream_identity(borrowed);
  stream_release(borrowed);
  return STATUS_OK;
}

gpulua_status gpulua_attach_stream(gpulua_stream stream, int device) { return public_status(attach(stream, device)); }

gpulua_status gpulua_detach_stream(int device) { return public_status(detach(device)); }

gpulua_status gpulua_stream_identity(gpulua_stream stream, int device, uint64_t *identity) {
  return public_status(identify(stream, device, identity));
}
