// Ends the process with a message when a kernel does what a GPU would punish.
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "driver/driver.h"
#include "kernel/runtime.h"

namespace {

struct sigaction displaced[NSIG];

void on_crash(int number, siginfo_t *info, void *) {
  // Someone else's fault happens again on return, and goes to whoever had the signal.
  if (!inside_block()) {
    sigaction(number, &displaced[number], nullptr);
    if (info->si_code <= 0) (void)raise(number);
    return;
  }
  if (number == SIGFPE) die("integer division by zero, or overflow");
  if (number == SIGILL || number == SIGTRAP) die("misaligned access");
  // The processor's own check of an aligned vector instruction gives no address.
  if (info->si_code == SI_KERNEL) die("misaligned access, or an address made of garbage");
  die("illegal address %p: outside every allocation and the block's shared memory", info->si_addr);
}

} // namespace

void die(const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (inside_block())
    (void)fprintf(stderr, "emulator: block %u of %u, thread %u of %u: %s\n", blockIdx.x, gridDim.x, threadIdx.x,
                  blockDim.x, message);
  else
    (void)fprintf(stderr, "emulator: %s\n", message);
  abort();
}

void explain_kernel_crashes() {
  struct sigaction action = {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO;
  for (int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP}) sigaction(number, &action, &displaced[number]);
}
