// A file that is replaced whole or not at all: it is written without a name or under another, then renamed. A name that
// ends in .gz gets gzip's format.
#pragma once

#include <stdio.h>

#include "io/progress.h"

typedef struct {
  FILE *file;
  const char *name; // for messages
  char *target;     // NULL for standard output, a pipe or a device, which is written directly
  char *temporary;  // the file's name until it is published, if it has one
  bool is_terminal;
  struct z_stream_s *packer;
  unsigned char *buffer;
  size_t buffered;
  Interrupt interrupt;
} Output;

// "-" is standard output. The path must outlive the output. Call output_close whether or not this succeeds.
Status output_open(const char *path, Interrupt interrupt, Output *output);
// Whether output_open would succeed. A pipe is not tried, since its reader would see an end.
Status output_try(const char *path);
Status output_write(Output *output, const void *bytes, size_t count);
// Whether output_rewind works: it is a file, and not packed.
bool output_can_rewind(const Output *output);
// What is written next goes over the first bytes.
Status output_rewind(Output *output);
// Gives the file its `temporary` name, by which other processes can write to it. Only where it has a target.
Status output_take_name(Output *output);
Status output_publish(Output *output);
// Discards what was not published.
void output_close(Output *output);
