// The library's side of the server. It needs no thread: whoever wants a result looks for it.
#include "cuda/jit/compiler.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/measures.h"
#include "cuda/jit/server.h"

// Each holds two descriptors. Together they take at most an eighth of those that the host may have.
enum { MAX_QUEUED = 32, DESCRIPTORS_FOR_A_PLACE = 16 };

struct Compile {
  uint64_t number;
  int file, pipe; // until it is done
  bool is_done;
  Status status;
  KernelImage answer; // the image, or else the message; no data if there was no memory for it
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int server = -1;
static uint64_t last_number;
// Those that are neither urgent nor done. Any thread may collect them, so they are used only under the lock.
static Compile *queued[MAX_QUEUED];

// ---- Answers ----

static bool await_answer(const Compile *compile, int milliseconds) {
  return poll(&(struct pollfd){compile->pipe, POLLIN, 0}, 1, milliseconds) > 0;
}

static void read_answer(Compile *compile) {
  OrderHead head;
  KernelImage *answer = &compile->answer;
  if (pread(compile->file, &head, sizeof head, 0) != sizeof head || !head.is_answered) {
    compile->status = STATUS_DEVICE;
    answer->data = strdup("the process that compiles kernels ended without an answer; it may have run out of memory");
    return;
  }
  if (head.was_compiled) counter_bump(COUNTER_COMPILES);
  compile->status = head.status;
  *answer = (KernelImage){malloc(head.bytes), head.bytes};
  if (!answer->data || pread(compile->file, answer->data, head.bytes, sizeof head) == (ssize_t)head.bytes) return;
  free(answer->data);
  answer->data = NULL;
}

static void collect(Compile *compile) {
  read_answer(compile);
  close(compile->file);
  close(compile->pipe);
  compile->is_done = true;
}

// ---- Under the lock ----

// Of a free one, for NULL.
static Compile **place_in_queue(const Compile *compile) {
  for (int k = 0; k < MAX_QUEUED; k++)
    if (queued[k] == compile) return &queued[k];
  return NULL;
}

static bool leave_queue(const Compile *compile) {
  Compile **place = place_in_queue(compile);
  if (place) *place = NULL;
  return place;
}

static bool collect_if_answered(Compile *compile) {
  if (!compile->is_done && await_answer(compile, 0)) {
    collect(compile);
    leave_queue(compile);
  }
  return compile->is_done;
}

// Nobody may come back for those that are answered.
static bool queue_has_room(void) {
  rlim_t count = 0;
  for (int k = 0; k < MAX_QUEUED; k++) count += queued[k] && !collect_if_answered(queued[k]);
  struct rlimit limit = {0};
  getrlimit(RLIMIT_NOFILE, &limit);
  return count == 0 || (count < MAX_QUEUED && count < limit.rlim_cur / DESCRIPTORS_FOR_A_PLACE);
}

// Returns 0, or the system's error.
static int send_order(Order order, const int descriptors[ORDER_DESCRIPTORS]) {
  OrderDescriptors control = {0};
  struct msghdr message = {.msg_iov = &(struct iovec){&order, sizeof order}, .msg_iovlen = 1};
  if (descriptors) {
    message.msg_control = &control;
    message.msg_controllen = sizeof control;
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(ORDER_DESCRIPTORS * sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), descriptors, ORDER_DESCRIPTORS * sizeof(int));
  }
  while (sendmsg(server, &message, MSG_NOSIGNAL) < 0)
    if (errno != EINTR) return errno;
  return 0;
}

static Status order_status(int error) {
  return error ? FAIL(STATUS_SYSTEM, "cannot have a kernel compiled: %s", strerror(error)) : STATUS_OK;
}

// Starts a server for the first order, and after the last one has died.
static Status send_to_any_server(Order order, const int descriptors[ORDER_DESCRIPTORS]) {
  if (server >= 0) {
    int error = send_order(order, descriptors);
    if (error != EPIPE && error != ECONNRESET) return order_status(error);
    close(server);
    server = -1;
  }
  TRY(server_start(&server));
  return order_status(send_order(order, descriptors));
}

static Status write_order(int file, const CompileRequest *request) {
  OrderHead head = {.replaces = request->replaces};
  Text text = {0};
  Status status = kernel_program(request->capability, request->source, &head.program, &text);
  head.bytes = text.length;
  if (!status) status = order_status(memory_file_append(file, &head, sizeof head));
  if (!status) status = order_status(memory_file_append(file, text.data, text.length));
  text_free(&text);
  return status;
}

static Status send_file(Compile *compile, bool is_urgent) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return order_status(errno);
  compile->pipe = avoid_standard_descriptors(ends[0]);
  Status status = compile->pipe < 0
                      ? order_status(errno)
                      : send_to_any_server((Order){compile->number, is_urgent}, (int[]){compile->file, ends[1]});
  close(ends[1]);
  if (status && compile->pipe >= 0) close(compile->pipe);
  return status;
}

static Status place_order(const CompileRequest *request, Compile **placed) {
  Compile order = {.number = ++last_number,
                   .file = avoid_standard_descriptors(memfd_create("gpulua-kernel", MFD_CLOEXEC))};
  if (order.file < 0) return order_status(errno);
  Compile *compile = malloc(sizeof *compile);
  Status status = compile ? write_order(order.file, request) : FAIL_HOST_MEMORY();
  if (!status) status = send_file(&order, request->is_urgent);
  if (status) {
    close(order.file);
    free(compile);
    return status;
  }
  *compile = order;
  if (!request->is_urgent) *place_in_queue(NULL) = compile;
  *placed = compile;
  return STATUS_OK;
}

// ---- Without it ----

Status compile_start(const CompileRequest *request, Compile **compile) {
  *compile = NULL;
  pthread_mutex_lock(&lock);
  Status status = request->is_urgent || queue_has_room() ? place_order(request, compile) : STATUS_OK;
  pthread_mutex_unlock(&lock);
  return status;
}

bool compile_is_done(Compile *compile) {
  pthread_mutex_lock(&lock);
  bool is_done = collect_if_answered(compile);
  pthread_mutex_unlock(&lock);
  return is_done;
}

Status compile_finish(Compile *compile, KernelImage *image) {
  pthread_mutex_lock(&lock);
  // If this fails, the server is dead and so is the order.
  if (leave_queue(compile)) (void)send_order((Order){compile->number, true}, NULL);
  pthread_mutex_unlock(&lock);
  while (!compile->is_done)
    if (await_answer(compile, -1)) collect(compile);
  Status status = compile->answer.data ? compile->status : FAIL_HOST_MEMORY();
  if (!status) {
    *image = compile->answer;
    compile->answer.data = NULL;
  }
  if (compile->answer.data) status_describe("%s", compile->answer.data);
  compile_drop(compile);
  return status;
}

void compile_drop(Compile *compile) {
  free(compile->answer.data);
  free(compile);
}
