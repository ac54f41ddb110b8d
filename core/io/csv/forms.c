#include "io/csv/forms.h"

#include <stdlib.h>
#include <string.h>

Cell cell_trimmed(const Cell *cell) {
  static const char no_break[] = "\u00A0";
  Cell rest = *cell;
  for (uint32_t size = 1; size && rest.length; rest.text += size, rest.length -= size)
    size = *rest.text == ' ' ? 1 : 2 * starts_with(rest.text, rest.length, no_break);
  for (uint32_t size = 1; size && rest.length; rest.length -= size) {
    const char *end = rest.text + rest.length;
    size = end[-1] == ' ' ? 1 : 2 * (rest.length >= 2 && starts_with(end - 2, 2, no_break));
  }
  return rest;
}

bool cell_spells(const Cell *cell, const char *word) { return spells(cell->text, cell->text + cell->length, word); }

bool cell_spells_any(const Cell *cell, const char *const words[]) {
  while (*words && !cell_spells(cell, *words)) words++;
  return *words;
}

static bool is_gap(const Cell *cell) {
  return cell->length == 0 ||
         cell_spells_any(cell, (const char *const[]){"NA", "N/A", "#N/A", "NULL", "NaN", "-NaN", "+NaN", NULL});
}

static bool is_placeholder(const Cell *cell) {
  static const char *const marks[] = {"-",    "--",   "\u2013", "\u2014", ".",   "..",  "...", "?",
                                      "n.a.", "None", "<NA>",   "NaT",    "\\N", "#NV", NULL};
  if (cell_spells_any(cell, marks)) return true;
  // Spreadsheets translate the word between these.
  return cell->length > 3 && cell->text[0] == '#' && strchr("!?", cell->text[cell->length - 1]);
}

bool cell_may_be_gap(const Cell *cell) { return is_gap(cell) || is_placeholder(cell); }

// Digits and their marks, with a currency's sign or a percent sign.
static bool is_amount(const Cell *cell) {
  static const char *const signs[] = {"$", "%", "\u20AC", "\u00A3", "\u00A5"};
  bool has_digit = false, has_sign = false;
  for (const char *at = cell->text, *end = at + cell->length; at < end;) {
    size_t size = is_digit(*at) || strchr(" .,+-()", *at) ? 1 : 2 * starts_with(at, end - at, "\u00A0");
    has_digit |= is_digit(*at);
    for (size_t i = 0; !size && !has_sign && i < sizeof signs / sizeof *signs; i++) {
      has_sign = starts_with(at, end - at, signs[i]);
      if (has_sign) size = strlen(signs[i]);
    }
    if (!size) return false;
    at += size;
  }
  return has_digit && has_sign;
}

static bool is_address(const Cell *cell) {
  int parts = 0;
  for (const char *at = cell->text, *end = at + cell->length; at < end; parts++) {
    char *after;
    if (!is_digit(*at) || strtol(at, &after, 10) > 255 || (after < end && *after != '.')) return false;
    at = after + 1;
  }
  return parts == 4;
}

bool cell_number(const Cell *cell, Reading decimal, LocalNumber *local) {
  const char *end = cell->text + cell->length;
  bool comma = decimal == READING_COMMA;
  return (!(comma && memchr(cell->text, '.', cell->length)) && scan_number(cell->text, end, &local->number)) ||
         scan_local_number(cell->text, end, comma ? ',' : '.', local);
}

static Forms local_number_forms(const Cell *cell) {
  Forms forms = 0;
  LocalNumber read[2];
  for (Reading reading = READING_POINT; reading <= READING_COMMA; reading++) {
    LocalNumber *local = &read[reading];
    if (scan_local_number(cell->text, cell->text + cell->length, reading == READING_POINT ? '.' : ',', local))
      forms |= number_forms(&local->number) | in_reading(reading, number_misfits(&local->number)) |
               (local->odd_sign ? IS_ODD : 0);
    else
      forms |= in_reading(reading, UNREADABLE);
  }
  if (!(forms & FORM_NUMBER)) return 0;
  if (forms & in_both_readings(UNREADABLE)) return is_address(cell) ? forms ^ FORM_NUMBER ^ FORM_ADDRESS : forms;
  return strcmp(read[0].plain, read[1].plain) == 0 ? forms : forms | DIFFERS;
}

static Forms date_misfits(DateScan scan, const Date *date) {
  int64_t ticks;
  if (scan != DATE_VALID) return UNREADABLE;
  return llabs(date->seconds) < SAFE_SECONDS || date_ticks(date, MAX_DECIMALS, &ticks) ? 0 : OUTSIDE_NANOSECONDS;
}

static Forms date_forms(const Cell *cell, Date *date) {
  const char *end = cell->text + cell->length;
  DateScan month_first = scan_date(cell->text, end, false, date);
  if (month_first == DATE_NONE) return 0;
  Forms forms = FORM_DATE | (date->without_day ? IS_CODE : 0) | (date->short_year ? IS_ODD : 0) |
                (date->dotted ? IS_DOTTED : 0) | needs_decimals(date->decimals) |
                (date->year_may_lead ? YEAR_MAY_LEAD : 0) | (date->year_is_last ? YEAR_IS_LAST : 0);
  Forms misfits = date_misfits(month_first, date);
  if (!date->ordered) return forms | in_both_readings(misfits);
  DateScan day_first = scan_date(cell->text, end, true, date);
  forms |= misfits | in_reading(READING_DAY_FIRST, date_misfits(day_first, date)) | needs_decimals(date->decimals);
  return month_first == DATE_VALID && day_first == DATE_VALID ? forms | DIFFERS : forms;
}

Forms cell_forms_and_date(const Cell *cell, Date *date) {
  if (cell->length == 0) return cell->quoted ? FORM_QUOTES : FORM_GAP;
  Cell value = is_digit(*cell->text) && is_digit(cell->text[cell->length - 1]) ? *cell : cell_trimmed(cell);
  if (!is_digit(*value.text) && is_gap(&value)) return FORM_GAP;
  if (!is_digit(*value.text) && (cell_spells(&value, "true") || cell_spells(&value, "false"))) return FORM_BOOLEAN;
  Forms forms = date_forms(&value, date);
  Number number;
  if (!forms && scan_number(value.text, value.text + value.length, &number)) return plain_number_forms(&number);
  if (!forms) forms = local_number_forms(&value);
  return forms ? forms : is_placeholder(&value) || is_amount(&value) ? FORM_STRAY : FORM_TEXT;
}

bool looks_like_formula(const Cell *cell) {
  static const char *const starts[] = {"=", "+", "-", "@", "\t", "\r", "\n", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
  Cell rest = cell_trimmed(cell);
  for (size_t i = 0; rest.length > 0 && i < sizeof starts / sizeof *starts; i++)
    if (*rest.text == *starts[i] && starts_with(rest.text, rest.length, starts[i])) return true;
  return false;
}

bool looks_like_value(const Cell *cell) { return cell->length > 0 && !(cell_forms(cell) & (FORM_TEXT | FORM_STRAY)); }

const char *guard_for(const Cell *cell) {
  return cell->length == 2 && is_digit(cell->text[0]) && is_digit(cell->text[1]) ? "''" : "'";
}

size_t guard_length(const Cell *cell) {
  size_t marks = 0;
  while (marks < cell->length && cell->text[marks] == '\'') marks++;
  Cell rest = cell_of((String){cell->text + marks, cell->length - marks});
  if (marks == 0 || !(looks_like_formula(&rest) || looks_like_value(&rest))) return 0;
  size_t needed = strlen(guard_for(&rest));
  return marks == needed ? needed : marks > needed;
}
