#include "binding/runtime/embedded_lua.h"

#include <lualib.h>
#include <stdio.h>
#include <string.h>

#include "binding/runtime/handle.h"

extern const EmbeddedFile lua_files[];

static const char chunk_prefix[] = "=[gpulua] ";

// ---- Globals that work whatever a script has replaced or a host has left out. Opening the base or the string library
// would change the script's state, so they are opened in a state of their own, and their functions, which are plain C,
// are copied from there. ----

// Between the tables on top of the two stacks.
static void copy_functions(lua_State *from, lua_State *to) {
  for (lua_pushnil(from); lua_next(from, -2); lua_pop(from, 1)) {
    if (!lua_iscfunction(from, -1)) continue;
    lua_pushcfunction(to, lua_tocfunction(from, -1));
    lua_setfield(to, -2, lua_tostring(from, -2));
  }
}

static void open_library(lua_State *L, lua_CFunction open) {
  lua_pushcfunction(L, open);
  lua_call(L, 0, 1);
}

static int open_donor(lua_State *donor) {
  open_library(donor, luaopen_string);
  open_library(donor, luaopen_base);
  return 2;
}

static int build_globals(lua_State *L) {
  static const luaL_Reg harmless[] = {{"math", luaopen_math}, {"table", luaopen_table}, {"utf8", luaopen_utf8}, {0}};
  lua_State *donor = lua_touserdata(L, 1);
  lua_newtable(L);
  copy_functions(donor, L);
  lua_pop(donor, 1);
  lua_newtable(L);
  copy_functions(donor, L);
  lua_setfield(L, -2, "string");
  for (const luaL_Reg *library = harmless; library->name; library++) {
    open_library(L, library->func);
    lua_setfield(L, -2, library->name);
  }
  return 1;
}

static void push_private_globals(lua_State *L) {
  lua_State *donor = luaL_newstate();
  int status = LUA_ERRMEM;
  if (donor) {
    lua_pushcfunction(donor, open_donor);
    status = lua_pcall(donor, 0, 2, 0);
    lua_pushcfunction(L, build_globals);
    lua_pushlightuserdata(L, donor);
    if (status == LUA_OK) status = lua_pcall(L, 1, 1, 0);
    lua_close(donor);
  }
  if (status != LUA_OK) luaL_error(L, "not enough memory");
}

// ---- Modules ----

static int require_for_lua(lua_State *L) {
  require_embedded(L, luaL_checkstring(L, 1));
  return 1;
}

// Lua's own ignores a failure.
static int print_or_raise(lua_State *L) {
  Context c = enter(L, 1);
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  if (fwrite(text, 1, length, stdout) == length && putchar('\n') != EOF && fflush(stdout) == 0) return 0;
  check_not_cancelled(&c);
  raise_error(&c, "cannot write standard output: %m");
}

static void push_globals(lua_State *L) {
  find_state_value(L, STATE_EMBEDDED);
  if (lua_getfield(L, -1, LUA_GNAME) == LUA_TNIL) {
    lua_pop(L, 1);
    push_private_globals(L);
    lua_pushcfunction(L, require_for_lua);
    lua_setfield(L, -2, "require");
    add_functions(L, (const Function[]){{"print", print_or_raise, 0}, {0}});
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, LUA_GNAME);
  }
  lua_remove(L, -2);
}

static void load_embedded(lua_State *L, const char *name) {
  const EmbeddedFile *file = lua_files;
  while (file->name && strcmp(file->name, name) != 0) file++;
  if (!file->name) luaL_error(L, "gpulua has no file %s", name);
  const char *chunk_name = lua_pushfstring(L, "%s%s", chunk_prefix, name);
  if (luaL_loadbufferx(L, file->text, strlen(file->text), chunk_name, "t") != LUA_OK) lua_error(L);
  lua_remove(L, -2);
  push_globals(L);
  lua_setupvalue(L, -2, 1);
}

void require_embedded(lua_State *L, const char *name) {
  find_state_value(L, STATE_EMBEDDED);
  int modules = lua_gettop(L);
  if (lua_getfield(L, modules, name) == LUA_TNIL || lua_tocfunction(L, -1)) {
    if (lua_isnil(L, -1)) load_embedded(L, lua_pushfstring(L, "%s.lua", luaL_gsub(L, name, ".", "/")));
    lua_call(L, 0, 1);
    lua_pushvalue(L, -1);
    lua_setfield(L, modules, name);
  }
  lua_replace(L, modules);
  lua_settop(L, modules);
}

void preload_embedded(lua_State *L, const char *name, lua_CFunction open) {
  find_state_value(L, STATE_EMBEDDED);
  lua_pushcfunction(L, open);
  lua_setfield(L, -2, name);
  lua_pop(L, 1);
}

void share_with_embedded(lua_State *L) {
  int module = lua_gettop(L);
  find_state_value(L, STATE_EMBEDDED);
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, module); lua_rawset(L, -4)) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
  }
  lua_setfield(L, -2, "gpulua");
  lua_pop(L, 1);
}

bool is_embedded(const char *source) { return strncmp(source, chunk_prefix, sizeof chunk_prefix - 1) == 0; }

// ---- Scopes ----

// Temporaries are listed in STATE_TEMPORARIES, the innermost scope's last.
void note_temporary(Context *c) {
  lua_State *L = c->L;
  // A script's finalizer may run in the middle of a scope.
  if (c->state->temporary_scopes == 0 || !is_inside_embedded(L)) return;
  push_state_value(L, STATE_TEMPORARIES);
  lua_pushvalue(L, -2);
  lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  lua_pop(L, 1);
}

// Whether the value on top stands between the list, at 1, and itself.
static bool is_result(lua_State *L) {
  for (int index = lua_gettop(L) - 1; index > 1; index--)
    if (lua_rawequal(L, index, -1)) return true;
  return false;
}

// Results pass to the enclosing scope, if there is one.
static void release_since(Context *c, lua_Integer outer_count) {
  lua_State *L = c->L;
  lua_Integer kept = outer_count;
  for (lua_Integer i = outer_count + 1; lua_rawgeti(L, 1, i) != LUA_TNIL; i++) {
    lua_pushnil(L);
    lua_rawseti(L, 1, i);
    bool stays = is_result(L);
    if (!stays) release_handle(c, lua_touserdata(L, -1));
    if (stays && c->state->temporary_scopes > 0)
      lua_rawseti(L, 1, ++kept);
    else
      lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

int call_scoped(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  push_state_value(L, STATE_TEMPORARIES);
  lua_insert(L, 1);
  lua_Integer outer_count = (lua_Integer)lua_rawlen(L, 1);

  c.state->temporary_scopes++;
  int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 0);
  c.state->temporary_scopes--;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  release_since(&c, outer_count);
  return status == LUA_OK ? lua_gettop(L) - 1 : lua_error(L);
}

int call_embedded(lua_State *L, const char *name, int arguments) {
  enter(L, arguments);
  require_embedded(L, name);
  lua_insert(L, 1);
  return call_scoped(L);
}
