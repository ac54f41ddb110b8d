#include "task/trail.h"

enum { SHOWN_AT_EACH_END = 4 };

static void push_step(lua_State *L, const Trail *step) {
  int key_type = step->key ? lua_type(L, step->key) : LUA_TNONE;
  if (step->name || key_type == LUA_TSTRING) {
    lua_pushfstring(L, "%s '%s'", step->noun, step->name ? step->name : lua_tostring(L, step->key));
  } else if (key_type == LUA_TNUMBER) {
    lua_pushvalue(L, step->key);
    lua_pushfstring(L, "%s [%s]", step->noun, lua_tostring(L, -1));
    lua_remove(L, -2);
  } else if (step->key) {
    lua_pushfstring(L, "%s [a %s]", step->noun, lua_typename(L, key_type));
  } else {
    lua_pushfstring(L, step->position ? "%s %d" : "%s", step->noun, step->position);
  }
}

void refuse_to_cross(Context *c, const char *what, const Trail *trail) {
  lua_State *L = c->L;
  int length = 0;
  for (const Trail *step = trail; step; step = step->outer) length++;
  lua_pushliteral(L, "");
  for (int i = 0; trail; i++, trail = trail->outer) {
    bool shown = i < SHOWN_AT_EACH_END || i >= length - SHOWN_AT_EACH_END;
    if (!shown && i != SHOWN_AT_EACH_END) continue;
    push_step(L, shown ? trail : &(Trail){.noun = "..."});
    lua_pushstring(L, i ? ", " : "");
    lua_rotate(L, -3, -1);
    lua_concat(L, 3);
  }
  raise_error(c, "%s cannot cross to another thread (found in %s)", what, lua_tostring(L, -1));
}
