// gpu.read_parquet and gpu.write_parquet.
#include "binding/files/files.h"

static int count_threads(Context *c) {
  Device *cpu;
  check_status(c, device_find("cpu", &cpu));
  return cpu->processors;
}

void open_parquet(Context *c, const char *path, const CsvOptions *options, int64_t most_rows, ParquetReader *reader) {
  Status status = parquet_open(path, options->interrupt, count_threads(c), options->columns, most_rows, reader);
  if (status) parquet_close(reader);
  check_status(c, status);
}

void push_parquet_piece(Context *c, Device *device, const ParquetReader *reader) {
  push_column_table(c->L, reader->width);
  for (int i = 0; i < reader->width; i++) {
    const ParquetColumn *column = &reader->columns[i];
    lua_pushlstring(c->L, column->name.text, column->name.length);
    lua_pushvalue(c->L, -1);
    lua_rawseti(c->L, -3, i + 1);
    push_upload(c, device, &(HostArray){column->dtype, column->kind, reader->rows, .elements = column->elements});
    lua_rawset(c->L, -3);
  }
}

static int close_reader(lua_State *L) {
  parquet_close(lua_touserdata(L, 1));
  return 0;
}

static int read_parquet(lua_State *L) {
  Context c = enter(L, 2);
  const char *path = check_string(&c, 1, "the path");
  read_options(&c, 2, (const char *const[]){"columns", NULL});
  CsvOptions options = read_csv_options(&c, 2);
  Device *device = current_device(&c);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  ParquetReader *reader = push_owner(L, sizeof *reader, close_reader);
  open_parquet(&c, path, &options, INT64_MAX, reader);
  check_status(&c, parquet_read(reader));
  push_parquet_piece(&c, device, reader);
  return 1;
}

static int write_parquet(lua_State *L) {
  Context c = enter(L, 2);
  const char *path = check_string(&c, 1, "the path");
  convert_table(&c, 2, "the second argument");
  int width = 0;
  int64_t rows = 0;
  const CsvPart *columns = push_csv_parts(&c, 2, &width, &rows);
  check_status(&c, parquet_write(path, c.call.cancelled, count_threads(&c), columns, width, rows));
  return 0;
}

void open_parquet_files(lua_State *L) {
  add_functions(L, (const Function[]){{"read_parquet", read_parquet, 0}, {"write_parquet", write_parquet, 0}, {0}});
}
