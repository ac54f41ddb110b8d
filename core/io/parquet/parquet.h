// Parquet files, through libduckdb.
#pragma once

#include "io/csv/reader.h"
#include "io/csv/writer.h"
#include "io/parquet/duckdb.h"

// DuckDB writes neither seconds nor halves, so such columns are widened. The metadata under this key has one of these
// letters for each column.
#define NOTES_KEY "gpulua.types"
enum { NOTE_NONE = '-', NOTE_SECONDS = 's', NOTE_F16 = 'h', NOTE_BF16 = 'b' };

typedef struct {
  String name;
  Dtype dtype; // of the elements: i64 for ticks, and i32 for codes
  Kind kind;
  void *elements;
  int position;     // in the file, from 1
  const char *form; // the SQL that gives its values, with %1$d for the position
  bool has_nulls;
} ParquetColumn;

typedef struct {
  Input input;
  Duck duck;
  Labels names;
  struct Field *fields;   // all of the file's columns
  ParquetColumn *columns; // those that are kept, whose types are the same in every piece
  int width;
  int64_t most_rows, rows, rows_left, all_rows; // `rows` are those of the piece
} ParquetReader;

// The path must outlive the reader. Call parquet_close whether or not this succeeds.
Status parquet_open(const char *path, Interrupt interrupt, int threads, NameList kept, int64_t most_rows,
                    ParquetReader *reader);
// Replaces the columns' elements by the next rows, of which there are fewer only at the end.
Status parquet_read(ParquetReader *reader);
void parquet_close(ParquetReader *reader);

// An old file is replaced whole or not at all.
Status parquet_write(const char *path, Interrupt interrupt, int threads, const CsvPart *columns, int width,
                     int64_t rows);
