#include "base/measures.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static _Atomic uint64_t counters[COUNTER_COUNT];

void counter_bump(Counter counter) { atomic_fetch_add_explicit(&counters[counter], 1, memory_order_relaxed); }

uint64_t counter_read(Counter counter) { return atomic_load_explicit(&counters[counter], memory_order_relaxed); }

// The file holds a number, or a word for no limit.
static size_t capped_by_file(size_t bytes, const char *path) {
  FILE *file = fopen(path, "re");
  if (!file) return bytes;
  char line[32];
  size_t limit = fgets(line, sizeof line, file) ? strtoull(line, NULL, 10) : 0;
  (void)fclose(file);
  return limit && limit < bytes ? limit : bytes;
}

size_t host_memory_bytes(void) {
  static atomic_size_t known;
  if (known) return known;
  size_t bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
  struct rlimit limit;
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < bytes) bytes = limit.rlim_cur;
  // A container's share, under either version of control groups.
  bytes = capped_by_file(bytes, "/sys/fs/cgroup/memory.max");
  known = capped_by_file(bytes, "/sys/fs/cgroup/memory/memory.limit_in_bytes");
  return known;
}
