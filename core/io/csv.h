// A CSV file with a header, read into typed columns in host memory.
#pragma once

#include "io/csv_column.h"

typedef struct {
  const char *column;
  ColumnType type;
} TypeChoice;

typedef struct {
  bool has_header; // even where the first row looks like data
  const TypeChoice *types;
  size_t type_count;
} CsvOptions;

typedef struct {
  Labels names; // one for each column, in order
  Column *columns;
  int64_t rows;
} CsvTable;

// "-" is standard input. Call csv_free whether or not this succeeds.
Status csv_read(const char *path, const CsvOptions *options, CsvTable *table);
void csv_free(CsvTable *table);
