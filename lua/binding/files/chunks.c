// gpu.chunks. While the script has one piece, a worker reads the next into host memory.
#include <inttypes.h>
#include <string.h>

#include "binding/files/files.h"

typedef struct {
  Worker worker;
  Format format;
  bool is_open, has_begun, is_busy;
  int64_t most_rows;
  NpyReader npy;
  CsvReader csv;
  ParquetReader parquet;
} Chunks;

enum { UPVALUE_CHUNKS = UPVALUE_COUNT + 1 };

static void close_file(Chunks *chunks) {
  worker_stop(&chunks->worker);
  npy_close(&chunks->npy);
  csv_close(&chunks->csv);
  parquet_close(&chunks->parquet);
  chunks->is_open = false;
}

static void release(void *chunks) {
  close_file(chunks);
  free_open_file(chunks);
}

static const ObjectType chunks_type = {.name = "chunks", .release = release};

static Status read_piece(void *data) {
  Chunks *chunks = data;
  if (chunks->format == FORMAT_PARQUET) return parquet_read(&chunks->parquet);
  return chunks->format == FORMAT_NPY ? npy_read(&chunks->npy, chunks->most_rows)
                                      : csv_read(&chunks->csv, chunks->most_rows);
}

static void push_piece(Context *c, const Chunks *chunks) {
  Device *device = current_device(c);
  if (chunks->format == FORMAT_NPY) push_npy_array(c, device, &chunks->npy.piece);
  if (chunks->format == FORMAT_PARQUET) push_parquet_piece(c, device, &chunks->parquet);
  if (chunks->format != FORMAT_CSV) return;
  const CsvReader *csv = &chunks->csv;
  push_column_table(c->L, csv->kept_count);
  for (int i = 0; i < csv->kept_count; i++) add_csv_column(c, device, i + 1, &csv->columns[csv->kept[i]], csv->rows);
}

static int next_piece(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  lua_settop(L, 0);
  lua_pushvalue(L, lua_upvalueindex(UPVALUE_CHUNKS));
  Chunks *chunks = check_object(&c, 1, &chunks_type, "the loop's state");
  push_claim(&c, &chunks->is_busy);
  if (!chunks->is_open) return 0;
  check_status(&c, worker_wait(&chunks->worker, c.state->waiter));
  // A file without rows gives one empty piece, which has its names and types.
  bool is_past_end = chunks->format == FORMAT_CSV && chunks->csv.rows == 0 && chunks->has_begun;
  if (!is_past_end) push_piece(&c, chunks);
  chunks->has_begun = true;
  if (chunks->npy.rows_left > 0 || chunks->parquet.rows_left > 0 || chunks->csv.rows == chunks->most_rows)
    worker_start(&chunks->worker, read_piece, chunks);
  else
    close_file(chunks);
  return !is_past_end;
}

static int leave_loop(lua_State *L) {
  Context c = enter_finalizer(L);
  Chunks *chunks = check_object(&c, 1, &chunks_type, "the loop's state");
  if (!device_forked() && !chunks->is_busy) close_file(chunks);
  return 0;
}

static void refuse_csv_options(Context *c, int index, const char *path, Format format) {
  for (lua_pushnil(c->L); given(c, index) && lua_next(c->L, index); lua_pop(c->L, 1))
    if (format == FORMAT_NPY || strcmp(lua_tostring(c->L, -2), "columns") != 0)
      raise_error(c, "the option '%s' is for CSV, but %s is a %s file", lua_tostring(c->L, -2), path,
                  format == FORMAT_NPY ? ".npy" : "Parquet");
}

// On the script's thread, so that a missing file or a bad header is the call's own error.
static void open_file(Context *c, Chunks *chunks, const CsvOptions *options) {
  const char *path = chunks->worker.path;
  Input *inputs[FORMAT_COUNT] = {[FORMAT_NPY] = &chunks->npy.input,
                                 [FORMAT_CSV] = &chunks->csv.source.input,
                                 [FORMAT_PARQUET] = &chunks->parquet.input};
  Status status = STATUS_OK;
  if (chunks->format == FORMAT_NPY) status = npy_open(path, options->interrupt, &chunks->npy);
  if (chunks->format == FORMAT_CSV) status = csv_open(path, options, &chunks->csv);
  if (chunks->format == FORMAT_PARQUET) open_parquet(c, path, options, chunks->most_rows, &chunks->parquet);
  if (status) close_file(chunks);
  check_status(c, status);
  Input *input = inputs[chunks->format];
  input->interrupt = &chunks->worker.stop;
  // A bar would be drawn over what the script prints.
  progress_end(&input->progress);
  chunks->is_open = true;
}

static int start_loop(lua_State *L) {
  Context c = enter(L, 3);
  const char *path = check_string(&c, 1, "the path");
  int64_t rows = check_integer(&c, 2, "the number of rows");
  if (rows < 1) raise_error(&c, "the number of rows must be at least 1, not %" PRId64, rows);
  CsvOptions options = read_csv_options(&c, 3);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  Format format;
  check_status(&c, detect_format(path, &format));
  if (format == FORMAT_NPZ)
    raise_error(&c, "%s: a zip archive, such as .npz or a workbook, cannot be read in pieces", path);
  if (format == FORMAT_UNKNOWN) format = FORMAT_CSV;
  if (format != FORMAT_CSV) refuse_csv_options(&c, 3, path, format);

  Chunks *chunks = push_open_file(&c, &chunks_type, sizeof *chunks, path);
  int state = lua_gettop(L);
  chunks->format = format;
  chunks->most_rows = rows;
  open_file(&c, chunks, &options);
  worker_start(&chunks->worker, read_piece, chunks);

  // As with io.lines, the function needs no arguments, and a `for` closes the fourth value.
  for (int i = 1; i <= UPVALUE_COUNT; i++) lua_pushvalue(L, lua_upvalueindex(i));
  lua_pushvalue(L, state);
  lua_pushcclosure(L, next_piece, UPVALUE_CHUNKS);
  lua_pushnil(L);
  lua_pushnil(L);
  lua_pushvalue(L, state);
  return 4;
}

void open_chunks(lua_State *L) {
  define_type(L, &chunks_type, NULL, (const Function[]){{"__close", leave_loop, 0}, {0}});
  add_functions(L, (const Function[]){{"chunks", start_loop, 0}, {0}});
}
