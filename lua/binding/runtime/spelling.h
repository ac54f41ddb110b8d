// Names that a script got wrong, and what it may have meant.
#pragma once

#include "binding/runtime/context.h"

// Suggests one of the names, which end with NULL, by meaning or else by spelling. `kind` is a noun, such as "option".
_Noreturn void raise_unknown(Context *c, const char *name, const char *kind, const char *const names[]);
// For the __index of a table of columns.
_Noreturn void raise_unknown_column(Context *c);

// For an __index that has found nothing. It raises if the script is about to call the result, which could only fail, so
// a mere look still gives nil. The table at `members` has the names that there are.
void refuse_unknown_call(Context *c, const char *kind, int members);
// Gives the table on top of the stack such an __index.
void explain_unknown_calls(lua_State *L, bool of_methods);
