// Reads and writes .npy files piece by piece. A piece is some rows, which are steps of the first dimension, and may be
// the whole file.
#pragma once

#include "base/kind.h"
#include "io/file/input.h"
#include "io/file/output.h"

// In host memory: packed, little-endian and in row order. Dates are i64 ticks, and text is i32 codes.
typedef struct {
  Dtype dtype;
  Kind kind;
  Shape shape;
  void *elements;
} NpyArray;

typedef struct {
  Dtype dtype;
  Kind kind;            // without gaps, which only the elements show
  int32_t tick_seconds; // of dates in minutes or a coarser unit, which are read as seconds; else 0
  int item_bytes;       // of an element in the file
  int character_bytes;  // of text there: 1, or 4 for UTF-32
  Shape shape;
  bool big_endian, column_major;
} NpyHeader;

typedef struct {
  Input input;
  NpyHeader header;
  int64_t rows_left, offset; // the offset is in the data
  NpyArray piece;
} NpyReader;

// The path must outlive the reader. Call npy_close whether or not this succeeds.
Status npy_open(const char *path, Interrupt interrupt, NpyReader *reader);
// Likewise, for a zeroed reader that has been given its input.
Status npy_start(NpyReader *reader);
// Replaces `piece` by the next rows, of which there are fewer only at the end. Dates have gaps from the first NaT on.
Status npy_read(NpyReader *reader, int64_t most_rows);
// Passes over that many of the rows that are left.
Status npy_skip(NpyReader *reader, int64_t rows);
void npy_close(NpyReader *reader);

// The bytes of a whole file: those that are added to `start`, then `rest`, which lie in the array.
Status npy_spell(const NpyArray *array, Text *start, String *rest);
// An old file is replaced whole or not at all.
Status npy_save(const char *path, Interrupt interrupt, const NpyArray *array);

// For numbers and dates.
typedef struct {
  Output output;
  NpyArray array; // what the header says, without elements
  int64_t rows;   // so far
} NpyWriter;

// Writes only the header of `first`. In a plain file, the rows that are written may turn out other than its shape's.
// The path must outlive the writer. Call npy_writer_close whether or not this succeeds.
Status npy_writer_open(const char *path, Interrupt interrupt, const NpyArray *first, NpyWriter *writer);
// The piece has the writer's shape but for the rows, and its type. Only a file of dates also takes other dates, and
// numbers as seconds, if its unit holds them exactly.
Status npy_write(NpyWriter *writer, const NpyArray *piece);
Status npy_writer_publish(NpyWriter *writer);
// Discards what was not published.
void npy_writer_close(NpyWriter *writer);
