// What the library and programs/server.c say to each other. The server's arguments are the number of its socket, the
// path of NVRTC, and the folder of the disk cache, if there is one.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cuda/jit/image.h"

// A new order comes with two descriptors: its file, and a pipe that gets a byte when it is done. One without them makes
// the earlier order of that number urgent.
typedef struct {
  uint64_t number, is_urgent;
} Order;

enum { ORDER_FILE, ORDER_PIPE, ORDER_DESCRIPTORS };

typedef union {
  char bytes[CMSG_SPACE(ORDER_DESCRIPTORS * sizeof(int))];
  size_t alignment;
} OrderDescriptors;

// The start of an order's file. The program's text follows, and the image or a message then takes its place.
typedef struct {
  KernelProgram program;
  size_t bytes; // that follow
  bool replaces;
  bool is_answered, was_compiled;
  Status status;
} OrderHead;

// Returns 0, or the system's error. A file in memory is subject to the limit on size too, and to its signal.
static inline int memory_file_append(int file, const void *data, size_t bytes) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)lseek(file, 0, SEEK_CUR) + bytes > limit.rlim_cur) return EFBIG;
  ssize_t written = write(file, data, bytes);
  return written < 0 ? errno : (size_t)written < bytes ? ENOMEM : 0;
}

// In the place of a standard descriptor that the host has closed, ours would get what the host prints. Gives -1 for -1.
static inline int avoid_standard_descriptors(int file) {
  if (file < 0 || file > STDERR_FILENO) return file;
  int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(file);
  return moved;
}

// Starts the server, which is no child of this process, and ends once the socket is closed and its work is done.
Status server_start(int *socket);
