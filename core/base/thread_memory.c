#include "base/thread_memory.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

static pthread_key_t keys[THREAD_MEMORY_COUNT];
static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool keys_exist;

static void create_keys(void) {
  for (int use = 0; use < THREAD_MEMORY_COUNT; use++)
    if (pthread_key_create(&keys[use], free)) return;
  keys_exist = true;
}

void *thread_memory(ThreadMemory use, size_t bytes) {
  pthread_once(&once, create_keys);
  if (!keys_exist) return NULL;
  void *memory = pthread_getspecific(keys[use]);
  if (memory) return memory;
  memory = malloc(bytes);
  if (!pthread_setspecific(keys[use], memory)) return memory;
  free(memory);
  return NULL;
}
