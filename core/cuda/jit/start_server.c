// Starting the server, so that the host neither gets a SIGCHLD nor has a child to wait for. A child can be made to end
// silently only until it calls exec, so ours starts a second, and ends. Neither copies the host's memory.
#include "cuda/jit/server.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device/cuda_driver.h"

// The library holds the program, so that it needs no installed path.
extern const char server_program[], server_program_end[];

// The name of clone() that sanitizers leave alone: they would take it for a fork.
extern int __clone(int (*run)(void *), void *stack, int flags, void *argument, ...);

enum { STACK_BYTES = 8192, MEMFD_EXEC = 0x10 /* MFD_EXEC, of Linux 6.3 */ };

typedef struct {
  _Alignas(16) char stacks[2][STACK_BYTES];
  int program, socket, error;
  const char *arguments[5], **environment;
} Start;

// These two run on stacks of their own, in the memory of a thread that waits for them.
#define IN_CHILD __attribute__((no_sanitize("address", "thread", "undefined")))

IN_CHILD static int become_server(void *context) {
  Start *start = context;
  syscall(SYS_setsid);
  syscall(SYS_fcntl, start->socket, F_SETFD, 0);
  syscall(SYS_execveat, start->program, "", start->arguments, start->environment, AT_EMPTY_PATH);
  start->error = errno;
  return 1;
}

IN_CHILD static int start_orphan(void *context) {
  Start *start = context;
  if (__clone(become_server, start->stacks[1] + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, start) < 0)
    start->error = errno;
  return 0;
}

// Without what profilers and checkers preload into the host. They would lose their descriptors, or wait for the server.
static const char **copy_environment(void) {
  size_t count = 0, kept = 0;
  while (environ && environ[count]) count++;
  const char **copy = calloc(count + 1, sizeof *copy);
  for (size_t k = 0; copy && k < count; k++)
    if (strncmp(environ[k], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0) copy[kept++] = environ[k];
  return copy;
}

// Returns 0, or the system's error.
static int run_program(int program, int socket) {
  char number[16];
  (void)snprintf(number, sizeof number, "%d", socket);
  Start start = {.program = program,
                 .socket = socket,
                 .arguments = {"gpulua-compiler", number, nvrtc.path, kernel_disk_default()->folder},
                 .environment = copy_environment()};
  if (!start.environment) return ENOMEM;
  // No handler of the host's may run in a child.
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  int child = __clone(start_orphan, start.stacks[0] + STACK_BYTES, CLONE_VM | CLONE_VFORK, &start);
  if (child < 0)
    start.error = errno;
  else
    waitpid(child, NULL, __WCLONE);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  free(start.environment);
  return start.error;
}

Status server_start(int *socket) {
  int program = memfd_create("gpulua-compiler", MFD_CLOEXEC | MEMFD_EXEC), ends[2];
  if (program < 0 && errno == EINVAL) program = memfd_create("gpulua-compiler", MFD_CLOEXEC);
  int error = program < 0 ? errno : memory_file_append(program, server_program, server_program_end - server_program);
  if (!error && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) error = errno;
  if (!error) {
    ends[0] = avoid_standard_descriptors(ends[0]);
    error = ends[0] < 0 ? errno : run_program(program, ends[1]);
    close(ends[1]);
    if (error && ends[0] >= 0) close(ends[0]);
  }
  if (program >= 0) close(program);
  if (error == ENOMEM) return FAIL_HOST_MEMORY();
  if (error) return FAIL(STATUS_SYSTEM, "cannot start the process that compiles kernels: %s", strerror(error));
  *socket = ends[0];
  return STATUS_OK;
}
