// The emulator runs what a GPU runs (those tests pass on a GPU too), and catches what a GPU would punish.
#include "cuda_children.h"

#include <signal.h>

#include "device/cuda_driver.h"

static void needs_emulator(void) {
  if (!strstr(gpu->model, "emulator")) _exit(CHILD_SKIPS);
}

static void warp_collectives(void) {
  const unsigned *words = run_body("out[t] = __shfl_sync(~0U, t, 5);\n"
                                   "out[64 + t] = __shfl_up_sync(~0U, t, 3);\n"
                                   "out[128 + t] = __shfl_down_sync(~0U, t, 3);\n"
                                   "out[192 + t] = __shfl_xor_sync(~0U, t, 9);\n"
                                   "out[256 + t] = __ballot_sync(~0U, t % 4 == t / 32);\n"
                                   "out[320 + t] = !!__syncthreads_or(t == 40);\n"
                                   "out[384 + t] = __syncthreads_or(t == 64);",
                                   1, 64, 0);
  for (unsigned t = 0; t < 64; t++) {
    unsigned lane = t % 32;
    unsigned expected[] = {
        t - lane + 5, lane < 3 ? t : t - 3, lane > 28 ? t : t + 3, t ^ 9, 0x11111111U << t / 32, 1, 0};
    for (int row = 0; row < 7; row++) assert_int_equal(words[64 * row + t], expected[row]);
  }
}

static void bit_functions(void) {
  const unsigned *words = run_body("out[0] = __popc(0xF00F0001 + t); out[1] = __clz(t); out[2] = __ffs(8 + t);\n"
                                   "out[3] = __byte_perm(0x33221100, 0x77665544, 0x7052 + t);\n"
                                   "out[4] = __funnelshift_r(0x33221100, 0x77665544, 40 + t);\n"
                                   "out[5] = __float_as_uint(pow(2.0f + t, 3.0f)); out[6] = floor(exp(3.0 + t));",
                                   1, 1, 0);
  assert_memory_equal(words, ((unsigned[]){9, 32, 4, 0x77005522, 0x44332211, 0x41000000, 20}), 7 * sizeof *words);
}

static void blocks_wait_for_earlier_tickets(void) {
  const unsigned *words = run_body("if (t) return;\n"
                                   "unsigned long long *sums = (unsigned long long *)out + 1, before = 0;\n"
                                   "unsigned ticket = atomicInc(out, ~0U);\n"
                                   "while (ticket && !(before = load_relaxed(sums + ticket - 1))) __nanosleep(20);\n"
                                   "store_relaxed(sums + ticket, before + ticket + 1);",
                                   100, 32, 0);
  assert_int_equal(words[2 * 100], 5050);
}

static void warps_wait_for_each_other(void) {
  const unsigned *words = run_body("unsigned long long *turn = (unsigned long long *)out;\n"
                                   "while (__ballot_sync(~0U, load_relaxed(turn) != t / 32 * 3 % 8)) {}\n"
                                   "if (t % 32 == 0) store_relaxed(turn, t / 32 * 3 % 8 + 1);",
                                   1, 256, 0);
  assert_int_equal(words[0], 8);
}

static void spin_lock_excludes(void) {
  const unsigned *words = run_body("while (atomicCAS(out, 0U, t + 1)) {}\n"
                                   "__threadfence(); unsigned seen = *(volatile unsigned *)(out + 1); __nanosleep(1);\n"
                                   "out[1] = seen + 1; __threadfence(); atomicExch(out, 0U);",
                                   6, 64, 0);
  assert_int_equal(words[1], 6 * 64);
}

static int wrong_reversals(const char *barrier) {
  char body[256];
  (void)snprintf(body, sizeof body, "__shared__ unsigned s[64]; s[t] = t; %s out[t] = s[63 - t];", barrier);
  const unsigned *words = run_body(body, 1, 64, 0);
  int wrong = 0;
  for (unsigned t = 0; t < 64; t++) wrong += words[t] != 63 - t;
  return wrong;
}

static void dropped_barrier_shows(void) {
  needs_emulator();
  for (int launch = 0; launch < 4; launch++) {
    assert_int_equal(wrong_reversals("__syncthreads();"), 0);
    assert_true(wrong_reversals("__syncwarp();") > 0);
    assert_true(wrong_reversals("") > 0);
  }
}

static void copy_lands_only_at_the_wait(void) {
  needs_emulator();
  const unsigned *words = run_body("unsigned *s = (unsigned *)shared_memory(); out[0] = 7 + t; out[4] = s[0];\n"
                                   "copy_async(s, out); out[5] = s[0]; copies_wait(); out[6] = s[0];",
                                   1, 1, 16);
  assert_int_not_equal(words[4], 0);
  assert_int_not_equal(words[5], 7);
  assert_int_equal(words[6], 7);
}

static void launch_limits_hold(void) {
  Kernel *kernel = find_kernel("out[t] = 1;", gpu->shared_per_block);
  assert_int_equal(kernel_launch(kernel, stream, 1, 257, 0, &(void *){NULL}, sizeof(void *)), STATUS_DEVICE);
  assert_int_equal(kernel_launch(kernel, stream, 0, 32, 0, &(void *){NULL}, sizeof(void *)), STATUS_DEVICE);
  KernelRequest request = request_for("out[t] = 2;", gpu->shared_per_block + 1);
  assert_int_equal(kernel_find(gpu, &request, &kernel), STATUS_DEVICE);
  assert_int_equal(run_body("out[t] = 1;", 1, 256, gpu->shared_per_block)[255], 1);
}

static void contexts_are_checked(void) {
  needs_emulator();
  CUcontext other;
  CUdeviceptr memory;
  CUevent event;
  cuda.cuCtxSetCurrent(NULL);
  assert_int_equal(cuda.cuMemAlloc(&memory, 1), CUDA_ERROR_INVALID_CONTEXT);
  cuda.cuDevicePrimaryCtxRetain(&other, 1);
  cuda.cuCtxSetCurrent(other);
  assert_int_equal(cuda.cuMemAlloc(&memory, 1 << 30), CUDA_ERROR_OUT_OF_MEMORY);
  assert_int_equal(cuda.cuEventCreate(&event, 0), CUDA_SUCCESS);
  assert_int_equal(cuda.cuEventRecord(event, cuda_stream_handle(stream)), CUDA_ERROR_INVALID_HANDLE);
}

typedef struct {
  const char *message, *body;
} Crime;
static const Crime *crime;
static char errors[PATH_BYTES];

static void commit_crime(void) {
  needs_emulator();
  setenv("EMULATOR_PATIENCE_SECONDS", "0.2", 1);
  assert_non_null(freopen(errors, "w", stderr));
  assert_int_equal(setvbuf(stderr, NULL, _IONBF, 0), 0);
  run_body(crime->body, 16, 64, 64);
}

static void aborts_with_its_message(void **state) {
  crime = *state;
  (void)snprintf(errors, sizeof errors, "%s/errors", scratch);
  int status = await_child(start_child(commit_crime));
  assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
  char message[1024] = "";
  FILE *file = fopen(errors, "r");
  assert_non_null(fgets(message, sizeof message, file));
  (void)fclose(file);
  if (!strstr(message, crime->message)) fail_msg("%s", message);
}

#define CRIME(name, message, body)                                                          \
  {                                                                                         \
    name, aborts_with_its_message, make_scratch, remove_scratch, &(Crime) { message, body } \
  }

int main(void) {
  const struct CMUnitTest tests[] = {
      CHILD_TEST(warp_collectives),
      CHILD_TEST(bit_functions),
      CHILD_TEST(blocks_wait_for_earlier_tickets),
      CHILD_TEST(warps_wait_for_each_other),
      CHILD_TEST(spin_lock_excludes),
      CHILD_TEST(dropped_barrier_shows),
      CHILD_TEST(copy_lands_only_at_the_wait),
      CHILD_TEST(launch_limits_hold),
      CHILD_TEST(contexts_are_checked),
      CRIME("divergent_shuffle", "warp diverged", "if (t % 2) out[t] = __shfl_sync(~0U, t, 0);"),
      CRIME("divergent_barrier", "block diverged", "if (t < 32) __syncthreads();\nelse __syncthreads();"),
      CRIME("misaligned_vector", "misaligned", "uint4 v = *(uint4 *)(out + 2); out[t] = v.x;"),
      CRIME("overrun", "illegal address", "out[1024 - 63 + t] = 1;"),
      CRIME("shared_overrun", "illegal address", "shared_memory()[t + 1] = 1;"),
      CRIME("reliance_on_block_order", "no progress",
            "unsigned long long *done = (unsigned long long *)out + blockIdx.x;\n"
            "while (blockIdx.x && !load_relaxed(done - 1)) {}\n"
            "store_relaxed(done, 1);"),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
