// Host memory, counted, because the system would promise more than it has and kill the process later.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device/cpu_parts.h"

enum { ALIGNMENT = 256, HUGE_PAGE_BYTES = 2 << 20 };

static atomic_size_t allocated_bytes;

// The file holds a number, or a word for no limit.
static size_t capped_by_file(size_t bytes, const char *path) {
  FILE *file = fopen(path, "re");
  if (!file) return bytes;
  char line[32];
  size_t limit = fgets(line, sizeof line, file) ? strtoull(line, NULL, 10) : 0;
  (void)fclose(file);
  return limit && limit < bytes ? limit : bytes;
}

size_t cpu_memory_bytes(void) {
  size_t bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
  // A container's share, under either version of control groups.
  bytes = capped_by_file(bytes, "/sys/fs/cgroup/memory.max");
  return capped_by_file(bytes, "/sys/fs/cgroup/memory/memory.limit_in_bytes");
}

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Only aligned ranges get huge pages, so this maps one page too many and cuts off both ends.
static void *map_huge(size_t bytes) {
  size_t length = round_up(bytes, HUGE_PAGE_BYTES);
  char *mapped = mmap(NULL, length + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  size_t lead = round_up((uintptr_t)mapped, HUGE_PAGE_BYTES) - (uintptr_t)mapped;
  if (lead) munmap(mapped, lead);
  munmap(mapped + lead + length, HUGE_PAGE_BYTES - lead);
  madvise(mapped + lead, bytes, MADV_HUGEPAGE);
  return mapped + lead;
}

Status cpu_allocate(Device *device, size_t bytes, void **memory) {
  size_t before = allocated_bytes;
  do {
    if (bytes > device->memory_bytes - before) return FAIL_HOST_MEMORY();
  } while (!atomic_compare_exchange_weak(&allocated_bytes, &before, before + bytes));
  *memory = bytes >= HUGE_PAGE_BYTES ? map_huge(bytes) : aligned_alloc(ALIGNMENT, round_up(bytes, ALIGNMENT));
  if (*memory) return STATUS_OK;
  allocated_bytes -= bytes;
  return FAIL_HOST_MEMORY();
}

void cpu_free(Device *device, void *memory, size_t bytes) {
  (void)device;
  if (bytes >= HUGE_PAGE_BYTES)
    munmap(memory, round_up(bytes, HUGE_PAGE_BYTES));
  else
    free(memory);
  allocated_bytes -= bytes;
}
