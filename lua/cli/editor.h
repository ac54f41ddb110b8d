// Reading the REPL's lines: through libedit on a terminal, and plainly elsewhere.
#pragma once

#include <lua.h>

typedef enum { LINE_READ, LINE_DROPPED, LINE_END } LineResult;

void editor_open(lua_State *L);
void editor_close(void);
// Pushes the line, without its end, if it is LINE_READ. Ctrl-C drops it.
LineResult editor_read(const char *prompt);
// In cells; very wide unless standard output is a terminal.
int terminal_width(void);
