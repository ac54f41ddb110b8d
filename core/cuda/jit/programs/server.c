// The server, which forks a worker for each order. So NVRTC is loaded once, and a crash costs one compile.
#include "cuda/jit/server.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "device/cuda_driver.h"

static NvrtcFunctions library;
static const char *loading_error;
static KernelDisk disk;

static void load_nvrtc(const char *path) {
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  loading_error = handle ? NULL : dlerror();
  if (!handle) return;
#define X(name) library.name = (__typeof__(library.name))dlsym(handle, #name);
  NVRTC_FUNCTIONS(X)
#undef X
  // NVRTC opens its builtins by bare name, which finds them outside the loader's path only if they are open already.
  char builtins[PATH_MAX];
  const char *slash = strrchr(path, '/');
  int major = 0, minor = 0;
  library.nvrtcVersion(&major, &minor);
  (void)snprintf(builtins, sizeof builtins, "%.*slibnvrtc-builtins.so.%d.%d", slash ? (int)(slash + 1 - path) : 0, path,
                 major, minor);
  (void)dlopen(builtins, RTLD_LAZY | RTLD_LOCAL);
}

// ---- A worker. It ends with its answer, and so frees nothing. ----

static int own[ORDER_DESCRIPTORS];
static OrderHead head;

static _Noreturn void answer(Status status, const char *data, size_t bytes) {
  head.status = status;
  head.bytes = bytes;
  head.is_answered = true;
  if (pwrite(own[ORDER_FILE], data, bytes, sizeof head) == (ssize_t)bytes)
    (void)!pwrite(own[ORDER_FILE], &head, sizeof head, 0);
  // Closing would not do: a child that the host forked at the wrong moment also has this end.
  (void)!write(own[ORDER_PIPE], "", 1);
  _exit(0);
}

__attribute__((format(printf, 2, 3))) static _Noreturn void fail(Status status, const char *format, ...) {
  char message[STATUS_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  answer(status, message, strlen(message) + 1);
}

static void check(nvrtcResult result) {
  if (result == NVRTC_ERROR_OUT_OF_MEMORY) fail(STATUS_OUT_OF_MEMORY, "out of host memory");
  if (result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
    fail(STATUS_DEVICE,
         "NVRTC cannot load libnvrtc-builtins; add its folder to LD_LIBRARY_PATH, or install the CUDA Toolkit again");
  if (result != NVRTC_SUCCESS)
    fail(STATUS_DEVICE, "NVRTC failed: %s; if this lasts, install the CUDA Toolkit again",
         library.nvrtcGetErrorString(result));
}

static void *allocate(size_t bytes) {
  void *memory = malloc(bytes);
  if (!memory) check(NVRTC_ERROR_OUT_OF_MEMORY);
  return memory;
}

static KernelImage fetch(nvrtcProgram program, nvrtcResult (*measure)(nvrtcProgram, size_t *),
                         nvrtcResult (*copy)(nvrtcProgram, char *)) {
  KernelImage output;
  check(measure(program, &output.bytes));
  output.data = allocate(output.bytes);
  check(copy(program, output.data));
  return output;
}

static const char *take_string(const char **text) {
  const char *string = *text;
  *text += strlen(string) + 1;
  return string;
}

static KernelImage append_symbol(KernelImage image, nvrtcProgram program, const char *name) {
  const char *symbol;
  check(library.nvrtcGetLoweredName(program, name, &symbol));
  size_t bytes = strlen(symbol) + 1;
  char *data = memcpy(allocate(image.bytes + 1 + bytes), image.data, image.bytes);
  free(image.data);
  data[image.bytes] = '\0';
  memcpy(data + image.bytes + 1, symbol, bytes);
  return (KernelImage){data, image.bytes + 1 + bytes};
}

static KernelImage compile(const char *text) {
  int count = head.program.option_count, files = head.program.file_count;
  const char *options[count + 1], *names[files + 1], *texts[files + 1];
  for (int i = 0; i < count; i++) options[i] = take_string(&text);
  const char *source = take_string(&text);
  for (int i = 0; i < files; i++) {
    names[i] = take_string(&text);
    texts[i] = take_string(&text);
  }
  nvrtcProgram program;
  check(library.nvrtcCreateProgram(&program, source, "kernel.cu", files, texts, names));
  char name[KERNEL_NAME_BYTES];
  bool for_user = source_names(source, USER_SOURCE, name);
  if (for_user) check(library.nvrtcAddNameExpression(program, name));
  nvrtcResult result = library.nvrtcCompileProgram(program, count, options);
  // Fully optimising, ptxas 13.0 runs out of predicate registers on about one kernel in ten thousand.
  if (result == NVRTC_ERROR_COMPILATION && !head.program.as_ptx && !for_user) {
    options[count] = "--ptxas-options=-O1";
    result = library.nvrtcCompileProgram(program, count + 1, options);
  }
  if (result == NVRTC_ERROR_COMPILATION || result == NVRTC_ERROR_INVALID_OPTION)
    fail(STATUS_DEVICE, "a kernel failed to compile (%s):\n%s", library.nvrtcGetErrorString(result),
         fetch(program, library.nvrtcGetProgramLogSize, library.nvrtcGetProgramLog).data);
  check(result);
  KernelImage image = head.program.as_ptx ? fetch(program, library.nvrtcGetPTXSize, library.nvrtcGetPTX)
                                          : fetch(program, library.nvrtcGetCUBINSize, library.nvrtcGetCUBIN);
  return for_user ? append_symbol(image, program, name) : image;
}

static _Noreturn void work(void) {
  KernelImage image;
  if (pread(own[ORDER_FILE], &head, sizeof head, 0) != sizeof head) _exit(1);
  // Another process may have compiled it meanwhile.
  if (!head.replaces && kernel_disk_read(&disk, head.program.digest, &image))
    answer(STATUS_OK, image.data, image.bytes);
  if (loading_error) fail(STATUS_DEVICE, "NVRTC cannot be loaded (%s); install the CUDA Toolkit again", loading_error);
  char *text = allocate(head.bytes);
  if (pread(own[ORDER_FILE], text, head.bytes, sizeof head) != (ssize_t)head.bytes) _exit(1);
  image = compile(text);
  head.was_compiled = true;
  kernel_disk_write(&disk, head.program.digest, image);
  answer(STATUS_OK, image.data, image.bytes);
}

// ---- The queue ----

enum { MAX_WAITING = 256 }; // more than the library ever queues

typedef struct {
  Order order;
  int descriptors[ORDER_DESCRIPTORS];
} Waiting;

static Waiting waiting[MAX_WAITING];
static int waiting_count, workers;
static int host;

static void close_order(const Waiting *order) {
  for (int k = 0; k < ORDER_DESCRIPTORS; k++) close(order->descriptors[k]);
}

static void start_worker(int place) {
  Waiting order = waiting[place];
  memmove(&waiting[place], &waiting[place + 1], (size_t)(--waiting_count - place) * sizeof *waiting);
  pid_t worker = fork();
  if (worker == 0) {
    // Or the host would not notice the server's death.
    close(host);
    for (int k = 0; k < waiting_count; k++) close_order(&waiting[k]);
    memcpy(own, order.descriptors, sizeof own);
    work();
  }
  workers += worker > 0;
  close_order(&order);
}

// False once the host is gone.
static bool take_order(void) {
  Waiting taken;
  OrderDescriptors control;
  struct msghdr message = {.msg_iov = &(struct iovec){&taken.order, sizeof taken.order},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof control};
  if (recvmsg(host, &message, MSG_CMSG_CLOEXEC) != sizeof taken.order) return false;
  struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
  if (rights) {
    if (rights->cmsg_len != CMSG_LEN(sizeof taken.descriptors) || waiting_count == MAX_WAITING) _exit(1);
    memcpy(taken.descriptors, CMSG_DATA(rights), sizeof taken.descriptors);
    waiting[waiting_count++] = taken;
  }
  for (int k = 0; taken.order.is_urgent && k < waiting_count; k++)
    if (waiting[k].order.number == taken.order.number) start_worker(k);
  return true;
}

static void serve(int endings) {
  cpu_set_t cores;
  // One is left for the host.
  int most = sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) > 1 ? CPU_COUNT(&cores) - 1 : 1;
  struct pollfd events[] = {{host, POLLIN, 0}, {endings, POLLIN, 0}};
  while ((events[0].fd >= 0 || waiting_count || workers) && poll(events, 2, -1) > 0) {
    if (events[0].revents && !take_order()) events[0].fd = -1;
    if (events[1].revents) (void)!read(endings, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo));
    while (waitpid(-1, NULL, WNOHANG) > 0) workers--;
    while (waiting_count && workers < most) start_worker(0);
  }
}

// ---- Leaving the host behind ----

// A pipe that stayed open here would keep its reader waiting after the host has ended.
static void close_all_but_socket(int socket) {
  host = fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  int nothing = open("/dev/null", O_RDWR);
  for (int k = 0; k <= STDERR_FILENO; k++) dup2(nothing, k);
  DIR *open_files = opendir("/proc/self/fd");
  if (!open_files) _exit(1);
  for (struct dirent *entry; (entry = readdir(open_files));) {
    int file = (int)strtol(entry->d_name, NULL, 10);
    if (file > STDERR_FILENO && file != host && file != dirfd(open_files)) close(file);
  }
  closedir(open_files);
}

// Returns a descriptor that tells when a worker has ended.
static int reset_signals(void) {
  for (int number = 1; number < NSIG; number++) {
    (void)signal(number, SIG_IGN); // forgets one that was meant for the host
    if (number != SIGXFSZ) (void)signal(number, SIG_DFL);
  }
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, SIGCHLD);
  sigprocmask(SIG_SETMASK, &ending, NULL);
  return signalfd(-1, &ending, SFD_CLOEXEC);
}

int main(int count, char **arguments) {
  if (count < 3) return 2;
  close_all_but_socket((int)strtol(arguments[1], NULL, 10));
  int endings = reset_signals();
  prctl(PR_SET_NAME, arguments[0]);
  disk = (KernelDisk){arguments[3], kernel_disk_default()->limit_bytes};
  load_nvrtc(arguments[2]);
  serve(endings);
  _exit(0);
}
