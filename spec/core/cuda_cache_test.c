// Kernels are compiled once, and are right whatever happens to the cache.
#include "cuda_children.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/measures.h"

static const char SQUARES[] = "out[t] = t * t;";

static void squares_are_right(void) {
  const unsigned *words = run_body(SQUARES, 1, 64, 0);
  for (unsigned i = 0; i < 64; i++) assert_int_equal(words[i], i * i);
}

static void squares_are_compiled(void) {
  squares_are_right();
  assert_int_equal(counter_read(COUNTER_COMPILES), 1);
  assert_int_equal(counter_read(COUNTER_CACHE_HITS), 0);
}

static void squares_come_from_disk(void) {
  squares_are_right();
  assert_int_equal(counter_read(COUNTER_COMPILES), 0);
  assert_int_equal(counter_read(COUNTER_CACHE_HITS), 1);
}

// Fails if there are more, or drafts.
static const char *the_only_entry(void) {
  static char path[PATH_BYTES];
  glob_t found;
  (void)snprintf(path, sizeof path, "%s/*.kernel*", cache);
  assert_int_equal(glob(path, 0, NULL, &found), 0);
  assert_int_equal(found.gl_pathc, 1);
  (void)snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
  globfree(&found);
  return path;
}

static struct stat facts_of(const char *path) {
  struct stat facts;
  assert_int_equal(stat(path, &facts), 0);
  return facts;
}

static int sources_written;

static void write_and_count(const void *body, Text *source) {
  sources_written++;
  write_body(body, source);
}

// Of one source, under many keys.
static bool is_novel(int key, Kernel **held) {
  KernelRequest request = {&key, sizeof key, write_and_count, SQUARES, 0, false};
  Kernel *kernel;
  int before = sources_written;
  OK(kernel_find(gpu, &request, &kernel));
  if (held)
    *held = kernel;
  else
    kernel_release(kernel);
  return sources_written > before;
}

static void second_call_comes_from_memory(void) {
  squares_are_compiled();
  assert_int_equal(unlink(the_only_entry()), 0);
  squares_are_right();
  assert_int_equal(counter_read(COUNTER_COMPILES), 1);
  assert_int_equal(counter_read(COUNTER_CACHE_HITS), 1);
  assert_int_equal(counter_read(COUNTER_LAUNCHES), 2);
}

static void each_device_has_its_own_kernel(void) {
  squares_are_right();
  if (device_find("cuda:1", &gpu)) _exit(CHILD_SKIPS);
  OK(stream_of_thread(gpu, &stream));
  squares_are_right();
}

static void compile_error_carries_the_log(void) {
  KernelRequest request = request_for("out[t] = no_such_name;", 0);
  Kernel *kernel;
  for (int attempt = 0; attempt < 2; attempt++) {
    assert_int_equal(kernel_find(gpu, &request, &kernel), STATUS_DEVICE);
    assert_non_null(strstr(status_message(), "no_such_name"));
  }
  squares_are_compiled();
}

static void *find_squares(void *start) {
  pthread_barrier_wait(start);
  return find_kernel(SQUARES, 0);
}

static void threads_compile_once(void) {
  enum { THREADS = 8 };
  pthread_t threads[THREADS];
  pthread_barrier_t start;
  void *kernels[THREADS];
  pthread_barrier_init(&start, NULL, THREADS);
  for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&threads[i], NULL, find_squares, &start), 0);
  for (int i = 0; i < THREADS; i++) {
    pthread_join(threads[i], &kernels[i]);
    assert_ptr_equal(kernels[i], kernels[0]);
  }
  assert_int_equal(counter_read(COUNTER_COMPILES), 1);
}

static void write_body_after_another_kernel(const void *body, Text *source) {
  squares_are_right();
  write_body(body, source);
}

static void no_lock_is_held_while_loading(void) {
  KernelRequest request = request_for("out[t] = 1;", 0);
  request.write_source = write_body_after_another_kernel;
  Kernel *kernel;
  alarm(120);
  OK(kernel_find(gpu, &request, &kernel));
  assert_int_equal(counter_read(COUNTER_COMPILES), 2);
}

static void memory_keeps_the_1024_last_used(void) {
  Kernel *held;
  assert_true(is_novel(0, &held));
  for (int key = 1; key < 1024; key++) assert_true(is_novel(key, NULL));
  assert_false(is_novel(1, NULL));
  assert_true(is_novel(1024, NULL));
  // 0 is held and 1 was used again, so 2 went.
  for (int key = 0; key <= 1024; key++)
    if (key != 2) assert_false(is_novel(key, NULL));
  assert_true(is_novel(2, NULL));
  unsigned words[OUT_WORDS];
  run_kernel(held, 1, 64, 0, words);
  assert_int_equal(words[63], 63 * 63);
}

static void eviction_waits_for_queued_work(void) {
  enum { LAUNCHES = 1000 };
  Kernel *kernel = find_kernel("if (t == 0) atomicAdd(out, 1U);", 0);
  for (int key = 1; key < 1024; key++) is_novel(key, &(Kernel *){NULL});
  void *out;
  unsigned total;
  OK(device_allocate(gpu, sizeof total, &out));
  OK(stream_zero(stream, out, sizeof total));
  for (int i = 0; i < LAUNCHES; i++) OK(kernel_launch(kernel, stream, 8, 256, 0, &out, sizeof out));
  kernel_release(kernel);
  assert_true(is_novel(1024, NULL));
  OK(stream_download(stream, &total, out, sizeof total));
  assert_int_equal(total, 8 * LAUNCHES);
}

static void next_process_reads_a_private_entry(void **state) {
  (void)state;
  in_child(squares_are_compiled);
  in_child(squares_come_from_disk);
  assert_int_equal(facts_of(cache).st_mode & 0777, 0700);
  assert_int_equal(facts_of(the_only_entry()).st_mode & 0777, 0600);
}

static void truncated_entry_is_replaced(void **state) {
  (void)state;
  in_child(squares_are_compiled);
  off_t lengths[] = {0, 8, facts_of(the_only_entry()).st_size - 1};
  for (int i = 0; i < 3; i++) {
    assert_int_equal(truncate(the_only_entry(), lengths[i]), 0);
    in_child(squares_are_compiled);
  }
  in_child(squares_come_from_disk);
}

static void flipped_byte_is_noticed(void **state) {
  (void)state;
  in_child(squares_are_compiled);
  off_t bytes = facts_of(the_only_entry()).st_size, places[] = {0, bytes / 2, bytes - 1};
  for (int i = 0; i < 3; i++) {
    int file = open(the_only_entry(), O_RDWR);
    char byte;
    assert_int_equal(pread(file, &byte, 1, places[i]), 1);
    byte ^= 1;
    assert_int_equal(pwrite(file, &byte, 1, places[i]), 1);
    close(file);
    in_child(squares_are_compiled);
  }
  in_child(squares_come_from_disk);
}

static void eight_processes_share_an_empty_cache(void **state) {
  (void)state;
  pid_t children[8];
  for (int i = 0; i < 8; i++) children[i] = start_child(squares_are_right);
  for (int i = 0; i < 8; i++) assert_int_equal(await_child(children[i]), 0);
  the_only_entry();
  in_child(squares_come_from_disk);
}

static void read_only_cache_costs_only_time(void) {
  assert_int_equal(run_body("out[t] = 5;", 1, 1, 0)[0], 5);
  assert_int_equal(chmod(cache, 0500), 0);
  squares_are_right();
  assert_int_equal(chmod(cache, 0700), 0);
}

static void cache_that_cannot_be_made_costs_only_time(void **state) {
  (void)state;
  setenv("GPULUA_CACHE_DIR", "/dev/null/cache", 1);
  in_child(squares_are_compiled);
  in_child(squares_are_compiled);
}

static const char *expected_folder;
static void folder_is_as_expected(void) {
  if (expected_folder)
    assert_string_equal(kernel_cache_folder(), expected_folder);
  else
    assert_null(kernel_cache_folder());
}

static void folder_follows_the_environment(void **state) {
  (void)state;
  const char *steps[][2] = {{"GPULUA_CACHE_DIR", "/a/gpulua"}, {"XDG_CACHE_HOME", "/b/.cache/gpulua"}, {"HOME", NULL}};
  setenv("XDG_CACHE_HOME", "/a", 1);
  setenv("HOME", "/b", 1);
  expected_folder = cache;
  in_child(folder_is_as_expected);
  for (int i = 0; i < 3; i++) {
    unsetenv(steps[i][0]);
    expected_folder = steps[i][1];
    in_child(folder_is_as_expected);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CHILD_TEST(second_call_comes_from_memory),
      CHILD_TEST(each_device_has_its_own_kernel),
      CHILD_TEST(compile_error_carries_the_log),
      CHILD_TEST(threads_compile_once),
      CHILD_TEST(no_lock_is_held_while_loading),
      CHILD_TEST(memory_keeps_the_1024_last_used),
      CHILD_TEST(eviction_waits_for_queued_work),
      SCRATCH_TEST(next_process_reads_a_private_entry),
      SCRATCH_TEST(truncated_entry_is_replaced),
      SCRATCH_TEST(flipped_byte_is_noticed),
      SCRATCH_TEST(eight_processes_share_an_empty_cache),
      CHILD_TEST(read_only_cache_costs_only_time),
      SCRATCH_TEST(cache_that_cannot_be_made_costs_only_time),
      SCRATCH_TEST(folder_follows_the_environment),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
