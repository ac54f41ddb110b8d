// The host's processors and memory as a device.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/integers.h"
#include "base/measures.h"
#include "device/driver.h"

// ---- Memory ----
// It is counted, because the system would promise more than it has and kill the process later.

enum { HUGE_PAGE_BYTES = 2 << 20 };

static atomic_size_t allocated_bytes;

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Only aligned ranges get huge pages, so this maps one page too many and cuts off both ends.
static void *map_huge(size_t bytes) {
  size_t length = round_up(bytes, HUGE_PAGE_BYTES);
  char *mapped = mmap(NULL, length + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  size_t lead = round_up((uintptr_t)mapped, HUGE_PAGE_BYTES) - (uintptr_t)mapped;
  if (lead) munmap(mapped, lead);
  munmap(mapped + lead + length, HUGE_PAGE_BYTES - lead);
  madvise(mapped + lead, bytes, MADV_HUGEPAGE);
  return mapped + lead;
}

// Not aligned_alloc(): before 2.38, glibc does not reuse its freed blocks, and the heap grows. The block's own address
// is kept in front of the memory.
static void *allocate_small(size_t bytes) {
  char *block = reallocarray(NULL, round_up(bytes, DEVICE_ALIGNMENT) / DEVICE_ALIGNMENT + 1, DEVICE_ALIGNMENT);
  if (!block) return NULL;
  void **memory = (void **)(block + DEVICE_ALIGNMENT - (uintptr_t)block % DEVICE_ALIGNMENT);
  memory[-1] = block;
  return (void *)memory;
}

static Status cpu_allocate(Device *device, size_t bytes, void **memory) {
  size_t before = allocated_bytes;
  do {
    if (bytes > device->memory_bytes - before) return FAIL_HOST_MEMORY();
  } while (!atomic_compare_exchange_weak(&allocated_bytes, &before, before + bytes));
  *memory = bytes >= HUGE_PAGE_BYTES ? map_huge(bytes) : allocate_small(bytes);
  if (*memory) return STATUS_OK;
  allocated_bytes -= bytes;
  return FAIL_HOST_MEMORY();
}

static void cpu_free(Device *device, void *memory, size_t bytes) {
  (void)device;
  if (bytes >= HUGE_PAGE_BYTES)
    munmap(memory, round_up(bytes, HUGE_PAGE_BYTES));
  else
    free(((void **)memory)[-1]);
  allocated_bytes -= bytes;
}

// ---- The threads that all CPU streams share. They start when first wanted and live as long as the process ----

enum { MAX_THREADS = 1024 };

// On its caller's stack, and in the list while it wants more workers.
typedef struct Share {
  void (*work)(void *data, int worker);
  void *data;
  int wanted, joined, working;
  pthread_cond_t finished;
  TAILQ_ENTRY(Share) link;
} Share;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t offered = PTHREAD_COND_INITIALIZER;
static TAILQ_HEAD(, Share) shares = TAILQ_HEAD_INITIALIZER(shares);
static int workers_started;

// GPULUA_THREADS, else the number of processors that the process may run on.
static Status cpu_thread_count(int *count) {
  const char *setting = getenv("GPULUA_THREADS");
  long threads;
  if (setting && *setting) {
    char *end;
    threads = strtol(setting, &end, 10);
    if (*end || threads < 1 || threads > MAX_THREADS)
      return FAIL(STATUS_INVALID, "GPULUA_THREADS must be a whole number from 1 to %d, not '%s'", MAX_THREADS, setting);
  } else {
    cpu_set_t allowed;
    threads = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
  }
  *count = threads < MAX_THREADS ? (int)threads : MAX_THREADS;
  return STATUS_OK;
}

Status cpu_start_thread(const char *name, void *(*run)(void *), void *data) {
  sigset_t blocked, before;
  sigfillset(&blocked);
  // Blocking the signals of a crash would only keep the host's handler from reporting it.
  static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++) sigdelset(&blocked, crashes[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, run, data);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (error) return FAIL(STATUS_SYSTEM, "cannot start a thread: %s", strerror(error));
  pthread_setname_np(thread, name);
  pthread_detach(thread);
  return STATUS_OK;
}

static void *serve_shares(void *unused) {
  pthread_mutex_lock(&lock);
  for (;;) {
    while (TAILQ_EMPTY(&shares)) pthread_cond_wait(&offered, &lock);
    Share *share = TAILQ_FIRST(&shares);
    int worker = share->joined++;
    if (share->joined == share->wanted) TAILQ_REMOVE(&shares, share, link);
    share->working++;
    pthread_mutex_unlock(&lock);
    share->work(share->data, worker);
    pthread_mutex_lock(&lock);
    if (--share->working == 0) pthread_cond_signal(&share->finished);
  }
  return unused;
}

void cpu_share(int wanted, void (*work)(void *data, int worker), void *data) {
  Device *cpu;
  int threads = wanted > 1 && !device_forked() && cpu_device(&cpu) == STATUS_OK ? cpu->processors : 1;
  if (threads == 1) {
    work(data, 0);
    return;
  }
  Share share = {.work = work, .data = data, .wanted = wanted < threads ? wanted : threads, .joined = 1};
  pthread_cond_init(&share.finished, NULL);
  pthread_mutex_lock(&lock);
  // A thread that does not start only costs speed.
  while (workers_started < threads - 1 && cpu_start_thread("gpulua-worker", serve_shares, NULL) == STATUS_OK)
    workers_started++;
  TAILQ_INSERT_TAIL(&shares, &share, link);
  pthread_mutex_unlock(&lock);
  if (share.wanted == threads)
    pthread_cond_broadcast(&offered);
  else
    for (int i = 1; i < share.wanted; i++) pthread_cond_signal(&offered);

  work(data, 0);

  pthread_mutex_lock(&lock);
  if (share.joined < share.wanted) TAILQ_REMOVE(&shares, &share, link);
  while (share.working) pthread_cond_wait(&share.finished, &lock);
  pthread_mutex_unlock(&lock);
  // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): this thread or the last to join has unlisted it
  pthread_cond_destroy(&share.finished);
}

// ---- Streams and events ----
// A stream is a queue of jobs with a thread of its own. Jobs are counted, and an event's number is a count.

// A producer that is this many jobs ahead waits, since queued jobs keep memory busy.
enum { MAX_DEPTH = 64 };

typedef struct Job {
  void (*run)(void *data), (*then)(void *data);
  void *data;
  STAILQ_ENTRY(Job) link;
} Job;

typedef struct {
  Stream stream;
  atomic_size_t holders; // the open stream, its thread and its events
  pthread_mutex_t lock;
  pthread_cond_t work_ready, progress;
  STAILQ_HEAD(, Job) jobs;
  _Atomic uint64_t submitted, finished; // changed under the lock
  bool has_thread, running_inline, closed_with_work, closed;
} Queue;

typedef struct {
  Event event;
  Queue *queue;
} QueueEvent;

static Queue *queue_of(Stream *stream) { return (Queue *)stream; }

static void let_go(Queue *queue) {
  if (--queue->holders) return;
  assert(queue->closed && queue->finished == queue->submitted);
  pthread_cond_destroy(&queue->work_ready);
  pthread_cond_destroy(&queue->progress);
  pthread_mutex_destroy(&queue->lock);
  free(queue);
}

// Called with the lock, which it drops for the length of the job.
static void run_job(Queue *queue, Job job) {
  pthread_mutex_unlock(&queue->lock);
  job.run(job.data);
  if (job.then) job.then(job.data);
  pthread_mutex_lock(&queue->lock);
  queue->finished++;
  pthread_cond_broadcast(&queue->progress);
}

static void *serve_queue(void *data) {
  Queue *queue = data;
  pthread_mutex_lock(&queue->lock);
  while (!queue->closed || !STAILQ_EMPTY(&queue->jobs)) {
    Job *job = STAILQ_FIRST(&queue->jobs);
    if (!job || queue->running_inline) {
      pthread_cond_wait(&queue->work_ready, &queue->lock);
      continue;
    }
    STAILQ_REMOVE_HEAD(&queue->jobs, link);
    run_job(queue, *job);
    free(job);
  }
  pthread_mutex_unlock(&queue->lock);
  if (queue->closed_with_work) stream_detach(&queue->stream);
  let_go(queue);
  return NULL;
}

static void run_inline(Queue *queue, Job job) {
  queue->submitted++;
  queue->running_inline = true;
  run_job(queue, job);
  queue->running_inline = false;
  if (!STAILQ_EMPTY(&queue->jobs)) pthread_cond_signal(&queue->work_ready);
}

static Status append(Queue *queue, Job job) {
  if (!queue->has_thread) {
    TRY(cpu_start_thread("gpulua-stream", serve_queue, queue));
    queue->has_thread = true;
    queue->holders++;
  }
  Job *queued = malloc(sizeof *queued);
  if (!queued) return FAIL_HOST_MEMORY();
  *queued = job;
  STAILQ_INSERT_TAIL(&queue->jobs, queued, link);
  queue->submitted++;
  pthread_cond_signal(&queue->work_ready);
  return STATUS_OK;
}

static void wait_for_count(Queue *queue, uint64_t count) {
  if (queue->finished >= count) return;
  pthread_mutex_lock(&queue->lock);
  while (queue->finished < count) pthread_cond_wait(&queue->progress, &queue->lock);
  pthread_mutex_unlock(&queue->lock);
}

Status cpu_queue(Stream *stream, void (*job)(void *data), void (*then)(void *data), void *data, bool light) {
  assert(!stream->tape);
  TRY(device_refuse_fork());
  Queue *queue = queue_of(stream);
  Status status = STATUS_OK;
  pthread_mutex_lock(&queue->lock);
  while (queue->submitted - queue->finished >= MAX_DEPTH) pthread_cond_wait(&queue->progress, &queue->lock);
  if (light && queue->submitted == queue->finished)
    run_inline(queue, (Job){.run = job, .then = then, .data = data});
  else
    status = append(queue, (Job){.run = job, .then = then, .data = data});
  pthread_mutex_unlock(&queue->lock);
  return status;
}

static Status cpu_open(Device *device, Stream **stream) {
  (void)device;
  Queue *queue = calloc(1, sizeof *queue);
  if (!queue) return FAIL_HOST_MEMORY();
  queue->holders = 1;
  pthread_mutex_init(&queue->lock, NULL);
  pthread_cond_init(&queue->work_ready, NULL);
  pthread_cond_init(&queue->progress, NULL);
  STAILQ_INIT(&queue->jobs);
  *stream = &queue->stream;
  return STATUS_OK;
}

static void cpu_close(Stream *stream) {
  Queue *queue = queue_of(stream);
  pthread_mutex_lock(&queue->lock);
  queue->closed = true;
  queue->closed_with_work = queue->finished < queue->submitted;
  pthread_cond_signal(&queue->work_ready);
  pthread_mutex_unlock(&queue->lock);
  if (!queue->closed_with_work) stream_detach(stream);
  let_go(queue);
}

static Status cpu_sync(Stream *stream) {
  wait_for_count(queue_of(stream), queue_of(stream)->submitted);
  return STATUS_OK;
}

static Status cpu_idle(Stream *stream, bool *idle) {
  uint64_t submitted = queue_of(stream)->submitted;
  *idle = queue_of(stream)->finished >= submitted;
  return STATUS_OK;
}

static Status cpu_event(Stream *stream, Event **event) {
  QueueEvent *made = malloc(sizeof *made);
  if (!made) return FAIL_HOST_MEMORY();
  made->queue = queue_of(stream);
  made->queue->holders++;
  made->event = (Event){
      .device = stream->device, .identity = stream->identity, .number = made->queue->submitted, .references = 1};
  *event = &made->event;
  return STATUS_OK;
}

static bool cpu_reached(Event *event) { return ((QueueEvent *)event)->queue->finished >= event->number; }

static Status cpu_sync_event(Event *event) {
  wait_for_count(((QueueEvent *)event)->queue, event->number);
  return STATUS_OK;
}

static void cpu_discard_event(Event *event) {
  let_go(((QueueEvent *)event)->queue);
  free(event);
}

static void await_job(void *event) {
  (void)cpu_sync_event(event);
  event_release(event);
}

// Not held to MAX_DEPTH, since the host must not wait here.
static Status cpu_await(Stream *stream, Event *event) {
  Queue *queue = queue_of(stream);
  pthread_mutex_lock(&queue->lock);
  Status status = append(queue, (Job){.run = await_job, .data = event_retain(event)});
  pthread_mutex_unlock(&queue->lock);
  if (status) event_release(event);
  return status;
}

// ---- Copies. Long ones are shared between the workers ----

enum {
  STAGED_BYTES = 1 << 20,  // a longer upload waits for its turn rather than be held twice
  PIECE_BYTES = 512 << 10, // so that each half of a GPU's stage has work for 32 threads
};

typedef struct {
  char *to;
  const char *from; // NULL for zeros
  size_t bytes;
  atomic_size_t claimed;
  char staged[];
} Copy;

static void copy_pieces(void *data, int worker) {
  (void)worker;
  Copy *copy = data;
  for (size_t start; (start = atomic_fetch_add(&copy->claimed, PIECE_BYTES)) < copy->bytes;) {
    size_t bytes = lesser(copy->bytes - start, PIECE_BYTES);
    if (copy->from)
      memcpy(copy->to + start, copy->from + start, bytes);
    else
      memset(copy->to + start, 0, bytes);
  }
}

static void run_copy(void *copy) {
  cpu_share((int)lesser(((Copy *)copy)->bytes / PIECE_BYTES, MAX_THREADS), copy_pieces, copy);
}

void cpu_copy_now(void *to, const void *from, size_t bytes) {
  run_copy(&(Copy){.to = to, .from = from, .bytes = bytes});
}

static Status queue_copy(Stream *stream, void *to, const void *from, size_t bytes, bool stage) {
  Copy *copy = malloc(sizeof *copy + (stage ? bytes : 0));
  if (!copy) return FAIL_HOST_MEMORY();
  *copy = (Copy){.to = to, .from = from, .bytes = bytes};
  if (stage) copy->from = memcpy(copy->staged, from, bytes);
  Status status = cpu_queue(stream, run_copy, free, copy, bytes <= CPU_LIGHT_BYTES);
  if (status) free(copy);
  return status;
}

static Status cpu_download(Stream *stream, void *to, const void *from, size_t bytes) {
  Copy copy = {.to = to, .from = from, .bytes = bytes};
  TRY(cpu_queue(stream, run_copy, NULL, &copy, true));
  return cpu_sync(stream);
}

static Status cpu_upload(Stream *stream, void *to, const void *from, size_t bytes) {
  bool idle;
  TRY(cpu_idle(stream, &idle));
  if (idle || bytes > STAGED_BYTES) return cpu_download(stream, to, from, bytes);
  return queue_copy(stream, to, from, bytes, true);
}

static Status cpu_copy(Stream *stream, void *to, const void *from, size_t bytes) {
  return queue_copy(stream, to, from, bytes, false);
}

// ---- The device ----

static const DeviceDriver driver = {
    .allocate = cpu_allocate,
    .free = cpu_free,
    .allocate_mapped = cpu_allocate,
    .open = cpu_open,
    .close = cpu_close,
    .sync = cpu_sync,
    .idle = cpu_idle,
    .upload = cpu_upload,
    .download = cpu_download,
    .copy = cpu_copy,
    .event = cpu_event,
    .await = cpu_await,
    .reached = cpu_reached,
    .sync_event = cpu_sync_event,
    .discard_event = cpu_discard_event,
};

static Device cpu = {.kind = DEVICE_CPU, .name = "cpu", .model = "CPU", .driver = &driver};
static char problem[STATUS_MESSAGE_BYTES];

static void read_model(void) {
  FILE *file = fopen("/proc/cpuinfo", "re");
  if (!file) return;
  char line[256];
  while (fgets(line, sizeof line, file))
    if (sscanf(line, "model name : %95[^\n]", cpu.model) == 1) break;
  (void)fclose(file);
}

static void describe(void) {
  if (cpu_thread_count(&cpu.processors)) (void)snprintf(problem, sizeof problem, "%s", status_message());
  cpu.memory_bytes = host_memory_bytes();
  read_model();
}

Status cpu_device(Device **device) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, describe);
  if (*problem) return FAIL(STATUS_INVALID, "%s", problem);
  *device = &cpu;
  return STATUS_OK;
}
