// Reference counts of things that can be found only through a counted reference.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

// True for the last. Its holder is alone, and so is spared the locked instruction, which costs as much as a malloc.
static inline bool drop_reference(atomic_int *references) {
  return atomic_load_explicit(references, memory_order_acquire) == 1 ||
         atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}
