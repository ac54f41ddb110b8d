#include "io/csv_column.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/input.h"
#include "io/spelling.h"
#include "io/utf8.h"

// What a cell shows itself to be.
enum {
  FORM_GAP = 1 << 0,
  FORM_BOOLEAN = 1 << 1,
  FORM_NUMBER = 1 << 2,
  FORM_DATE = 1 << 3,
  FORM_TEXT = 1 << 4,
  // Further facts about a number or date.
  NOT_I64 = 1 << 5,
  NOT_U64 = 1 << 6,
  NOT_F64 = 1 << 7,    // an integer that f64 would round
  UNREADABLE = 1 << 8, // it only resembles one
};

typedef struct {
  const char *text, *end;
} Span;

// Spaces within quotes belong to a text, but do not stop a number from being one.
static Span trimmed(const Cell *cell) {
  Span span = {cell->text, cell->text + cell->length};
  while (span.text < span.end && *span.text == ' ') span.text++;
  while (span.text < span.end && span.end[-1] == ' ') span.end--;
  return span;
}

static bool is_word(Span span, const char *word) { return spells(span.text, span.end, word); }

static bool is_gap(Span span) {
  return span.text == span.end || is_word(span, "NA") || is_word(span, "N/A") || is_word(span, "#N/A") ||
         is_word(span, "NULL");
}

static unsigned number_forms(const Number *number) {
  // A number would lose what makes 00123 or 12E345 a code.
  if (number->zero_padded || (!number->whole && number_overflows(number))) return FORM_TEXT;
  if (!number->whole) return FORM_NUMBER | NOT_I64 | NOT_U64;
  if (number->incomplete) return FORM_NUMBER | NOT_I64 | NOT_U64 | NOT_F64;
  uint64_t size = number->digits;
  if (size == 0) return FORM_NUMBER;
  return FORM_NUMBER | (number->negative ? NOT_U64 : 0) | (size - number->negative > INT64_MAX ? NOT_I64 : 0) |
         (size >> __builtin_ctzll(size) >> 53 ? NOT_F64 : 0);
}

static unsigned forms_of(const Cell *cell) {
  Span span = trimmed(cell);
  Number number;
  Date date;
  if (scan_number(span.text, span.end, &number)) return number_forms(&number);
  if (scan_date(span.text, span.end, &date)) return FORM_DATE | (date.fraction != 0 ? NOT_I64 : 0);
  if (is_gap(span)) return FORM_GAP;
  if (is_word(span, "true") || is_word(span, "false")) return FORM_BOOLEAN;
  if (resembles_date(span.text, span.end)) return FORM_DATE | UNREADABLE;
  return resembles_number(span.text, span.end) ? FORM_NUMBER | UNREADABLE : FORM_TEXT;
}

bool cell_is_value(const Cell *cell) { return forms_of(cell) & (FORM_NUMBER | FORM_DATE); }

ColumnType column_type_named(const char *name) {
  if (strcmp(name, "text") == 0) return (ColumnType){CONTENT_TEXT, DTYPE_I32};
  if (strcmp(name, "date") == 0) return (ColumnType){CONTENT_DATES, DTYPE_NONE};
  Dtype type = dtype_named(name);
  return (ColumnType){type ? CONTENT_NUMBERS : CONTENT_UNKNOWN, type};
}

void column_survey(Column *column, const Cell *cell) {
  if (column->type.dtype || column->forms & FORM_TEXT) return;
  unsigned forms = forms_of(cell);
  if (forms & (NOT_F64 | UNREADABLE) && !column->doubt.text) column->doubt = *cell;
  column->forms |= forms;
}

static ColumnType dates_type(unsigned forms) {
  return (ColumnType){CONTENT_DATES, forms & (FORM_GAP | NOT_I64) ? DTYPE_F64 : DTYPE_I64};
}

static ColumnType obvious_type(unsigned forms) {
  if (forms == FORM_BOOLEAN) return (ColumnType){CONTENT_NUMBERS, DTYPE_BOOL};
  switch (forms & (FORM_BOOLEAN | FORM_NUMBER | FORM_DATE | FORM_TEXT)) {
  case 0: return (ColumnType){CONTENT_NUMBERS, DTYPE_F64};
  case FORM_DATE: return dates_type(forms);
  case FORM_NUMBER:
    if (!(forms & (FORM_GAP | NOT_I64))) return (ColumnType){CONTENT_NUMBERS, DTYPE_I64};
    return (ColumnType){CONTENT_NUMBERS, forms & (FORM_GAP | NOT_U64) ? DTYPE_F64 : DTYPE_U64};
  default: return (ColumnType){CONTENT_TEXT, DTYPE_I32};
  }
}

static Status refuse(const Cell *cell, const char *problem) {
  return FAIL(STATUS_INVALID, "'%s' %s", excerpt(cell->text, cell->length).text, problem);
}

static Status check_doubt(const Column *column) {
  bool rounds = column->forms & NOT_F64 && column->type.dtype == DTYPE_F64;
  if (column->type.content == CONTENT_TEXT || !(rounds || column->forms & UNREADABLE)) return STATUS_OK;
  if (column->type.content == CONTENT_DATES)
    return refuse(&column->doubt, "is not a valid ISO date such as 2021-12-31, and other forms are not supported yet; "
                                  "the option 'types' can keep the column as \"text\"");
  if (forms_of(&column->doubt) & UNREADABLE)
    return refuse(&column->doubt,
                  "has a decimal comma, thousands marks or an unusual sign, which are not supported yet; "
                  "the option 'types' can keep the column as \"text\"");
  return refuse(&column->doubt, "would lose digits: no integer type holds the whole column, and f64 rounds it; "
                                "choose \"text\" or \"f64\" with the option 'types'");
}

Status column_settle(Column *column, int64_t rows) {
  if (column->type.content == CONTENT_UNKNOWN) {
    column->type = obvious_type(column->forms);
    TRY(check_doubt(column));
  } else if (!column->type.dtype) {
    column->type = dates_type(column->forms);
  }
  column->elements = calloc(rows ? rows : 1, dtype_size(column->type.dtype));
  return column->elements ? STATUS_OK : FAIL_HOST_MEMORY();
}

static Status label_text(const char *text, size_t length, Labels *labels, int32_t *code) {
  *code = labels_find(labels, text, length);
  if (*code) return STATUS_OK;
  if (!utf8_is_text(text, length))
    return FAIL(STATUS_INVALID, "'%s' is not UTF-8 text, and other encodings are not supported yet",
                excerpt(text, length).text);
  TRY(labels_add(labels, text, length));
  *code = labels->count;
  return STATUS_OK;
}

Status cell_label(const Cell *cell, Labels *labels, int32_t *code) {
  if (!cell->quoted || !memchr(cell->text, '"', cell->length))
    return label_text(cell->text, cell->length, labels, code);
  char *text = malloc(cell->length);
  if (!text) return FAIL_HOST_MEMORY();
  size_t length = 0;
  for (size_t at = 0; at < cell->length; at += 1 + (cell->text[at] == '"')) text[length++] = cell->text[at];
  Status status = label_text(text, length, labels, code);
  free(text);
  return status;
}

static bool convert_number(const Number *number, Dtype type, Scalar *value) {
  if (dtype_is_float(type)) {
    *value = scalar_float(number_value(number));
    return !number_overflows(number) && !(type == DTYPE_F32 && isfinite(value->real) && isinf((float)value->real));
  }
  if (!number->whole) {
    // Such as 3.0, as long as f64 is sure to have every digit.
    *value = scalar_float(number_value(number));
    return fabs(value->real) < 0x1p53;
  }
  Number plain = *number;
  plain.zero_padded = false;
  *value = scalar_integer((int64_t)(number->negative ? -number->digits : number->digits));
  return !(number_forms(&plain) & (type == DTYPE_U64 ? NOT_U64 : NOT_I64));
}

static bool convert(Span span, ColumnType type, Scalar *value) {
  Number number;
  Date date;
  if (type.content == CONTENT_NUMBERS && scan_number(span.text, span.end, &number))
    return convert_number(&number, type.dtype, value);
  if (type.content == CONTENT_DATES && scan_date(span.text, span.end, &date))
    *value = scalar_float((double)date.seconds + date.fraction);
  else if (is_gap(span))
    *value = scalar_float(NAN);
  else if (type.content == CONTENT_NUMBERS && (is_word(span, "true") || is_word(span, "false")))
    *value = scalar_boolean(is_word(span, "true"));
  else
    return false;
  return true;
}

Status column_store(Column *column, int64_t row, const Cell *cell) {
  ColumnType type = column->type;
  if (type.content == CONTENT_TEXT) return cell_label(cell, &column->labels, (int32_t *)column->elements + row);
  Scalar value;
  Bits bits;
  if (!convert(trimmed(cell), type, &value) || scalar_to_bits(value, type.dtype, &bits))
    return FAIL(STATUS_INVALID, "'%s' cannot be read as %s; choose another type with the option 'types'",
                excerpt(cell->text, cell->length).text,
                type.content == CONTENT_DATES ? "an ISO date" : dtype_name(type.dtype));
  memcpy((char *)column->elements + row * dtype_size(type.dtype), &bits, dtype_size(type.dtype));
  return STATUS_OK;
}

void column_free(Column *column) {
  free(column->elements);
  labels_free(&column->labels);
  *column = (Column){0};
}
