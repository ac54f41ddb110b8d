// Reads a CSV file into typed columns in host memory, piece by piece. A piece may be the whole file.
#pragma once

#include "io/csv/column.h"
#include "io/csv/source.h"

typedef struct {
  const char *column;
  CsvType type;
  const char *format; // of dates, or NULL
} TypeChoice;

typedef struct {
  const char *const *list; // NULL if not given
  int count;
} NameList;

typedef enum { CHOICE_DETECT, CHOICE_NO, CHOICE_YES } Choice;

// Zeroed, they leave everything to be detected.
typedef struct {
  char separator, decimal;
  Choice header, day_first;
  Choice short_rows, blank_rows; // whether they are data, with gaps
  const char *encoding;
  int64_t skip, skip_after_header, skip_last;
  NameList names, columns, gaps;
  const TypeChoice *types; // a column's format comes after its type
  size_t type_count;
  const Zone *zone;
  Interrupt interrupt;
  Sharer share;
  int block_bytes; // of text for one thread at a time; only tests set it
} CsvOptions;

typedef struct {
  CsvSource source;
  Record record;
  Conventions conventions;
  bool is_own, shows_guard; // see find_writers_form in layout.c
  Choice short_rows, blank_rows;
  Labels names, gaps;
  int width;          // the cells of a row
  CsvColumn *columns; // one for each of those
  int kept_count;
  int *kept;              // the columns of the result, in its order
  int64_t rows, capacity; // of the piece
  int64_t earlier_rows;
  LIST(Place) blocks; // the start of each, and the end of the piece
  Place last;         // row that could not be a note
  Sharer share;
  int64_t block_bytes;
  int64_t skip_last;
  ptrdiff_t ahead; // for skip_last: the offset in the kept text after the next row and that many more
  bool has_ended;  // there are not so many
  int64_t blank_line, inner_blank_line; // the first dropped row of separators, and the first between rows of data
} CsvReader;

// Reads up to the first row of data. "-" is standard input. The path must outlive the reader, and the options need not.
// Call csv_close whether or not this succeeds.
Status csv_open(const char *path, const CsvOptions *options, CsvReader *reader);
// Replaces the kept columns' elements by the next rows, of which there are fewer only at the end of the file. The first
// piece fixes the types, but labels grow, and dates may get a finer unit or gaps. After a failure the reader can only
// be closed.
Status csv_read(CsvReader *reader, int64_t most_rows);
// Its two steps. The second needs only the columns of text, so the others may be taken meanwhile.
Status csv_read_values(CsvReader *reader, int64_t most_rows);
Status csv_code_text(CsvReader *reader);
void csv_close(CsvReader *reader);
Status refuse_unknown_column(const char *file, const char *option, const char *name, Labels names);
// Puts the place in front of the status's message.
Status csv_locate(const CsvReader *reader, int64_t line, int column, Status status);
#define CSV_REFUSE(reader, line, column, ...) csv_locate(reader, line, column, FAIL(STATUS_INVALID, __VA_ARGS__))

// ---- Finding the table in the file ----

// Sets the separator and passes the header, which it leaves in the reader's record, and gives the cells of a row.
Status find_table(CsvReader *reader, const CsvOptions *options, int *width);
// Whether it can stand between cells without being taken for a part of one.
bool can_separate(char separator);

// ---- The first pass over a piece ----

// Splits and surveys its rows, on all threads.
Status survey_piece(CsvReader *reader, int64_t most_rows);
// Into the reader's record, whose count is 0 at the end of the file. This may move the text.
Status csv_next_record(CsvReader *reader);
// Passes up to so many rows after `ahead`.
Status look_ahead(CsvReader *reader, int64_t rows);
// Fills a short row up with gaps.
void pad_record(Record *record, int width);

// ---- Rows that are no data, though they have its shape: a repeated header, notes and totals. Each would spoil a
// column or a sum, so it is an error. These may move the text, and overwrite the reader's record ----

enum { MOST_FOOTER_ROWS = 32 };

// For the record, before it is surveyed.
Status refuse_repeated_header(CsvReader *reader);
// For the record once it is surveyed. `is_first_word`: its first cell is the first word in a column of values.
Status refuse_note(CsvReader *reader, bool is_first_word);
// For the record, which has another number of cells than the table.
Status refuse_ragged(CsvReader *reader);
// For the record, which is that row of a piece that has been stored. Those after it are notes or summaries.
Status refuse_totals(CsvReader *reader, int64_t row);
bool fills_only_first(const Record *record);
// Whether it has a word such as Total or Mean.
bool is_summary(const Cell *cell);
// Of some of the piece's rows, without their gaps. It is 0 for what cannot have a total.
double csv_column_sum(const CsvColumn *column, int64_t first, int64_t end);
