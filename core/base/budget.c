#include "base/budget.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

struct Budget {
  size_t limit;
  atomic_size_t held; // the bytes, and 1 until it is closed, so that this also counts references
};

_Thread_local Budget *thread_budget;

Budget *budget_create(size_t limit) {
  Budget *budget = malloc(sizeof *budget);
  if (budget) *budget = (Budget){limit, 1};
  return budget;
}

void budget_close(Budget *budget) { budget_refund(budget, 1); }

static Budget common = {SIZE_MAX, 1};

Budget *budget_or_common(Budget *budget) { return budget ? budget : &common; }

size_t budget_held(const Budget *budget) { return budget->held - 1; }

static size_t room_beside(const Budget *budget, size_t held) {
  return budget->limit >= held ? budget->limit - (held - 1) : 0;
}

size_t budget_room(const Budget *budget) { return budget ? room_beside(budget, budget->held) : SIZE_MAX; }

size_t budget_limit(const Budget *budget) { return budget ? budget->limit : SIZE_MAX; }

Status budget_charge(Budget *budget, size_t bytes) {
  if (!budget) return STATUS_OK;
  size_t held = budget->held;
  while (bytes <= room_beside(budget, held))
    if (atomic_compare_exchange_weak(&budget->held, &held, held + bytes)) return STATUS_OK;
  return FAIL(STATUS_OUT_OF_MEMORY,
              "out of memory: %zu bytes wanted, %zu in use, and the host's limit_bytes for this script is %zu", bytes,
              held - 1, budget->limit);
}

void budget_overdraw(Budget *budget, size_t bytes) {
  if (budget) budget->held += bytes;
}

void budget_refund(Budget *budget, size_t bytes) {
  if (budget && bytes && atomic_fetch_sub(&budget->held, bytes) == bytes && budget != &common) free(budget);
}

typedef struct {
  _Alignas(max_align_t) Budget *budget;
  size_t bytes;
} Receipt;

void *budget_malloc(size_t bytes) {
  Receipt paid = {budget_or_common(thread_budget), sizeof paid + bytes};
  if (budget_charge(paid.budget, paid.bytes)) return NULL;
  Receipt *receipt = bytes < SIZE_MAX / 2 ? malloc(sizeof paid + bytes) : NULL;
  if (!receipt) {
    budget_refund(paid.budget, paid.bytes);
    (void)FAIL_HOST_MEMORY();
    return NULL;
  }
  *receipt = paid;
  return receipt + 1;
}

void budget_free(void *memory) {
  if (!memory) return;
  Receipt *receipt = (Receipt *)memory - 1;
  budget_refund(receipt->budget, receipt->bytes);
  free(receipt);
}
