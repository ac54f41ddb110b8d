// gpu.read_csv and gpu.write_csv.
#include <string.h>

#include "binding/files/files.h"
#include "binding/ops/options.h"
#include "io/utf8.h"

static size_t count_by_column(Context *c, int index, const char *what, const char *expected) {
  if (given(c, index) && !lua_istable(c->L, index)) raise_expected(c, index, what, expected);
  return given(c, index) ? (size_t)count_entries(c->L, index) : 0;
}

static TypeChoice read_type(Context *c, int key) {
  const char *column = check_string(c, key, "a key of 'types'"), *name = check_string(c, key + 1, "a type in 'types'");
  CsvType type = csv_type_named(name);
  if (!type.content)
    raise_error(c, "unknown type '%s' for column '%s'; use one such as \"f64\", or \"text\" or \"date\"", name, column);
  return (TypeChoice){column, type, NULL};
}

static TypeChoice read_format(Context *c, int key) {
  return (TypeChoice){check_string(c, key, "a key of 'formats'"), csv_type_named("date"),
                      check_string(c, key + 1, "a form in 'formats'")};
}

// The strings stay alive in the tables at those indices.
static void read_column_types(Context *c, int types, int formats, CsvOptions *options) {
  lua_State *L = c->L;
  size_t count = count_by_column(c, types, "'types'", "a table from column names to types") +
                 count_by_column(c, formats, "'formats'", "a table from column names to forms of dates");
  TypeChoice *choices = push_scratch(c, count * sizeof *choices);
  options->types = choices;
  int key = lua_gettop(L) + 1;
  for (int i = 0; i < 2; i++, lua_settop(L, key - 1)) {
    int index = i ? formats : types;
    for (lua_pushnil(L); given(c, index) && options->type_count < count && lua_next(L, index); lua_pop(L, 1))
      choices[options->type_count++] = i ? read_format(c, key) : read_type(c, key);
  }
}

// The strings stay alive in the list at that index.
static NameList read_strings(Context *c, int index, const char *what, const char *noun, int least) {
  if (!given(c, index)) return (NameList){0};
  int64_t count = check_list(c, index, what, lua_pushfstring(c->L, "a list of %ss", noun));
  if (count < least || count > CSV_MAX_COLUMNS)
    raise_error(c, "%s must list from %d to %d %ss", what, least, CSV_MAX_COLUMNS, noun);
  const char *item = lua_pushfstring(c->L, "a %s in %s", noun, what);
  const char **list = push_scratch(c, (size_t)count * sizeof *list);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(c->L, index, i + 1);
    list[i] = check_string(c, lua_gettop(c->L), item);
    lua_pop(c->L, 1);
  }
  return (NameList){list, (int)count};
}

static bool is_decimal_mark(char mark) { return mark == '.' || mark == ','; }

static char read_mark(Context *c, int index, const char *what, bool (*fits)(char), const char *expected) {
  if (!given(c, index)) return '\0';
  const char *mark = check_string(c, index, what);
  if (strlen(mark) != 1 || !fits(*mark))
    raise_error(c, "%s must be %s, not '%s'", what, expected, excerpt(mark, strlen(mark)).text);
  return *mark;
}

static Choice read_choice(Context *c, int index, const char *what) {
  return optional_flag(c, index, what) ? CHOICE_YES : given(c, index) ? CHOICE_NO : CHOICE_DETECT;
}

// "gaps", or "drop" where that may be.
static Choice read_treatment(Context *c, int index, const char *what, bool may_drop) {
  if (!given(c, index)) return CHOICE_DETECT;
  const char *name = check_string(c, index, what);
  if (strcmp(name, "gaps") == 0) return CHOICE_YES;
  if (!may_drop || strcmp(name, "drop") != 0)
    raise_expected(c, index, what, may_drop ? "\"gaps\" or \"drop\"" : "\"gaps\"");
  return CHOICE_NO;
}

static int64_t optional_count(Context *c, int index, const char *what) {
  return given(c, index) ? check_count(c, index, what) : 0;
}

CsvOptions read_csv_options(Context *c, int index) {
  enum {
    SEP,
    DECIMAL,
    DAYFIRST,
    SKIP,
    HEADER,
    NAMES,
    COLUMNS,
    TYPES,
    ENCODING,
    GAPS,
    SKIP_AFTER_HEADER,
    SKIP_LAST,
    FORMATS,
    SHORT_ROWS,
    BLANK_ROWS,
    ZONE
  };
  static const char *const names[] = {
      "sep",  "decimal",           "dayfirst",  "skip",    "header",     "names",      "columns", "types", "encoding",
      "gaps", "skip_after_header", "skip_last", "formats", "short_rows", "blank_rows", "zone",    NULL};
  int at = read_options(c, index, names);
  CsvOptions options = {.zone = optional_zone(c, at + ZONE), .interrupt = c->call.cancelled, .share = cpu_share};
  options.separator = read_mark(c, at + SEP, "'sep'", can_separate, "one character such as \";\" or \"\\t\"");
  options.decimal = read_mark(c, at + DECIMAL, "'decimal'", is_decimal_mark, "\".\" or \",\"");
  options.day_first = read_choice(c, at + DAYFIRST, "'dayfirst'");
  options.encoding = given(c, at + ENCODING) ? check_string(c, at + ENCODING, "'encoding'") : NULL;
  options.skip = optional_count(c, at + SKIP, "'skip'");
  options.skip_after_header = optional_count(c, at + SKIP_AFTER_HEADER, "'skip_after_header'");
  options.skip_last = optional_count(c, at + SKIP_LAST, "'skip_last'");
  options.short_rows = read_treatment(c, at + SHORT_ROWS, "'short_rows'", false);
  options.blank_rows = read_treatment(c, at + BLANK_ROWS, "'blank_rows'", true);
  options.header = read_choice(c, at + HEADER, "'header'");
  options.names = read_strings(c, at + NAMES, "'names'", "name", 1);
  options.columns = read_strings(c, at + COLUMNS, "'columns'", "name", 1);
  options.gaps = read_strings(c, at + GAPS, "'gaps'", "mark", 0);
  read_column_types(c, at + TYPES, at + FORMATS, &options);
  return options;
}

void add_csv_column(Context *c, Device *device, int position, const CsvColumn *column, int64_t rows) {
  lua_pushstring(c->L, column->name);
  lua_pushvalue(c->L, -1);
  lua_rawseti(c->L, -3, position);
  push_upload(c, device, &(HostArray){column->type.dtype, column->kind, rows, .elements = column->elements});
  lua_rawset(c->L, -3);
}

typedef struct {
  CsvReader csv;
  Worker worker; // codes the text of a long file while the other columns are uploaded
  size_t growth; // of the labels, which the collector must know of
} WholeFile;

static int close_whole_file(lua_State *L) {
  WholeFile *file = lua_touserdata(L, 1);
  if (file->worker.work) {
    worker_stop(&file->worker);
    monitor_destroy(&file->worker.monitor);
    file->worker.work = NULL;
  }
  csv_close(&file->csv);
  return 0;
}

static Status code_text(void *data) {
  WholeFile *file = data;
  Status status = csv_code_text(&file->csv);
  file->growth = labels_take_growth();
  csv_source_close(&file->csv.source);
  return status;
}

// Host memory is given up as the arrays take theirs.
static void add_csv_columns(Context *c, Device *device, CsvReader *csv, bool text) {
  for (int i = 0; i < csv->kept_count; i++) {
    CsvColumn *column = &csv->columns[csv->kept[i]];
    if ((column->type.content == CONTENT_TEXT) != text) continue;
    add_csv_column(c, device, i + 1, column, csv->rows);
    free(column->elements);
    column->elements = NULL;
  }
}

static int read_csv(lua_State *L) {
  enum { LONG_ROWS = 1 << 16 };
  Context c = enter(L, 2);
  const char *path = check_string(&c, 1, "the path");
  CsvOptions options = read_csv_options(&c, 2);
  Device *device = current_device(&c);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  WholeFile *file = push_owner(L, sizeof *file, close_whole_file);
  check_status(&c, csv_open(path, &options, &file->csv));
  check_status(&c, csv_read_values(&file->csv, INT64_MAX));
  if (file->csv.rows >= LONG_ROWS) {
    monitor_init(&file->worker.monitor);
    file->csv.source.input.interrupt = &file->worker.stop;
    worker_start(&file->worker, code_text, file);
  } else {
    check_status(&c, code_text(file));
  }
  push_column_table(L, file->csv.kept_count);
  add_csv_columns(&c, device, &file->csv, false);
  if (file->worker.work) check_status(&c, worker_wait(&file->worker, c.state->waiter));
  c.state->fresh_bytes += file->growth;
  add_csv_columns(&c, device, &file->csv, true);
  return 1;
}

// ---- Writing ----

CsvPart *push_csv_parts(Context *c, int table, int *width, int64_t *rows) {
  lua_State *L = c->L;
  size_t count = lua_rawlen(L, table);
  if (count == 0) raise_error(c, "the table has no columns");
  if (count > CSV_MAX_COLUMNS) raise_error(c, "%zu columns are more than the limit of %d", count, CSV_MAX_COLUMNS);
  *width = (int)count;
  CsvPart *parts = push_scratch(c, count * sizeof *parts);
  lua_newtable(L); // keeps the columns' memory alive
  int keeper = lua_gettop(L);
  for (int i = 0; i < *width; i++, lua_settop(L, keeper)) {
    String name;
    lua_rawgeti(L, table, i + 1);
    name.text = lua_tolstring(L, -1, &name.length);
    lua_rawget(L, table);
    HostArray host = push_download(c, check_handle(c, keeper + 1, "a column"));
    lua_rawseti(L, keeper, i + 1);
    parts[i] = (CsvPart){name, host.type, host.kind, host.elements};
    *rows = host.length;
  }
  return parts;
}

static int write_csv(lua_State *L) {
  Context c = enter(L, 3);
  const char *path = check_string(&c, 1, "the path");
  const Zone *zone = read_zone(&c, 3);
  convert_table(&c, 2, "the second argument");
  int count = 0;
  int64_t rows = 0;
  const CsvPart *parts = push_csv_parts(&c, 2, &count, &rows);
  CsvWriter writer;
  Status status = csv_writer_open(path, c.call.cancelled, parts, count, &writer);
  writer.zone = zone;
  writer.share = cpu_share;
  if (!status) status = csv_write(&writer, parts, rows);
  if (!status) status = csv_writer_publish(&writer);
  csv_writer_close(&writer);
  check_status(&c, status);
  return 0;
}

void open_csv_files(lua_State *L) {
  add_functions(L, (const Function[]){{"read_csv", read_csv, 0}, {"write_csv", write_csv, 0}, {0}});
}
