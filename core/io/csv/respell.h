// Cells that only an option makes values. Each is spelled again in a form that needs none, and then read as any other.
#pragma once

#include "base/labels.h"
#include "io/csv/forms.h"

// A currency's sign, a unit or %; empty if there is none.
typedef struct {
  char text[24];
} Unit;

typedef struct {
  Cell cell; // whose text is `text`
  Unit unit;
  Forms marks; // see mark_forms
  char text[128];
} Respelling;

// FORM_GAP if it is one of the marks, or the same number as one: -9999,0 is -9999. If it is so with one decimal mark
// only, as -9.999 is, the types that a gap does not fit, in that reading. Else 0.
Forms mark_forms(Labels marks, const Cell *cell);

// These take a trimmed cell, and return false if it has another form.

// A number with a currency before it, or a unit after it: -$1,200.50, (USD 5), 5 km/h, 5%.
bool respell_amount(const Cell *cell, Respelling *plain);
// Forms that could as well be a number or a code: 20240305, 20240305T101500Z, 2024.03.05. and 5. 3. 2024.
bool respell_date(const Cell *cell, Respelling *plain);
// As strptime reads it in the C locale, with %f for the digits of a fraction of a second.
bool respell_by_format(const Cell *cell, const char *format, Respelling *plain);
// Refuses a format without a year, and fields that strptime would read and then ignore or misplace.
Status check_date_format(const char *format);
