// The cells of a table of totals.
#pragma once

#include "scalars.cuh"

enum { ADD, MUL, MAX, OR, XOR, COUNT, WIDE }; // as in CellKind

// In shared or global memory.
#define DEFINE_UPDATE(T)                                                  \
  DEVICE void update_##T(T *cell, int kind, T value) {                    \
    if (kind == ADD || kind == COUNT) atomicAdd(cell, value);             \
    if (kind == MAX) atomicMax(cell, value);                              \
    if (kind == OR) atomicOr(cell, value);                                \
    if (kind == XOR) atomicXor(cell, value);                              \
    for (T seen = 0, expected = 1; kind == MUL && seen != expected;) {    \
      expected = seen;                                                    \
      seen = atomicCAS(cell, expected, (expected ^ 1) * (value ^ 1) ^ 1); \
    }                                                                     \
  }
DEFINE_UPDATE(u32)
DEFINE_UPDATE(u64)

DEVICE void add_to_output(char *cells, u64 slot, int kind, int size, Wide total) {
  if (kind == WIDE) {
    u64 *cell = (u64 *)cells + 2 * slot;
    if (total.low) total.high += atomicAdd(cell, total.low) + total.low < total.low;
    if (total.high) atomicAdd(cell + 1, total.high);
  } else if (size == 8) {
    if (total.low) update_u64((u64 *)cells + slot, kind, total.low);
  } else if ((u32)total.low) {
    update_u32((u32 *)cells + slot, kind, (u32)total.low);
  }
}
