// DuckDB copies from a table function, which hands it the columns a chunk at a time.
#include <string.h>

#include "base/integers.h"
#include "io/date.h"
#include "io/parquet/parquet.h"
#include "io/utf8.h"

typedef struct {
  const CsvPart *columns;
  int width;
  int64_t rows, done;
} Source;

static void declare_columns(void *info) {
  const Source *source = duckdb.bind_get_extra_info(info);
  for (int i = 0; i < source->width; i++) {
    const CsvPart *column = &source->columns[i];
    void *type = duckdb.create_logical_type(
        duck_types[column->kind.name == KIND_TEXT ? DTYPE_NONE : dtype_computed(column->dtype)].id);
    duckdb.bind_add_result_column(info, column->name.text, type);
    duckdb.destroy_logical_type(&type);
  }
}

static void start_nothing(void *info) { (void)info; }

static DuckString borrow_string(String text) {
  DuckString string = {.length = (uint32_t)text.length};
  memcpy(string.bytes, text.text, text.length < sizeof string.bytes ? text.length : sizeof string.bytes);
  if (text.length > sizeof string.bytes) string.pointer = text.text;
  return string;
}

static void fill_chunk(void *info, void *chunk) {
  Source *source = duckdb.function_get_extra_info(info);
  int64_t count = lesser((int64_t)duckdb.vector_size(), source->rows - source->done);
  for (int k = 0; k < source->width; k++) {
    const CsvPart *column = &source->columns[k];
    const void *from = (const char *)column->elements + source->done * dtype_size(column->dtype);
    void *to = duckdb.vector_get_data(duckdb.data_chunk_get_vector(chunk, k));
    if (column->kind.name == KIND_TEXT)
      for (int64_t i = 0; i < count; i++)
        ((DuckString *)to)[i] = borrow_string(labels_at(column->kind.labels, ((const int32_t *)from)[i]));
    else if (dtype_is_half(column->dtype))
      for (int64_t i = 0; i < count; i++) ((float *)to)[i] = (float)element_at(column->dtype, from, i).real;
    else
      memcpy(to, from, count * dtype_size(column->dtype));
  }
  source->done += count;
  duckdb.data_chunk_set_size(chunk, count);
}

// What DuckDB would change, or write so that it cannot read it back. `names` has the earlier ones in small letters.
static Status check_column(const CsvPart *column, int64_t rows, Labels *names) {
  String name = column->name;
  if (name.length == 0 || strlen(name.text) != name.length || !is_all_utf8(name))
    return FAIL(STATUS_INVALID, "its name must be UTF-8, not empty, and without a zero byte");
  char *folded = strdup(name.text);
  for (char *at = folded; at && *at; at++) *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
  int32_t earlier = names->count, code = 0;
  Status status = folded ? labels_intern(names, (String){folded, name.length}, &code) : FAIL_HOST_MEMORY();
  free(folded);
  TRY(status);
  if (code <= earlier) return FAIL(STATUS_INVALID, "its name differs from another's only in case");
  for (int64_t i = 0; column->kind.name == KIND_TEXT && i < rows; i++) {
    String label = labels_at(column->kind.labels, ((const int32_t *)column->elements)[i]);
    if (!is_all_utf8(label)) return FAIL(STATUS_INVALID, "'%s' is not UTF-8", excerpt(label.text, label.length).text);
  }
  // It holds a stamp in microseconds at least, and takes the greatest for infinite.
  int64_t limit = column->kind.decimals < 6 ? INT64_MAX / ticks_per_second(6 - column->kind.decimals) : INT64_MAX;
  for (int64_t i = 0; column->kind.name == KIND_DATE && i < rows; i++) {
    int64_t ticks = ((const int64_t *)column->elements)[i];
    if (ticks != DATE_GAP && llabs(ticks) >= limit) return FAIL(STATUS_INVALID, "a date is too far from 1970");
  }
  return STATUS_OK;
}

// DuckDB's dictionaries would make the two zeros one.
static bool has_negative_zero(const Source *source) {
  for (const CsvPart *column = source->columns; column < source->columns + source->width; column++) {
    int size = dtype_size(column->dtype);
    const char *zero = &"\0\0\0\0\0\0\0\x80"[8 - size], *at = column->elements, *end = at + source->rows * size;
    for (; dtype_is_float(column->dtype) && at < end; at += size)
      if (at[size - 1] == zero[size - 1] && memcmp(at, zero, size) == 0) return true;
  }
  return false;
}

static Status copy_out(Duck *duck, Source *source) {
  static const char *const stamps[] = {"epoch_ms(%s * 1000)::TIMESTAMP_MS", "epoch_ms(%s)::TIMESTAMP_MS",
                                       "make_timestamp(%s)", "make_timestamp_ns(%s)"};
  void *function = duckdb.create_table_function();
  duckdb.table_function_set_name(function, "gpulua_table");
  duckdb.table_function_set_extra_info(function, source, NULL);
  duckdb.table_function_set_bind(function, declare_columns);
  duckdb.table_function_set_init(function, start_nothing);
  duckdb.table_function_set_function(function, fill_chunk);
  // A failure shows in the query.
  (void)duckdb.register_table_function(duck->connection, function);
  duckdb.destroy_table_function(&function);
  for (int i = 0; i < source->width; i++) {
    Kind kind = source->columns[i].kind;
    char values[80];
    (void)snprintf(values, sizeof values,
                   kind.name == KIND_DATE ? "(CASE WHEN #%1$d >= -9223372036854775807 THEN #%1$d END)" : "#%d", i + 1);
    text_printf(&duck->sql, i ? ", " : "COPY (SELECT ");
    text_printf(&duck->sql, kind.name == KIND_DATE ? stamps[kind.decimals / 3] : "%s", values);
    text_printf(&duck->sql, " AS ");
    duck_quote(duck, '"', source->columns[i].name.text);
  }
  text_printf(&duck->sql,
              " FROM gpulua_table()) TO '%s' (FORMAT parquet, USE_TMP_FILE false, KV_METADATA {'" NOTES_KEY "': '",
              duck->path);
  for (const CsvPart *column = source->columns; column < source->columns + source->width; column++) {
    int half = column->dtype == DTYPE_F16 ? NOTE_F16 : column->dtype == DTYPE_BF16 ? NOTE_BF16 : NOTE_NONE;
    text_printf(&duck->sql, "%c", column->kind.name == KIND_DATE && !column->kind.decimals ? NOTE_SECONDS : half);
  }
  text_printf(&duck->sql, "'}%s)", has_negative_zero(source) ? ", DICTIONARY_SIZE_LIMIT 0" : "");
  return duck_query(duck);
}

Status parquet_write(const char *path, Interrupt interrupt, int threads, const CsvPart *columns, int width,
                     int64_t rows) {
  Status status = STATUS_OK;
  Labels names = {0};
  for (int i = 0; i < width && !status; i++)
    if ((status = check_column(&columns[i], rows, &names)))
      status_describe("cannot write %s, column '%s': %s", path,
                      excerpt(columns[i].name.text, columns[i].name.length).text, status_message());
  labels_release(names);
  TRY(status);
  Output output;
  Duck duck = {0};
  Source source = {columns, width, .rows = rows};
  status = output_open(path, interrupt, &output);
  if (!status && !output_can_rewind(&output))
    status = FAIL(STATUS_INVALID, "cannot write %s: a Parquet file cannot be compressed or a pipe", output.name);
  duck_enter();
  if (!status) status = duck_open(path, output.descriptor, &interrupt, threads, &duck);
  if (!status) status = copy_out(&duck, &source);
  duck_close(&duck);
  status = duck_leave(status);
  if (!status) status = output_publish(&output);
  output_close(&output);
  return status;
}
