// What a process decides once. Every test runs in a child, and the parent never uses the library.
#include <dlfcn.h>
#include <sched.h>

#include "streams.h"

#define CHILD_TEST(name)                      \
  static void name##_body(void *);            \
  TEST(name) { in_child(name##_body, NULL); } \
  static void name##_body(void *unused __attribute__((unused)))

CHILD_TEST(the_cpu_needs_no_driver) {
  require(strcmp(cpu()->name, "cpu") == 0 && cpu()->kind == DEVICE_CPU && cpu()->memory_bytes > 0);
  require(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
}

CHILD_TEST(bad_names_are_refused) {
  const char *names[] = {"", "gpu", "CPU", "cpu:0", "cuda:", "cuda:-1", "cuda:1x", "cuda: 1", "cuda0"};
  Device *device;
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    require(device_find(names[i], &device) == STATUS_INVALID && message_has("unknown device"));
  require(device_find("cuda:99999999999999999999", &device) == STATUS_DEVICE && message_has("not available: "));
}

CHILD_TEST(the_environment_chooses_the_default) {
  Device *device;
  setenv("GPULUA_DEVICE", "cpu", 1);
  require(device_default(&device) == STATUS_OK && device == cpu());
  setenv("GPULUA_DEVICE", "cuda:63", 1);
  require(device_default(&device) == STATUS_DEVICE && message_has("GPULUA_DEVICE=cuda:63"));
}

CHILD_TEST(the_default_and_the_list_agree) {
  unsetenv("GPULUA_DEVICE");
  Device *devices[MAX_DEVICES], *chosen;
  int count = device_list(devices);
  require(count >= 1 && devices[0] == cpu());
  require(device_default(&chosen) == STATUS_OK && chosen == devices[count > 1]);
  const char *reason = device_why_no_gpu();
  require(count > 1 ? !reason : reason && *reason);
  require(GPULUA_HAS_CUDA || (reason && strstr(reason, "CPU only")));
}

CHILD_TEST(the_thread_count_can_be_set) {
  setenv("GPULUA_THREADS", "5", 1);
  require(cpu()->processors == 5);
}

CHILD_TEST(the_thread_count_follows_the_affinity_mask) {
  unsetenv("GPULUA_THREADS");
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  require(sched_setaffinity(0, sizeof one, &one) == 0);
  require(cpu()->processors == 1);
}

static void refuse_thread_count(void *setting) {
  setenv("GPULUA_THREADS", setting, 1);
  Device *device;
  require(device_find("cpu", &device) == STATUS_INVALID && message_has("GPULUA_THREADS") && message_has(setting));
}

TEST(a_bad_thread_count_is_an_error) {
  char *settings[] = {"0", "-2", "many", "2.5", "1025", "99999999999999999999"};
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) in_child(refuse_thread_count, settings[i]);
}

static void exit_with_queued_work(void *unused) {
  (void)unused;
  static Gate never_opened;
  static Stream *held, *busy;
  static char bytes[8 << 20];
  held = new_stream(cpu());
  hold(held, &never_opened);
  require(stream_of_thread(cpu(), &busy) == STATUS_OK);
  for (int i = 0; i < 8; i++) require(stream_zero(busy, bytes, sizeof bytes) == STATUS_OK);
  exit(0);
}

static void exit_in_child(void *unused) { in_child(exit_with_queued_work, unused); }

TEST(exit_with_queued_work_is_clean) { assert_string_equal(standard_error_of(exit_in_child, NULL), ""); }

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_cpu_needs_no_driver),
      cmocka_unit_test(bad_names_are_refused),
      cmocka_unit_test(the_environment_chooses_the_default),
      cmocka_unit_test(the_default_and_the_list_agree),
      cmocka_unit_test(the_thread_count_can_be_set),
      cmocka_unit_test(the_thread_count_follows_the_affinity_mask),
      cmocka_unit_test(a_bad_thread_count_is_an_error),
      cmocka_unit_test(exit_with_queued_work_is_clean),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
