// What gpulua's C interfaces share: the version, status codes and streams. For C99 and C++; needs no CUDA header.
#ifndef GPULUA_COMMON_H
#define GPULUA_COMMON_H

// Rises when something is added or changed. A program that follows the manual keeps working: a break is made only where
// users gain from it, and has its upgrade step in docs/changelog.md.
#define GPULUA_API_VERSION 2

#define GPULUA_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

// Later versions may add codes, all of them failures.
typedef enum gpulua_status {
  GPULUA_OK = 0,
  GPULUA_INVALID = 1,       // a bad argument
  GPULUA_OUT_OF_MEMORY = 2, // of the device, of the host, or within a limit
  GPULUA_DEVICE_ERROR = 3,  // the driver or the device failed, or is missing
  GPULUA_SYSTEM_ERROR = 4   // the operating system refused
} gpulua_status;

// Explains the calling thread's last failure. Valid until that thread's next call.
GPULUA_API const char *gpulua_error_message(void);

// In place of a device's ordinal: the calling thread's device, as cudaGetDevice gives it.
#define GPULUA_CURRENT_DEVICE (-1)

// The same type as cudaStream_t and CUstream.
typedef struct CUstream_st *gpulua_stream;

// Handle 0 means one of two streams, by how the caller is compiled. This gives cudaStreamPerThread or
// cudaStreamLegacy for it, and any other handle unchanged.
static inline gpulua_stream gpulua_explicit_stream(gpulua_stream stream) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  const unsigned long handle = 0x2;
#else
  const unsigned long handle = 0x1;
#endif
#ifdef __cplusplus
  return stream ? stream : reinterpret_cast<gpulua_stream>(handle);
#else
  return stream ? stream : (gpulua_stream)handle;
#endif
}

#ifdef __cplusplus
}
#endif

#endif
