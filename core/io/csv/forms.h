// What a cell shows itself to be. A column's type follows from the forms of all its cells together.
#pragma once

#include "io/csv/records.h"
#include "io/date.h"

// A number or a date can have two readings, as 1,234 and 03/04/2021 do.
typedef enum {
  READING_POINT,
  READING_COMMA,
  READING_MONTH_FIRST = READING_POINT,
  READING_DAY_FIRST = READING_COMMA,
  READING_OPEN, // not decided yet
} Reading;

typedef unsigned Forms;

enum {
  FORM_GAP = 1 << 0,
  FORM_QUOTES = 1 << 1, // "", which is a gap among values, and text on its own
  FORM_BOOLEAN = 1 << 2,
  FORM_NUMBER = 1 << 3,
  FORM_ADDRESS = 1 << 4, // 192.168.100.200, which is a number among numbers, and text on its own
  FORM_DATE = 1 << 5,
  FORM_TEXT = 1 << 6,
  FORM_STRAY = 1 << 7, // #DIV/0!, - or $5, which is refused among values, and text elsewhere
  // Further facts about a number or a date.
  IS_CODE = 1 << 8,    // text unless a type is chosen, as 00123, 12E345 and 2011-12 are
  IS_ODD = 1 << 9,     // refused unless a type is chosen, as (5) and 12/31/21 are
  IS_DOTTED = 1 << 10, // as 31.12.2021 is
  DIFFERS = 1 << 11,   // both readings work, and give different values
  // And facts about one reading of it, which in_reading moves into place.
  UNREADABLE = 1 << 12,
  NOT_I64 = 1 << 13,
  NOT_U64 = 1 << 14,
  NOT_F64 = 1 << 15,             // an integer that f64 would round
  OUTSIDE_NANOSECONDS = NOT_I64, // a date before 1677 or after 2262
  // This and the three bits above it: the date needs ms, us, ns, or more digits still.
  NEEDS_MILLISECONDS = 1 << 20,
  YEAR_MAY_LEAD = 1 << 24, // as in 14-01-02
  YEAR_IS_LAST = 1 << 25,  // as in 14-01-99

  ANY_GAP = FORM_GAP | FORM_QUOTES,
  ANY_VALUE = FORM_BOOLEAN | FORM_NUMBER | FORM_DATE,
  ANY_TEXT = FORM_TEXT | IS_CODE,
  ANY_FORM = ANY_GAP | ANY_VALUE | ANY_TEXT | FORM_ADDRESS | FORM_STRAY,
};

static inline Forms in_reading(Reading reading, Forms facts) { return reading == READING_COMMA ? facts << 4 : facts; }
static inline Forms in_both_readings(Forms facts) { return facts | in_reading(READING_COMMA, facts); }
static inline Forms needs_decimals(int decimals) { return decimals ? NEEDS_MILLISECONDS << (decimals / 3 - 1) : 0; }

// The date is set where the forms show one that is the same in both readings.
Forms cell_forms_and_date(const Cell *cell, Date *date);
static inline Forms cell_forms(const Cell *cell) { return cell_forms_and_date(cell, &(Date){0}); }

// The types that it does not fit.
static inline Forms number_misfits(const Number *number) {
  if (!number->whole) return NOT_I64 | NOT_U64;
  if (number->incomplete) return NOT_I64 | NOT_U64 | NOT_F64;
  uint64_t size = number->digits;
  if (size == 0) return 0;
  return (number->negative ? NOT_U64 : 0) | (size - number->negative > INT64_MAX ? NOT_I64 : 0) |
         (size >> 53 && size >> __builtin_ctzll(size) >> 53 ? NOT_F64 : 0);
}

// A number would lose what makes 00123 or 12E345 a code.
static inline Forms number_forms(const Number *number) {
  return number->zero_padded || (!number->whole && number_overflows(number)) ? FORM_NUMBER | IS_CODE : FORM_NUMBER;
}

// Of a cell that is a number as it stands. Where the decimal mark is a comma, a point can only be a thousands mark.
static inline Forms plain_number_forms(const Number *number) {
  if (number->is_word && isnan(number_value(number))) return FORM_GAP;
  Forms forms = number_forms(number), misfits = number_misfits(number);
  if (!number->has_point) return forms | in_both_readings(misfits);
  bool may_be_thousands = number->exponent == -3 && number->end - number->text > 4 && number->end[-4] == '.' &&
                          number->digits >= 1000 && number->digits < 1000000 && !number->zero_padded;
  return forms | misfits |
         (may_be_thousands ? DIFFERS | in_reading(READING_COMMA, number->negative ? NOT_U64 : 0)
                           : in_reading(READING_COMMA, UNREADABLE));
}

// As it reads with that decimal mark; an open one is the point.
bool cell_number(const Cell *cell, Reading decimal, LocalNumber *local);

// Spaces within quotes, and no-break spaces, belong to a text, but do not stop a number from being one.
Cell cell_trimmed(const Cell *cell);
bool cell_spells(const Cell *cell, const char *word);
// The list ends in NULL.
bool cell_spells_any(const Cell *cell, const char *const words[]);
// A gap, a spreadsheet's error, or a mark that often stands for a gap, such as - or None.
bool cell_may_be_gap(const Cell *cell);

// As in a spreadsheet, an apostrophe in front marks text that would otherwise be taken for a formula or a value.
bool looks_like_formula(const Cell *cell);
// Whether it could make a column something other than text.
bool looks_like_value(const Cell *cell);
// The apostrophes that make the mark: two before two digits, since '90 is a year.
const char *guard_for(const Cell *cell);
// The size of the mark that it starts with. Other apostrophes, as in 's-Hertogenbosch, belong to the text.
size_t guard_length(const Cell *cell);
