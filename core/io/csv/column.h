// One column of a piece of a CSV file. Its cells are surveyed, its type is inferred from the survey, and then the cells
// are stored; so how a cell is read never depends on the order of the rows. The survey already stores plain numbers,
// dates and text, which mostly spares the second pass. Messages here leave it to the caller to say where.
#pragma once

#include "base/kind.h"
#include "io/csv/respell.h"
#include "io/csv/source.h"

typedef enum { CONTENT_UNKNOWN, CONTENT_NUMBERS, CONTENT_DATES, CONTENT_TEXT } Content;

// Booleans count as numbers. What is left zero is inferred from the survey.
typedef struct {
  Content content;
  Dtype dtype;
} CsvType;

// By the name of a dtype, "text" or "date"; zero for any other.
CsvType csv_type_named(const char *name);

// What stands in the way: the column's first cell that has one of the forms.
typedef struct {
  Forms forms;
  const char *problem; // to follow the cell's text; NULL if there is no doubt
  Cell culprit;        // once it is found
} Doubt;

typedef struct {
  enum { COLUMN_NAMELESS, COLUMN_DROPPED, COLUMN_KEPT } role; // a nameless one must be empty
  const char *name;
  size_t name_length;
  CsvType chosen;    // by the options, or zero
  char *format;      // of its dates, for strptime, or NULL
  const Zone *zone;  // of its dates, or NULL
  Labels gaps;       // further marks for a gap; borrowed
  CsvType type;      // of the elements, which for dates are i64 ticks
  Kind kind;         // labels, a finer unit and gaps add up over the pieces
  bool has_guards;   // before text that looks like a formula or a value
  bool has_no_unit;  // for its dates, which are therefore numbers
  Reading reading;   // of its dates
  bool is_quoted;    // in the first row
  bool year_is_last; // as a cell has shown
  bool has_numbers;  // which have fixed `unit`
  Unit unit;
  double sum; // of numbers, in the pieces before this one

  Forms forms; // of this piece's cells
  Doubt doubt;
  enum { STORED_NOTHING, STORED_INTEGERS, STORED_FLOATS, STORED_TICKS, STORED_TEXT } stored; // by the survey
  int stored_decimals;
  void *elements; // with 8 bytes of room for each row
} CsvColumn;

void csv_column_start_piece(CsvColumn *column);
// Here and below, text is stored as its place in the piece's `text`, until csv_column_code turns that into codes.
void csv_column_survey(CsvColumn *column, int64_t row, const Cell *cell, const char *text);
// A short cut for a row after the first: surveys and passes it without splitting it beforehand. It returns false for
// one that may be blank, ragged, a note or the header, which is then to be surveyed again.
bool csv_columns_survey_row(CsvColumn *columns, int count, int64_t row, Records *records, const char *text);
// Appends the survey of the next rows by a copy of the column, whose elements lie further on in the same memory.
void csv_column_join(CsvColumn *column, int64_t rows, CsvColumn *next, int64_t next_rows);

typedef struct {
  Reading decimal, dates; // the options', if given; the decimal mark is also kept here once a cell has shown it
  bool is_decimal_chosen;
  char separator;
} Conventions;

// From the surveys of a piece's columns to their types and readings, or to their doubts: then it returns false. What an
// earlier piece decided stays. Drops what was stored under another type.
bool csv_columns_infer(CsvColumn *columns, int count, Conventions *conventions);
// A column with a doubt is shown all its cells in turn, to find the one to blame.
void doubt_consider(CsvColumn *column, const Cell *cell);
Status doubt_refuse(const Doubt *doubt);

// The forms of a cell as the column's options have it read.
Forms csv_column_forms(const CsvColumn *column, const Cell *cell);
// Threads may store in one column at once, but for one that takes units and has no numbers yet.
Status csv_column_store(CsvColumn *column, Reading decimal, int64_t row, const Cell *cell, const char *text);
static inline bool csv_column_takes_units(const CsvColumn *column) {
  return column->chosen.content == CONTENT_NUMBERS && column->chosen.dtype != DTYPE_BOOL;
}
// This spoils the text of its cells.
Status csv_column_code(CsvColumn *column, int64_t rows, const CsvSource *source, Sharer share);
void csv_column_free(CsvColumn *column);

// Without its guard, and with doubled quotes made single in place.
String cell_unquote(const Cell *cell, bool has_guards);
