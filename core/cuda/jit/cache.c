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
#include "cuda/jit/compiler.h"
#include "device/cuda_driver.h"
#include "memory/tape.h"

// Until it is loaded, a kernel is wanted.
struct Kernel {
  LIST_ENTRY(Kernel) link;
  uint64_t hash, last_use;
  // Rises from zero only under the lock, so a kernel seen unused there stays unused.
  atomic_int users;
  bool loaded;
  Device *device;
  size_t shared_bytes;
  bool chained;
  CUmodule module;
  CUfunction function;
  KernelLimits limits; // zero unless it is a user's

  TAILQ_ENTRY(Kernel) among_wanted;
  uint64_t first_use;
  double loss; // since a compile was last asked for
  // By one thread, which alone may use the rest, and does so without the lock.
  bool claimed;
  Text source;
  bool was_on_disk; // but the driver refused it
  Compile *compile;

  size_t key_bytes;
  unsigned char key[];
};

// ---- Loading one kernel on one device ----

enum { LEAST_TILE_BYTES = 16 * 1024, LEAST_CHAINING_CAPABILITY = 90 };

static Status find_function(Kernel *kernel, const char *symbol) {
  return cuda_status(cuda.cuModuleGetFunction(&kernel->function, kernel->module, symbol), "find a kernel");
}

static Status read_attribute(Kernel *kernel, CUfunction_attribute which, int *value) {
  return cuda_status(cuda.cuFuncGetAttribute(value, which, kernel->function), "describe a kernel");
}

static Status allow_shared(Kernel *kernel, int bytes) {
  return cuda_status(cuda.cuFuncSetAttribute(kernel->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes),
                     "give a kernel its shared memory");
}

static Status prepare_user_function(Kernel *kernel, KernelImage image) {
  int declared;
  TRY(find_function(kernel, (const char *)memrchr(image.data, '\0', image.bytes - 1) + 1));
  TRY(read_attribute(kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &kernel->limits.threads));
  TRY(read_attribute(kernel, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &declared));
  kernel->limits.shared_bytes = (int)kernel->device->shared_per_block - declared;
  return allow_shared(kernel, kernel->limits.shared_bytes);
}

static Status prepare_function(Kernel *kernel, KernelImage image) {
  char name[KERNEL_NAME_BYTES];
  if (source_names(kernel->source.data, USER_SOURCE, name)) return prepare_user_function(kernel, image);
  TRY(find_function(kernel, source_names(kernel->source.data, OWN_SOURCE, name) ? name : "run"));
  if (!kernel->shared_bytes) return STATUS_OK;
  TRY(allow_shared(kernel, (int)kernel->shared_bytes));
  // A kernel that keeps its tile in shared memory gains more from another resident block than from L1.
  if (kernel->shared_bytes < LEAST_TILE_BYTES) return STATUS_OK;
  return cuda_status(cuda.cuFuncSetAttribute(kernel->function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                             CU_SHAREDMEM_CARVEOUT_MAX_SHARED),
                     "give a kernel its shared memory");
}

static Status load_module(Kernel *kernel, KernelImage image) {
  CUmodule module;
  TRY(cuda_status(cuda.cuModuleLoadData(&module, image.data), "load a kernel"));
  kernel->module = module;
  Status status = prepare_function(kernel, image);
  if (!status) return STATUS_OK;
  cuda.cuModuleUnload(module);
  kernel->module = NULL;
  return status;
}

// Frees the image.
static Status load_image(Kernel *kernel, KernelImage image) {
  Status status = CUDA_WITHIN(kernel->device, load_module(kernel, image));
  free(image.data);
  return status;
}

// One that the driver refuses is compiled afresh.
static Status load_kept_image(Kernel *kernel, KernelImage image) {
  Status status = load_image(kernel, image);
  if (!status) counter_bump(COUNTER_CACHE_HITS);
  return status == STATUS_DEVICE ? STATUS_OK : status;
}

// Loads it if it has been compiled before.
static Status look_for_image(Kernel *kernel, const KernelRequest *request) {
  request->write_source(request->context, &kernel->source);
  if (kernel->source.failed) return FAIL_HOST_MEMORY();
  KernelProgram program;
  KernelImage image;
  TRY(kernel_program(kernel->device->capability, kernel->source.data, &program, NULL));
  if (kernel_ready_read(&program, &image)) TRY(load_kept_image(kernel, image));
  kernel->was_on_disk = !kernel->module && kernel_disk_read(kernel_disk_default(), program.digest, &image);
  return kernel->was_on_disk ? load_kept_image(kernel, image) : STATUS_OK;
}

typedef enum { NEED_NOT_YET, NEED_SOON, NEED_NOW } Need;

// Takes a claimed kernel as far as the need goes. Only the first call for it needs the request.
static Status advance(Kernel *kernel, const KernelRequest *request, Need need) {
  if (request && !kernel->source.data) TRY(look_for_image(kernel, request));
  if (kernel->module) return STATUS_OK;
  CompileRequest order = {kernel->device->capability, kernel->source.data, need == NEED_NOW, kernel->was_on_disk};
  if (need && !kernel->compile) TRY(compile_start(&order, &kernel->compile));
  if (!kernel->compile || (need != NEED_NOW && !compile_is_done(kernel->compile))) return STATUS_OK;
  KernelImage image;
  Status status = compile_finish(kernel->compile, &image);
  kernel->compile = NULL;
  return status ? status : load_image(kernel, image);
}

static void destroy(Kernel *kernel) {
  // Launches may still be queued. One wait at each rare unload is cheaper than an event after every launch.
  if (kernel->loaded && !cuda_sync_device(kernel->device))
    (void)CUDA_CALL(kernel->device, cuda.cuModuleUnload(kernel->module), "unload a kernel");
  if (kernel->compile) compile_drop(kernel->compile);
  text_free(&kernel->source);
  free(kernel);
}

// ---- The hash table from device and key to kernel ----

// The loaded and the wanted are counted apart, so that shapes which come only once push no loaded kernel out.
enum { MAX_KERNELS = 1024, BUCKETS = 2 * MAX_KERNELS };

// In seconds. A compile costs the host's thread about as much, in asking for it and in loading the result.
static const double LOSS_WORTH_A_COMPILE = 1e-3;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t claim_ended = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, Kernel) buckets[BUCKETS];
static TAILQ_HEAD(, Kernel) wanted = TAILQ_HEAD_INITIALIZER(wanted); // by first use
static size_t loaded_count, wanted_count;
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
                     .first_use = ++use_clock,
                     .key_bytes = request->key_bytes};
  memcpy(kernel->key, request->key, request->key_bytes);
  LIST_INSERT_HEAD(&buckets[hash % BUCKETS], kernel, link);
  TAILQ_INSERT_TAIL(&wanted, kernel, among_wanted);
  wanted_count++;
  return kernel;
}

static void take_from_wanted(Kernel *kernel) {
  TAILQ_REMOVE(&wanted, kernel, among_wanted);
  wanted_count--;
}

static void take_out(Kernel *kernel) {
  assert(kernel->users == 0);
  LIST_REMOVE(kernel, link);
  if (kernel->loaded)
    loaded_count--;
  else
    take_from_wanted(kernel);
}

static bool is_older(const Kernel *kernel, const Kernel *oldest) {
  return !oldest || kernel->last_use < oldest->last_use;
}

// The one used least recently, of a kind that has too many.
static Kernel *find_surplus(void) {
  Kernel *oldest = NULL;
  if (wanted_count > MAX_KERNELS)
    for (Kernel *kernel = TAILQ_FIRST(&wanted); kernel; kernel = TAILQ_NEXT(kernel, among_wanted))
      if (is_older(kernel, oldest) && !kernel->claimed && (!kernel->compile || compile_is_done(kernel->compile)))
        oldest = kernel;
  if (oldest || loaded_count <= MAX_KERNELS) return oldest;
  for (int bucket = 0; bucket < BUCKETS; bucket++)
    for (Kernel *kernel = LIST_FIRST(&buckets[bucket]); kernel; kernel = LIST_NEXT(kernel, link))
      if (kernel->loaded && atomic_load(&kernel->users) == 0 && is_older(kernel, oldest)) oldest = kernel;
  return oldest;
}

// Claims a wanted kernel and advances it, with the lock released meanwhile. On failure it is gone, and a thread that
// waited for it tries for itself.
static Status pursue(Kernel *kernel, const KernelRequest *request, Need need) {
  kernel->claimed = true;
  pthread_mutex_unlock(&lock);
  double start = thread_meter ? clock_seconds() : 0;
  Status status = advance(kernel, request, need);
  if (thread_meter) thread_meter->loading_seconds += clock_seconds() - start;
  pthread_mutex_lock(&lock);
  kernel->claimed = false;
  pthread_cond_broadcast(&claim_ended);
  if (status) {
    take_out(kernel);
    destroy(kernel);
  } else if (kernel->module) {
    take_from_wanted(kernel);
    text_free(&kernel->source);
    kernel->loaded = true;
    loaded_count++;
  }
  return status;
}

static void unlock_and_evict(void) {
  for (Kernel *victim; (victim = find_surplus());) {
    take_out(victim);
    pthread_mutex_unlock(&lock);
    destroy(victim);
    pthread_mutex_lock(&lock);
  }
  pthread_mutex_unlock(&lock);
}

static Kernel *use(Kernel *kernel) {
  kernel->last_use = ++use_clock;
  if (!kernel->loaded) return NULL;
  atomic_fetch_add_explicit(&kernel->users, 1, memory_order_relaxed);
  return kernel;
}

static Need add_loss(Kernel *kernel, double loss) {
  kernel->loss += loss;
  if (kernel->loss < LOSS_WORTH_A_COMPILE) return NEED_NOT_YET;
  kernel->loss = 0;
  return NEED_SOON;
}

// Advances those that were wanted before that time, and says whether any still is.
static Status pursue_all(uint64_t time, bool *remains) {
  *remains = false;
  for (Kernel *kernel = TAILQ_FIRST(&wanted); kernel && kernel->first_use < time;) {
    uint64_t first_use = kernel->first_use;
    if (!kernel->claimed) TRY(pursue(kernel, NULL, NEED_SOON));
    *remains = *remains || !kernel->loaded;
    // One that is loaded has left the list, and its neighbours may have too.
    kernel = kernel->loaded ? TAILQ_FIRST(&wanted) : kernel;
    while (kernel && kernel->first_use <= first_use) kernel = TAILQ_NEXT(kernel, among_wanted);
  }
  return STATUS_OK;
}

// ---- Without it ----

static Status obtain(Device *device, const KernelRequest *request, bool waits, double loss, Kernel **kernel) {
  uint64_t hash = XXH3_64bits(request->key, request->key_bytes);
  Kernel *found;
  pthread_mutex_lock(&lock);
  while ((found = look_up(device, request, hash)) && found->claimed && waits) pthread_cond_wait(&claim_ended, &lock);
  assert(!found || found->shared_bytes == request->shared_bytes);
  if (found && found->loaded) {
    *kernel = use(found);
    pthread_mutex_unlock(&lock);
    counter_bump(COUNTER_CACHE_HITS);
    return STATUS_OK;
  }
  if (!found) found = add(device, request, hash);
  Status status = found ? STATUS_OK : FAIL_HOST_MEMORY();
  if (found && !found->claimed) status = pursue(found, request, waits ? NEED_NOW : add_loss(found, loss));
  *kernel = status ? NULL : use(found);
  unlock_and_evict();
  return status;
}

Status kernel_find(Device *device, const KernelRequest *request, Kernel **kernel) {
  return obtain(device, request, true, 0, kernel);
}

Status kernel_try(Device *device, const KernelRequest *request, double loss, Kernel **kernel) {
  return obtain(device, request, false, loss, kernel);
}

// It claims no kernel for long, so that a thread which needs one can still hurry it.
Status kernel_await_all(const atomic_bool *interrupt) {
  TRY(device_refuse_fork());
  for (uint64_t time = 0;;) {
    bool remains;
    pthread_mutex_lock(&lock);
    if (!time) time = ++use_clock;
    Status status = pursue_all(time, &remains);
    unlock_and_evict();
    if (status || !remains) return status;
    if (interrupt && *interrupt) return FAIL(STATUS_SYSTEM, "interrupted!");
    double start = clock_seconds();
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    if (thread_meter) thread_meter->loading_seconds += clock_seconds() - start;
  }
}

void kernel_release(Kernel *kernel) { atomic_fetch_sub_explicit(&kernel->users, 1, memory_order_release); }

KernelLimits kernel_limits(const Kernel *kernel) { return kernel->limits; }

// ---- Launches ----

static Status launch_now(Kernel *kernel, Stream *stream, const KernelShape *shape, void *arguments, size_t bytes) {
  void *parameters[MAX_KERNEL_PARAMETERS + 1],
      *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  bool for_user = kernel->limits.threads;
  for (size_t k = 0; for_user && k < bytes / sizeof(uint64_t); k++) parameters[k] = (uint64_t *)arguments + k;
  CUlaunchAttribute chain = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                             .value.programmaticStreamSerializationAllowed = 1};
  bool chained = kernel->chained && kernel->device->capability >= LEAST_CHAINING_CAPABILITY;
  const unsigned *grid = shape->grid, *block = shape->block;
  CUlaunchConfig config = {
      grid[0], grid[1], grid[2], block[0], block[1], block[2], shape->shared_bytes, cuda_stream_handle(stream),
      &chain,  chained};
  TRY(CUDA_CALL(kernel->device,
                cuda.cuLaunchKernelEx(&config, kernel->function, for_user ? parameters : NULL, for_user ? NULL : extra),
                "launch a kernel"));
  counter_bump(COUNTER_LAUNCHES);
  return STATUS_OK;
}

// On a tape. It keeps the kernel loaded.
typedef struct {
  Kernel *kernel;
  KernelShape shape;
  size_t bytes;
  uint64_t arguments[];
} KeptLaunch;

static Status play_launch(void *data, Stream *stream) {
  KeptLaunch *kept = data;
  return launch_now(kept->kernel, stream, &kept->shape, kept->arguments, kept->bytes);
}

static void drop_launch(void *data) {
  kernel_release(((KeptLaunch *)data)->kernel);
  free(data);
}

Status kernel_launch_shaped(Kernel *kernel, Stream *stream, const KernelShape *shape, const void *arguments,
                            size_t bytes) {
  if (!stream_is_tape(stream)) return launch_now(kernel, stream, shape, (void *)arguments, bytes);
  KeptLaunch *kept = malloc(sizeof *kept + bytes);
  if (!kept) return FAIL_HOST_MEMORY();
  *kept = (KeptLaunch){kernel, *shape, bytes};
  memcpy(kept->arguments, arguments, bytes);
  atomic_fetch_add_explicit(&kernel->users, 1, memory_order_relaxed);
  return tape_add(stream, (TapeStep){play_launch, drop_launch, .data = kept});
}

Status kernel_launch(Kernel *kernel, Stream *stream, unsigned blocks, unsigned threads, size_t shared_bytes,
                     const void *arguments, size_t argument_bytes) {
  KernelShape shape = {{blocks, 1, 1}, {threads, 1, 1}, (unsigned)shared_bytes};
  return kernel_launch_shaped(kernel, stream, &shape, arguments, argument_bytes);
}

void kernel_source_of_file(const void *name, Text *source) {
  const char *file = name;
  text_printf(source, OWN_SOURCE "%.*s\n#include \"%s\"\n", (int)strcspn(file, "."), file, file);
}

const char *kernel_cache_folder(void) { return kernel_disk_default()->folder; }
