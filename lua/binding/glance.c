#include "binding/glance.h"

#include <string.h>

#include "binding/handle.h"
#include "binding/options.h"

// The names stand in the order of their flags.
static unsigned option_flag(const char *name) {
  static const char *const names[] = {SEGMENT_OPTIONS, "window", "carry", "op", "dtype", NULL};
  for (int i = 0; names[i]; i++)
    if (name[0] == names[i][0] && strcmp(name, names[i]) == 0) return 1U << i;
  return 0;
}

// A list is left at its first key, and so costs no more than a table of options.
static void glance_at_table(lua_State *L, int index, Glance *glance) {
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING) {
      glance->text |= lua_rawgeti(L, index, 1) == LUA_TSTRING;
      lua_pop(L, 3);
      return;
    }
    glance->options |= option_flag(lua_tostring(L, -2));
  }
}

void take_glance(Context *c, Glance *glance) {
  *glance = (Glance){.c = c};
  for (int index = 1, count = lua_gettop(c->L); index <= count; index++) {
    int type = lua_type(c->L, index);
    if (type == LUA_TNIL) continue;
    const Handle *handle = type == LUA_TUSERDATA ? to_handle(c, index) : NULL;
    glance->last = index;
    glance->options = 0;
    glance->text |= handle && handle->text;
    glance->date |= handle && handle->date;
    glance->string |= type == LUA_TSTRING;
    glance->starts_with_table |= type == LUA_TTABLE && index == 1;
    if (type == LUA_TTABLE) glance_at_table(c->L, index, glance);
  }
}
