// Splits CSV text into records of cells, as RFC 4180 does, with any line ends. The text is left as it is, so that it
// can be split again.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "io/csv_source.h"

enum { CSV_MAX_COLUMNS = 65536, CSV_MAX_CELL_BYTES = 1 << 20 };

// Without its quotes, and without the spaces around it.
typedef struct {
  const char *text;
  int64_t line; // where it starts, from 1
  uint32_t length;
  bool quoted; // so quotes within it are doubled
} Cell;

// A place in the text. A copy of it reads the same records again.
typedef struct {
  const CsvSource *source;
  const char *at;
  int64_t line;
} Records;

static inline Records records_of(const CsvSource *source) { return (Records){source, source->start, 1}; }

// Fills `cells`, which has room for CSV_MAX_COLUMNS, with the next record that is not blank. The count is 0 at the end.
Status records_next(Records *records, Cell *cells, int *count);
