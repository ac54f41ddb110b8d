// Filling a table of functions from a library that was opened at run time.
#pragma once

#include <dlfcn.h>

#define LIBRARY_QUOTE(text) #text
// Quotes the name after expansion, since the toolkit's headers rename functions to their versions.
#define LIBRARY_STRING(name) LIBRARY_QUOTE(name)

// Sets table.name, or else `missing` to the name.
#define LIBRARY_BIND(library, table, name, missing)                                \
  (table).name = (__typeof__((table).name))dlsym((library), LIBRARY_STRING(name)); \
  if (!(table).name) (missing) = LIBRARY_STRING(name);
