#include "base/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *library_bind(void *handle, const char *prefix, const char *const *names, void *functions) {
  for (int i = 0; names[i]; i++) {
    char symbol[64];
    (void)snprintf(symbol, sizeof symbol, "%s%s", prefix, names[i]);
    void *function = dlsym(handle, symbol);
    if (!function) return names[i];
    memcpy((char *)functions + i * sizeof function, (const void *)&function, sizeof function);
  }
  return NULL;
}

void *library_open(const char *file, const char *other) {
  void *handle = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
  return handle || !other ? handle : library_open(other, NULL);
}

static bool find_functions(const Library *library) {
  const char *named = getenv(library->variable);
  void *handle = named && *named ? library_open(named, NULL) : library_open(library->files[0], library->files[1]);
  return handle && !library_bind(handle, library->prefix, library->names, library->functions);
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
