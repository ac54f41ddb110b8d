// Writes columns from host memory as a CSV file, piece by piece, so that csv_read gives their values back.
#pragma once

#include "base/kind.h"
#include "io/date.h"
#include "io/file/output.h"

// The byte after the name is zero. The type is that of the elements: i64 for ticks, and i32 for codes.
typedef struct {
  String name;
  Dtype dtype;
  Kind kind;
  const void *elements;
} CsvPart;

typedef struct {
  Output output;
  int width;
  struct Style *styles; // one for each column
  int64_t rows;         // so far
  const Zone *zone;     // whose clock and offset dates are written with; the owner may set these two once it is open
  Sharer share;
} CsvWriter;

// Writes the header. Call csv_writer_close whether or not this succeeds.
Status csv_writer_open(const char *path, Interrupt interrupt, const CsvPart *columns, int count, CsvWriter *writer);
// The columns are those of the header, in its order. Numbers after dates count as seconds, and dates after numbers
// are an error. After a failure the writer can only be closed.
Status csv_write(CsvWriter *writer, const CsvPart *columns, int64_t rows);
Status csv_writer_publish(CsvWriter *writer);
// Discards what was not published.
void csv_writer_close(CsvWriter *writer);
