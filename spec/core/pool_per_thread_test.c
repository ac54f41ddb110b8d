// Handle 0 in a host that is compiled with --default-stream per-thread, which defines the macro below.
// cuda.h comes before it, since it would rename its functions to ones that the emulator lacks.
#include <cuda.h>
#define CUDA_API_PER_THREAD_DEFAULT_STREAM 1

#include "pool_host.h"

static const Party zero = {NULL, CU_STREAM_PER_THREAD};

TEST(two_threads_use_handle_0) { stage((Plot){.owner = zero, .rival = zero}); }

TEST(handle_0_is_not_the_legacy_stream) { stage((Plot){.owner = zero, .rival = {CU_STREAM_LEGACY, CU_STREAM_LEGACY}}); }

int main(void) {
  const struct CMUnitTest tests[] = {HOST_TEST(two_threads_use_handle_0), HOST_TEST(handle_0_is_not_the_legacy_stream)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
