#include "io/csv/reader.h"

#include <assert.h>
#include <inttypes.h>

#include "io/utf8.h"

// Opening: from the top of the file and the options to the reader's columns.

static String string_of(const char *name) { return (String){name, strlen(name)}; }
static Excerpt shown(const char *name) { return excerpt(name, strlen(name)); }

// `kept` leads from a name's code to its column, until the columns are selected.
static Status name_column(CsvReader *reader, int column, String name) {
  int32_t code;
  TRY(labels_intern(&reader->names, name, &code));
  if (code <= reader->kept_count)
    return FAIL(STATUS_INVALID, "the name '%s' is already that of column %d; the option 'names' must tell them apart",
                excerpt(name.text, name.length).text, reader->kept[code - 1] + 1);
  reader->kept[reader->kept_count++] = column;
  reader->columns[column].name = labels_at(reader->names, code).text;
  reader->columns[column].name_length = name.length;
  reader->columns[column].role = COLUMN_KEPT;
  return STATUS_OK;
}

// They are named by the option, or else by the header in the reader's record, or else by position.
static Status create_columns(CsvReader *reader, const CsvOptions *options, int width) {
  reader->columns = calloc(width, sizeof *reader->columns);
  reader->kept = calloc(width, sizeof *reader->kept);
  if (!reader->columns || !reader->kept) return FAIL_HOST_MEMORY();
  reader->width = width;
  NameList names = options->names;
  for (int i = 0; i < width; i++) {
    reader->columns[i] =
        (CsvColumn){.zone = options->zone, .gaps = reader->gaps, .has_guards = reader->is_own, .reading = READING_OPEN};
    const Cell *cell = &reader->record.cells[i];
    char name[sizeof "column-2147483648"];
    if (names.list) {
      Status status = i < names.count ? name_column(reader, i, string_of(names.list[i])) : STATUS_OK;
      if (status) return FAIL(status, "%s: %s", reader->source.input.name, status_message());
    } else if (options->header == CHOICE_NO) {
      TRY(name_column(reader, i, (String){name, snprintf(name, sizeof name, "column%d", i + 1)}));
    } else if (i < reader->record.count && (cell->length > 0 || i == 0)) { // R and pandas leave row labels nameless
      Status status = name_column(reader, i, cell_unquote(cell, reader->is_own));
      if (status) return csv_locate(reader, cell->line, i, status);
    }
  }
  return STATUS_OK;
}

Status refuse_unknown_column(const char *file, const char *option, const char *name, Labels names) {
  enum { MOST_LISTED = 12 };
  status_describe("%s: the option '%s' names '%s', but there is no such column among", file, option, shown(name).text);
  for (int i = 1; i <= names.count && i <= MOST_LISTED; i++)
    status_describe("%s%s '%s'", status_message(), i > 1 ? "," : "", shown(labels_at(names, i).text).text);
  return FAIL(STATUS_INVALID, "%s%s", status_message(), names.count > MOST_LISTED ? ", ..." : "");
}

static Status find_column(const CsvReader *reader, const char *option, const char *name, int *column) {
  int32_t code = labels_find(reader->names, string_of(name));
  if (code) *column = reader->kept[code - 1];
  return code ? STATUS_OK : refuse_unknown_column(reader->source.input.name, option, name, reader->names);
}

static Status choose_types(CsvReader *reader, const CsvOptions *options) {
  for (size_t i = 0; i < options->type_count; i++) {
    const TypeChoice *choice = &options->types[i];
    int index = 0;
    TRY(find_column(reader, choice->format ? "formats" : "types", choice->column, &index));
    CsvColumn *column = &reader->columns[index];
    if (choice->format) {
      TRY(check_date_format(choice->format));
      if (column->chosen.content && column->chosen.content != CONTENT_DATES && column->chosen.dtype != DTYPE_F64)
        return FAIL(STATUS_INVALID, "the option 'formats' makes '%s' dates, but 'types' does not",
                    shown(choice->column).text);
      column->format = strdup(choice->format);
      if (!column->format) return FAIL_HOST_MEMORY();
    }
    if (!column->chosen.content) column->chosen = column->type = choice->type;
  }
  return STATUS_OK;
}

static Status mark_selected(CsvReader *reader, NameList names, int *kept) {
  for (int i = 0; i < reader->width; i++) reader->columns[i].role = COLUMN_DROPPED;
  for (int i = 0; i < names.count; i++) {
    TRY(find_column(reader, "columns", names.list[i], &kept[i]));
    if (reader->columns[kept[i]].role == COLUMN_KEPT)
      return FAIL(STATUS_INVALID, "the option 'columns' names '%s' twice", shown(names.list[i]).text);
    reader->columns[kept[i]].role = COLUMN_KEPT;
  }
  return STATUS_OK;
}

static Status select_columns(CsvReader *reader, NameList names) {
  int *kept = calloc(names.count, sizeof *kept);
  if (!kept) return FAIL_HOST_MEMORY();
  Status status = mark_selected(reader, names, kept);
  free(reader->kept);
  reader->kept = kept;
  reader->kept_count = names.count;
  return status;
}

static Conventions conventions_of(const CsvOptions *options, char separator) {
  Conventions conventions = {READING_OPEN, READING_OPEN, options->decimal != '\0', separator};
  if (options->decimal) conventions.decimal = options->decimal == ',' ? READING_COMMA : READING_POINT;
  if (options->day_first)
    conventions.dates = options->day_first == CHOICE_YES ? READING_DAY_FIRST : READING_MONTH_FIRST;
  return conventions;
}

// From the end of the header to the first row of data.
static Status start_rows(CsvReader *reader, const CsvOptions *options) {
  CsvSource *source = &reader->source;
  reader->ahead = source->records.at - source->kept;
  TRY(look_ahead(reader, options->skip_after_header));
  while (source->records.at < source->kept + reader->ahead && records_skip_line(&source->records)) continue;
  reader->short_rows = options->short_rows;
  reader->blank_rows = options->blank_rows;
  source->records.keeps_separators = options->blank_rows == CHOICE_YES;
  source->records.keeps_gaps = options->blank_rows ? options->blank_rows == CHOICE_YES : reader->width == 1;
  TRY(look_ahead(reader, reader->skip_last));
  return look_ahead(reader, reader->skip_last > 0);
}

Status csv_open(const char *path, const CsvOptions *options, CsvReader *reader) {
  *reader =
      (CsvReader){.record.cells = malloc(CSV_RECORD_BYTES), .share = options->share, .skip_last = options->skip_last};
  reader->block_bytes = options->block_bytes ? options->block_bytes : 1 << 18;
  if (!reader->record.cells) return FAIL_HOST_MEMORY();
  for (int i = 0; i < options->gaps.count; i++)
    TRY(labels_intern(&reader->gaps, string_of(options->gaps.list[i]), &(int32_t){0}));
  TRY(csv_source_open(path, options->encoding, options->interrupt, &reader->source));
  int width = 1;
  TRY(find_table(reader, options, &width));
  TRY(create_columns(reader, options, width));
  TRY(start_rows(reader, options));
  reader->conventions = conventions_of(options, reader->source.records.separator);
  TRY(choose_types(reader, options));
  return options->columns.list ? select_columns(reader, options->columns) : STATUS_OK;
}

void csv_close(CsvReader *reader) {
  for (int i = 0; i < reader->width; i++) csv_column_free(&reader->columns[i]);
  free(reader->columns);
  free(reader->kept);
  free(reader->record.cells);
  free(reader->blocks.items);
  labels_release(reader->names);
  labels_release(reader->gaps);
  csv_source_close(&reader->source);
  *reader = (CsvReader){0};
}

// One piece: a pass that surveys its cells, a second for the columns that it could not store, and the codes of text.

Status csv_locate(const CsvReader *reader, int64_t line, int column, Status status) {
  const char *file = reader->source.input.name, *name = column < reader->width ? reader->columns[column].name : NULL;
  if (!name) return FAIL(status, "%s, line %" PRId64 ", column %d: %s", file, line, column + 1, status_message());
  return FAIL(status, "%s, line %" PRId64 ", column %d ('%s'): %s", file, line, column + 1, shown(name).text,
              status_message());
}

// A row that has been surveyed, once more.
static bool read_again(Records *records, Record *record, int width) {
  if (!records_next(records, record)) return false;
  pad_record(record, width);
  return true;
}

// Where all columns are numbers, only its position tells a row from the next, so a row of separators may well be a row
// of gaps. Before and after the data that takes floats, as pandas writes them.
static Status refuse_blank_row(const CsvReader *reader) {
  if (!reader->blank_line || reader->blank_rows || reader->width == 1 || reader->rows + reader->earlier_rows == 0)
    return STATUS_OK;
  bool are_floats = true;
  for (int i = 0; i < reader->kept_count; i++) {
    CsvType type = reader->columns[reader->kept[i]].type;
    if (type.content != CONTENT_NUMBERS) return STATUS_OK;
    are_floats &= dtype_is_float(type.dtype);
  }
  int64_t line = are_floats ? reader->blank_line : reader->inner_blank_line;
  if (!line) return STATUS_OK;
  return CSV_REFUSE(reader, line, 0,
                    "the row has only separators, so it may be a row of gaps or just spacing; pass "
                    "the option blank_rows = \"gaps\" or blank_rows = \"drop\"");
}

// Adds a further column to the message, in less detail as the room runs out.
static void add_doubt(const CsvColumn *column, const char *said) {
  const Cell *cell = &column->doubt.culprit;
  size_t length = strlen(status_message());
  status_describe("%s '%s'", status_message(), shown(column->name).text);
  if (length > STATUS_MESSAGE_BYTES / 2) return;
  bool is_new = strcmp(column->doubt.problem, said) != 0;
  status_describe("%s (line %" PRId64 ": '%s'%s%s)", status_message(), cell->line,
                  excerpt(cell->text, cell->length).text, is_new ? " " : "", is_new ? column->doubt.problem : "");
}

static Status refuse_doubts(CsvReader *reader) {
  CsvColumn *columns = reader->columns;
  Records records = csv_source_at(&reader->source, reader->blocks.items[0]);
  for (int64_t row = 0; row < reader->rows && read_again(&records, &reader->record, reader->width); row++)
    for (int i = 0; i < reader->width; i++)
      if (columns[i].doubt.problem) doubt_consider(&columns[i], &reader->record.cells[i]);
  int first = 0, listed = 0, unlisted = 0;
  while (!columns[first].doubt.problem) first++;
  Status status = csv_locate(reader, columns[first].doubt.culprit.line, first, doubt_refuse(&columns[first].doubt));
  records = csv_source_at(&reader->source, reader->blocks.items[0]);
  if (reader->earlier_rows == 0 && columns[first].doubt.forms == FORM_STRAY &&
      read_again(&records, &reader->record, reader->width) &&
      reader->record.cells[first].text == columns[first].doubt.culprit.text)
    status_describe("%s; if the row holds units, 'skip_after_header' drops it", status_message());
  for (int i = first + 1; i < reader->width; i++) {
    if (!columns[i].doubt.problem) continue;
    if (strlen(status_message()) + 2 * sizeof(Excerpt) > STATUS_MESSAGE_BYTES) {
      unlisted++;
      continue;
    }
    status_describe("%s%s", status_message(), listed++ ? "," : ". Other columns need an option too:");
    add_doubt(&columns[i], columns[first].doubt.problem);
  }
  return unlisted ? FAIL(status, "%s and %d more", status_message(), unlisted) : status;
}

// The second pass, over some blocks.
typedef struct {
  const CsvReader *reader;
  const Place *blocks;
} Rereading;

static Status store_block(void *data, int k) {
  const CsvReader *reader = ((Rereading *)data)->reader;
  const Place *block = ((Rereading *)data)->blocks + k;
  Record record = {.cells = malloc(CSV_RECORD_BYTES)};
  Status status = record.cells ? check_interrupt(reader->source.input.interrupt) : FAIL_HOST_MEMORY();
  Records records = csv_source_at(&reader->source, *block);
  for (int64_t row = block->row; !status && row < block[1].row && read_again(&records, &record, reader->width); row++)
    for (int i = 0; !status && i < reader->width; i++) {
      CsvColumn *column = &reader->columns[i];
      if (column->role != COLUMN_KEPT || column->stored) continue;
      status = csv_column_store(column, reader->conventions.decimal, row, &record.cells[i], reader->source.kept);
      if (status) status = csv_locate(reader, record.cells[i].line, i, status);
    }
  free(record.cells);
  return status;
}

static Status store_rows(CsvReader *reader) {
  for (int first = 0, count; first < reader->blocks.count - 1; first += count) {
    bool all_stored = true, awaits_unit = false;
    for (int i = 0; i < reader->kept_count; i++) {
      const CsvColumn *column = &reader->columns[reader->kept[i]];
      all_stored &= column->stored != STORED_NOTHING;
      awaits_unit |= !column->stored && csv_column_takes_units(column) && !column->has_numbers;
    }
    if (all_stored) break;
    count = awaits_unit ? 1 : (int)lesser(reader->blocks.count - 1 - first, 256);
    TRY(share_parts(reader->share, count, store_block, &(Rereading){reader, reader->blocks.items + first}));
    progress_show(&reader->source.input.progress, "converting", first + count, reader->blocks.count - 1);
  }
  return STATUS_OK;
}

static Status add_to_sum(void *data, int i) {
  CsvReader *reader = data;
  CsvColumn *column = &reader->columns[reader->kept[i]];
  column->sum += csv_column_sum(column, 0, reader->rows);
  return STATUS_OK;
}

// Puts a row of the piece into the reader's record, and gives the place of the next.
static Place reread(CsvReader *reader, Place place) {
  Records records = csv_source_at(&reader->source, place);
  if (!records_next(&records, &reader->record)) reader->record.count = 0;
  pad_record(&reader->record, reader->width);
  return (Place){records.at - reader->source.kept, records.line, place.row + 1};
}

// A row of totals is the last, or the first of the summaries at the end, as where Average and Count follow it.
static Status check_totals(CsvReader *reader) {
  Place last = reader->last;
  reread(reader, last);
  bool has_summaries = is_summary(reader->record.cells);
  TRY(refuse_totals(reader, last.row));
  if (!has_summaries) return STATUS_OK;
  const Place *block = reader->blocks.items;
  while (block[1].row < last.row - MOST_FOOTER_ROWS) block++;
  Place first = *block;
  for (Place place = first; place.row < last.row;) {
    place = reread(reader, place);
    if (!is_summary(reader->record.cells)) first = place;
  }
  reread(reader, first);
  return refuse_totals(reader, first.row);
}

Status csv_read_values(CsvReader *reader, int64_t most_rows) {
  assert(most_rows > 0);
  CsvSource *source = &reader->source;
  TRY(share_parts(reader->blocks.count > 4 ? reader->share : NULL, reader->kept_count, add_to_sum, reader));
  reader->earlier_rows += reader->rows;
  reader->ahead -= source->records.at - source->kept;
  source->kept = source->records.at;
  source->line_bytes = most_rows == INT64_MAX ? reader->kept_count * (int64_t)sizeof(Slot) : 0;
  TRY(survey_piece(reader, most_rows));
  if (!csv_columns_infer(reader->columns, reader->width, &reader->conventions)) return refuse_doubts(reader);
  TRY(refuse_blank_row(reader));
  TRY(store_rows(reader));
  return reader->rows > 0 ? check_totals(reader) : STATUS_OK;
}

Status csv_code_text(CsvReader *reader) {
  for (int i = 0; i < reader->kept_count; i++) {
    CsvColumn *column = &reader->columns[reader->kept[i]];
    if (column->type.content == CONTENT_TEXT)
      TRY(csv_column_code(column, reader->rows, &reader->source, reader->share));
  }
  return STATUS_OK;
}

Status csv_read(CsvReader *reader, int64_t most_rows) {
  TRY(csv_read_values(reader, most_rows));
  return csv_code_text(reader);
}
