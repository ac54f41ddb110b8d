// Arrays as text: tostring and explain. Also "gpulua.formatting": the core's escaper and calendar, for the module's own
// Lua.
#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "binding/runtime/embedded_lua.h"
#include "io/date.h"
#include "io/utf8.h"

// escape(text [, keeps_layout])
static int escape(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  bool keeps_layout = lua_toboolean(L, 2);
  luaL_Buffer safe;
  luaL_buffinit(L, &safe);
  for (size_t at = 0; at < length;) {
    Escaped shown = escape_character(text + at, length - at, keeps_layout);
    luaL_addstring(&safe, shown.text);
    at += shown.size;
  }
  luaL_pushresult(&safe);
  return 1;
}

static int push_first_day(lua_State *L) {
  lua_pushinteger(L, first_day_of_month(luaL_checkinteger(L, 1)));
  return 1;
}

static int push_month(lua_State *L) {
  lua_pushinteger(L, month_of_day(luaL_checkinteger(L, 1)));
  return 1;
}

// dates(x, ...) gives one list of texts for these parts of one array, all in the shortest form that loses nothing.
// A gap, or a date that the calendar lacks, stays a number.
static int spell_dates(lua_State *L) {
  enum { MOST_PARTS = 2 };
  Context c = enter(L, MOST_PARTS);
  HostArray parts[MOST_PARTS] = {0};
  bool has_time = false;
  int shown = 0;
  char text[SPELLING_BYTES];
  for (int k = 0; k < MOST_PARTS && given(&c, k + 1); k++) {
    parts[k] = push_download(&c, check_handle(&c, k + 1, "the array"));
    int64_t scale = ticks_per_second(parts[k].kind.decimals);
    for (const int64_t *ticks = parts[k].elements, *end = ticks + parts[k].length; ticks < end; ticks++) {
      if (!spell_date(*ticks, parts[k].kind.decimals, 0, false, text)) continue;
      has_time = has_time || *ticks % (DAY_SECONDS * scale) != 0;
      if (*ticks % scale != 0 && shown < MAX_DECIMALS)
        shown = parts[k].kind.decimals == MAX_DECIMALS && *ticks % 1000 != 0 ? MAX_DECIMALS : 6;
    }
  }
  lua_newtable(L);
  for (const HostArray *part = parts; part < parts + MOST_PARTS; part++)
    for (int64_t i = 0; i < part->length; i++) {
      int64_t ticks = ((const int64_t *)part->elements)[i];
      size_t length = spell_date(ticks, part->kind.decimals, shown, has_time, text);
      push_scalar(L, length ? scalar_string((String){text, length}) : value_of(DTYPE_I64, part->kind, (Bits)ticks));
      lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
  return 1;
}

static int open_formatting(lua_State *L) {
  static const Function functions[] = {{"escape", escape, 0},
                                       {"first_day_of_month", push_first_day, 0},
                                       {"month_of_day", push_month, 0},
                                       {"dates", spell_dates, 0},
                                       {0}};
  lua_newtable(L);
  add_functions(L, functions);
  return 1;
}

static int to_string(lua_State *L) { return call_embedded(L, "lib.format", 1); }

// Pushes a string if it succeeds. The copy is protected, so that the text is freed whatever happens.
static Status push_explanation(Context *c, Array *array) {
  Text text = {0};
  Status status = array_explain(&c->call, array, &text);
  bool ends_line = text.length > 0 && text.data[text.length - 1] == '\n';
  if (!status && (text.failed || !try_push_string(c->L, (String){text.data, text.length - ends_line})))
    status = FAIL_HOST_MEMORY();
  text_free(&text);
  return status;
}

static int explain(lua_State *L) {
  Context c = enter(L, 1);
  Array *x = check_array(&c, 1, "the input");
  RUN(&c, push_explanation(&c, x));
  return 1;
}

void open_printing(lua_State *L) {
  static const Function methods[] = {{"explain", explain, 0}, {0}};
  preload_embedded(L, "gpulua.formatting", open_formatting);
  add_methods(L, methods);
  add_metamethod(L, "__tostring", &(Function){"tostring", to_string, 0});
}
