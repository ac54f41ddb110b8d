#include "io/file/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool find_functions(const Library *library) {
  const char *named = getenv(library->variable);
  bool is_named = named && *named;
  void *handle = dlopen(is_named ? named : library->files[0], RTLD_LAZY | RTLD_LOCAL);
  if (!handle && !is_named && library->files[1]) handle = dlopen(library->files[1], RTLD_LAZY | RTLD_LOCAL);
  for (int i = 0; handle && library->names[i]; i++) {
    char symbol[64];
    (void)snprintf(symbol, sizeof symbol, "%s%s", library->prefix, library->names[i]);
    void *function = dlsym(handle, symbol);
    if (!function) return false;
    memcpy((char *)library->functions + i * sizeof function, (const void *)&function, sizeof function);
  }
  return handle;
}

Status library_load(Library *library, const char *name) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  if (!library->is_loaded) library->is_loaded = find_functions(library);
  bool is_loaded = library->is_loaded;
  pthread_mutex_unlock(&lock);
  if (is_loaded) return STATUS_OK;
  return FAIL(STATUS_SYSTEM, "%s: %s; install %s, and set %s to the library's path if it is not found (%s)", name,
              library->need, library->package, library->variable, dlerror());
}
