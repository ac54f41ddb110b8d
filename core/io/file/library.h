// Optional libraries. Each is loaded at its first use, so neither the build nor the program's start needs it.
#pragma once

#include <stdbool.h>

#include "base/status.h"

// For a list of X(result, name, parameter...): a struct of pointers to the functions, and their names.
#define LIBRARY_POINTER(result, name, ...) result (*name)(__VA_ARGS__);
#define LIBRARY_NAME(result, name, ...) #name,

typedef struct {
  const char *variable;       // of the environment, which may name the file
  const char *files[2];       // else the first of these that loads
  const char *need, *package; // for the message: what needs it, and where to get it
  const char *prefix, *const *names;
  void *functions;
  bool is_loaded;
} Library;

// `name` is that of the file that needs it. It is never unloaded.
Status library_load(Library *library, const char *name);
