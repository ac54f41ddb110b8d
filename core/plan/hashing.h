// One sweep of keys through a hash table with open addressing, which gives each key's slot.
#pragma once

#include "expr/region.h"

// A table starts as zeros, which mark free slots. So the key 0 has a slot apart, among some that hold no key.
enum {
  SLOT_OF_ZERO,
  SLOT_OF_NONE, // for a key that is sought in vain
  SLOT_COUNT,   // holds the number of keys but 0, with the top bit set if one found no place
  SLOT_HAS_ZERO,
  FIRST_SLOT,
  FARTHEST_PROBE = 128, // in slots; a key that would have to go further finds no place
};

// All regions are packed.
typedef struct {
  Region keys;  // at least one, of 4 or 8 bytes
  Region table; // of the same size. It starts a buffer, and its length is a multiple of FIRST_SLOT
  Region slots; // of 2 or 4 bytes, or absent
  bool inserts;
  int64_t most;        // the sweep may stop once the table's count is greater
  uint64_t multiplier; // odd; it picks the hash function
  int sieve_bits;      // only keys whose hash starts with that many zeros take part. There are then no slots
} HashSweep;
