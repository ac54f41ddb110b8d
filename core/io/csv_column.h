// One column of a CSV file. Its cells are surveyed, the survey settles its type, and then the cells are stored; so
// how a cell is read never depends on the order of the rows. Messages here leave it to the caller to say where.
#pragma once

#include "base/dtype.h"
#include "io/csv_records.h"
#include "io/labels.h"

typedef enum { CONTENT_UNKNOWN, CONTENT_NUMBERS, CONTENT_DATES, CONTENT_TEXT } Content;

// Booleans count as numbers. What is left zero is settled by the survey.
typedef struct {
  Content content;
  Dtype dtype;
} ColumnType;

// By the name of a dtype, "text" or "date"; zero for any other.
ColumnType column_type_named(const char *name);

typedef struct {
  ColumnType type;
  unsigned forms; // that the survey has seen
  Cell doubt;     // the first cell that stands in the way of an obvious type
  void *elements;
  Labels labels; // of text
} Column;

void column_survey(Column *column, const Cell *cell);
// Fixes the type and makes room for the rows. If that is refused, `doubt` is the cell at fault.
Status column_settle(Column *column, int64_t rows);
Status column_store(Column *column, int64_t row, const Cell *cell);
void column_free(Column *column);

// The code of the cell's text, which is added to the labels if it is new.
Status cell_label(const Cell *cell, Labels *labels, int32_t *code);
// Whether it is a number or a date.
bool cell_is_value(const Cell *cell);
