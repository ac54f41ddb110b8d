// CPU streams, events, workers and memory.
#include <signal.h>
#include <stdatomic.h>

#include "streams.h"

enum { THREADS = 4 };

static void count_up(void *counter) { ++*(atomic_int *)counter; }

TEST(work_waits_its_turn_even_if_light) {
  Stream *stream = new_stream(cpu());
  atomic_int runs = 0;
  assert_ok(cpu_queue(stream, count_up, NULL, &runs, true));
  assert_int_equal(runs, 1);
  Gate gate;
  hold(stream, &gate);
  assert_ok(cpu_queue(stream, count_up, NULL, &runs, true));
  assert_int_equal(runs, 1);
  assert_false(is_idle(stream));
  open_gate(&gate);
  assert_ok(stream_sync(stream));
  assert_int_equal(runs, 2);
  assert_true(is_idle(stream));
  stream_release(stream);
}

typedef struct {
  atomic_int queued, finished, widest_lead;
} Race;

static void note_lead(void *data) {
  Race *race = data;
  int lead = race->queued - race->finished++;
  if (lead > race->widest_lead) race->widest_lead = lead;
  sched_yield();
}

TEST(a_fast_producer_is_held_back) {
  Stream *stream = new_stream(cpu());
  Race race = {0};
  for (; race.queued < 2000; race.queued++) assert_ok(cpu_queue(stream, note_lead, NULL, &race, false));
  assert_ok(stream_sync(stream));
  assert_int_equal(race.finished, 2000);
  assert_in_range(race.widest_lead, 0, 64);
  stream_release(stream);
}

TEST(an_upload_keeps_the_bytes_it_was_given) {
  Stream *stream = new_stream(cpu());
  char from[] = "before", to[sizeof from] = "";
  Gate gate;
  hold(stream, &gate);
  assert_ok(stream_upload(stream, to, from, sizeof from));
  memset(from, 0, sizeof from);
  assert_string_equal(to, "");
  open_gate(&gate);
  assert_ok(stream_sync(stream));
  assert_string_equal(to, "before");
  stream_release(stream);
}

TEST(an_event_outlives_its_stream_and_holds_another) {
  Stream *first = new_stream(cpu()), *second = new_stream(cpu());
  int source = 5, middle = 0, target = 0;
  Gate gate;
  Event *event;
  hold(first, &gate);
  assert_ok(stream_copy(first, &middle, &source, sizeof source));
  assert_ok(stream_event(first, &event));
  stream_release(first);
  assert_ok(stream_await(second, event));
  assert_ok(stream_copy(second, &target, &middle, sizeof middle));
  assert_false(event_reached(event));
  assert_false(is_idle(second));
  open_gate(&gate);
  assert_ok(stream_sync(second));
  assert_int_equal(target, 5);
  assert_true(event_reached(event));
  event_release(event);
  stream_release(second);
}

static void *note_own_identity(void *identity) {
  Stream *stream, *again;
  require(stream_of_thread(cpu(), &stream) == STATUS_OK && stream_of_thread(cpu(), &again) == STATUS_OK);
  require(stream == again);
  *(uint64_t *)identity = stream_identity(stream);
  return NULL;
}

TEST(identities_never_repeat) {
  uint64_t seen[200];
  for (int i = 0; i < 200; i += 2) {
    on_another_thread(note_own_identity, &seen[i]);
    Stream *stream = new_stream(cpu());
    seen[i + 1] = stream_identity(stream);
    stream_release(stream);
  }
  for (int i = 0; i < 200; i++) {
    assert_int_not_equal(seen[i], 0);
    for (int j = 0; j < i; j++) assert_int_not_equal(seen[i], seen[j]);
  }
}

static Gate destroyed;
static atomic_int attachments_made;

static Status make_attachment(Stream *stream, void **attachment) {
  (void)stream;
  attachments_made++;
  *attachment = &destroyed;
  return STATUS_OK;
}

static void destroy_attachment(Device *device, void *attachment) {
  (void)device;
  open_gate(attachment);
}

static void *attach_and_hold(void *gate) {
  Stream *stream;
  void *attachment;
  require(stream_of_thread(cpu(), &stream) == STATUS_OK);
  for (int i = 0; i < 2; i++)
    require(stream_attachment(stream, make_attachment, destroy_attachment, &attachment) == STATUS_OK);
  hold(stream, gate);
  return NULL;
}

TEST(an_attachment_lasts_until_the_ended_threads_work_is_finished) {
  Gate gate;
  sem_init(&destroyed, 0, 0);
  on_another_thread(attach_and_hold, &gate);
  assert_int_equal(attachments_made, 1);
  assert_int_not_equal(sem_trywait(&destroyed), 0);
  open_gate(&gate);
  wait_at_gate(&destroyed);
}

typedef struct {
  pthread_barrier_t all_here;
  int visits[THREADS];
  bool deaf[THREADS];
} Meeting;

static void meet(void *data, int worker) {
  Meeting *meeting = data;
  require(worker < THREADS);
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  meeting->deaf[worker] = sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGTERM);
  meeting->visits[worker]++;
  pthread_barrier_wait(&meeting->all_here);
}

static void call_meeting(void *meeting) { cpu_share(THREADS + 3, meet, meeting); }

TEST(workers_run_at_once_with_signals_blocked) {
  Meeting meeting = {0};
  pthread_barrier_init(&meeting.all_here, NULL, THREADS);
  Stream *stream = new_stream(cpu());
  assert_ok(cpu_queue(stream, call_meeting, NULL, &meeting, false));
  assert_ok(stream_sync(stream));
  for (int worker = 0; worker < THREADS; worker++) {
    assert_int_equal(meeting.visits[worker], 1);
    assert_true(meeting.deaf[worker]);
  }
  stream_release(stream);
}

TEST(more_than_physical_memory_is_refused) {
  void *half, *more;
  size_t bytes = cpu()->memory_bytes / 2 + 1;
  assert_int_equal(device_allocate(cpu(), SIZE_MAX, &more), STATUS_OUT_OF_MEMORY);
  for (int round = 0; round < 2; round++) {
    assert_ok(device_allocate(cpu(), bytes, &half));
    assert_int_equal(device_allocate(cpu(), bytes, &more), STATUS_OUT_OF_MEMORY);
    device_free(cpu(), half, bytes);
  }
}

int main(void) {
  alarm(PATIENCE_SECONDS);
  setenv("GPULUA_THREADS", "4", 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(work_waits_its_turn_even_if_light),
      cmocka_unit_test(a_fast_producer_is_held_back),
      cmocka_unit_test(an_upload_keeps_the_bytes_it_was_given),
      cmocka_unit_test(an_event_outlives_its_stream_and_holds_another),
      cmocka_unit_test(identities_never_repeat),
      cmocka_unit_test(an_attachment_lasts_until_the_ended_threads_work_is_finished),
      cmocka_unit_test(workers_run_at_once_with_signals_blocked),
      cmocka_unit_test(more_than_physical_memory_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
