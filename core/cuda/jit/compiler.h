// Compiling, which a server does in processes of its own: within the host's, NVRTC would take over signals, and tear
// itself down at exit under the threads that use it. One thread at a time may use a Compile.
#pragma once

#include "cuda/jit/image.h"

typedef struct Compile Compile;

typedef struct {
  int capability;
  const char *source;
  bool is_urgent; // it starts at once, and takes no place in the queue
  bool replaces;  // the disk's entry is of no use
} CompileRequest;

// Gives NULL if the queue is full. The result goes to the disk cache too, even if this process has ended by then.
Status compile_start(const CompileRequest *request, Compile **compile);
bool compile_is_done(Compile *compile);
// Makes it urgent, waits for it, and frees it. On failure the message has the compiler's log.
Status compile_finish(Compile *compile, KernelImage *image);
// Frees one that is done.
void compile_drop(Compile *compile);
