#include "io/csv/column.h"

#include <assert.h>
#include <stdlib.h>

#include "io/utf8.h"
#include "io/zone.h"

CsvType csv_type_named(const char *name) {
  if (strcmp(name, "text") == 0) return (CsvType){CONTENT_TEXT, DTYPE_I32};
  if (strcmp(name, "date") == 0) return (CsvType){CONTENT_DATES, DTYPE_NONE};
  Dtype type = dtype_named(name);
  return (CsvType){type ? CONTENT_NUMBERS : CONTENT_UNKNOWN, type};
}

// ---- Text ----

String cell_unquote(const Cell *cell, bool has_guards) {
  if (!cell->quoted) return (String){cell->text, cell->length};
  size_t guard = has_guards && *cell->text == '\'' ? guard_length(cell) : 0;
  char *text = (char *)cell->text + guard, *end = text + cell->length - guard, *to = memchr(text, '"', end - text);
  for (const char *at = to; at && at < end; at += 1 + (*at == '"')) *to++ = *at;
  return (String){text, (to ? to : end) - text};
}

typedef struct {
  uint64_t quoted : 1, length : 21, offset : 42;
} TextPlace;

static void store_text(CsvColumn *column, int64_t row, const Cell *cell, const char *text) {
  ((TextPlace *)column->elements)[row] = (TextPlace){cell->quoted, cell->length, cell->text - text};
}

typedef struct {
  const TextPlace *places, *end;
  const char *text;
  bool has_guards;
} Texts;

static void fetch_texts(void *data, int first, int count, String *strings) {
  const Texts *texts = data;
  for (const TextPlace *place = texts->places + first, *end = place + count; place < end; place++) {
    if (texts->end - place > count) __builtin_prefetch(texts->text + place[count].offset); // for the next call
    *strings++ = cell_unquote(&(Cell){texts->text + place->offset, 0, place->length, place->quoted}, texts->has_guards);
  }
}

// Codes are half as wide as places, so a batch no longer than those before it overwrites none that is still needed.
Status csv_column_code(CsvColumn *column, int64_t rows, const CsvSource *source, Sharer share) {
  for (int64_t first = 0, count; first < rows; first += count) {
    count = lesser(lesser(first ? first : 1, 1 << 18), rows - first);
    TRY(check_interrupt(source->input.interrupt));
    const TextPlace *places = (TextPlace *)column->elements + first;
    Texts texts = {places, places + count, source->kept, column->has_guards};
    TRY(labels_intern_all(&column->kind.labels, share, fetch_texts, &texts, (int)count,
                          (int32_t *)column->elements + first));
  }
  return STATUS_OK;
}

// ---- The survey ----

static const Cell gap = {.text = ""};

// The cell as it would stand in a file that needs no option, or NULL if it does not have the column's format.
static inline const Cell *respell(const CsvColumn *column, const Cell *cell, Respelling *plain) {
  plain->unit.text[0] = '\0';
  plain->marks = column->gaps.count ? mark_forms(column->gaps, cell) : 0;
  if (plain->marks == FORM_GAP) return &gap;
  if (!column->chosen.content) return cell;
  Cell value = cell_trimmed(cell);
  if (column->format)
    return cell_may_be_gap(&value) ? &gap : respell_by_format(&value, column->format, plain) ? &plain->cell : NULL;
  if (csv_column_takes_units(column) && respell_amount(&value, plain))
    return (plain->marks = mark_forms(column->gaps, &plain->cell)) == FORM_GAP ? &gap : &plain->cell;
  return column->chosen.content == CONTENT_DATES && respell_date(&value, plain) ? &plain->cell : cell;
}

static Forms read_forms(const CsvColumn *column, const Cell *cell, Date *date) {
  if (!column->chosen.content && !column->gaps.count) return cell_forms_and_date(cell, date);
  Respelling plain;
  cell = respell(column, cell, &plain);
  return cell ? cell_forms_and_date(cell, date) | plain.marks : FORM_TEXT;
}

Forms csv_column_forms(const CsvColumn *column, const Cell *cell) { return read_forms(column, cell, &(Date){0}); }

void csv_column_start_piece(CsvColumn *column) {
  column->has_numbers |= column->forms & FORM_NUMBER;
  column->forms = 0;
  column->stored = column->type.dtype == DTYPE_F64 ? STORED_FLOATS : STORED_INTEGERS;
  column->stored_decimals = (int)column->kind.decimals;
  if (column->type.content == CONTENT_DATES || column->format) column->stored = STORED_TICKS;
  if (column->type.content == CONTENT_TEXT) column->stored = STORED_TEXT;
  if (column->role != COLUMN_KEPT || column->unit.text[0]) column->stored = STORED_NOTHING;
}

static void make_floats(CsvColumn *column, int64_t rows) {
  Slot *slots = column->elements;
  for (int64_t i = 0; i < rows; i++) slots[i].real = (double)slots[i].integer;
  column->stored = STORED_FLOATS;
}

static inline void store_float(CsvColumn *column, int64_t row, double value) {
  if (column->stored == STORED_INTEGERS) make_floats(column, row);
  ((Slot *)column->elements)[row].real = value;
}

__attribute__((always_inline)) static inline void store_number(CsvColumn *column, int64_t row, const Number *number,
                                                               Forms forms) {
  // As an integer, -0 would lose the sign that it keeps among floats.
  if (column->stored == STORED_FLOATS || forms & NOT_I64 || !number->whole || (number->negative && !number->digits))
    store_float(column, row, number_value(number));
  else
    ((Slot *)column->elements)[row].integer = (int64_t)(number->negative ? -number->digits : number->digits);
}

// Returns false for what is not a gap, or a date that is the same in both readings.
static bool store_ticks(CsvColumn *column, int64_t row, Forms forms, Date *date) {
  int64_t *ticks = column->elements;
  ticks[row] = DATE_GAP;
  if (!(forms & FORM_DATE) || forms & (DIFFERS | in_both_readings(UNREADABLE))) return forms & ANY_GAP;
  if (date->decimals > MAX_DECIMALS || (column->zone && zone_resolve(column->zone, date))) return false;
  for (int64_t i = 0; date->decimals > column->stored_decimals && i < row; i++)
    if (!date_rescale(&ticks[i], column->stored_decimals, date->decimals)) return false;
  if (date->decimals > column->stored_decimals) column->stored_decimals = date->decimals;
  return date_ticks(date, column->stored_decimals, &ticks[row]);
}

static bool is_text(const CsvColumn *column) { return column->forms & ANY_TEXT && !column->type.content; }

void csv_column_survey(CsvColumn *column, int64_t row, const Cell *cell, const char *text) {
  if (column->stored == STORED_TEXT) store_text(column, row, cell, text);
  if (column->stored == STORED_TEXT || is_text(column)) return;
  Number number;
  Date date;
  bool is_plain = !(column->forms & FORM_DATE) && column->chosen.content != CONTENT_DATES && !column->format &&
                  scan_number(cell->text, cell->text + cell->length, &number) &&
                  !(column->gaps.count && mark_forms(column->gaps, cell));
  Forms forms = is_plain ? plain_number_forms(&number) : read_forms(column, cell, &date);
  column->forms |= forms;
  if (!column->stored) return;
  if (row == 0 && forms & FORM_DATE) column->stored = STORED_TICKS;
  if (is_text(column)) {
    column->stored = row == 0 ? STORED_TEXT : STORED_NOTHING;
    store_text(column, row, cell, text);
  } else if (column->stored == STORED_TICKS) {
    if (is_plain || !store_ticks(column, row, forms, &date)) column->stored = STORED_NOTHING;
  } else if (is_plain) {
    store_number(column, row, &number, forms);
  } else if (forms & ANY_GAP) {
    store_float(column, row, NAN);
  } else {
    column->stored = STORED_NOTHING;
  }
}

static inline bool ends_cell(const Records *records, const char *at, bool is_last) {
  return is_last ? is_line_end(*at) && at < records->end : *at == records->separator;
}

__attribute__((always_inline)) static inline void survey_number(CsvColumn *column, int64_t row, Number number) {
  Forms forms = plain_number_forms(&number);
  column->forms |= forms;
  store_number(column, row, &number, forms);
}

// Each of its two calls leaves the compiler few of the tests on a Number to make.
static inline bool survey_short_number(CsvColumn *column, int64_t row, Records *place, bool is_last) {
  const char *text = place->at, *first = text + (*text == '-');
  uint64_t digits = 0;
  const char *point = append_digits(first, &digits), *end = *point == '.' ? append_digits(point + 1, &digits) : point;
  bool is_zero_padded = *first == '0' && point - first > 1;
  if (point == first || end - first > DIGITS_THAT_FIT || is_zero_padded || !ends_cell(place, end, is_last))
    return false;
  if (end == point)
    survey_number(column, row, (Number){text, end, digits, .negative = first > text, .whole = true});
  else
    survey_number(column, row, (Number){text, end, digits, point + 1 - end, first > text, .has_point = true});
  place->at = end;
  return true;
}

static inline bool survey_stamp(CsvColumn *column, int64_t row, const Cell *cell) {
  int64_t seconds;
  if (cell->length != STAMP_LENGTH || column->zone || column->format || column->gaps.count ||
      !scan_stamp(cell->text, &seconds) || llabs(seconds) >= SAFE_SECONDS)
    return false;
  column->forms |= FORM_DATE;
  ((Slot *)column->elements)[row].integer = seconds * ticks_per_second(column->stored_decimals);
  return true;
}

bool csv_columns_survey_row(CsvColumn *columns, int count, int64_t row, Records *records, const char *text) {
  Records place = *records;
  for (CsvColumn *column = columns, *last = columns + count - 1; column <= last; column++, place.at++) {
    bool expects_number = (column->stored == STORED_INTEGERS || column->stored == STORED_FLOATS) && !column->gaps.count;
    if (expects_number && survey_short_number(column, row, &place, column == last)) continue;
    Cell cell;
    if (split_cell(&place, &cell) || !ends_cell(&place, place.at, column == last)) return false;
    if (cell.length == 0 ? column - columns < 2
                         : !column->name || (cell.length == column->name_length && *cell.text == *column->name &&
                                             spells(cell.text, cell.text + cell.length, column->name)))
      return false;
    if (column->stored == STORED_TEXT)
      store_text(column, row, &cell, text);
    else if (column->stored != STORED_TICKS || !survey_stamp(column, row, &cell))
      csv_column_survey(column, row, &(Cell){cell.text, cell.line, cell.length, cell.quoted}, text);
  }
  place.at--;
  if (!records_pass_line_end(&place)) return false;
  records->at = place.at;
  records->line = place.line;
  return true;
}

void csv_column_join(CsvColumn *column, int64_t rows, CsvColumn *next, int64_t next_rows) {
  column->forms |= next->forms;
  if (column->stored == STORED_INTEGERS && next->stored == STORED_FLOATS) make_floats(column, rows);
  if (column->stored == STORED_FLOATS && next->stored == STORED_INTEGERS) make_floats(next, next_rows);
  if (column->stored != next->stored) column->stored = STORED_NOTHING;
  if (column->stored && (Slot *)column->elements + rows != next->elements)
    memmove((Slot *)column->elements + rows, next->elements, next_rows * sizeof(Slot));
}

// ---- The second pass ----

// Such as 3.0 or 2e3, as long as f64 has every digit. 0.99999999999999999999 only rounds to a whole number.
static bool is_exactly_whole(const Number *number, double value) {
  uint64_t digits = number->digits;
  for (int64_t power = number->exponent; power < 0 && digits > 0; power++, digits /= 10)
    if (digits % 10 != 0) return false;
  return !number->incomplete && fabs(value) < 0x1p53;
}

static bool convert_number(const Number *number, Dtype type, Scalar *value) {
  if (dtype_is_float(type)) {
    *value = scalar_float(number_value(number));
    return !number_overflows(number) && (type == DTYPE_F64 || !dtype_overflows(type, value->real));
  }
  if (!number->whole) {
    *value = scalar_float(number_value(number));
    return is_exactly_whole(number, value->real);
  }
  *value = scalar_integer((int64_t)(number->negative ? -number->digits : number->digits));
  return !(number_misfits(number) & (type == DTYPE_U64 ? NOT_U64 : NOT_I64));
}

static bool convert(Cell cell, Reading decimal, Dtype type, Scalar *value) {
  LocalNumber local;
  if (cell_number(&cell, decimal, &local)) return convert_number(&local.number, type, value);
  *value = cell_may_be_gap(&cell) ? scalar_float(NAN) : scalar_boolean(cell_spells(&cell, "true"));
  return value->kind == SCALAR_FLOAT || value->integer || cell_spells(&cell, "false");
}

// Among 5% and 0.05, or 5 kg and 5 g, the bare numbers would not be comparable.
static Status check_unit(CsvColumn *column, const Cell *cell, const Unit *unit) {
  if (!column->has_numbers) {
    column->unit = *unit;
    column->has_numbers = true;
  }
  if (strcmp(unit->text, column->unit.text) == 0) return STATUS_OK;
  return FAIL(STATUS_INVALID,
              "'%s' differs in its sign or unit from the numbers before it, which have '%s'; the option 'types' can "
              "keep the column as \"text\"",
              excerpt(cell->text, cell->length).text, excerpt(column->unit.text, strlen(column->unit.text)).text);
}

static Status refuse_cell(const CsvColumn *column, const Cell *cell) {
  Excerpt shown = excerpt(cell->text, cell->length);
  if (column->format)
    return FAIL(
        STATUS_INVALID,
        "'%s' is no date of the form '%s' that the option 'formats' gives; the option 'gaps' lists marks for a gap",
        shown.text, excerpt(column->format, strlen(column->format)).text);
  bool is_date = column->type.content == CONTENT_DATES;
  return FAIL(
      STATUS_INVALID,
      "'%s' cannot be read as %s; %schoose another type with the option 'types', or list marks for a gap in 'gaps'",
      shown.text, is_date ? "a date" : dtype_name(column->type.dtype),
      is_date ? "give its form with the option 'formats', " : "");
}

// Whether the seconds are right to the last digit of the date's fraction.
static bool keeps_digits(const Date *date, double seconds) {
  int64_t unit = 1;
  while (date->femtoseconds && date->femtoseconds % (10 * unit) == 0) unit *= 10;
  return fabs((seconds - (double)date->seconds) * 1e15 - (double)date->femtoseconds) <= 0.75 * (double)unit;
}

static Status store_date(CsvColumn *column, int64_t row, Cell cell, const Cell *given) {
  Slot *slot = (Slot *)column->elements + row;
  Date date;
  bool is_date =
      scan_date(cell.text, cell.text + cell.length, column->reading == READING_DAY_FIRST, &date) == DATE_VALID;
  if (!is_date && !cell_may_be_gap(&cell)) return refuse_cell(column, given);
  if (is_date && zone_resolve(column->zone, &date))
    return FAIL(STATUS_INVALID, "'%s' %s; without the option 'zone', times are read as UTC",
                excerpt(given->text, given->length).text, status_message());
  if (column->has_no_unit) {
    slot->real = is_date ? (double)date.seconds + (double)date.femtoseconds / 1e15 : NAN;
    return !is_date || column->chosen.content || keeps_digits(&date, slot->real) ? STATUS_OK
                                                                                 : refuse_cell(column, given);
  }
  slot->integer = DATE_GAP;
  return !is_date || date_ticks(&date, column->kind.decimals, &slot->integer) ? STATUS_OK : refuse_cell(column, given);
}

Status csv_column_store(CsvColumn *column, Reading decimal, int64_t row, const Cell *cell, const char *text) {
  CsvType type = column->type;
  assert(type.content && type.dtype);
  if (type.content == CONTENT_TEXT) {
    store_text(column, row, cell, text);
    return STATUS_OK;
  }
  Respelling respelling;
  const Cell *plain = respell(column, cell, &respelling);
  if (!plain) return refuse_cell(column, cell);
  if (type.content == CONTENT_DATES) return store_date(column, row, cell_trimmed(plain), cell);
  if (respelling.marks & in_reading(decimal, NOT_I64)) plain = &gap;
  Scalar value;
  Bits bits;
  if (!convert(cell_trimmed(plain), decimal, type.dtype, &value) || scalar_to_bits(value, type.dtype, &bits))
    return refuse_cell(column, cell);
  memcpy((char *)column->elements + row * dtype_size(type.dtype), &bits, dtype_size(type.dtype));
  bool is_gap = value.kind == SCALAR_FLOAT && isnan(value.real);
  return csv_column_takes_units(column) && !is_gap ? check_unit(column, cell, &respelling.unit) : STATUS_OK;
}

void csv_column_free(CsvColumn *column) {
  free(column->elements);
  free(column->format);
  labels_release(column->kind.labels);
  *column = (CsvColumn){0};
}

// What follows the semicolon of a message is about the options of read_csv.
static Status without_advice(Status status) {
  return FAIL(status, "%.*s", (int)(strrchr(status_message(), ';') - status_message()), status_message());
}

Status dates_read(const String *texts, int64_t count, const Zone *zone, int64_t *ticks, Kind *kind) {
  CsvColumn column = {.role = COLUMN_KEPT, .reading = READING_OPEN, .zone = zone};
  column.chosen = column.type = csv_type_named("date");
  column.elements = ticks;
  for (int64_t i = 0; i < count; i++) {
    Cell cell = cell_of(texts[i]);
    if (texts[i].length > CSV_MAX_CELL_BYTES)
      return FAIL(STATUS_INVALID, "'%s' is too long for a date", excerpt(cell.text, texts[i].length).text);
    column.forms |= csv_column_forms(&column, &cell);
  }
  bool is_clear = csv_columns_infer(&column, 1, &(Conventions){.decimal = READING_POINT, .dates = READING_OPEN});
  for (int64_t i = 0; i < count; i++) {
    Cell cell = cell_of(texts[i]);
    if (!is_clear)
      doubt_consider(&column, &cell);
    else if (csv_column_store(&column, READING_POINT, i, &cell, NULL))
      return without_advice(STATUS_INVALID);
  }
  if (!is_clear) return without_advice(doubt_refuse(&column.doubt));
  *kind = column.kind;
  return STATUS_OK;
}
