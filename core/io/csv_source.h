// From the bytes of a CSV file to UTF-8 text in memory and the separator that splits it.
#pragma once

#include "base/status.h"

typedef struct {
  const char *name;        // for messages
  const char *start, *end; // a line feed follows, at `end`
  char separator;
  char *memory;
} CsvSource;

// Call csv_source_free whether or not this succeeds.
Status csv_source_read(const char *path, CsvSource *source);
void csv_source_free(CsvSource *source);
