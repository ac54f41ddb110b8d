#include "array/watch.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>

#include "base/budget.h"
#include "base/list.h"
#include "memory/tape.h"
#include "plan/loops.h"

// A pass that can fault.
typedef struct {
  Device *device;
  Outcome *mailbox;
  Outcome *report; // where a fault stays until the host has seen it; on a GPU, the mailbox
  bool may_stop;
  int count;
  Blame blames[];
} Checked;

struct Watch {
  LIST(Checked *) checked;

  // The rest is under the lock.
  LIST_ENTRY(Watch) link;
  uint64_t stream;          // the identity of that whose waits report its faults; 0 unless it is listed
  const atomic_bool *owner; // the state of the last replay, which others may share that stream with
  const atomic_bool *told;  // the state that knows why its loops are stopping
  bool is_remnant;          // its frame was collected, and only the fault is left
  bool stays, stopping;
  char fault[STATUS_MESSAGE_BYTES]; // that has yet to reach a script, or empty
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Watch) watched;
static atomic_int watched_count;
static _Thread_local const Watch *blamed; // only ever compared

// The watch may leave the list meanwhile.
#define FOR_WATCHED(watch) \
  for (Watch *watch = LIST_FIRST(&watched), *next; watch && (next = LIST_NEXT(watch, link), true); watch = next)

static uint64_t reported_key(const Checked *checked) {
  return __atomic_load_n(&checked->report->fault_key, __ATOMIC_ACQUIRE);
}

// ---- Recording ----

Status watch_create(Watch **watch) {
  *watch = budget_malloc(sizeof **watch);
  if (!*watch) return STATUS_OUT_OF_MEMORY;
  **watch = (Watch){0};
  return STATUS_OK;
}

static Status take_mailbox(Device *device, Outcome **mailbox) {
  TRY(device_take_mailbox(device, (void **)mailbox));
  **mailbox = (Outcome){.fault_key = NO_FAULT};
  *loop_watch(*mailbox) = (LoopWatch){LOOPS_GO_ON, UINT32_MAX};
  return STATUS_OK;
}

static void drop_checked(Checked *checked) {
  Device *device = checked->device;
  if (checked->report != checked->mailbox) device_return_mailbox(device, checked->report);
  if (checked->mailbox) device_return_mailbox(device, checked->mailbox);
  for (int k = 0; k < checked->count; k++) function_release(checked->blames[k].function);
  free(checked);
}

Status watch_begin_checks(Watch *watch, Stream *tape, const Plan *plan, bool may_stop, Outcome **mailbox) {
  int count = plan->pass.check_count;
  Checked *checked = LIST_MAKE_ROOM(&watch->checked) ? malloc(sizeof *checked + (size_t)count * sizeof(Blame)) : NULL;
  if (!checked) return FAIL_HOST_MEMORY();
  Device *device = stream_device(tape);
  *checked = (Checked){device, .may_stop = may_stop, .count = count};
  for (int k = 0; k < count; k++) {
    checked->blames[k] = blame_of(&plan->checks[k]);
    if (checked->blames[k].function) function_retain(checked->blames[k].function);
  }
  Status status = take_mailbox(device, &checked->mailbox);
  checked->report = checked->mailbox;
  if (!status && device->kind == DEVICE_CPU) status = take_mailbox(device, &checked->report);
  if (status) drop_checked(checked);
  TRY(status);
  watch->checked.items[watch->checked.count++] = checked;
  *mailbox = checked->mailbox;
  return STATUS_OK;
}

// On the CPU, after a pass with checks.
static Status end_if_faulted(void *data, Stream *stream) {
  (void)stream;
  const Checked *checked = data;
  Outcome *mailbox = checked->mailbox;
  if (mailbox->fault_key == NO_FAULT) return STATUS_OK;
  if (reported_key(checked) == NO_FAULT) {
    checked->report->fault_value = mailbox->fault_value;
    __atomic_store_n(&checked->report->fault_key, mailbox->fault_key, __ATOMIC_RELEASE);
  }
  mailbox->fault_key = NO_FAULT;
  loop_watch(mailbox)->least_check = UINT32_MAX;
  return STATUS_FAULT;
}

Status watch_end_checks(Watch *watch, Stream *tape) {
  if (stream_device(tape)->kind != DEVICE_CPU) return STATUS_OK;
  return tape_add(tape, (TapeStep){end_if_faulted, .data = watch->checked.items[watch->checked.count - 1]});
}

bool watch_has_checks(const Watch *watch) { return watch && watch->checked.count; }

// ---- Under the lock ----

static void set_stream(Watch *watch, uint64_t identity) {
  if (identity && !watch->stream) LIST_INSERT_HEAD(&watched, watch, link);
  if (!identity && watch->stream) LIST_REMOVE(watch, link);
  watched_count += !!identity - !!watch->stream;
  watch->stream = identity;
}

static void forget(Watch *watch) {
  set_stream(watch, 0);
  if (watch->is_remnant) budget_free(watch);
}

static void order_loops(Watch *watch, LoopOrder order) {
  watch->stopping = order == LOOPS_STOP;
  for (int k = 0; k < watch->checked.count; k++)
    if (watch->checked.items[k]->may_stop) loop_watch(watch->checked.items[k]->mailbox)->order = order;
}

static bool has_trouble(const Watch *watch) {
  for (int k = 0; k < watch->checked.count; k++)
    if (reported_key(watch->checked.items[k]) != NO_FAULT) return true;
  return watch->stopping || *watch->fault;
}

static Status explain(const Watch *watch, const Checked *checked) {
  const Blame *blame = &checked->blames[reported_key(checked) >> 48];
  if (blame->check.message < FIRST_LOOP_MESSAGE) return blame_explain(blame, checked->report);
  if (watch->told == watch->owner) return STATUS_OK;
  return FAIL(STATUS_FAULT, "%sa replay was interrupted here, and the rest of it skipped", blame->fault.label);
}

// Its replays have ended.
static void collect_faults(Watch *watch) {
  for (int k = 0; k < watch->checked.count; k++) {
    const Checked *checked = watch->checked.items[k];
    if (reported_key(checked) == NO_FAULT) continue;
    if (!*watch->fault && explain(watch, checked))
      (void)snprintf(watch->fault, sizeof watch->fault, "%s", status_message());
    __atomic_store_n(&checked->report->fault_key, NO_FAULT, __ATOMIC_RELEASE);
  }
  if (watch->stopping) order_loops(watch, LOOPS_GO_ON);
  watch->told = NULL;
}

// ---- Without it ----

bool stream_is_watched(const Stream *stream) {
  if (!watched_count) return false;
  bool any = false;
  pthread_mutex_lock(&lock);
  for (const Watch *watch = LIST_FIRST(&watched); watch && !any; watch = LIST_NEXT(watch, link))
    any = watch->stream == stream_identity(stream);
  pthread_mutex_unlock(&lock);
  return any;
}

Status watches_report(const Call *call, const Stream *stream) {
  Status status = STATUS_OK;
  pthread_mutex_lock(&lock);
  FOR_WATCHED(watch) {
    if (status || watch->stream != stream_identity(stream) || watch->owner != call->cancelled) continue;
    // The interrupt that has ended its loops is the error.
    if (watch->stopping && watch->owner && *watch->owner) {
      status = FAIL(STATUS_SYSTEM, "interrupted!");
      continue;
    }
    collect_faults(watch);
    blamed = watch;
    if (*watch->fault)
      status = FAIL(STATUS_FAULT, "%s", watch->fault);
    else if (!watch->stays)
      forget(watch);
  }
  pthread_mutex_unlock(&lock);
  return status;
}

void watches_stop(const atomic_bool *owner, bool is_told) {
  if (!watched_count || device_forked()) return;
  pthread_mutex_lock(&lock);
  FOR_WATCHED(watch) {
    if (watch->owner != owner) continue;
    order_loops(watch, LOOPS_STOP);
    if (is_told && !watch->stays) watch->told = owner;
  }
  pthread_mutex_unlock(&lock);
}

void watches_bequeath(const atomic_bool *owner, const atomic_bool *heir) {
  if (!watched_count || device_forked()) return;
  pthread_mutex_lock(&lock);
  FOR_WATCHED(watch) {
    if (watch->owner != owner) continue;
    watch->owner = heir;
    if (watch->is_remnant) forget(watch);
  }
  pthread_mutex_unlock(&lock);
}

// Some work is only tried, and its faults dropped, which must not lose a replay's.
void watch_fault_raised(void) {
  if (!watched_count) return;
  pthread_mutex_lock(&lock);
  FOR_WATCHED(watch) if (watch == blamed && strcmp(watch->fault, status_message()) == 0) *watch->fault = '\0';
  pthread_mutex_unlock(&lock);
}

bool watch_hand_to(Watch *watch, const Call *call, const Stream *stream, bool stays) {
  if (!watch->checked.count) return false;
  pthread_mutex_lock(&lock);
  set_stream(watch, stream_identity(stream));
  watch->owner = call->cancelled;
  watch->stays = stays;
  bool trouble = has_trouble(watch);
  pthread_mutex_unlock(&lock);
  return trouble;
}

void watch_stop(Watch *watch) {
  pthread_mutex_lock(&lock);
  order_loops(watch, LOOPS_STOP);
  pthread_mutex_unlock(&lock);
}

// Under the lock. One remnant on a stream is enough to stop a script.
static bool owes_fault(Watch *watch, const atomic_bool *owner) {
  if (!owner || !watch->stream || watch->owner != owner) return false;
  collect_faults(watch);
  if (!*watch->fault) return false;
  FOR_WATCHED(other) {
    if (other->is_remnant && other->owner == owner && other->stream == watch->stream && *other->fault) return false;
  }
  return true;
}

void watch_close(Watch *watch, const atomic_bool *owner) {
  if (!watch) return;
  pthread_mutex_lock(&lock);
  bool remains = owes_fault(watch, owner);
  while (watch->checked.count) drop_checked(watch->checked.items[--watch->checked.count]);
  free(watch->checked.items);
  watch->is_remnant = true;
  watch->stays = false;
  if (!remains) forget(watch);
  pthread_mutex_unlock(&lock);
}
