// A hash table of integers.
#pragma once

#include "array/operation.h"

// Which slot a key gets may differ from run to run.
typedef struct {
  Expr *slots;   // of each element, in memory, in a narrow unsigned type. Equal keys, and no others, share one
  int64_t count; // of the different keys

  Expr *table; // its length is the number of slots
  uint64_t multiplier;
} HashedKeys;

// Of at least one integer; those of up to 4 bytes are quicker. Gives no slots if over about `most` of them differ, or
// if memory lacks. Waits.
HashedKeys hash_slots(Operation *o, Expr *keys, int64_t most);
// The slots of other keys of that type, or NULL if memory lacks. A key that the table lacks gets a slot that none of
// its keys has, which is SLOT_OF_NONE unless the key is 0.
Expr *hash_find(Operation *o, const HashedKeys *hashed, Expr *keys);
