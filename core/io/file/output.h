// Bytes on their way to a file, which is replaced whole or not at all, or to a pipe or a device. A name that ends in
// .gz or .zst is packed.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

#include "io/file/progress.h"

// A file that will replace another whole or not at all: it is written without a name or under another, then renamed.
typedef struct TemporaryFile {
  char *target;                   // NULL in a zeroed or closed one
  char *name;                     // until it is published; NULL if it has none
  bool is_set_aside;              // it will replace nothing
  int descriptor;                 // negative if there is none
  LIST_ENTRY(TemporaryFile) link; // in the list of those with a name, so it must not move while it is open
} TemporaryFile;

typedef struct {
  const char *name; // for messages
  int descriptor;
  TemporaryFile temporary; // none for a pipe, a device or a descriptor of the process's, which is written directly
  bool opened_itself;      // it is such a pipe or device
  bool is_terminal;
  struct Codec *packer;
  unsigned char *buffer;
  size_t buffered;
  Interrupt interrupt;
} Output;

// "-" is standard output. The path must outlive the output. Call output_close whether or not this succeeds.
Status output_open(const char *path, Interrupt interrupt, Output *output);
// Whether output_open would succeed. A pipe is not tried, since its reader would see an end.
Status output_try(const char *path);
Status output_write(Output *output, const void *bytes, size_t count);
// Hands on what is gathered, but for what the packer holds.
Status output_flush(Output *output);
// Whether it goes to a plain file, where no write can block for ever.
static inline bool output_is_file(const Output *output) { return output->temporary.target; }
// Whether output_seek works: it is a file, and not packed.
bool output_can_rewind(const Output *output);
// What is written next goes over the bytes from there on.
Status output_seek(Output *output, int64_t offset);
// Gives the temporary file a name, by which other processes can write to it.
Status output_take_name(Output *output);
// Makes output_publish leave the old file, and take an unused name beside it, which is then `temporary.target`.
static inline void output_set_aside(Output *output) { output->temporary.is_set_aside = true; }
Status output_publish(Output *output);
// Discards what was not published.
void output_close(Output *output);

// For a process that is exiting. It runs by itself unless _exit comes first.
void remove_temporary_files(void);
