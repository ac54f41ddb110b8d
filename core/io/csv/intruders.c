// Refuses rows that are no data; see reader.h.
#include <inttypes.h>

#include "io/csv/reader.h"
#include "io/utf8.h"

// Whether its cells so far are numbers, dates or booleans.
static bool holds_values(const CsvColumn *column) {
  if (column->type.content) return column->type.content != CONTENT_TEXT;
  return column->forms & ANY_VALUE && !(column->forms & ANY_TEXT);
}

// Whether csv_writer could have ended a file with the record, which is then data whatever it says.
static bool is_own_row(const CsvReader *reader) {
  for (int i = 0; reader->is_own && i < reader->width; i++) {
    const Cell *cell = &reader->record.cells[i];
    const CsvColumn *column = &reader->columns[i];
    if (cell->quoted != column->is_quoted || (cell->quoted ? holds_values(column) : cell->length == 0)) return false;
  }
  return reader->is_own;
}

// ---- The header again, as where files were joined end to end ----

Status refuse_repeated_header(CsvReader *reader) {
  const Cell *cells = reader->record.cells;
  int culprit = -1, spoiled = 0;
  bool is_whole = reader->width > 1, is_own = reader->is_own;
  for (int i = reader->width - 1; i >= 0; i--) {
    const CsvColumn *column = &reader->columns[i];
    bool repeats = column->name && *cells[i].text == *column->name && cell_spells(&cells[i], column->name);
    is_whole &= (repeats || cells[i].length == 0) && (repeats || !column->name || !*column->name) &&
                column->chosen.content != CONTENT_TEXT;
    is_own &= cells[i].quoted == column->is_quoted;
    if (!repeats || column->role != COLUMN_KEPT || column->chosen.content || !holds_values(column) ||
        csv_column_forms(column, &cells[i]) != FORM_TEXT)
      continue;
    culprit = i;
    spoiled++;
  }
  if (is_whole && culprit < 0 && cell_forms(&cells[reader->kept[0]]) == FORM_TEXT) culprit = reader->kept[0];
  // The writer avoids just that.
  if (culprit < 0 || (is_own && !(is_whole && spoiled >= 2 && !reader->shows_guard))) return STATUS_OK;
  return CSV_REFUSE(reader, cells[culprit].line, culprit,
                    "the header comes again; remove that row, or take it as data by making this "
                    "column \"text\" with the option 'types'");
}

// ---- Under the table ----

static bool has_word(const Cell *cell, const char *const words[]) {
  for (const char *at = cell->text, *end = at + cell->length; at < end; at++) {
    Cell word = {.text = at};
    while (at < end && (is_letter(*at) || *at & 0x80)) at++;
    word.length = (uint32_t)(at - word.text);
    if (cell_spells_any(&word, words)) return true;
  }
  return false;
}

static bool names_total(const Cell *cell) {
  static const char *const words[] = {
      "total",     "totals", "subtotal", "sum",    "overall", "summe", "gesamt", "gesamtsumme", "gesamtergebnis",
      "insgesamt", "totale", "totaal",   "totalt", "totaux",  "summa", "suma",   "razem",       "celkem",
      "toplam",    "Итого",  "Всего",    "合计",   "总计",    "合計",  "합계",   NULL};
  return has_word(cell, words);
}

// Even among words.
static bool starts_like_note(const Cell *cell) {
  static const char *const words[] = {"source", "sources", "note", "notes", "quelle", "fuente", "fonte", NULL};
  const char *colon = memchr(cell->text, ':', cell->length);
  if (colon) return has_word(&(Cell){.text = cell->text, .length = (uint32_t)(colon - cell->text)}, words);
  return starts_with(cell->text, cell->length, "* ") || starts_with(cell->text, cell->length, "# ") ||
         starts_with(cell->text, cell->length, "\u00A9");
}

bool fills_only_first(const Record *record) {
  for (int i = 1; i < record->count; i++)
    if (record->cells[i].length > 0) return false;
  return true;
}

bool is_summary(const Cell *cell) {
  return names_total(cell) ||
         has_word(cell, (const char *const[]){"mean", "average", "median", "count", "min", "max", NULL});
}

// What skip_last must be to drop the row that was read last, or 0 if that is not near the end, or data follows it.
static Status measure_footer(CsvReader *reader, int64_t *rows) {
  const Record *record = &reader->record;
  ptrdiff_t offset = reader->source.records.at - reader->source.kept;
  int64_t first_data = INT64_MAX;
  for (*rows = 1; *rows - reader->skip_last <= MOST_FOOTER_ROWS; ++*rows) {
    TRY(csv_source_peek(&reader->source, &offset, &reader->record));
    if (record->count == 0 && first_data >= *rows - reader->skip_last) return STATUS_OK;
    if (record->count == 0) break;
    bool is_note = record->problem || record->count != reader->width ||
                   (!(cell_forms(record->cells) & ANY_VALUE) &&
                    (fills_only_first(record) || is_summary(record->cells) || starts_like_note(record->cells)));
    if (!is_note && *rows < first_data) first_data = *rows;
    if (first_data <= *rows - reader->skip_last) break;
  }
  *rows = 0;
  return STATUS_OK;
}

Status refuse_ragged(CsvReader *reader) {
  int count = reader->record.count, width = reader->width, names = reader->names.count;
  int64_t line = reader->record.cells[0].line, footer = 0;
  char advice[80] = "";
  bool has_rows = reader->earlier_rows + reader->rows > 0, is_header = has_rows && count > width;
  for (int i = 0; is_header && i < count; i++) is_header = cell_forms(&reader->record.cells[i]) == FORM_TEXT;
  // A bank's statement starts with a smaller table. A failure further on is not this row's.
  if (is_header)
    (void)snprintf(advice, sizeof advice, "skip = %" PRId64 " takes it as the header, ", line - 1);
  else if (has_rows && !measure_footer(reader, &footer) && footer)
    (void)snprintf(advice, sizeof advice, "skip_last = %" PRId64 " drops it and those after it, ", footer);
  return CSV_REFUSE(reader, line, count < width ? count : width,
                    "the row has %d cell%s, but the table has %d name%s%s; the option %s%s'names' names all its "
                    "cells, 'skip' drops lines above the header, and 'sep' sets the separator",
                    count, count == 1 ? "" : "s", names, names == 1 ? "" : "s",
                    names < width ? " and further empty cells" : "",
                    count < width ? "short_rows = \"gaps\" fills it up, " : "", advice);
}

static Status refuse_footer(const CsvReader *reader, int64_t line, int column, Excerpt text, const char *problem,
                            int64_t rows) {
  return CSV_REFUSE(reader, line, column,
                    "the row '%s' %s; drop it with the option skip_last = %" PRId64
                    ", or take it as data by making this column \"text\" with the option 'types'",
                    text.text, problem, rows);
}

Status refuse_note(CsvReader *reader, bool is_first_word) {
  const CsvColumn *column = reader->columns;
  const Cell *cell = reader->record.cells;
  int64_t line = cell->line, above = reader->earlier_rows + reader->rows, rows;
  if (above == 0 || column->chosen.content == CONTENT_TEXT) return STATUS_OK;
  bool is_alone = fills_only_first(&reader->record);
  // Unless the rest of its row is empty, "12 kg" is more likely an untidy value than a numbered note.
  bool ends_values = is_first_word && (column->type.content || column->forms & ANY_VALUE) &&
                     (!is_digit(*cell->text) || (is_alone && reader->width > 1));
  bool is_note = ((is_alone || ends_values) && starts_like_note(cell)) ||
                 (ends_values && ((is_alone && above > 1) || is_summary(cell)));
  if (!is_note || is_own_row(reader)) return STATUS_OK;
  Excerpt text = excerpt(cell->text, cell->length);
  TRY(measure_footer(reader, &rows));
  return rows ? refuse_footer(reader, line, 0, text, "looks like a note or a total under the table", rows) : STATUS_OK;
}

double csv_column_sum(const CsvColumn *column, int64_t first, int64_t end) {
  Dtype type = column->type.dtype;
  if (column->type.content != CONTENT_NUMBERS || type == DTYPE_BOOL) return 0;
  const Slot *slots = column->elements;
  double sum = 0;
  for (int64_t row = first; row < end; row++) {
    Scalar value = type == DTYPE_F64   ? scalar_float(slots[row].real)
                   : type == DTYPE_I64 ? scalar_integer(slots[row].integer)
                                       : element_at(type, slots, row);
    if (value.kind != SCALAR_FLOAT)
      sum += (double)value.integer;
    else if (!isnan(value.real))
      sum += value.real;
  }
  return sum;
}

// Whether the rows above add up to so many times its value, in any column or in all that it fills, to within the
// rounding of a sum that is shown with few digits.
static bool holds_sum(const CsvReader *reader, int64_t row, int times, bool in_all) {
  int filled = 0, held = 0;
  for (int i = 0; i < reader->kept_count; i++) {
    const CsvColumn *column = &reader->columns[reader->kept[i]];
    double sum = column->sum + csv_column_sum(column, 0, row), value = times * csv_column_sum(column, row, row + 1);
    filled += value != 0;
    held += value != 0 && fabs(value - sum) <= 1e-3 * fabs(sum);
  }
  return held > 0 && (!in_all || held == filled);
}

// Taken as data, a spreadsheet's row of totals would double every sum. One without such a word needs more evidence.
Status refuse_totals(CsvReader *reader, int64_t row) {
  const Cell *cells = reader->record.cells;
  int label = 0;
  while (label < reader->width && !names_total(&cells[label])) label++;
  bool is_bare = label == reader->width;
  if (is_bare && cells[0].length > 0 && !cell_spells(cells, "All")) return STATUS_OK;
  if (is_bare) label = 0;
  if (reader->earlier_rows + row < 2 + is_bare || reader->columns[label].chosen.content || is_own_row(reader))
    return STATUS_OK;
  const char *problem = holds_sum(reader, row, 1, is_bare) ? "holds the sums of the others"
                        : !is_bare && holds_sum(reader, row, 2, false)
                            ? "holds half the sums of the others, so some of those may be subtotals"
                            : NULL;
  int64_t line = cells[label].line, rows = 0;
  Excerpt text = excerpt(cells[label].text, cells[label].length);
  if (problem) TRY(measure_footer(reader, &rows));
  return rows ? refuse_footer(reader, line, label, text, problem, rows + reader->rows - 1 - row) : STATUS_OK;
}
