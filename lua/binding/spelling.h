// Names that a script got wrong.
#pragma once

#include "binding/context.h"

// The number of slips between the two. An abbreviation counts as one.
int spelling_distance(const char *typed, const char *known);
// Looks for the string at that index among the names, which end with NULL. If it is not there, the error names the
// nearest one. `kind` is a noun, as in "unknown option".
int find_name(Context *c, int index, const char *kind, const char *const names[]);
