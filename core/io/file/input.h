// The bytes of a file or of standard input, read from the front, and unpacked if they are packed.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/list.h"
#include "base/status.h"
#include "io/file/codec.h"
#include "io/file/progress.h"

typedef struct Input {
  FILE *file;
  void *member; // of an archive, in place of the file. It cannot skip, and a read of it gives 0 bytes only at the end
  Status (*read_member)(struct Input *input, void *bytes, size_t wanted, size_t *count);
  const char *name;       // for messages
  int64_t size, position; // in the file itself; the size is negative where that is unknown, as in a pipe
  struct Unpacker *unpacker;
  unsigned char peeked[SIGNATURE_BYTES];
  size_t peeked_count;
  Interrupt interrupt;
  Progress progress; // shown only if the owner starts it
} Input;

// "-" is standard input. The path must outlive the input. Call input_close whether or not this succeeds.
Status input_open(const char *path, Interrupt interrupt, Input *input);
// Gets fewer bytes than wanted only at the end.
Status input_read(Input *input, void *bytes, size_t wanted, size_t *got);
// The bytes not read yet; negative where that is unknown.
int64_t input_left(const Input *input);
// Moves on, or back.
Status input_skip(Input *input, int64_t bytes);
// Reads to the end of packed data or of a member, where its checksum is.
Status input_verify(Input *input);
// Starts the clock of the progress bar, unless someone is typing the input.
void input_start_progress(Input *input);
// Takes a zeroed or closed input too.
void input_close(Input *input);

// Refuses to hold so many bytes of the file at once, if memory cannot.
Status check_memory(const char *name, double bytes);
// Likewise for all of a packed file's text, with so many more bytes for each line. Unpacking it once more, without
// keeping it, is much faster than filling the memory. Other files pass.
Status input_check_unpacked(const Input *input, int64_t line_bytes);

// ---- Telling formats apart, for the calls that take several ----

typedef enum { FORMAT_UNKNOWN, FORMAT_NPY, FORMAT_CSV, FORMAT_NPZ, FORMAT_PARQUET, FORMAT_COUNT } Format;

// By its ending, in any case, and perhaps before .gz or .zst.
Format format_of_name(const char *path);
Packing packing_of_name(const char *path);
// A plain file goes by its first bytes, if they are known. A pipe cannot be read twice, and goes by its name.
Status detect_format(const char *path, Format *format);
