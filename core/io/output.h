// A file that is replaced whole or not at all: it is written under another name, then renamed.
#pragma once

#include <stdio.h>

#include "base/status.h"

typedef struct {
  FILE *file;
  const char *name;         // for messages
  char *target, *temporary; // NULL for a pipe or a device, which is written directly
} Output;

// The path must outlive the output. Call output_close whether or not this succeeds.
Status output_open(const char *path, Output *output);
Status output_write(Output *output, const void *bytes, size_t count);
Status output_publish(Output *output);
// Discards what was not published.
void output_close(Output *output);
