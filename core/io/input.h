// The bytes of a file or of standard input, read from the front.
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/status.h"

typedef struct {
  FILE *file;
  const char *name; // for messages
  int64_t left;     // bytes not read yet; negative where that is unknown, as in a pipe
} Input;

// "-" is standard input. The path must outlive the input.
Status input_open(const char *path, Input *input);
// Gets fewer bytes than wanted only at the end.
Status input_read(Input *input, void *bytes, size_t wanted, size_t *got);
// Takes a zeroed or closed input too.
void input_close(Input *input);

// The start of some bytes from a file, safe to show in a message.
typedef struct {
  char text[48];
} Excerpt;
Excerpt excerpt(const char *text, size_t length);
