// Arithmetic on lengths and counts.
#pragma once

#include <stdint.h>

static inline int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t count_pieces(int64_t length, int64_t piece) { return (length + piece - 1) / piece; }

// Up to the highest that is set.
static inline int bit_width(uint64_t bits) { return bits ? 64 - __builtin_clzll(bits) : 0; }
// The fewest bits that tell that many things apart.
static inline int bits_for(int64_t count) { return count > 1 ? bit_width((uint64_t)count - 1) : 0; }
