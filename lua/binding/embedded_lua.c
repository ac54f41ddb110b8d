#include "binding/embedded_lua.h"

#include <string.h>

#include "base/embedded.h"

extern const EmbeddedFile lua_files[];

static const char chunk_prefix[] = "=[gpulua] ";

void run_embedded(lua_State *L, const char *name) {
  const EmbeddedFile *file = lua_files;
  while (strcmp(file->name, name) != 0) file++;
  const char *chunk_name = lua_pushfstring(L, "%s%s", chunk_prefix, name);
  if (luaL_loadbufferx(L, file->text, strlen(file->text), chunk_name, "t") != LUA_OK) lua_error(L);
  lua_call(L, 0, 1);
  lua_remove(L, -2);
}

bool is_embedded(const char *source) { return strncmp(source, chunk_prefix, sizeof chunk_prefix - 1) == 0; }
