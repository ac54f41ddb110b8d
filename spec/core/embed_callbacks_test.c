// The callback of wrapped memory runs once, after the work, whatever lets go last.
#include "embed_host.h"

typedef struct {
  int32_t *memory;
  int64_t length;
  int calls;
  int32_t last; // as the callback found it
} Loan;

// It spoils the memory, so that work which still reads it goes wrong.
static void take_back(void *context) {
  Loan *loan = context;
  (void)ON_GPU(succeed(cuCtxSetCurrent(primary))); // a task's thread has none
  loan->calls++;
  loan->last = element(loan->memory, loan->length - 1);
  poke(loan->memory + loan->length - 1, &(int32_t){-1}, sizeof(int32_t));
}

// `setup` adds 1 to x, and `ending` (or else closing the state) lets go of it. The work is held up: on a GPU by the
// host's stream, and on the CPU by its length. The first round compiles, which takes longer than that.
static void check_ending(const char *setup, const char *ending, const char *afterwards) {
  for (int round = 0; round < 2; round++) {
    Loan loan = {.length = device == GPULUA_CPU ? SLOW_LENGTH : 1000};
    loan.memory = counting(loan.length);
    delay_stream();
    lend("x", describe(loan.memory, loan.length), take_back, &loan);
    run("n = #x; x:assign(x + 1)");
    run(setup);
    assert_int_equal(loan.calls, 0);
    if (ending) run(ending);
    if (!ending) close_state();
    assert_int_equal(loan.calls, 1);
    assert_int_equal(loan.last, loan.length + 1);
    if (afterwards) run(afterwards);
    close_state();
    assert_int_equal(loan.calls, 1);
    deallocate(loan.memory);
    open_state(NULL);
  }
}

TEST(the_array_is_freed) { check_ending("", "x:free()", NULL); }
TEST(the_array_is_collected) { check_ending("", "x = nil; collectgarbage()", NULL); }
TEST(a_view_goes_last) { check_ending("view = x:slice(2); x:free()", "view:free()", NULL); }
TEST(a_recipe_goes_last) { check_ending("y = x + 1; x:free()", "y:free()", NULL); }
TEST(a_recipe_is_stored) { check_ending("y = x + 1; x:free()", "y:eval()", "assert(y[n] == n + 2)"); }
TEST(a_recipe_is_written_to) { check_ending("y = x + 1; x:free()", "y[1] = 0", "assert(y[n] == n + 2)"); }
TEST(the_state_goes_last) { check_ending("y, view = x + 1, x:reverse()", NULL, NULL); }
TEST(a_message_goes_last) { check_ending("c = gpu.channel(); c:send(x); x:free()", "c = nil; collectgarbage()", NULL); }

TEST(a_task_goes_last) {
  check_ending("c = gpu.channel(); task = gpu.spawn(function(x) c:receive(); return #x end, x); x:free()",
               "c:send(1); task:join()", NULL);
}

TEST(the_hosts_reference_goes_last) {
  Loan loan = {counting(1000), 1000, 0, 0};
  lend("x", describe(loan.memory, loan.length), take_back, &loan);
  gpulua_array *x = get_global("x");
  close_state();
  OK(gpulua_acquire(stream, x, GPULUA_READ_WRITE, NULL));
  delay_stream();
  queue_fill(loan.memory, 0, 1000 * sizeof(int32_t));
  OK(gpulua_release(stream, x));
  assert_int_equal(loan.calls, 0);
  gpulua_drop(x);
  assert_true(loan.calls == 1 && loan.last == 0);
  deallocate(loan.memory);
}

// `x` has the memory already, which it lets go of before the second wrapping does.
static void check_second_wrapping(int32_t *memory, const char *afterwards) {
  Loan loan = {memory, 1000, 0, 0};
  delay_stream();
  lend("again", describe(memory, loan.length), take_back, &loan);
  run("x:free(); again:assign(again + 1); y = again + 1; again:free()");
  assert_int_equal(loan.calls, 0);
  run(afterwards);
  assert_true(loan.calls == 1 && loan.last == 1001);
}

TEST(a_second_wrapping_goes_last) {
  int32_t *memory = counting(1000);
  int first_calls = 0;
  lend("x", describe(memory, 1000), count_call, &first_calls);
  check_second_wrapping(memory, "assert(y:eval()[1000] == 1002)");
  assert_int_equal(first_calls, 1);
  deallocate(memory);
}

TEST(a_wrapping_of_a_result_goes_last) {
  run("x = gpu.range(1, 1000, 1, 'i32')");
  gpulua_array *x = get_global("x");
  gpulua_memory seen = GPULUA_MEMORY_DEFAULTS;
  OK(gpulua_acquire(stream, x, GPULUA_READ, &seen));
  OK(gpulua_release(stream, x));
  gpulua_drop(x);
  check_second_wrapping(seen.data, "y:free()");
}

static void acquire_and_drop(void *array) {
  OK(gpulua_acquire(stream, array, GPULUA_READ, NULL));
  OK(gpulua_release(stream, array));
  gpulua_drop(array);
}

// The write stores z, and so lets go of x, while it holds the lock that acquiring y needs.
TEST(the_callback_runs_under_no_lock) {
  int32_t *memory = counting(4);
  run("y = gpu.zeros(4, 'i32')");
  lend("x", describe(memory, 4), acquire_and_drop, get_global("y"));
  run("local z = x:scan('xor'); x:free(); y:assign(z:scan('xor')); z:free(); same(y, {1, 2, 2, 6})");
  deallocate(memory);
}

enum { RIVALS = 4, ROUNDS = 300 };
static _Atomic int rival_calls;

static void count_rival_call(void *unused) {
  (void)unused;
  rival_calls++;
}

static void *wrap_and_drop(void *memory) {
  gpulua_memory description = describe(memory, 4);
  for (int round = 0; round < ROUNDS; round++) {
    gpulua_array *array;
    OK(gpulua_wrap(stream, &description, count_rival_call, NULL, &array));
    gpulua_drop(array);
  }
  return NULL;
}

TEST(threads_wrap_and_drop_the_same_memory) {
  int32_t *memory = counting(4);
  pthread_t rivals[RIVALS];
  rival_calls = 0;
  for (int k = 0; k < RIVALS; k++) OK(pthread_create(&rivals[k], NULL, wrap_and_drop, memory));
  for (int k = 0; k < RIVALS; k++) pthread_join(rivals[k], NULL);
  assert_int_equal(rival_calls, RIVALS * ROUNDS);
  deallocate(memory);
}

MAIN_ON_EACH_DEVICE(HOST_TEST(the_array_is_freed), HOST_TEST(the_array_is_collected), HOST_TEST(a_view_goes_last),
                    HOST_TEST(a_recipe_goes_last), HOST_TEST(a_recipe_is_stored), HOST_TEST(a_recipe_is_written_to),
                    HOST_TEST(the_state_goes_last), HOST_TEST(a_message_goes_last), HOST_TEST(a_task_goes_last),
                    HOST_TEST(the_hosts_reference_goes_last), HOST_TEST(a_second_wrapping_goes_last),
                    HOST_TEST(a_wrapping_of_a_result_goes_last), HOST_TEST(the_callback_runs_under_no_lock),
                    HOST_TEST(threads_wrap_and_drop_the_same_memory))
