// Atomic updates that the hardware lacks. The source defines update(how, old, value) on the elements' bits, and Update.
#pragma once

DEVICE void update_by_swapping(Update how, char *address, int size, u64 value) {
  if (size == 8) {
    u64 seen = load_relaxed((u64 *)address), expected;
    do {
      expected = seen;
      seen = atomicCAS((u64 *)address, expected, update(how, expected, value));
    } while (seen != expected);
    return;
  }
  // The hardware swaps nothing narrower than an aligned word. The other bytes of the word keep their values, even if
  // other threads write them meanwhile.
  int shift = 8 * (int)((u64)address % 4);
  u32 *word = (u32 *)(address - shift / 8), mask = 0xFFFFFFFFU >> (32 - 8 * size) << shift;
  u32 seen = *(volatile u32 *)word, expected;
  do {
    expected = seen;
    seen = atomicCAS(word, expected, (expected & ~mask) | ((u32)update(how, expected >> shift, value) << shift & mask));
  } while (seen != expected);
}
