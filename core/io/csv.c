#include "io/csv.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/input.h"

typedef struct {
  CsvSource source;
  Cell *cells; // of the current record
  CsvTable *table;
} Reader;

static Excerpt column_name(const CsvTable *table, int column) {
  return excerpt(table->names.list[column]->text, table->names.list[column]->length);
}

// Puts the file, the line and the column in front of the message.
static Status locate(const Reader *reader, int64_t line, int column, Status status) {
  const char *file = reader->source.name;
  if (column >= reader->table->names.count)
    return FAIL(status, "%s, line %" PRId64 ", column %d: %s", file, line, column + 1, status_message());
  return FAIL(status, "%s, line %" PRId64 ", column %d ('%s'): %s", file, line, column + 1,
              column_name(reader->table, column).text, status_message());
}

static Status add_name(Labels *names, const Cell *cell) {
  // R and pandas write their row labels first, without a name.
  if (cell->length == 0 && names->count > 0)
    return FAIL(STATUS_INVALID, "the header gives this column no name (title rows are not supported yet)");
  int32_t expected = names->count + 1, code;
  TRY(cell_label(cell, names, &code));
  if (code == expected) return STATUS_OK;
  return FAIL(STATUS_INVALID, "the name '%s' is already that of column %d", excerpt(cell->text, cell->length).text,
              code);
}

static Status read_header(Reader *reader, Records *records, const CsvOptions *options) {
  int count, values = 0;
  TRY(records_next(records, reader->cells, &count));
  if (count < 1) return FAIL(STATUS_INVALID, "%s: the file is empty", reader->source.name);
  while (values < count && cell_is_value(&reader->cells[values])) values++;
  if (values == count && !options->has_header)
    return FAIL(STATUS_INVALID,
                "%s, line %" PRId64 ": this looks like data, and files without a header are not supported yet; "
                "if these are the names, pass header = true",
                reader->source.name, reader->cells[0].line);
  reader->table->columns = calloc(count, sizeof(Column));
  if (!reader->table->columns) return FAIL_HOST_MEMORY();
  for (int column = 0; column < count; column++) {
    Status status = add_name(&reader->table->names, &reader->cells[column]);
    if (status) return locate(reader, reader->cells[column].line, column, status);
  }
  return STATUS_OK;
}

static Status choose_types(Reader *reader, const CsvOptions *options) {
  for (size_t i = 0; i < options->type_count; i++) {
    const char *name = options->types[i].column;
    int32_t code = labels_find(&reader->table->names, name, strlen(name));
    if (!code)
      return FAIL(STATUS_INVALID, "%s: the option 'types' names '%s', but there is no such column", reader->source.name,
                  name);
    reader->table->columns[code - 1].type = options->types[i].type;
  }
  return STATUS_OK;
}

static Status survey_rows(Reader *reader, Records records) {
  CsvTable *table = reader->table;
  for (int width = table->names.count, count;; table->rows++) {
    TRY(records_next(&records, reader->cells, &count));
    if (count == 0) return STATUS_OK;
    if (count != width)
      return locate(reader, reader->cells[0].line, count < width ? count : width,
                    FAIL(STATUS_INVALID, "the row has %d cell%s, but the header has %d name%s", count,
                         count == 1 ? "" : "s", width, width == 1 ? "" : "s"));
    for (int column = 0; column < count; column++) column_survey(&table->columns[column], &reader->cells[column]);
  }
}

static Status settle_columns(Reader *reader) {
  CsvTable *table = reader->table;
  for (int column = 0; column < table->names.count; column++) {
    Status status = column_settle(&table->columns[column], table->rows);
    if (status == STATUS_INVALID) return locate(reader, table->columns[column].doubt.line, column, status);
    TRY(status);
  }
  return STATUS_OK;
}

static Status store_rows(Reader *reader, Records records) {
  for (int64_t row = 0; row < reader->table->rows; row++) {
    int count;
    TRY(records_next(&records, reader->cells, &count));
    for (int column = 0; column < count; column++) {
      Status status = column_store(&reader->table->columns[column], row, &reader->cells[column]);
      if (status) return locate(reader, reader->cells[column].line, column, status);
    }
  }
  return STATUS_OK;
}

static Status read_table(Reader *reader, const char *path, const CsvOptions *options) {
  TRY(csv_source_read(path, &reader->source));
  Records records = records_of(&reader->source);
  TRY(read_header(reader, &records, options));
  TRY(choose_types(reader, options));
  TRY(survey_rows(reader, records));
  TRY(settle_columns(reader));
  return store_rows(reader, records);
}

Status csv_read(const char *path, const CsvOptions *options, CsvTable *table) {
  *table = (CsvTable){0};
  Cell *cells = malloc(CSV_MAX_COLUMNS * sizeof *cells);
  if (!cells) return FAIL_HOST_MEMORY();
  Reader reader = {.cells = cells, .table = table};
  Status status = read_table(&reader, path, options);
  csv_source_free(&reader.source);
  free(cells);
  return status;
}

void csv_free(CsvTable *table) {
  for (int column = 0; column < table->names.count; column++) column_free(&table->columns[column]);
  free(table->columns);
  labels_free(&table->names);
  *table = (CsvTable){0};
}
