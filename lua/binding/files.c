// gpu.load, gpu.save and gpu.read_csv.
#include <inttypes.h>
#include <string.h>

#include "binding/arguments.h"
#include "binding/parts.h"
#include "io/csv.h"
#include "io/npy.h"

// Pushes zeroed memory for what core/io fills in. `release` runs when the call returns or raises, and may run again.
static void *push_owner(lua_State *L, size_t bytes, lua_CFunction release) {
  void *owner = memset(lua_newuserdatauv(L, bytes, 0), 0, bytes);
  lua_createtable(L, 0, 2);
  luaL_setfuncs(L, (const luaL_Reg[]){{"__close", release}, {"__gc", release}, {NULL, NULL}}, 0);
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return owner;
}

static int release_npy(lua_State *L) {
  npy_free(lua_touserdata(L, 1));
  return 0;
}

static int release_csv(lua_State *L) {
  csv_free(lua_touserdata(L, 1));
  return 0;
}

static int load(lua_State *L) {
  Context c = enter(L, 1);
  const char *path = check_string(&c, 1, "the path");
  Device *device = current_device(&c);
  NpyArray *array = push_owner(L, sizeof *array, release_npy);
  // Not RUN, here or for CSV: a pipe cannot be read twice.
  check_status(&c, npy_load(path, array));
  push_elements(&c, device, array->dtype, shape_length(&array->shape), array->elements);
  if (array->shape.rank != 1) {
    lua_createtable(L, array->shape.rank, 0);
    for (int axis = 0; axis < array->shape.rank; axis++) {
      lua_pushinteger(L, array->shape.extents[axis]);
      lua_rawseti(L, -2, axis + 1);
    }
    set_shape(&c);
  }
  return 1;
}

static Shape check_shape(Context *c, int index, int64_t length) {
  if (!given(c, index)) return (Shape){1, {length}};
  if (!lua_istable(c->L, index)) raise_expected(c, index, "'shape'", "a list of lengths");
  if (lua_rawlen(c->L, index) > MAX_RANK) raise_error(c, "'shape' has more than %d dimensions", MAX_RANK);
  Shape shape = {.rank = (int)lua_rawlen(c->L, index)};
  for (int axis = 0; axis < shape.rank; axis++) {
    lua_rawgeti(c->L, index, axis + 1);
    shape.extents[axis] = check_count(c, lua_gettop(c->L), "a length in 'shape'");
    lua_pop(c->L, 1);
    if (shape.extents[axis] > MAX_LENGTH) raise_error(c, "a length in 'shape' is over the limit of 2^48");
  }
  int64_t held = shape_length(&shape);
  if (held > MAX_LENGTH) raise_error(c, "'shape' holds more elements than the limit of 2^48");
  if (held != length) raise_error(c, "'shape' holds %" PRId64 " elements, but the array has %" PRId64, held, length);
  return shape;
}

static int save(lua_State *L) {
  Context c = enter(L, 3);
  const char *path = check_string(&c, 1, "the path");
  int shape = read_options(&c, 3, (const char *const[]){"shape", NULL});
  Handle *x = check_array_or_text(&c, 2, "the array");
  if (x->text) raise_error(&c, "text cannot be saved as .npy; x:cast(\"i32\") gives its codes");
  if (!given(&c, shape)) {
    lua_getiuservalue(L, 2, HANDLE_SHAPE);
    lua_replace(L, shape);
  }
  NpyArray array = {.dtype = x->dtype, .shape = check_shape(&c, shape, x->length)};
  array.elements = push_download(&c, x);
  check_status(&c, npy_save(path, &array));
  return 0;
}

// The names stay alive as keys of the table at that index.
static void read_types(Context *c, int index, CsvOptions *options) {
  lua_State *L = c->L;
  if (!given(c, index)) return;
  if (!lua_istable(L, index)) raise_expected(c, index, "'types'", "a table from column names to types");
  size_t count = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) count++;
  TypeChoice *types = push_scratch(c, count * sizeof *types);
  options->types = types;
  int key = lua_gettop(L) + 1;
  for (lua_pushnil(L); options->type_count < count && lua_next(L, index); lua_pop(L, 1)) {
    const char *column = check_string(c, key, "a key of 'types'"),
               *name = check_string(c, key + 1, "a type in 'types'");
    ColumnType type = column_type_named(name);
    if (!type.content)
      raise_error(c, "unknown type '%s' for column '%s'; use one such as \"f64\", or \"text\" or \"date\"", name,
                  column);
    types[options->type_count++] = (TypeChoice){column, type};
  }
}

static CsvOptions read_csv_options(Context *c, int index) {
  enum { TYPES, HEADER, FIRST_UNSUPPORTED };
  static const char *const names[] = {"types", "header", "sep",     "decimal", "dayfirst",
                                      "skip",  "names",  "columns", NULL};
  int first = read_options(c, index, names);
  for (int option = FIRST_UNSUPPORTED; names[option]; option++)
    if (given(c, first + option)) raise_unsupported(c, lua_pushfstring(c->L, "the option '%s'", names[option]));
  CsvOptions options = {.has_header = optional_flag(c, first + HEADER, "'header'")};
  if (given(c, first + HEADER) && !options.has_header) raise_unsupported(c, "header = false");
  read_types(c, first + TYPES, &options);
  return options;
}

static void push_labels(lua_State *L, const Labels *labels) {
  lua_createtable(L, labels->count, 0);
  for (int32_t i = 0; i < labels->count; i++) {
    lua_pushlstring(L, labels->list[i]->text, labels->list[i]->length);
    lua_rawseti(L, -2, i + 1);
  }
}

static int read_csv(lua_State *L) {
  Context c = enter(L, 2);
  const char *path = check_string(&c, 1, "the path");
  CsvOptions options = read_csv_options(&c, 2);
  Device *device = current_device(&c);
  CsvTable *table = push_owner(L, sizeof *table, release_csv);
  check_status(&c, csv_read(path, &options, table));
  push_labels(L, &table->names);
  int result = lua_gettop(L);
  for (int32_t i = 0; i < table->names.count; i++) {
    Column *column = &table->columns[i];
    lua_rawgeti(L, result, i + 1);
    push_elements(&c, device, column->type.dtype, table->rows, column->elements);
    to_handle(&c, -1)->date = column->type.content == CONTENT_DATES;
    if (column->type.content == CONTENT_TEXT) {
      push_labels(L, &column->labels);
      set_labels(&c);
    }
    lua_rawset(L, result);
    column_free(column);
  }
  return 1;
}

void open_files(lua_State *L) {
  add_functions(L, (const Function[]){{"load", load, 0}, {"save", save, 0}, {"read_csv", read_csv, 0}, {0}});
}
