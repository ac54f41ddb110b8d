// Compiled kernels, found by a description of their shape: in memory, in the library, on disk, or through NVRTC.
#pragma once

#include <stdatomic.h>

#include "base/text.h"
#include "cuda/jit/image.h"
#include "device/device.h"

typedef struct Kernel Kernel;

typedef struct {
  // Equal keys mean equal source. A warm call costs one hash and one comparison of the key.
  const void *key;
  size_t key_bytes;
  // Called on a miss in memory, with no lock held. image.h says how a source starts. One of ours may include
  // any file of kernels/, and scalar_math.h, by its bare name.
  void (*write_source)(const void *context, Text *source);
  const void *context;
  size_t shared_bytes; // the most dynamic shared memory of a launch; the same for equal keys
  bool chained;        // it starts with await_earlier_kernels(), which makes it quicker to launch
} KernelRequest;

// A `write_source` for a kernel that is one file, whose name is the context.
void kernel_source_of_file(const void *name, Text *source);

// Waits for the compiler if need be. Threads that need one kernel at once compile it once.
Status kernel_find(Device *device, const KernelRequest *request, Kernel **kernel);
// Never waits for the compiler, and gives NULL instead. `loss` is the seconds that doing without will cost this time.
// Once the losses add up, the kernel is compiled in the background. If that has failed, so does this, once.
Status kernel_try(Device *device, const KernelRequest *request, double loss, Kernel **kernel);
// Compiles, side by side, every kernel that has been done without, and waits for them or for the interrupt, if given.
Status kernel_await_all(const atomic_bool *interrupt);
// A found kernel stays loaded until it is released and the work launched with it is finished.
void kernel_release(Kernel *kernel);
// `arguments` is the kernel's one parameter, a struct.
Status kernel_launch(Kernel *kernel, Stream *stream, unsigned blocks, unsigned threads, size_t shared_bytes,
                     const void *arguments, size_t argument_bytes);

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
} KernelShape;
// Likewise, in three dimensions. A user's kernel has a uint64_t among the arguments for each parameter.
Status kernel_launch_shaped(Kernel *kernel, Stream *stream, const KernelShape *shape, const void *arguments,
                            size_t bytes);

enum { MAX_KERNEL_PARAMETERS = 48 };

// The most that a block of a user's kernel may have.
typedef struct {
  int threads, shared_bytes;
} KernelLimits;
KernelLimits kernel_limits(const Kernel *kernel);

// Where kernels are kept on disk, or NULL if nowhere.
const char *kernel_cache_folder(void);
