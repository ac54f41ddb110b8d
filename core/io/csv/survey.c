// The first pass over a piece; see reader.h.
//
// Rows are surveyed in order, block by block. To use all threads, the next blocks are tried at once, each by a copy of
// the reader that starts at a likely row. A copy's work counts only if it ends where the next began, without an error,
// and has learnt nothing that bears on later rows. The first block that fails is done again by the reader itself, so
// results and errors are those of one thread.
#include <assert.h>

#include "io/csv/reader.h"
#include "io/utf8.h"

// ---- Row by row ----

Status csv_next_record(CsvReader *reader) {
  Record *record = &reader->record;
  while (!records_next(&reader->source.records, record)) {
    record->count = 0;
    if (reader->source.records.is_final) return STATUS_OK;
    TRY(csv_source_extend(&reader->source));
  }
  int last = record->count - 1;
  return record->problem ? CSV_REFUSE(reader, record->cells[last].line, last, "%s", record->problem) : STATUS_OK;
}

Status look_ahead(CsvReader *reader, int64_t rows) {
  for (; rows > 0 && !reader->has_ended; rows--) {
    TRY(csv_source_peek(&reader->source, &reader->ahead, &reader->record));
    reader->has_ended = reader->record.count == 0;
  }
  return STATUS_OK;
}

void pad_record(Record *record, int width) {
  for (; record->count < width; record->count++)
    record->cells[record->count] = (Cell){.text = record->cells[0].text, .line = record->cells[0].line};
}

static Status fit_record(CsvReader *reader) {
  const Record *record = &reader->record;
  bool is_empty = true;
  for (int i = 0; i < record->count; i++) is_empty &= cell_is_blank(&record->cells[i]);
  if (!is_empty && (record->count > reader->width || reader->short_rows != CHOICE_YES)) return refuse_ragged(reader);
  pad_record(&reader->record, reader->width);
  reader->record.count = reader->width;
  return STATUS_OK;
}

// The first column had those forms before this row.
static Status survey_record(CsvReader *reader, Forms before) {
  const Record *record = &reader->record;
  if (record->count != reader->width) TRY(fit_record(reader));
  CsvColumn *columns = reader->columns;
  const Cell *cells = record->cells;
  int width = reader->width;
  for (int i = 0; reader->rows + reader->earlier_rows == 0 && i < width; i++) columns[i].is_quoted = cells[i].quoted;
  bool may_be_header = true;
  for (int i = 0; i < width; i++) {
    if (may_be_header && columns[i].name && *cells[i].text == *columns[i].name) {
      may_be_header = false;
      TRY(refuse_repeated_header(reader));
    }
    if (columns[i].role != COLUMN_NAMELESS)
      csv_column_survey(&columns[i], reader->rows, &cells[i], reader->source.kept);
    else if (cells[i].length > 0)
      return CSV_REFUSE(reader, cells[i].line, i,
                        "'%s' is in a column with no name; the option 'names' names all columns, 'columns' keeps only "
                        "some, and 'skip' drops lines above the header",
                        excerpt(cells[i].text, cells[i].length).text);
  }
  bool is_first_word = columns[0].forms & ~before & FORM_TEXT;
  return is_first_word || (width > 1 && cells[1].length == 0) ? refuse_note(reader, is_first_word) : STATUS_OK;
}

// Gets the next record, and notes the rows of separators before it, unless an empty line shows them to be spacing.
static Status next_record(CsvReader *reader) {
  Records *records = &reader->source.records;
  records->passed_separators = 0;
  records->passed_empty_line = false;
  TRY(csv_next_record(reader));
  if (!records->passed_separators || records->passed_empty_line) return STATUS_OK;
  if (!reader->blank_line) reader->blank_line = records->passed_separators;
  if (!reader->inner_blank_line && reader->record.count > 0 && reader->rows + reader->earlier_rows > 0)
    reader->inner_blank_line = records->passed_separators;
  return STATUS_OK;
}

static Place here(const CsvReader *reader) {
  return (Place){reader->source.records.at - reader->source.kept, reader->source.records.line, reader->rows};
}

// Those that start before that offset, for as long as there is room.
static Status survey_rows(CsvReader *reader, ptrdiff_t end, int64_t room) {
  const Record *record = &reader->record;
  for (Place place; reader->rows < room && !reader->has_ended && (place = here(reader)).offset < end; reader->rows++) {
    Forms before = reader->columns[0].forms;
    Records *records = &reader->source.records;
    bool is_blank = false, is_data = reader->width > 1;
    if (reader->rows == 0 ||
        !csv_columns_survey_row(reader->columns, reader->width, reader->rows, records, reader->source.kept) ||
        reader->columns[0].forms & ~before & FORM_TEXT) {
      *records = csv_source_at(&reader->source, place);
      TRY(next_record(reader));
      reader->has_ended = record->count == 0;
      if (reader->has_ended) break;
      is_blank = record->count == 1 && cell_is_blank(record->cells);
      is_data = !fills_only_first(record);
      TRY(survey_record(reader, before));
    }
    if (is_data) reader->last = place;
    if (reader->skip_last && !is_blank) TRY(look_ahead(reader, 1));
  }
  return STATUS_OK;
}

static Status note_block(CsvReader *reader) {
  if (!LIST_MAKE_ROOM(&reader->blocks)) return FAIL_HOST_MEMORY();
  reader->blocks.items[reader->blocks.count++] = here(reader);
  return STATUS_OK;
}

// For `needed` rows. If memory must grow, it is for the `expected` rows.
static Status reserve_rows(CsvReader *reader, int64_t needed, int64_t expected) {
  double cell_bytes = (double)needed * reader->kept_count * sizeof(Slot);
  TRY(check_memory(reader->source.input.name, (double)here(reader).offset + cell_bytes));
  if (needed <= reader->capacity) return STATUS_OK;
  for (int i = 0; i < reader->kept_count; i++) {
    CsvColumn *column = &reader->columns[reader->kept[i]];
    void *elements = resize_memory(column->elements, expected * sizeof(Slot));
    if (!elements) return FAIL(STATUS_OUT_OF_MEMORY, "%s: out of host memory for its rows", reader->source.input.name);
    column->elements = elements;
  }
  reader->capacity = expected;
  return STATUS_OK;
}

// ---- Many blocks at once ----

enum { MOST_BLOCKS = 256, MOST_SKIPPED = 1000, HUGE_PAGE_BYTES = 2 << 20 };
// Growing memory may copy it on one thread, so all that is expected is taken early, up to so many times what is needed.
enum { MOST_GROWTH = 128 };

typedef struct {
  int lines, quotes; // in its share of the bytes
  Place start;       // whose row leaves room for every line before it
  CsvReader copy;    // once it has succeeded
} Trial;

typedef struct {
  CsvReader *reader;
  int64_t block_bytes;
  int count;
  Trial trials[]; // one more marks the end
} Wave;

static Status count_lines(void *data, int k) {
  enum { RUN = 128 }; // whose counts fit in bytes, so that the loop is vectorised
  Wave *wave = data;
  const char *first = wave->reader->source.records.at, *at = first + k * wave->block_bytes, line_end = first[-1];
  for (const char *end = at + wave->block_bytes; at < end; at += RUN) {
    uint8_t lines = 0, quotes = 0;
    for (int i = 0, size = (int)lesser(end - at, RUN); i < size; i++) {
      lines += at[i] == line_end;
      quotes += at[i] == '"';
    }
    wave->trials[k].lines += lines;
    wave->trials[k].quotes += quotes;
  }
  return STATUS_OK;
}

// Each block starts after the first line in its share that is not blank, and ends after an even number of quotes.
static int place_blocks(Wave *wave, int64_t most_rows) {
  const CsvReader *reader = wave->reader;
  const Records *records = &reader->source.records;
  Trial *trials = wave->trials;
  trials[0].start = here(reader);
  for (int k = 0, lines = 0, quotes = 0; k < wave->count; k++) {
    int line = lines += trials[k].lines, quote = quotes += trials[k].quotes;
    const char *at = records->at + (k + 1) * wave->block_bytes, *end = at + wave->block_bytes - 1;
    for (bool has_text = false; at < end && (*at != records->at[-1] || quote % 2 || !has_text); at++) {
      has_text |= (unsigned char)*at > ' ' && *at != records->separator;
      line += *at == records->at[-1];
      quote += *at == '"';
    }
    Place before = trials[k].start, next = {at + 1 - reader->source.kept, records->line + line + 1, before.row};
    next.row += lesser(next.line - before.line, (next.offset - before.offset) / reader->width + 1);
    if (at == end || next.row > most_rows) return k;
    trials[k + 1].start = next;
  }
  return wave->count;
}

// Neighbouring blocks share a huge page, and each of their threads would clear one for it.
static Status touch_column(void *data, int i) {
  const Wave *wave = data;
  char *elements = wave->reader->columns[wave->reader->kept[i]].elements;
  size_t end = wave->trials[wave->count].start.row * sizeof(Slot);
  for (size_t at = wave->reader->rows * sizeof(Slot); at < end; at += HUGE_PAGE_BYTES) elements[at] = 0;
  elements[end - 1] = 0;
  return STATUS_OK;
}

static bool has_learnt(const CsvReader *copy, const CsvReader *reader) {
  for (int i = 0; i < reader->width; i++) {
    const CsvColumn *a = &copy->columns[i], *b = &reader->columns[i];
    if (a->stored_decimals != b->stored_decimals || (a->forms ^ b->forms) & (ANY_VALUE | ANY_TEXT)) return true;
  }
  return copy->blank_line != reader->blank_line || copy->inner_blank_line != reader->inner_blank_line;
}

static Status survey_copy(CsvReader *copy, const CsvReader *reader, Place start, Place end) {
  assert(reader->width > 0);
  for (int i = 0; i < reader->width; i++) {
    copy->columns[i] = reader->columns[i];
    if (copy->columns[i].elements) copy->columns[i].elements = (Slot *)copy->columns[i].elements + start.row;
  }
  copy->source.records = csv_source_at(&reader->source, start);
  copy->source.is_borrowed = true;
  copy->earlier_rows += reader->rows;
  copy->rows = 0;
  copy->last = (Place){0};
  copy->ahead = start.offset;
  if (copy->skip_last) TRY(look_ahead(copy, copy->skip_last + 1));
  TRY(survey_rows(copy, end.offset, end.row - start.row));
  bool fits = here(copy).offset == end.offset && here(copy).line == end.line && !copy->has_ended;
  return fits && !has_learnt(copy, reader) ? STATUS_OK : STATUS_INVALID;
}

static Status try_block(void *data, int k) {
  Wave *wave = data;
  CsvReader copy = *wave->reader;
  TRY(check_interrupt(copy.source.input.interrupt));
  copy.columns = malloc(copy.width * sizeof *copy.columns);
  copy.record.cells = malloc(CSV_RECORD_BYTES);
  Trial *trial = &wave->trials[k];
  Status status = copy.columns && copy.record.cells ? survey_copy(&copy, wave->reader, trial->start, trial[1].start)
                                                    : STATUS_OUT_OF_MEMORY;
  free(copy.record.cells);
  if (status)
    free(copy.columns);
  else
    trial->copy = copy;
  return status;
}

static Status accept_block(CsvReader *reader, const Trial *trial) {
  const CsvReader *copy = &trial->copy;
  TRY(note_block(reader));
  for (int i = 0; i < reader->width; i++)
    csv_column_join(&reader->columns[i], reader->rows, &copy->columns[i], copy->rows);
  if (copy->last.line) reader->last = (Place){copy->last.offset, copy->last.line, reader->rows + copy->last.row};
  reader->source.records = copy->source.records;
  reader->ahead = copy->ahead;
  reader->rows += copy->rows;
  return STATUS_OK;
}

static Status run_wave(Wave *wave, int64_t most_rows, int64_t expected_rows, int *accepted) {
  CsvReader *reader = wave->reader;
  TRY(share_parts(reader->share, wave->count, count_lines, wave));
  wave->count = place_blocks(wave, most_rows);
  int64_t needed = wave->trials[wave->count].start.row;
  if (needed == reader->rows) return STATUS_OK;
  TRY(reserve_rows(reader, needed, lesser(most_rows, needed + lesser(expected_rows, MOST_GROWTH * needed))));
  TRY(share_parts(reader->share, reader->kept_count, touch_column, wave));
  (void)share_parts(reader->share, wave->count, try_block, wave);
  for (; *accepted < wave->count && wave->trials[*accepted].copy.columns; ++*accepted)
    TRY(accept_block(reader, &wave->trials[*accepted]));
  return STATUS_OK;
}

// Tries up to so many blocks, but reads no further than the piece is likely to reach.
static Status survey_blocks(CsvReader *reader, int64_t most_rows, int wanted, int *accepted) {
  *accepted = 0;
  CsvSource *source = &reader->source;
  // The first rows are judged by their number, and each block has to look as far ahead as the reader does.
  if (reader->rows < 2 || reader->has_ended || reader->skip_last > MOST_SKIPPED) return STATUS_OK;
  double row_bytes = (double)here(reader).offset / (double)reader->rows;
  // A block holds many rows, and outweighs its copy of the columns.
  int64_t scale = 1 + ((int64_t)row_bytes + 16 * (int64_t)reader->width) / 16384, size = scale * reader->block_bytes;
  int64_t expected = (int64_t)fmin((double)(most_rows - reader->rows) * row_bytes, 0x1p50);
  int64_t count = lesser(lesser(wanted, MOST_BLOCKS / scale), expected / size);
  if (count < 2) return STATUS_OK;
  TRY(csv_source_fill(source, reader->share, (count + 1) * size,
                      lesser(expected, MOST_GROWTH * (here(reader).offset + count * size))));
  int64_t unread = source->records.end - source->records.at, left = input_left(&source->input);
  count = lesser(count, unread / size - 1);
  if (count < 2) return STATUS_OK;
  Wave *wave = calloc(1, sizeof *wave + (count + 1) * sizeof(Trial));
  if (!wave) return FAIL_HOST_MEMORY();
  *wave = (Wave){reader, size, (int)count};
  int64_t expected_rows = left < 0 ? reader->rows : (int64_t)((double)(left + unread) / row_bytes);
  Status status = run_wave(wave, most_rows, expected_rows, accepted);
  for (int k = 0; k < count; k++) free(wave->trials[k].copy.columns);
  free(wave);
  progress_show(&source->input.progress, "reading", source->input.position, source->input.size);
  return status;
}

Status survey_piece(CsvReader *reader, int64_t most_rows) {
  for (int i = 0; i < reader->width; i++) csv_column_start_piece(&reader->columns[i]);
  reader->rows = reader->blocks.count = 0;
  reader->last = here(reader);
  // Waves shrink where blocks fail, so that little work is lost.
  for (int wanted = MOST_BLOCKS / 16, accepted = 0; reader->rows < most_rows && !reader->has_ended;) {
    TRY(check_interrupt(reader->source.input.interrupt));
    if (accepted < wanted) {
      TRY(note_block(reader));
      for (ptrdiff_t end = here(reader).offset + reader->block_bytes;
           reader->rows < most_rows && !reader->has_ended && here(reader).offset < end;) {
        TRY(reserve_rows(reader, reader->rows + 1, lesser(most_rows, 2 * reader->rows + 16)));
        TRY(survey_rows(reader, end, lesser(most_rows, reader->capacity)));
      }
    }
    if (reader->blocks.count > 1) wanted = (int)lesser(4 * accepted + 2, MOST_BLOCKS);
    TRY(survey_blocks(reader, most_rows, wanted, &accepted));
  }
  return note_block(reader);
}
