// A stable sort of keys, with a payload for each. A back end takes it in steps, each of which reads what the one before
// it wrote.
#pragma once

#include "device/device.h"
#include "expr/region.h"

enum { DIGIT_BITS = 8, DIGIT_VALUES = 1 << DIGIT_BITS };

// How the bits of a key become an unsigned number, its ordered bits. Those of a float first go from sign and magnitude
// to two's complement, which makes 0 of -0 and keeps low zeros.
typedef struct {
  Bits flipped;
  Bits infinity; // 0 for integers
  Bits nan;      // the ordered bits of every NaN
} KeyOrder;

// All regions are packed and apart, and one without a buffer is absent.
typedef struct {
  int64_t length; // at least 1
  int64_t width;  // of the rows, each of which is sorted by itself: the length, or from 2. The last may be shorter
  KeyOrder order;
  Bits varying; // the ordered bits in which keys may differ; not 0
  int step;     // from 0
  // The first step reads keys as they are. If they are wanted, the last gives them back from their ordered bits, or in
  // a short sort as they were.
  Region keys, moved_keys;
  // Of 4 or 8 bytes, and moved only if moved_payloads has a type. If absent, they are the positions, from 0.
  Region payloads, moved_payloads;
  Region scratch; // of bytes; the same for every step
  bool inverts;   // for u8 keys in their own order: moved_payloads instead gets the place of each element, where it was
                  // given
  bool restarts;  // for short rows, of which there are several: positions count from 1 in each
} Sort;

typedef struct {
  int steps;
  size_t scratch_bytes;
  bool spoils; // the last step works in all four regions, so it needs moved keys too
} SortPlan;

typedef struct {
  // Whether such rows take less time to sort than to look at first, whatever their keys.
  bool (*is_short)(const Device *device, int64_t length, int64_t width);
  // Of the regions, this reads only the types.
  SortPlan (*plan)(const Device *device, const Sort *sort);
  Status (*take_step)(Stream *stream, const Sort *sort);
} Sorter;

// Each digit starts at the lowest varying bit that the earlier ones leave.
static inline Bits digits_after(Bits varying, int digits) {
  for (; varying && digits > 0; digits--) varying &= ~((Bits)(DIGIT_VALUES - 1) << __builtin_ctzll(varying));
  return varying;
}

static inline int digit_shift(Bits varying, int digit) { return __builtin_ctzll(digits_after(varying, digit)); }

static inline int count_digits(Bits varying) {
  int digits = 0;
  for (; varying; digits++) varying = digits_after(varying, 1);
  return digits;
}

static inline int64_t sort_row_count(const Sort *sort) { return (sort->length - 1) / sort->width + 1; }

static inline void *sort_data(const Region *region) { return region->buffer ? region_address(region, 0) : NULL; }

static inline int sort_payload_size(const Sort *sort) {
  return sort->moved_payloads.type ? dtype_size(sort->moved_payloads.type) : 0;
}
