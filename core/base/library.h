// Libraries that are loaded at their first use, so that the program starts without them. None is ever unloaded.
#pragma once

#include <stdbool.h>

#include "base/status.h"

// For a list of X(result, name, parameter...): a struct of pointers to the functions, and their names.
#define LIBRARY_POINTER(result, name, ...) result (*name)(__VA_ARGS__);
#define LIBRARY_NAME(result, name, ...) #name,

// The first file that loads, of one or two; else NULL, and dlerror says why.
void *library_open(const char *file, const char *other);
// Fills a struct of pointers, in the order of the names, which end with NULL. Gives the first that is missing, or NULL.
const char *library_bind(void *handle, const char *prefix, const char *const *names, void *functions);

// One that a format of files needs.
typedef struct {
  const char *variable;       // of the environment, which may name the file
  const char *files[2];       // else the first of these that loads
  const char *need, *package; // for the message: what needs it, and where to get it
  const char *prefix, *const *names;
  void *functions;
  bool is_loaded;
} Library;

// `name` is that of the file that needs it.
Status library_load(Library *library, const char *name);
