#include "io/csv/writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/csv/forms.h"
#include "io/utf8.h"
#include "io/zone.h"

// How a column of the current piece is written.
typedef struct Style {
  enum { STYLE_NUMBERS, STYLE_DAYS, STYLE_TIMES } dates;
  bool has_numbers;   // other than NaN, in any piece
  bool guards_values; // since no label would show a reader that the column is text
} Style;

// Rows that one thread spells.
typedef struct {
  int64_t next, end;
  char *bytes;
  size_t length, capacity;
} Batch;

// Where the next bytes go, with room for so many and a separator; NULL if there is no memory.
static char *make_room(Batch *batch, size_t bytes) {
  if (batch->length + bytes >= batch->capacity) {
    char *grown = realloc(batch->bytes, 2 * (batch->length + bytes));
    if (!grown) return NULL;
    batch->bytes = grown;
    batch->capacity = 2 * (batch->length + bytes);
  }
  return batch->bytes + batch->length;
}

// Control codes are escaped only for a terminal.
static Status put_text(const CsvWriter *writer, Batch *batch, String string, bool guards_values) {
  static const char too_long[] = "it is longer than the limit of 1 MiB for a cell";
  if (string.length > CSV_MAX_CELL_BYTES) return FAIL(STATUS_INVALID, too_long);
  char *to = make_room(batch, 4 * string.length + SPELLING_BYTES);
  if (!to) return FAIL_HOST_MEMORY();
  *to++ = '"';
  Cell cell = cell_of(string);
  bool is_guarded = looks_like_formula(&cell) || guard_length(&cell) || (guards_values && looks_like_value(&cell));
  char *start = to;
  if (is_guarded) to = stpcpy(to, guard_for(&cell));
  size_t cell_bytes = to - start + string.length;
  for (const char *at = string.text, *end = at + string.length; at < end;) {
    if (*at > '"' && *at < 0x7F) {
      *to++ = *at++;
      continue;
    }
    uint32_t code;
    size_t size = utf8_decode(at, end - at, &code);
    if (size == 0 || code == 0) return FAIL(STATUS_INVALID, "it is not UTF-8 text, or has a zero byte");
    if (code == '"') *to++ = '"';
    cell_bytes += code == '"';
    to = writer->output.is_terminal ? stpcpy(to, escape_character(at, size, false).text) : mempcpy(to, at, size);
    at += size;
  }
  *to++ = '"';
  batch->length = to - batch->bytes;
  return cell_bytes > CSV_MAX_CELL_BYTES ? FAIL(STATUS_INVALID, too_long) : STATUS_OK;
}

static String label_at(const CsvPart *column, int64_t row) {
  return labels_at(column->kind.labels, ((const int32_t *)column->elements)[row]);
}

static size_t spell_number(Dtype type, Scalar value, char *text) {
  if (value.kind == SCALAR_BOOLEAN) return stpcpy(text, value.integer ? "true" : "false") - text;
  if (value.kind == SCALAR_FLOAT) return spell_float(value.real, text);
  bool negative = value.integer < 0 && type != DTYPE_U64;
  *text = '-';
  return spell_digits(negative ? -(uint64_t)value.integer : (uint64_t)value.integer, text + negative) - text;
}

static Status put_date(const Zone *zone, const CsvPart *column, const Style *style, int64_t row, Batch *batch) {
  int64_t ticks;
  int decimals;
  char *text = batch->bytes + batch->length;
  size_t length = 0;
  bool is_date = date_element(column->dtype, column->kind, column->elements, row, &ticks, &decimals);
  if (is_date && ticks == DATE_GAP)
    length = spell_float(NAN, text);
  else if (style->has_numbers)
    return FAIL(STATUS_INVALID, "it is a date, but the earlier rows are numbers");
  else if (is_date && zone)
    length =
        spell_local_date(ticks, decimals, zone_offset(zone, floor_divide(ticks, ticks_per_second(decimals))), text);
  else if (is_date)
    length = spell_date(ticks, decimals, FEWEST_DECIMALS, style->dates == STYLE_TIMES, text);
  batch->length += length;
  // No reader takes the year 0.
  if (length > 0 && !starts_with(text, length, "0000")) return STATUS_OK;
  return FAIL(STATUS_INVALID, "no date of the years 1 to 9999 says this value; %s",
              column->kind.name == KIND_DATE ? "x:cast \"f64\" gives the column as seconds"
                                             : "the earlier rows are dates");
}

static Status put_cell(const CsvWriter *writer, const CsvPart *column, const Style *style, int64_t row, Batch *batch) {
  if (column->kind.name == KIND_TEXT) return put_text(writer, batch, label_at(column, row), style->guards_values);
  char *text = make_room(batch, SPELLING_BYTES);
  if (!text) return FAIL_HOST_MEMORY();
  if (style->dates) return put_date(writer->zone, column, style, row, batch);
  batch->length += spell_number(column->dtype, element_at(column->dtype, column->elements, row), text);
  return STATUS_OK;
}

static bool shows_text(const CsvPart *column, int64_t rows) {
  for (int64_t row = 0; row < rows; row++) {
    Cell cell = cell_of(label_at(column, row));
    if (cell_forms(&cell) & ANY_TEXT) return true;
  }
  return false;
}

// A table of nothing but text can have the very bytes of joined files that quote their numbers. Readers refuse those,
// so then guards must show that it is text.
static bool repeats_header(const CsvPart *columns, int count, int64_t rows) {
  for (int i = 0; i < count; i++)
    if (columns[i].kind.name != KIND_TEXT || count == 1) return false;
  int same = 0;
  for (int64_t row = 0; row < rows && same < count; row++)
    for (same = 0; same < count; same++) {
      Cell cell = cell_of(label_at(&columns[same], row));
      if (!cell_spells(&cell, columns[same].name.text)) break;
    }
  return same == count;
}

static bool has_times(const CsvPart *column, int64_t rows) {
  int64_t ticks;
  int decimals;
  for (int64_t row = 0; row < rows; row++)
    if (date_element(column->dtype, column->kind, column->elements, row, &ticks, &decimals) && ticks != DATE_GAP &&
        ticks % (DAY_SECONDS * ticks_per_second(decimals)) != 0)
      return true;
  return false;
}

static void choose_style(const CsvPart *column, int64_t rows, Style *style) {
  if (column->kind.name == KIND_TEXT) {
    style->guards_values = !shows_text(column, rows);
    return;
  }
  if (!style->dates || style->has_numbers) style->dates = column->kind.name == KIND_DATE ? STYLE_DAYS : STYLE_NUMBERS;
  if (style->dates == STYLE_DAYS && has_times(column, rows)) style->dates = STYLE_TIMES;
  for (int64_t row = 0; !style->dates && !style->has_numbers && row < rows; row++)
    style->has_numbers = !isnan(scalar_real(element_at(column->dtype, column->elements, row)));
}

// Failures of the output have named the file already.
static Status locate(const CsvWriter *writer, const CsvPart *column, int64_t row, Status status) {
  if (status != STATUS_INVALID) return status;
  Excerpt name = excerpt(column->name.text, column->name.length);
  if (row == 0)
    return FAIL(status, "cannot write %s: the name '%s': %s", writer->output.name, name.text, status_message());
  return FAIL(status, "cannot write %s: position %" PRId64 " of column '%s': %s", writer->output.name, row, name.text,
              status_message());
}

static Status write_header(CsvWriter *writer, const CsvPart *columns, Batch *batch) {
  for (int i = 0; i < writer->width; i++) {
    // Over quoted cells, quotes alone would not show that 2021 is a name.
    Status status = columns[i].name.length == 0 && i > 0
                        ? FAIL(STATUS_INVALID, "only the first may be empty")
                        : put_text(writer, batch, columns[i].name, columns[i].kind.name == KIND_TEXT);
    TRY(locate(writer, &columns[i], 0, status));
    batch->bytes[batch->length++] = i + 1 < writer->width ? ',' : '\n';
  }
  return output_write(&writer->output, batch->bytes, batch->length);
}

Status csv_writer_open(const char *path, Interrupt interrupt, const CsvPart *columns, int count, CsvWriter *writer) {
  *writer = (CsvWriter){.width = count, .styles = calloc(count, sizeof(Style))};
  if (!writer->styles) return FAIL_HOST_MEMORY();
  TRY(output_open(path, interrupt, &writer->output));
  Batch batch = {0};
  Status status = write_header(writer, columns, &batch);
  free(batch.bytes);
  return status;
}

// ---- While the caller's thread writes one round of batches, the others spell the next ----

enum { ROUND = 32, BATCH_CELLS = 1 << 15, BATCH_BYTES = 1 << 20, FETCHED_ROWS = 32 };

typedef struct {
  CsvWriter *writer;
  const CsvPart *columns;
  Batch *spelt, *spelling; // a round each
} Rounds;

// Many labels do not fit in the cache, and it is quicker to miss several at once.
static void prefetch_labels(const CsvPart *column, int64_t row, int64_t end) {
  for (; column->kind.labels.count > 4096 && row < end; row++) __builtin_prefetch(label_at(column, row).text);
}

// Stops once it has many bytes, or before a row that fails.
static Status spell_rows(const Rounds *rounds, Batch *batch) {
  const CsvWriter *writer = rounds->writer;
  for (; batch->next < batch->end && batch->length < BATCH_BYTES; batch->next++) {
    size_t start = batch->length;
    int64_t row = batch->next;
    for (int i = 0; i < writer->width; i++) {
      const CsvPart *column = &rounds->columns[i];
      if (row % FETCHED_ROWS == 0) prefetch_labels(column, row, lesser(row + FETCHED_ROWS, batch->end));
      Status status = put_cell(writer, column, &writer->styles[i], row, batch);
      if (status) batch->length = start;
      if (status) return locate(writer, column, writer->rows + row + 1, status);
      batch->bytes[batch->length++] = i + 1 < writer->width ? ',' : '\n';
    }
  }
  return STATUS_OK;
}

// What a batch has left undone is done here, so errors come in the order of the rows.
static Status write_round(const Rounds *rounds) {
  for (Batch *batch = rounds->spelt; batch < rounds->spelt + ROUND; batch++)
    for (; batch->length > 0 || batch->next < batch->end; batch->length = 0) {
      TRY(spell_rows(rounds, batch));
      TRY(output_write(&rounds->writer->output, batch->bytes, batch->length));
    }
  return STATUS_OK;
}

static Status work_on_round(void *data, int part) {
  const Rounds *rounds = data;
  if (part == 0) return write_round(rounds);
  // Neighbours share a cache line.
  Batch batch = rounds->spelling[part - 1];
  (void)spell_rows(rounds, &batch);
  rounds->spelling[part - 1] = batch;
  return STATUS_OK;
}

Status csv_write(CsvWriter *writer, const CsvPart *columns, int64_t rows) {
  for (int i = 0; i < writer->width && rows > 0; i++) choose_style(&columns[i], rows, &writer->styles[i]);
  if (repeats_header(columns, writer->width, rows))
    for (int i = 0; i < writer->width; i++) writer->styles[i].guards_values = true;
  Batch batches[2 * ROUND] = {{0}};
  Rounds rounds = {writer, columns, batches, batches + ROUND};
  int64_t step = BATCH_CELLS / writer->width + 1;
  Status status = STATUS_OK;
  for (int64_t row = 0, count = 1; count > 0 && !status;) {
    for (count = 0; count < ROUND && row < rows; count++) {
      rounds.spelling[count].next = row;
      rounds.spelling[count].end = row = lesser(row + step, rows);
    }
    status = share_parts(rows > step ? writer->share : NULL, 1 + (int)count, work_on_round, &rounds);
    rounds = (Rounds){writer, columns, rounds.spelling, rounds.spelt};
  }
  for (int k = 0; k < 2 * ROUND; k++) free(batches[k].bytes);
  writer->rows += rows;
  return status;
}

Status csv_writer_publish(CsvWriter *writer) { return output_publish(&writer->output); }

void csv_writer_close(CsvWriter *writer) {
  output_close(&writer->output);
  free(writer->styles);
  *writer = (CsvWriter){0};
}
