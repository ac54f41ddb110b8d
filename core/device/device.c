// Finding devices by name, choosing the default, noticing a fork, and raw memory.
#include <ctype.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/measures.h"
#include "device/device.h"
#include "device/driver.h"

// Set only in a child, while it has one thread.
bool device_in_child;

static void note_fork(void) { device_in_child = true; }
static void watch_for_fork(void) { (void)pthread_atfork(NULL, NULL, note_fork); }

Status device_begin_use(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  TRY(device_refuse_fork());
  pthread_once(&once, watch_for_fork);
  return STATUS_OK;
}

// N for "cuda:N", 0 for "cuda", else -1.
static int gpu_ordinal(const char *name) {
  if (strcmp(name, "cuda") == 0) return 0;
  if (strncmp(name, "cuda:", 5) != 0 || !isdigit((unsigned char)name[5])) return -1;
  char *end;
  long ordinal = strtol(name + 5, &end, 10);
  if (*end) return -1;
  return ordinal < MAX_GPUS ? (int)ordinal : MAX_GPUS;
}

Status device_find(const char *name, Device **device) {
  TRY(device_begin_use());
  if (strcmp(name, "cpu") == 0) return cpu_device(device);
  int ordinal = gpu_ordinal(name);
  if (ordinal < 0) return FAIL(STATUS_INVALID, "unknown device '%s' (expected 'cpu', 'cuda' or 'cuda:N')", name);
  Device *gpu = NULL;
  if (cuda_device(ordinal, &gpu) || cuda_device_start(gpu))
    return FAIL(STATUS_DEVICE, "device '%s' is not available: %s", name, status_message());
  *device = gpu;
  return STATUS_OK;
}

// The kernel's device file shows a card that the driver's library, or this build, cannot. An empty or
// negative CUDA_VISIBLE_DEVICES hides every card on purpose.
static bool has_gpu(void) {
  if (cuda_device_count() > 0) return true;
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  bool hidden = visible && (*visible == '\0' || *visible == '-');
  return !hidden && access("/dev/nvidiactl", F_OK) == 0;
}

static const char *chosen_by_environment(void) {
  const char *name = getenv("GPULUA_DEVICE");
  return name && *name ? name : NULL;
}

static const char *_Atomic default_gpu = "cuda:0";

bool device_choose_by_rank(int rank) {
  Device *devices[MAX_DEVICES];
  int count = chosen_by_environment() ? 0 : device_list(devices);
  if (count > 1) default_gpu = devices[1 + rank % (count - 1)]->name;
  return count > 1;
}

Status device_default(Device **device) {
  static atomic_bool gpu_failed;
  TRY(device_begin_use());
  const char *chosen = chosen_by_environment();
  if (chosen) {
    Status status = device_find(chosen, device);
    return status ? FAIL(status, "GPULUA_DEVICE=%s: %s", chosen, status_message()) : STATUS_OK;
  }
  if (!gpu_failed) {
    if (device_find(default_gpu, device) == STATUS_OK) return STATUS_OK;
    if (!atomic_exchange(&gpu_failed, true) && has_gpu())
      (void)fprintf(stderr, "gpulua: warning: using the CPU, because %s\n", status_message());
  }
  return cpu_device(device);
}

int device_list(Device *devices[MAX_DEVICES]) {
  if (device_begin_use()) return 0;
  int count = cpu_device(&devices[0]) == STATUS_OK;
  for (int ordinal = 0; ordinal < cuda_device_count(); ordinal++)
    count += cuda_device(ordinal, &devices[count]) == STATUS_OK;
  return count;
}

const char *device_why_no_gpu(void) {
  static _Thread_local char reason[STATUS_MESSAGE_BYTES];
  if (device_begin_use() == STATUS_OK) {
    Device *gpu;
    // Downwards, so that the reason which remains is that of the first GPU.
    for (int ordinal = cuda_device_count(); ordinal >= 0; ordinal--)
      if (cuda_device(ordinal, &gpu) == STATUS_OK) return NULL;
  }
  (void)snprintf(reason, sizeof reason, "%s", status_message());
  return reason;
}

Status device_allocate(Device *device, size_t bytes, void **memory) {
  TRY(device_refuse_fork());
  return device->driver->allocate(device, bytes ? bytes : 1, memory);
}

void device_free(Device *device, void *memory, size_t bytes) {
  if (!device_forked()) device->driver->free(device, memory, bytes ? bytes : 1);
}

bool device_free_bytes(Device *device, size_t *bytes) {
  return device->kind == DEVICE_CUDA && cuda_free_bytes(device, bytes) == STATUS_OK;
}

// ---- Mailboxes, cut from slabs because mapping host memory is slow ----

enum { SLAB_MAILBOXES = 512 };

typedef union Mailbox {
  union Mailbox *next_spare;
  char bytes[MAILBOX_BYTES];
} Mailbox;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Mailbox *spares[MAX_DEVICES];

Status device_take_mailbox(Device *device, void **mailbox) {
  TRY(device_refuse_fork());
  pthread_mutex_lock(&lock);
  Mailbox *spare = spares[device->slot];
  if (spare) spares[device->slot] = spare->next_spare;
  pthread_mutex_unlock(&lock);
  if (!spare) {
    void *slab;
    TRY(device->driver->allocate_mapped(device, SLAB_MAILBOXES * sizeof(Mailbox), &slab));
    spare = slab;
    for (int i = 1; i < SLAB_MAILBOXES; i++) device_return_mailbox(device, spare + i);
  }
  *mailbox = spare;
  return STATUS_OK;
}

void device_return_mailbox(Device *device, void *mailbox) {
  if (device_forked()) return;
  Mailbox *spare = mailbox;
  pthread_mutex_lock(&lock);
  spare->next_spare = spares[device->slot];
  spares[device->slot] = spare;
  pthread_mutex_unlock(&lock);
}

// ---- Meters ----

// The first copy also maps the memory.
enum { COPIES = 4 };
// Well beyond the caches.
#define CPU_COPY_BYTES ((size_t)128 << 20)

_Thread_local Meter *thread_meter;

void meter_pass(Stream *stream, double bytes) {
  thread_meter->passes++;
  thread_meter->bytes += bytes;
  thread_meter->device = stream_device(stream);
  // A device that has failed says so again to the next call.
  (void)stream_sync(stream);
}

static Status time_copies(Stream *stream, char *memory, size_t bytes, double *least) {
  TRY(stream_zero(stream, memory, bytes));
  for (int copy = 0; copy < COPIES; copy++) {
    double start = clock_seconds();
    TRY(stream_copy(stream, memory + bytes, memory, bytes));
    TRY(stream_sync(stream));
    *least = fmin(*least, clock_seconds() - start);
  }
  return STATUS_OK;
}

// Not from the pool, whose figures the script may be reading.
double measure_bandwidth(Device *device) {
  size_t bytes = device->kind == DEVICE_CPU ? CPU_COPY_BYTES : 16 * device->l2_bytes;
  if (bytes > device->memory_bytes / 16) bytes = device->memory_bytes / 16;
  Stream *stream;
  void *memory;
  if (stream_of_thread(device, &stream) || device_allocate(device, 2 * bytes, &memory)) return 0;
  double least = INFINITY;
  if (time_copies(stream, memory, bytes, &least)) (void)stream_sync(stream);
  device_free(device, memory, 2 * bytes);
  return 2 * (double)bytes / least;
}
