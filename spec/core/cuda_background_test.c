// Compiles in the background: when they happen, what bounds them, and that the host does not feel them.
#include "cuda_children.h"

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>

#include "base/measures.h"
#include "device/cuda_driver.h"

// The emulator does not compile the second while the gate is shut.
static const char SQUARES[] = "out[t] = t * t;", GATED[] = "out[t] = t * t; // GATED";
static const double DEAR = 1; // a loss that is worth any compile
enum { QUEUE_LENGTH = 32, PATIENCE_SECONDS = 120 };

#define UNTIL(condition)                                           \
  for (double began = clock_seconds(); !(condition); usleep(1000)) \
  assert_true(clock_seconds() - began < PATIENCE_SECONDS)

static const char *gate(void) {
  static char path[PATH_BYTES];
  (void)snprintf(path, sizeof path, "%s/gate", scratch);
  return path;
}

// In a child, before its first compile.
static void shut_gate(void) {
  enum { LEAST_EMULATED_RELEASE = 1000 };
  if (nvrtc.version[1] < LEAST_EMULATED_RELEASE) _exit(CHILD_SKIPS);
  alarm(PATIENCE_SECONDS);
  setenv("EMULATOR_NVRTC_GATE", gate(), 1);
  int file = creat(gate(), 0600);
  assert_int_equal(write(file, "GATED", 5), 5);
  close(file);
}

static void open_gate(void) { assert_int_equal(unlink(gate()), 0); }

static size_t count_files(const char *folder, const char *pattern) {
  char path[PATH_BYTES];
  glob_t found = {0};
  (void)snprintf(path, sizeof path, "%s/%s", folder, pattern);
  glob(path, 0, NULL, &found);
  size_t count = found.gl_pathc;
  globfree(&found);
  return count;
}

static size_t count_descriptors(void) { return count_files("/proc/self/fd", "*"); }

typedef enum { SERVER, WORKER } Role;

// One of this test's own, which have its cache as their last argument; or 0.
static pid_t find_process(Role role) {
  glob_t all;
  pid_t found = 0;
  assert_int_equal(glob("/proc/[0-9]*/cmdline", 0, NULL, &all), 0);
  for (size_t k = 0; k < all.gl_pathc; k++) {
    char words[4 * PATH_BYTES] = "";
    int file = open(all.gl_pathv[k], O_RDONLY);
    if (file < 0) continue;
    ssize_t bytes = read(file, words, sizeof words - 1);
    close(file);
    if (bytes <= 0 || strcmp(words, "gpulua-compiler") != 0 || !memmem(words, bytes, cache, strlen(cache) + 1))
      continue;
    pid_t process = (pid_t)strtol(all.gl_pathv[k] + strlen("/proc/"), NULL, 10);
    if ((getsid(process) == process) == (role == SERVER)) found = process;
  }
  globfree(&all);
  return found;
}

static int sources_written;

static void write_and_count(const void *body, Text *source) {
  sources_written++;
  write_body(body, source);
}

// One source may have many keys.
static bool is_loaded(const char *body, int key, double loss) {
  KernelRequest request = {&key, sizeof key, write_and_count, body, 0, false};
  Kernel *kernel;
  OK(kernel_try(gpu, &request, loss, &kernel));
  if (kernel) kernel_release(kernel);
  return kernel;
}

static Status try_body(const char *body, double loss, Kernel **kernel) {
  KernelRequest request = request_for(body, 0);
  return kernel_try(gpu, &request, loss, kernel);
}

static void ask_for(const char *body) {
  Kernel *kernel;
  OK(try_body(body, DEAR, &kernel));
  assert_null(kernel);
}

// ---- When ----

static void losses_add_up_to_a_compile(void) {
  size_t descriptors = count_descriptors();
  for (int i = 0; i < 9; i++) assert_false(is_loaded(SQUARES, 0, 1e-4));
  assert_int_equal(count_descriptors(), descriptors);
  assert_false(is_loaded(SQUARES, 0, 2e-4));
  UNTIL(is_loaded(SQUARES, 0, 0));
  assert_int_equal(sources_written, 1);
  assert_int_equal(counter_read(COUNTER_COMPILES), 1);
  assert_true(is_loaded(SQUARES, 1, 0));
}

static void kernel_that_reached_the_disk_meanwhile_is_not_compiled(void) {
  assert_false(is_loaded(SQUARES, 0, 0));
  kernel_release(find_kernel(SQUARES, 0));
  UNTIL(is_loaded(SQUARES, 0, DEAR));
  assert_int_equal(counter_read(COUNTER_COMPILES), 1);
}

static void awaiting_loads_more_than_the_queue_holds(void) {
  for (int key = 0; key < 3 * QUEUE_LENGTH; key++) assert_false(is_loaded(SQUARES, key, 0));
  OK(kernel_await_all(NULL));
  for (int key = 0; key < 3 * QUEUE_LENGTH; key++) assert_true(is_loaded(SQUARES, key, 0));
  assert_int_equal(sources_written, 3 * QUEUE_LENGTH);
}

static void awaiting_can_be_interrupted(void) {
  shut_gate();
  assert_false(is_loaded(GATED, 0, 0));
  atomic_bool interrupt = true;
  assert_int_equal(kernel_await_all(&interrupt), STATUS_SYSTEM);
  assert_string_equal(status_message(), "interrupted!");
  open_gate();
  UNTIL(is_loaded(GATED, 0, 0));
}

static void failure_is_reported_once(void) {
  static const char WRONG[] = "out[t] = no_such_name;";
  Kernel *kernel;
  ask_for(WRONG);
  UNTIL(try_body(WRONG, 0, &kernel) == STATUS_DEVICE);
  assert_non_null(strstr(status_message(), "no_such_name"));
  OK(kernel_await_all(NULL));
  OK(try_body(WRONG, 0, &kernel));
  assert_int_equal(kernel_await_all(NULL), STATUS_DEVICE);
  assert_non_null(strstr(status_message(), "no_such_name"));
  OK(kernel_await_all(NULL));
}

// With one core, the server has one worker for its queue.
static void keep_to_one_core(void) {
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
}

static void whoever_waits_passes_the_queue(void) {
  keep_to_one_core();
  shut_gate();
  ask_for(GATED);
  ask_for(SQUARES);
  assert_int_equal(run_body(SQUARES, 1, 8, 0)[7], 49);
  assert_int_equal(run_body("out[t] = 5;", 1, 1, 0)[0], 5);
  assert_int_equal(counter_read(COUNTER_COMPILES), 2);
  open_gate();
  OK(kernel_await_all(NULL));
}

// ---- Bounds ----

static void endless_shapes_are_bounded(void) {
  keep_to_one_core();
  shut_gate();
  kernel_release(find_kernel(SQUARES, 0));
  assert_true(is_loaded(SQUARES, -1, 0));
  size_t descriptors = count_descriptors();
  for (int key = 0; key < 3000; key++) assert_false(is_loaded(GATED, key, DEAR));
  assert_int_equal(count_descriptors(), descriptors + 2 * (size_t)QUEUE_LENGTH);
  // The loaded kernel and the latest shape are remembered, and an early one is not.
  sources_written = 0;
  assert_true(is_loaded(SQUARES, -1, 0));
  assert_false(is_loaded(GATED, 2999, 0));
  assert_int_equal(sources_written, 0);
  assert_false(is_loaded(GATED, 1000, 0));
  assert_int_equal(sources_written, 1);
  // Nobody comes back for those in the queue.
  open_gate();
  Kernel *kernel;
  UNTIL(try_body("out[t] = 5;", DEAR, &kernel) == STATUS_OK && kernel);
}

// ---- The host ----

static void server_is_no_child_and_takes_no_signal(void) {
  shut_gate();
  sigset_t signals;
  sigfillset(&signals);
  sigdelset(&signals, SIGALRM);
  assert_int_equal(sigprocmask(SIG_BLOCK, &signals, NULL), 0);
  assert_int_equal(setpgid(0, 0), 0);
  ask_for(GATED);
  UNTIL(find_process(WORKER));
  assert_int_equal(waitpid(-1, NULL, WNOHANG | __WALL), -1);
  assert_int_equal(kill(0, SIGINT), 0); // as Ctrl-C does
  open_gate();
  OK(kernel_await_all(NULL));
  assert_int_equal(sigpending(&signals), 0);
  assert_true(sigismember(&signals, SIGINT));
  assert_false(sigismember(&signals, SIGCHLD));
}

static void dead_worker_or_server_costs_one_compile(void) {
  shut_gate();
  for (int with_server = 0; with_server < 2; with_server++) {
    ask_for(GATED);
    UNTIL(find_process(WORKER));
    pid_t server = find_process(SERVER);
    assert_true(server > 0);
    assert_int_equal(kill(with_server ? -server : find_process(WORKER), SIGTERM), 0);
    assert_int_equal(kernel_await_all(NULL), STATUS_DEVICE);
    assert_non_null(strstr(status_message(), "ended without an answer"));
    UNTIL(!find_process(WORKER) && (find_process(SERVER) == 0) == with_server);
  }
  // Its descriptors outlast its name for a moment.
  KernelRequest request = request_for(SQUARES, 0);
  UNTIL(kernel_find(gpu, &request, &(Kernel *){NULL}) == STATUS_OK);
}

static void fork_leaves_the_compile_to_the_parent(void) {
  shut_gate();
  ask_for(GATED);
  pid_t child = fork();
  if (!child) _exit(kernel_await_all(NULL) != STATUS_DEVICE);
  assert_int_equal(await_child(child), 0);
  if (!(child = fork())) _exit(pause());
  open_gate();
  Status status = kernel_await_all(NULL);
  kill(child, SIGKILL);
  OK(status);
  assert_int_equal(run_body(GATED, 1, 8, 0)[7], 49);
}

static void limit_on_file_size_is_an_error(void) {
  assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}), 0);
  assert_int_equal(try_body(SQUARES, DEAR, &(Kernel *){NULL}), STATUS_SYSTEM);
  assert_non_null(strstr(status_message(), "File too large"));
}

static void low_limit_on_descriptors_shortens_the_queue(void) {
  enum { LIMIT = 48 };
  keep_to_one_core();
  shut_gate();
  assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}), 0);
  size_t descriptors = count_descriptors();
  for (int key = 0; key < LIMIT; key++) assert_false(is_loaded(GATED, key, DEAR));
  assert_in_range(count_descriptors() - descriptors, 1, LIMIT / 4);
  open_gate();
  OK(kernel_await_all(NULL));
}

// What the host printed would go into a kernel, or to the server.
static void closed_standard_descriptors_stay_closed(void) {
  shut_gate();
  for (int file = 0; file <= STDERR_FILENO; file++) close(file);
  ask_for(GATED);
  int taken = 0;
  for (int file = 0; file <= STDERR_FILENO; file++) taken += fcntl(file, F_GETFD) >= 0;
  open_gate();
  assert_int_equal(taken, 0);
  assert_int_equal(run_body(GATED, 1, 8, 0)[7], 49);
}

static void exit_with_work_queued(void) {
  keep_to_one_core();
  shut_gate();
  ask_for(GATED);
  ask_for(SQUARES);
  exit(0);
}

static void both_are_on_disk(void) { assert_true(is_loaded(GATED, 0, 0) && is_loaded(SQUARES, 1, 0)); }

static void exit_waits_for_nothing_and_the_next_run_is_warm(void **state) {
  (void)state;
  int output[2];
  assert_int_equal(pipe(output), 0);
  in_child(exit_with_work_queued);
  close(output[1]);
  assert_int_equal(poll(&(struct pollfd){output[0], POLLIN, 0}, 1, 1000 * PATIENCE_SECONDS), 1);
  close(output[0]);
  assert_int_equal(count_files(cache, "*.kernel"), 0);
  assert_true(find_process(SERVER));
  open_gate();
  UNTIL(!find_process(SERVER));
  in_child(both_are_on_disk);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CHILD_TEST(losses_add_up_to_a_compile),
      CHILD_TEST(kernel_that_reached_the_disk_meanwhile_is_not_compiled),
      CHILD_TEST(awaiting_loads_more_than_the_queue_holds),
      CHILD_TEST(awaiting_can_be_interrupted),
      CHILD_TEST(failure_is_reported_once),
      CHILD_TEST(whoever_waits_passes_the_queue),
      CHILD_TEST(endless_shapes_are_bounded),
      CHILD_TEST(server_is_no_child_and_takes_no_signal),
      CHILD_TEST(dead_worker_or_server_costs_one_compile),
      CHILD_TEST(fork_leaves_the_compile_to_the_parent),
      CHILD_TEST(limit_on_file_size_is_an_error),
      CHILD_TEST(low_limit_on_descriptors_shortens_the_queue),
      CHILD_TEST(closed_standard_descriptors_stay_closed),
      SCRATCH_TEST(exit_waits_for_nothing_and_the_next_run_is_warm),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
