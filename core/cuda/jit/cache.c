// The kernels in memory.
#include "cuda/jit/cache.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/measures.h"
#include "base/threads.h"
#include "cuda/jit/image.h"
#include "device/cuda_driver.h"

struct Kernel {
  LIST_ENTRY(Kernel) link;
  uint64_t hash, last_use;
  // Rises only under the lock, so a kernel seen unused there stays unused.
  atomic_int users;
  bool loaded; // until then, other threads that want it wait
  Device *device;
  size_t shared_bytes;
  bool chained;
  CUmodule module;
  CUfunction function;
  size_t key_bytes;
  unsigned char key[];
};

// ---- Loading one kernel on one device ----

enum { LEAST_TILE_BYTES = 16 * 1024, LEAST_CHAINING_CAPABILITY = 90 };

static Status prepare_function(Kernel *kernel) {
  TRY(cuda_status(cuda.cuModuleGetFunction(&kernel->function, kernel->module, "run"), "find a kernel"));
  if (!kernel->shared_bytes) return STATUS_OK;
  TRY(cuda_status(cuda.cuFuncSetAttribute(kernel->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                          (int)kernel->shared_bytes),
                  "give a kernel its shared memory"));
  // A kernel that keeps its tile in shared memory gains more from another resident block than from L1.
  if (kernel->shared_bytes < LEAST_TILE_BYTES) return STATUS_OK;
  return cuda_status(cuda.cuFuncSetAttribute(kernel->function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                             CU_SHAREDMEM_CARVEOUT_MAX_SHARED),
                     "give a kernel its shared memory");
}

// Frees the image.
static Status load_image(Kernel *kernel, KernelImage image) {
  Status status = cuda_status(cuda.cuModuleLoadData(&kernel->module, image.data), "load a kernel");
  free(image.data);
  TRY(status);
  status = prepare_function(kernel);
  if (status) cuda.cuModuleUnload(kernel->module);
  return status;
}

static Status find_image_and_load(Kernel *kernel, const char *source) {
  KernelDigest digest;
  KernelImage image;
  TRY(kernel_digest(kernel->device->capability, source, &digest));
  if (kernel_disk_read(kernel_disk_default(), digest, &image)) {
    Status status = load_image(kernel, image);
    if (!status) counter_bump(COUNTER_CACHE_HITS);
    // An entry that the driver refuses is replaced.
    if (status != STATUS_DEVICE) return status;
  }
  TRY(kernel_compile(kernel->device->capability, source, &image));
  kernel_disk_write(kernel_disk_default(), digest, image);
  return load_image(kernel, image);
}

// From the disk, else by compiling.
static Status load_module(Kernel *kernel, const char *source) {
  CudaScope scope;
  TRY(cuda_enter(kernel->device, &scope));
  Status status = exit_guard_enter();
  if (!status) {
    status = find_image_and_load(kernel, source);
    exit_guard_leave();
  }
  cuda_leave(scope);
  return status;
}

// ---- The hash table from device and key to kernel ----

enum { MAX_KERNELS = 1024, BUCKETS = 2 * MAX_KERNELS };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t load_ended = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, Kernel) buckets[BUCKETS];
static size_t kernel_count;
static uint64_t use_clock;

// ---- Under the lock ----

static Kernel *look_up(const Device *device, const KernelRequest *request, uint64_t hash) {
  for (Kernel *kernel = LIST_FIRST(&buckets[hash % BUCKETS]); kernel; kernel = LIST_NEXT(kernel, link))
    if (kernel->hash == hash && kernel->device == device && kernel->key_bytes == request->key_bytes &&
        memcmp(kernel->key, request->key, request->key_bytes) == 0)
      return kernel;
  return NULL;
}

static Kernel *add(Device *device, const KernelRequest *request, uint64_t hash) {
  Kernel *kernel = malloc(sizeof *kernel + request->key_bytes);
  if (!kernel) return NULL;
  *kernel = (Kernel){.hash = hash,
                     .device = device,
                     .shared_bytes = request->shared_bytes,
                     .chained = request->chained,
                     .key_bytes = request->key_bytes};
  memcpy(kernel->key, request->key, request->key_bytes);
  LIST_INSERT_HEAD(&buckets[hash % BUCKETS], kernel, link);
  kernel_count++;
  return kernel;
}

static void take_out(const Kernel *kernel) {
  assert(!kernel->loaded || kernel->users == 0);
  LIST_REMOVE(kernel, link);
  kernel_count--;
}

static Kernel *least_recently_used(void) {
  Kernel *oldest = NULL;
  for (int bucket = 0; bucket < BUCKETS; bucket++)
    for (Kernel *kernel = LIST_FIRST(&buckets[bucket]); kernel; kernel = LIST_NEXT(kernel, link))
      if (atomic_load(&kernel->users) == 0 && (!oldest || kernel->last_use < oldest->last_use)) oldest = kernel;
  return oldest;
}

// ---- Without it ----

static void evict_surplus(void) {
  for (;;) {
    pthread_mutex_lock(&lock);
    Kernel *victim = kernel_count > MAX_KERNELS ? least_recently_used() : NULL;
    if (victim) take_out(victim);
    pthread_mutex_unlock(&lock);
    if (!victim) return;
    // Launches may still be queued. One wait at each rare unload is cheaper than an event after every launch.
    if (!CUDA_CALL(victim->device, cuda.cuCtxSynchronize(), "finish its work"))
      (void)CUDA_CALL(victim->device, cuda.cuModuleUnload(victim->module), "unload a kernel");
    free(victim);
  }
}

// On failure the kernel is gone, and a thread that waited for it tries for itself.
static Status load(Kernel *kernel, const KernelRequest *request) {
  double start = clock_seconds();
  evict_surplus();
  Text source = {0};
  request->write_source(request->context, &source);
  Status status = source.failed ? FAIL_HOST_MEMORY() : load_module(kernel, source.data);
  text_free(&source);
  if (thread_meter) thread_meter->loading_seconds += clock_seconds() - start;

  pthread_mutex_lock(&lock);
  kernel->loaded = !status;
  if (status) take_out(kernel);
  pthread_cond_broadcast(&load_ended);
  pthread_mutex_unlock(&lock);
  if (status) free(kernel);
  return status;
}

Status kernel_find(Device *device, const KernelRequest *request, Kernel **kernel) {
  uint64_t hash = XXH3_64bits(request->key, request->key_bytes);
  Kernel *found;
  pthread_mutex_lock(&lock);
  while ((found = look_up(device, request, hash)) && !found->loaded) pthread_cond_wait(&load_ended, &lock);
  bool is_new = !found;
  if (!found) found = add(device, request, hash);
  if (found) {
    found->last_use = ++use_clock;
    atomic_fetch_add_explicit(&found->users, 1, memory_order_relaxed);
  }
  pthread_mutex_unlock(&lock);

  if (!found) return FAIL_HOST_MEMORY();
  if (is_new)
    TRY(load(found, request));
  else
    counter_bump(COUNTER_CACHE_HITS);
  assert(found->shared_bytes == request->shared_bytes);
  *kernel = found;
  return STATUS_OK;
}

void kernel_release(Kernel *kernel) { atomic_fetch_sub_explicit(&kernel->users, 1, memory_order_release); }

Status kernel_launch(Kernel *kernel, Stream *stream, unsigned blocks, unsigned threads, size_t shared_bytes,
                     const void *arguments, size_t argument_bytes) {
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &argument_bytes,
                   CU_LAUNCH_PARAM_END};
  CUlaunchAttribute chain = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                             .value.programmaticStreamSerializationAllowed = 1};
  bool chained = kernel->chained && kernel->device->capability >= LEAST_CHAINING_CAPABILITY;
  CUlaunchConfig config = {blocks, 1,      1, threads, 1, 1, (unsigned)shared_bytes, cuda_stream_handle(stream),
                           &chain, chained};
  TRY(CUDA_CALL(kernel->device, cuda.cuLaunchKernelEx(&config, kernel->function, NULL, extra), "launch a kernel"));
  counter_bump(COUNTER_LAUNCHES);
  return STATUS_OK;
}

const char *kernel_cache_folder(void) { return kernel_disk_default()->folder; }
