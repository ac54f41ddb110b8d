// DuckDB brings each column to one of our types and fills its nulls, so that a chunk only needs copying.
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>

#include "base/integers.h"
#include "io/parquet/parquet.h"
#include "io/utf8.h"

typedef struct Field {
  char type[48]; // the start of DuckDB's name for it
  char note;     // the writer's, or one of those below
  bool is_kept;
} Field;
enum { NOTE_MILLISECONDS = 'm', NOTE_UTC_NANOSECONDS = 'n', NOTE_LONG_DECIMAL = 'd' };

static Status damaged(const ParquetReader *reader, const char *cause) {
  return FAIL(STATUS_INVALID, "%s: the file is truncated or damaged: %s", reader->input.name, cause);
}

static Excerpt shown(String name) { return excerpt(name.text, name.length); }

// Of a query about the file, which gives no nulls.
static String string_at(const Duck *duck, int column) {
  return duck_string(duck_values(duck, column, sizeof(DuckString)));
}
static int64_t integer_at(const Duck *duck, int column) { return *(const int64_t *)duck_values(duck, column, 8); }

// ---- The schema ----

static Status find_footer(ParquetReader *reader, uint32_t *bytes) {
  Input *input = &reader->input;
  if (input_left(input) < 0)
    return FAIL(STATUS_INVALID, "%s: a Parquet file cannot be a pipe, compressed or empty", input->name);
  if (memcmp(input->peeked, "PAR1", 4) != 0) return FAIL(STATUS_INVALID, "%s: not a Parquet file", input->name);
  char end[8] = "";
  size_t got;
  if (input->size > 12) TRY(input_skip(input, input->size - 8));
  TRY(input_read(input, end, sizeof end, &got));
  memcpy(bytes, end, sizeof *bytes);
  return memcmp(end + 4, "PAR1", 4) == 0 && *bytes <= input->size - 12 ? STATUS_OK
                                                                       : damaged(reader, "it has no footer");
}

// The names come from here, since DuckDB changes those that are empty or differ only in case.
static Status read_fields(ParquetReader *reader, int *zoned) {
  Duck *duck = &reader->duck;
  text_printf(&duck->sql,
              "SELECT coalesce(name, ''), coalesce(num_children, 0)::BIGINT, CASE"
              " WHEN converted_type = 'TIMESTAMP_MILLIS' OR logical_type LIKE 'Timestamp%%MilliSeconds%%' THEN '%c'"
              " WHEN logical_type LIKE 'Timestamp%%UTC=1%%NanoSeconds%%' THEN '%c'"
              " WHEN logical_type LIKE 'Float16%%' THEN '%c' WHEN precision > 38 THEN '%c'"
              " ELSE '%c' END FROM parquet_schema('%s')",
              NOTE_MILLISECONDS, NOTE_UTC_NANOSECONDS, NOTE_F16, NOTE_LONG_DECIMAL, NOTE_NONE, duck->path);
  TRY(duck_query(duck));
  int64_t count = duck->rows ? integer_at(duck, 1) : 0;
  if (count < 1 || count > CSV_MAX_COLUMNS)
    return FAIL(STATUS_INVALID, "%s: it has %" PRId64 " columns, not 1 to %d", duck->name, count, CSV_MAX_COLUMNS);
  if (!(reader->fields = calloc(count, sizeof(Field)))) return FAIL_HOST_MEMORY();
  // The tree comes depth first, and `below` counts what is still to come of the current column.
  for (int64_t below = 0;;) {
    TRY(duck_advance(duck, 1));
    if (!duck->rows) return reader->names.count == count ? STATUS_OK : damaged(reader, "its schema is cut short");
    String name = string_at(duck, 0);
    char note = *string_at(duck, 2).text;
    *zoned += note == NOTE_UTC_NANOSECONDS;
    if (below == 0 && reader->names.count < count) {
      if (labels_find(reader->names, name))
        return FAIL(STATUS_INVALID, "%s: two columns are named '%s'", duck->name, shown(name).text);
      int32_t position;
      TRY(labels_intern(&reader->names, name, &position));
      reader->fields[position - 1].note = note;
    }
    below += integer_at(duck, 1) - (below > 0);
  }
}

// Other writers pass metadata on even when they change the columns, so the notes count only in a file of DuckDB's.
static Status read_notes(ParquetReader *reader) {
  Duck *duck = &reader->duck;
  text_printf(
      &duck->sql,
      "SELECT coalesce(num_rows, -1)::BIGINT, coalesce((SELECT first(value::VARCHAR) FROM parquet_kv_metadata('%s')"
      " WHERE key = '" NOTES_KEY "' AND created_by LIKE 'DuckDB%%'), '') FROM parquet_file_metadata('%s')",
      duck->path, duck->path);
  TRY(duck_query(duck));
  reader->rows_left = reader->all_rows = duck->rows ? integer_at(duck, 0) : -1;
  if (reader->all_rows < 0) return damaged(reader, "it has no count of rows");
  String notes = string_at(duck, 1);
  for (size_t i = 0; notes.length == (size_t)reader->names.count && i < notes.length; i++)
    if (notes.text[i] != NOTE_NONE) reader->fields[i].note = notes.text[i];
  return STATUS_OK;
}

static Status keep_columns(ParquetReader *reader, NameList kept, bool *keeps_zoned) {
  int width = kept.list ? kept.count : reader->names.count;
  if (!(reader->columns = calloc(width, sizeof *reader->columns))) return FAIL_HOST_MEMORY();
  reader->width = width;
  for (int i = 0; i < width; i++) {
    String name = kept.list ? (String){kept.list[i], strlen(kept.list[i])} : labels_at(reader->names, i + 1);
    int position = labels_find(reader->names, name);
    if (!position) return refuse_unknown_column(reader->input.name, "columns", name.text, reader->names);
    Field *field = &reader->fields[position - 1];
    reader->columns[i] = (ParquetColumn){labels_at(reader->names, position), .position = position};
    if (field->is_kept) return FAIL(STATUS_INVALID, "the option 'columns' names '%s' twice", shown(name).text);
    field->is_kept = true;
    *keeps_zoned |= field->note == NOTE_UTC_NANOSECONDS;
  }
  return STATUS_OK;
}

// DuckDB cuts stamps with a zone to microseconds. So the descriptor moves to a nameless copy of the file, in whose
// schema those of nanoseconds have none: the second of these bytes, in Thrift's compact form, goes from true to false.
static Status drop_zones(ParquetReader *reader, uint32_t footer_bytes, int zoned) {
  static const char type[] = "\x8C\x11\x1C\x3C";
  Input *input = &reader->input;
  const char *folder = getenv("TMPDIR");
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/gpulua-XXXXXX", folder = folder && *folder ? folder : "/tmp");
  int copy = mkostemp(path, O_CLOEXEC);
  bool failed = copy < 0 || unlink(path) != 0;
  for (off_t done = 0; !failed && done < input->size && !check_interrupt(input->interrupt);)
    failed = sendfile(copy, fileno(input->file), &done, 1 << 24) <= 0;
  char *bytes = failed ? MAP_FAILED : mmap(NULL, input->size, PROT_READ | PROT_WRITE, MAP_SHARED, copy, 0);
  Status status = check_interrupt(input->interrupt);
  if (!status && (bytes == MAP_FAILED || dup3(copy, fileno(input->file), O_CLOEXEC) < 0))
    status = FAIL(STATUS_SYSTEM, "%s: cannot make the copy in %s (TMPDIR) that nanoseconds with a zone need: %m",
                  input->name, folder);
  if (!status) {
    char *end = bytes + input->size - 8, *at = end - footer_bytes;
    while (zoned-- > 0 && (at = memmem(at, end - at, type, sizeof type))) at[1] = 0x12;
  }
  if (bytes != MAP_FAILED) (void)munmap(bytes, input->size);
  if (copy >= 0) (void)close(copy);
  return status;
}

static Status read_types(ParquetReader *reader) {
  Duck *duck = &reader->duck;
  text_printf(&duck->sql, "SELECT column_type FROM (DESCRIBE FROM read_parquet('%s'))", duck->path);
  TRY(duck_query(duck));
  for (int i = 0; i < reader->names.count && duck->rows; i++) {
    String type = string_at(duck, 0);
    memcpy(reader->fields[i].type, excerpt(type.text, type.length).text, sizeof(Excerpt));
    TRY(duck_advance(duck, 1));
  }
  return STATUS_OK;
}

// ---- Types ----

static bool choose_date(const Field *field, ParquetColumn *column) {
  static const char *const forms[] = {"epoch_ms(#%1$d) // 1000", "epoch_ms(#%1$d)", "epoch_us(#%1$d)",
                                      "epoch_ns(#%1$d)"};
  bool is_day = strcmp(field->type, "DATE") == 0, is_finest = strcmp(field->type, "TIMESTAMP_NS") == 0;
  bool is_stamp = strcmp(field->type, "TIMESTAMP") == 0 || strcmp(field->type, "TIMESTAMP WITH TIME ZONE") == 0;
  int unit = is_finest ? 3 : is_day || field->note == NOTE_SECONDS ? 0 : field->note == NOTE_MILLISECONDS ? 1 : 2;
  if (!is_day && !is_finest && (!is_stamp || field->note == NOTE_UTC_NANOSECONDS)) return false;
  column->dtype = DTYPE_I64;
  column->kind = (Kind){KIND_DATE, .decimals = (int8_t)(3 * unit)};
  column->form = forms[unit];
  return true;
}

static Status choose_type(const ParquetReader *reader, ParquetColumn *column) {
  const Field *field = &reader->fields[column->position - 1];
  // DuckDB takes those for DOUBLE, and gives wrong values.
  const char *type = field->note == NOTE_LONG_DECIMAL ? "a DECIMAL of over 38 digits" : field->type;
  const char *comma = strchr(type, ',');
  column->form = "#%1$d";
  if (choose_date(field, column)) return STATUS_OK;
  if (strcmp(type, "VARCHAR") == 0 || strcmp(type, "JSON") == 0 || strcmp(type, "UUID") == 0)
    column->kind.name = KIND_TEXT;
  for (Dtype dtype = DTYPE_BOOL; dtype < DTYPE_F16; dtype++)
    if (strcmp(type, duck_types[dtype].name) == 0) column->dtype = dtype;
  if (column->dtype == DTYPE_F32 && field->note == NOTE_F16) column->dtype = DTYPE_F16;
  if (column->dtype == DTYPE_F32 && field->note == NOTE_BF16) column->dtype = DTYPE_BF16;
  if (strstr(type, "DECIMAL(") == type && comma && !strchr(type, '[')) {
    column->dtype = strcmp(comma, ",0)") == 0 ? DTYPE_I64 : DTYPE_F64;
    // With more digits than f64 holds, only its text is rounded correctly.
    if (column->dtype == DTYPE_F64 && strtol(type + strlen("DECIMAL("), NULL, 10) > 15) column->form = "#%1$d::VARCHAR";
  }
  if (column->dtype || column->kind.name) return STATUS_OK;
  return FAIL(STATUS_INVALID,
              "%s: the column '%s' is %s, and arrays have no such type; the option 'columns' keeps only some",
              reader->input.name, shown(column->name).text, type);
}

// Nulls anywhere in the file decide a type. Where its statistics show that there are none, nothing is read.
static Status find_nulls(ParquetReader *reader) {
  Duck *duck = &reader->duck;
  for (int i = 0; i < reader->width; i++) {
    const ParquetColumn *column = &reader->columns[i];
    bool matters = column->dtype && !dtype_is_float(column->dtype);
    text_printf(&duck->sql, i ? ", " : "SELECT ");
    text_printf(&duck->sql, matters ? "count(*) - count(#%d)" : "0::BIGINT", column->position);
  }
  text_printf(&duck->sql, " FROM read_parquet('%s') LIMIT 1", duck->path);
  TRY(duck_query(duck));
  for (int i = 0; i < reader->width && duck->rows; i++) reader->columns[i].has_nulls = integer_at(duck, i) > 0;
  return STATUS_OK;
}

// Adds its expression to the query, and gives it the type that its nulls call for.
static void select_column(Duck *duck, ParquetColumn *column) {
  if (column->has_nulls && column->dtype == DTYPE_BOOL) column->kind.name = KIND_TEXT;
  bool is_text = column->kind.name == KIND_TEXT, is_date = column->kind.name == KIND_DATE;
  bool may_round = column->has_nulls && !column->kind.name && dtype_size(column->dtype) == 8;
  column->kind.gaps = is_date && column->has_nulls;
  column->dtype = is_text ? DTYPE_I32 : column->has_nulls && !is_date ? DTYPE_F64 : column->dtype;
  const char *type = duck_types[is_text ? DTYPE_NONE : dtype_computed(column->dtype)].name;
  if (may_round) {
    char message[sizeof(Excerpt) + 128];
    (void)snprintf(
        message, sizeof message,
        "the nulls of the column '%s' make it f64, which would round an integer; the option 'columns' keeps only some",
        shown(column->name).text);
    text_printf(&duck->sql, "CASE WHEN abs(#%1$d::DOUBLE) > 9e15 AND #%1$d::DOUBLE::HUGEINT <> #%1$d THEN error(",
                column->position);
    duck_quote(duck, '\'', message);
    text_printf(&duck->sql, ") ELSE ");
  }
  text_printf(&duck->sql, "coalesce((");
  text_printf(&duck->sql, column->form, column->position);
  const char *gap = is_text                         ? "''"
                    : is_date                       ? "'-9223372036854775808'"
                    : dtype_is_float(column->dtype) ? "'NaN'"
                                                    : "NULL";
  text_printf(&duck->sql, ")::%s, %s::%s)%s", type, gap, type, may_round ? " END" : "");
}

// ---- Rows ----

static Status allocate_piece(ParquetReader *reader) {
  int64_t rows = lesser(reader->most_rows, reader->all_rows), row_bytes = 0;
  for (int i = 0; i < reader->width; i++)
    row_bytes += reader->columns[i].dtype ? dtype_size(reader->columns[i].dtype) : 4;
  TRY(check_memory(reader->input.name, (double)rows * (double)row_bytes));
  // Nulls may widen any column, and room that is never touched costs nothing.
  for (int i = 0; i < reader->width; i++)
    if (!(reader->columns[i].elements = resize_memory(NULL, rows * 8 + 1))) return FAIL_HOST_MEMORY();
  return STATUS_OK;
}

static Status start_reading(ParquetReader *reader, int threads, NameList kept, uint32_t footer_bytes) {
  Input *input = &reader->input;
  Duck *duck = &reader->duck;
  int zoned = 0;
  bool keeps_zoned = false;
  TRY(duck_open(input->name, fileno(input->file), &input->interrupt, threads, duck));
  TRY(read_fields(reader, &zoned));
  TRY(read_notes(reader));
  TRY(keep_columns(reader, kept, &keeps_zoned));
  if (keeps_zoned) TRY(drop_zones(reader, footer_bytes, zoned));
  TRY(read_types(reader));
  for (int i = 0; i < reader->width; i++) TRY(choose_type(reader, &reader->columns[i]));
  TRY(allocate_piece(reader));
  TRY(find_nulls(reader));
  // Its threads read ahead by this much.
  text_printf(&duck->sql, "SET streaming_buffer_size = '32MB'");
  TRY(duck_query(duck));
  for (int i = 0; i < reader->width; i++) {
    text_printf(&duck->sql, i ? ", " : "SELECT ");
    select_column(duck, &reader->columns[i]);
  }
  text_printf(&duck->sql, " FROM read_parquet('%s')", duck->path);
  return duck_query(duck);
}

Status parquet_open(const char *path, Interrupt interrupt, int threads, NameList kept, int64_t most_rows,
                    ParquetReader *reader) {
  *reader = (ParquetReader){.most_rows = most_rows};
  uint32_t footer_bytes;
  TRY(input_open(path, interrupt, &reader->input));
  TRY(find_footer(reader, &footer_bytes));
  input_start_progress(&reader->input);
  duck_enter();
  return duck_leave(start_reading(reader, threads, kept, footer_bytes));
}

static Status copy_values(ParquetReader *reader, int index, int64_t count) {
  ParquetColumn *column = &reader->columns[index];
  bool is_text = column->kind.name == KIND_TEXT;
  int size = is_text ? (int)sizeof(DuckString) : dtype_size(dtype_computed(column->dtype));
  const void *values = duck_values(&reader->duck, index, size);
  if (!values) return damaged(reader, "a column has nulls that its statistics deny");
  void *to = (char *)column->elements + reader->rows * dtype_size(column->dtype);
  if (is_text)
    for (int64_t i = 0; i < count; i++)
      TRY(labels_intern(&column->kind.labels, duck_string((const DuckString *)values + i), (int32_t *)to + i));
  else if (dtype_is_half(column->dtype))
    for (int64_t i = 0; i < count; i++) {
      Bits bits;
      TRY(scalar_to_bits(scalar_float(((const float *)values)[i]), column->dtype, &bits));
      ((uint16_t *)to)[i] = (uint16_t)bits;
    }
  else
    memcpy(to, values, count * size);
  // An infinite date becomes a gap too.
  for (int64_t i = 0; column->kind.name == KIND_DATE && i < count; i++)
    column->kind.gaps |= ((int64_t *)to)[i] == DATE_GAP;
  return STATUS_OK;
}

static Status copy_rows(ParquetReader *reader) {
  Duck *duck = &reader->duck;
  int64_t wanted = lesser(reader->most_rows, reader->rows_left);
  for (reader->rows = 0; reader->rows < wanted && duck->rows;) {
    int64_t count = lesser(duck->rows - duck->row, wanted - reader->rows);
    for (int i = 0; i < reader->width; i++) TRY(copy_values(reader, i, count));
    reader->rows += count;
    reader->rows_left -= count;
    TRY(duck_advance(duck, count));
    progress_show(&reader->input.progress, "reading", reader->rows, wanted);
  }
  progress_end(&reader->input.progress);
  return !reader->rows_left == !duck->rows ? STATUS_OK : damaged(reader, "its footer has another count of rows");
}

Status parquet_read(ParquetReader *reader) {
  duck_enter();
  return duck_leave(copy_rows(reader));
}

void parquet_close(ParquetReader *reader) {
  duck_enter();
  duck_close(&reader->duck);
  (void)duck_leave(STATUS_OK);
  input_close(&reader->input);
  for (int i = 0; i < reader->width; i++) {
    labels_release(reader->columns[i].kind.labels);
    free(reader->columns[i].elements);
  }
  free(reader->columns);
  free(reader->fields);
  labels_release(reader->names);
  *reader = (ParquetReader){0};
}
