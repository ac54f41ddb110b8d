#include "cpu/compact.h"

#include <string.h>

#include "cpu/formulas.h"

// Where fewer than one element in this many is kept, searching for each is quicker than moving them all.
enum { SPARSE = 32 };

typedef void PackLoop(void *out, const void *in, const uint8_t *guard, int64_t n, int64_t kept);

// An element that is dropped is overwritten by the next, which spares a branch. Stopping at the last that is kept
// leaves the next block's place alone.
#define PACK(size, T)                                                                                          \
  static void pack_##size(void *restrict out, const void *in, const uint8_t *guard, int64_t n, int64_t kept) { \
    bool sparse = kept < n / SPARSE;                                                                           \
    for (int64_t i = 0, packed = 0; packed < kept; i++) {                                                      \
      if (sparse) i = (const uint8_t *)memchr(guard + i, 1, n - i) - guard;                                    \
      ((T *)out)[packed] = ((const T *)in)[i];                                                                 \
      packed += guard[i];                                                                                      \
    }                                                                                                          \
  }
EACH_SIZE(PACK)

#define PACK_ENTRY(size, T) [size] = pack_##size,
static PackLoop *const pack_loops[SIZE_LIMIT] = {EACH_SIZE(PACK_ENTRY)};

typedef struct {
  Compactor *compactor;
  int64_t kept, place;
} Claim;

static void trade_count_for_place(void *data) {
  Claim *claim = data;
  claim->place = claim->compactor->kept;
  claim->compactor->kept += claim->kept;
}

void compactor_add(Compactor *compactor, const Frame *frame, Block block, const Value *values, const Strand *outputs,
                   int count) {
  const uint8_t *guard = frame->values[compactor->guard];
  uint32_t kept = 0;
  for (int64_t i = 0; i < block.count; i++) kept += guard[i];
  Claim claim = {compactor, kept, 0};
  turns_take(&compactor->turns, block.chunk, trade_count_for_place, &claim);
  for (int k = 0; k < count; k++)
    pack_loops[outputs[k].size](strand_address(&outputs[k], claim.place), frame->values[values[k]], guard, block.count,
                                kept);
}
