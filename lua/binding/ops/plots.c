// gpu.plot, which lua/plot draws, and the two places that a chart can go to.
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "binding/runtime/embedded_lua.h"
#include "io/file/output.h"

// NULL if it is empty, too.
static const char *variable(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

// The environment decides, since few hosts call setlocale.
static const char *character_locale(void) {
  static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG", NULL};
  for (int i = 0; names[i]; i++)
    if (variable(names[i])) return variable(names[i]);
  return "C";
}

// terminal() returns, of standard output: its locale's name, whether it takes colours, and its columns and rows if
// they are known.
static int terminal(lua_State *L) {
  const char *kind = variable("TERM");
  lua_pushstring(L, character_locale());
  lua_pushboolean(L, isatty(STDOUT_FILENO) && !variable("NO_COLOR") && !(kind && strcmp(kind, "dumb") == 0));
  struct winsize size;
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return 2;
  lua_pushinteger(L, size.ws_col);
  lua_pushinteger(L, size.ws_row);
  return 4;
}

// replace_file(path, contents)
static int replace_file(lua_State *L) {
  Context c = enter(L, 2);
  if (c.state->without_files) raise_error(&c, "the host does not let scripts use files");
  const char *path = check_string(&c, 1, "file");
  size_t length;
  const char *contents = lua_tolstring(L, 2, &length);
  Output output;
  Status status = output_open(path, c.call.cancelled, &output);
  if (status == STATUS_OK) status = output_write(&output, contents, length);
  if (status == STATUS_OK) status = output_publish(&output);
  output_close(&output);
  check_status(&c, status);
  return 0;
}

static int open_destinations(lua_State *L) {
  static const Function functions[] = {{"terminal", terminal, 0}, {"replace_file", replace_file, 0}, {0}};
  lua_newtable(L);
  add_functions(L, functions);
  return 1;
}

static int plot(lua_State *L) { return call_embedded(L, "plot.call", 2); }

void open_plots(lua_State *L) {
  preload_embedded(L, "plot.destinations", open_destinations);
  add_methods(L, (const Function[]){{"plot", plot, 0}, {0}});
}
