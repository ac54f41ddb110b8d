// Infers the types of columns, and how to read their numbers and dates, from the forms of their cells.
#include <assert.h>

#include "io/csv/column.h"
#include "io/utf8.h"

#define OR_TEXT ", and the option 'types' can keep the column as \"text\""

static bool has(const CsvColumn *column, Reading reading, Forms facts) {
  return column->forms & in_reading(reading, facts);
}

// Going by the forms alone, whatever their readings.
static Content obvious_content(Forms forms) {
  if (forms & FORM_NUMBER) forms &= ~FORM_ADDRESS;
  if (forms & (FORM_NUMBER | FORM_DATE)) forms &= ~FORM_STRAY;
  if ((forms & ANY_FORM) == FORM_BOOLEAN) return CONTENT_NUMBERS;
  switch (forms & ANY_FORM & ~ANY_GAP) {
  case 0: return forms == FORM_QUOTES ? CONTENT_TEXT : CONTENT_NUMBERS;
  case FORM_NUMBER: return CONTENT_NUMBERS;
  case FORM_DATE: return CONTENT_DATES;
  default: return CONTENT_TEXT;
  }
}

static Content content_of(const CsvColumn *column) {
  Content obvious = obvious_content(column->forms);
  // Dates with gaps or fractions show as f64, so choosing that type leaves them dates.
  if (column->chosen.dtype == DTYPE_F64 && obvious == CONTENT_DATES && !column->has_numbers) return obvious;
  return column->type.content ? column->type.content : obvious;
}

// The first column of numbers in that role that has one of the forms, or -1.
static int find_numbers(const CsvColumn *columns, int count, unsigned role, Forms forms) {
  for (int i = 0; i < count; i++)
    if (columns[i].role == role && columns[i].forms & forms && !(columns[i].forms & FORM_DATE) &&
        content_of(&columns[i]) == CONTENT_NUMBERS)
      return i;
  return -1;
}

static Doubt doubt(const CsvColumn *column, Forms forms, const char *problem) {
  return (Doubt){.forms = forms, .problem = column->forms & forms ? problem : NULL};
}

// A file has one decimal mark. Dropped columns are asked last, so that they can decide it but never spoil it.
static bool infer_decimal(CsvColumn *columns, int count, Conventions *conventions) {
  const Forms needs_point = in_reading(READING_COMMA, UNREADABLE), needs_comma = in_reading(READING_POINT, UNREADABLE);
  int point = find_numbers(columns, count, COLUMN_KEPT, needs_point);
  int comma = find_numbers(columns, count, COLUMN_KEPT, needs_comma);
  int either = find_numbers(columns, count, COLUMN_KEPT, DIFFERS);
  if (point >= 0 && comma >= 0) {
    columns[comma].doubt = doubt(&columns[comma], needs_comma,
                                 "is a number only with a decimal comma, but other cells need a decimal point; "
                                 "the option 'decimal' says which is meant" OR_TEXT);
    return false;
  }
  if (point < 0 && comma < 0) {
    if (either < 0) return true;
    point = find_numbers(columns, count, COLUMN_DROPPED, needs_point);
    comma = find_numbers(columns, count, COLUMN_DROPPED, needs_comma);
  }
  if ((point >= 0) == (comma >= 0) && conventions->separator != ',') {
    columns[either].doubt =
        doubt(&columns[either], DIFFERS,
              "may have a decimal mark or a thousands mark; pass the option decimal = \".\" or decimal = \",\"");
    return false;
  }
  conventions->decimal = comma >= 0 && point < 0 ? READING_COMMA : READING_POINT;
  return true;
}

// Dates with dots have the day first, unless the cells or the option say otherwise.
static Doubt infer_date_order(CsvColumn *column, Reading chosen) {
  column->year_is_last |= column->forms & YEAR_IS_LAST || chosen == READING_DAY_FIRST;
  if (column->forms & YEAR_MAY_LEAD && !column->year_is_last)
    return doubt(
        column, YEAR_MAY_LEAD,
        "may have the year first or last; give its form with the option 'formats', such as \"%y-%m-%d\"" OR_TEXT);
  bool month_fails = has(column, READING_MONTH_FIRST, UNREADABLE),
       day_fails = has(column, READING_DAY_FIRST, UNREADABLE);
  bool dotted = column->forms & IS_DOTTED;
  if (column->reading == READING_OPEN) {
    if (month_fails != day_fails && (chosen == READING_OPEN || (dotted && month_fails)))
      column->reading = month_fails ? READING_DAY_FIRST : READING_MONTH_FIRST;
    else
      column->reading = chosen == READING_OPEN && dotted ? READING_DAY_FIRST : chosen;
  }
  if (column->reading != READING_OPEN)
    return doubt(column, in_reading(column->reading, UNREADABLE),
                 column->reading == READING_DAY_FIRST
                     ? "is not a valid date with the day first; the option 'dayfirst' sets the order" OR_TEXT
                     : "is not a valid date with the month first; the option 'dayfirst' sets the order" OR_TEXT);
  if (month_fails)
    return doubt(column, in_reading(READING_MONTH_FIRST, UNREADABLE),
                 "is not a valid date, or has another order of day and month than the rest; "
                 "the option 'dayfirst' sets the order" OR_TEXT);
  return doubt(column, DIFFERS,
               "may have the day or the month first; pass the option dayfirst = true or dayfirst = false");
}

#define OR_SECONDS \
  "; with the option 'types', \"f64\" rounds the column to plain seconds, and \"text\" keeps it as it is"

// The coarsest that holds this piece, unless an earlier one needed a finer. Where there is none, a column has numbers
// from then on if its type was chosen as f64, or in the writer's form, which version 0.1.0 gave to any f64 seconds.
static Doubt infer_date_unit(CsvColumn *column) {
  if (column->has_no_unit) return (Doubt){0};
  Kind *kind = &column->kind;
  for (int decimals = (int)kind->decimals; decimals <= MAX_DECIMALS; decimals += 3)
    if (column->forms & needs_decimals(decimals)) kind->decimals = (int8_t)decimals;
  Doubt found = doubt(column, needs_decimals(TOO_MANY_DECIMALS), "has digits beyond nanoseconds" OR_SECONDS);
  if (!found.problem && kind->decimals == MAX_DECIMALS)
    found = doubt(column, in_reading(column->reading, OUTSIDE_NANOSECONDS),
                  "is out of range, since dates with nanoseconds only reach from 1677 to 2262" OR_SECONDS);
  bool is_f64 = column->chosen.dtype == DTYPE_F64;
  column->has_no_unit = found.problem && (is_f64 || (column->has_guards && !column->chosen.content));
  kind->gaps |= is_f64 || column->forms & (ANY_GAP | FORM_STRAY);
  *kind = column->has_no_unit ? (Kind){0} : (Kind){.name = KIND_DATE, .decimals = kind->decimals, .gaps = kind->gaps};
  column->type.dtype = column->has_no_unit ? DTYPE_F64 : DTYPE_I64;
  return column->has_no_unit ? (Doubt){0} : found;
}

static Dtype obvious_dtype(const CsvColumn *column, Reading reading) {
  if (column->type.content == CONTENT_TEXT) return DTYPE_I32;
  if (column->forms == FORM_BOOLEAN) return DTYPE_BOOL;
  if (column->forms == 0 || column->forms & (ANY_GAP | FORM_STRAY)) return DTYPE_F64;
  if (!has(column, reading, NOT_I64)) return DTYPE_I64;
  return has(column, reading, NOT_U64) ? DTYPE_F64 : DTYPE_U64;
}

// The forms that the column's type, had it been found from them, would rule out.
static Forms misfits(CsvType type, Reading reading) {
  if (type.dtype == DTYPE_BOOL) return ANY_FORM & ~FORM_BOOLEAN;
  if (type.content == CONTENT_DATES) return (ANY_FORM & ~(FORM_DATE | ANY_GAP)) | in_reading(reading, UNREADABLE);
  Forms fits = FORM_NUMBER | FORM_ADDRESS;
  Forms facts = type.dtype == DTYPE_F64 ? NOT_F64 : type.dtype == DTYPE_U64 ? NOT_U64 : NOT_I64;
  if (type.dtype == DTYPE_F64) fits |= ANY_GAP;
  return (ANY_FORM & ~fits) | in_reading(reading, facts | UNREADABLE);
}

// For a type that nobody chose.
static Doubt check_type(const CsvColumn *column, Reading reading, bool is_first_piece) {
  if (!is_first_piece && column->forms & misfits(column->type, reading))
    return doubt(column, misfits(column->type, reading),
                 "does not fit the type that the first rows gave the column; choose one with the option 'types', or "
                 "list marks for a gap in 'gaps'");
  if (column->forms & FORM_STRAY)
    return doubt(column, FORM_STRAY, "stands among numbers or dates; the option 'gaps' lists marks for a gap" OR_TEXT);
  if (column->forms & IS_ODD)
    return doubt(
        column, IS_ODD,
        column->type.content == CONTENT_DATES
            ? "does not say its century; the option 'formats', or \"date\" in 'types', takes years from 1969 to "
              "2068, and \"text\" keeps the column as it is"
            : "may be a negative number; with the option 'types', a type such as \"f64\" takes it so and "
              "\"text\" keeps the column as it is");
  return doubt(column, misfits(column->type, reading),
               "would lose digits: no integer type holds the whole column, and f64 rounds it; "
               "choose \"text\" or \"f64\" with the option 'types'");
}

static bool stored_values_hold(const CsvColumn *column, Reading decimal) {
  if (column->type.content == CONTENT_TEXT) return column->stored == STORED_TEXT;
  if (column->type.content == CONTENT_DATES)
    return column->stored == STORED_TICKS && !column->has_no_unit && column->stored_decimals == column->kind.decimals;
  bool has_point = has(column, READING_COMMA, UNREADABLE) || column->forms & DIFFERS;
  if (column->forms & IS_CODE || (decimal == READING_COMMA && has_point)) return false;
  return column->stored == STORED_INTEGERS ? column->type.dtype == DTYPE_I64
                                           : column->stored == STORED_FLOATS && column->type.dtype == DTYPE_F64;
}

static Doubt infer_column(CsvColumn *column, const Conventions *conventions) {
  bool is_first_piece = !column->type.dtype;
  Reading reading = conventions->decimal;
  column->type.content = content_of(column);
  if (is_first_piece && column->type.content == CONTENT_NUMBERS && conventions->is_decimal_chosen &&
      has(column, reading, UNREADABLE))
    column->type.content = CONTENT_TEXT;
  if (column->type.content == CONTENT_DATES) {
    Doubt found = infer_date_order(column, conventions->dates);
    if (!found.problem) found = infer_date_unit(column);
    if (found.problem) return found;
    reading = column->reading;
  }
  if (column->type.content == CONTENT_TEXT) column->kind.name = KIND_TEXT;
  if (!column->type.dtype) column->type.dtype = obvious_dtype(column, reading);
  if (!stored_values_hold(column, conventions->decimal)) column->stored = STORED_NOTHING;
  if (column->chosen.content || column->type.content == CONTENT_TEXT) return (Doubt){0};
  return check_type(column, reading, is_first_piece);
}

bool csv_columns_infer(CsvColumn *columns, int count, Conventions *conventions) {
  if (conventions->decimal == READING_OPEN && !infer_decimal(columns, count, conventions)) return false;
  bool is_clear = true;
  for (int i = 0; i < count; i++) {
    if (columns[i].role == COLUMN_KEPT) columns[i].doubt = infer_column(&columns[i], conventions);
    is_clear &= !columns[i].doubt.problem;
  }
  return is_clear;
}

// A cell that is no value in either reading is the better one to show.
void doubt_consider(CsvColumn *column, const Cell *cell) {
  Doubt *doubt = &column->doubt;
  const Forms hopeless = in_both_readings(UNREADABLE), forms = csv_column_forms(column, cell);
  if (doubt->forms & hopeless && (forms & hopeless) == hopeless)
    *doubt = (Doubt){0,
                     "is a day or a time that does not exist, or has an unknown form or zone; the option 'formats' "
                     "gives its form, and 'types' can keep the column as \"text\"",
                     *cell};
  if (forms & doubt->forms && !doubt->culprit.text) doubt->culprit = *cell;
}

Status doubt_refuse(const Doubt *doubt) {
  assert(doubt->problem && doubt->culprit.text);
  return FAIL(STATUS_INVALID, "'%s' %s", excerpt(doubt->culprit.text, doubt->culprit.length).text, doubt->problem);
}
