// The size of a hash table must suit a number of keys that is not known. A small one is tried first. If that fills, a
// sweep counts the keys whose hash passes a sieve, which unlike a sample of the rows is as good for any skew or order.
#include "ops/hashing.h"

#include <math.h>

#include "base/integers.h"

enum {
  SMALL_EXTENT = 2048,
  MOST_IN_SMALL = 1400,
  SHORT_LENGTH = 1 << 16, // up to which room for every element costs less than the count
  SIEVE_BITS = 7,
  MOST_KEYS = 1 << 30, // so that a count leaves its top bit alone
  TRIES = 3,
};

// The keys, as sweeps read them.
static Status pack_keys(Operation *o, Expr *keys, Region *packed) {
  Builder *b = &o->builder;
  if (dtype_size(keys->type) < 4) keys = build_cast(b, keys, DTYPE_U32);
  if (!keys->findable && keys->kind == EXPR_BITCAST) keys = keys->operands[0];
  TRY(b->status);
  return packed_fill(&o->evaluator, keys, keys->length, packed);
}

static Status run_sweep(Evaluator *evaluator, const HashSweep *sweep) {
  Touched read = {(Region[]){sweep->keys, sweep->table}, sweep->inserts ? 1 : 2};
  Touched written = {(Region[]){sweep->slots, sweep->table}, sweep->inserts ? 2 : 1};
  TRY(work_begin(evaluator, read, written));
  Stream *stream = evaluator->stream;
  Buffer *table = sweep->table.buffer;
  Status status = sweep->inserts ? stream_zero(stream, buffer_data(table), buffer_bytes(table)) : STATUS_OK;
  if (!status) status = evaluator_backend(evaluator)->hash(stream, sweep);
  return work_end(evaluator, read, written, status);
}

static Dtype slot_type(int64_t extent) { return extent <= UINT16_MAX ? DTYPE_U16 : DTYPE_U32; }

typedef struct {
  Evaluator *evaluator;
  HashSweep sweep;
  Bits count; // over sweep.most if the sweep did not end
  bool has_zero;
} Hashing;

// A new table, which is half full with that many keys.
static Status fill_table(Hashing *h, int64_t expected, int64_t most, int sieve_bits) {
  Evaluator *evaluator = h->evaluator;
  HashSweep *sweep = &h->sweep;
  int size = dtype_size(sweep->keys.type);
  int64_t extent = (2 * expected + FIRST_SLOT - 1) / FIRST_SLOT * FIRST_SLOT;
  packed_drop(&sweep->table);
  packed_drop(&sweep->slots);
  TRY(packed_create(evaluator, size == 8 ? DTYPE_U64 : DTYPE_U32, extent, &sweep->table));
  if (!sieve_bits) TRY(packed_create(evaluator, slot_type(extent), sweep->keys.end, &sweep->slots));
  // Keys that crowd together under one function are unlikely to under the next.
  sweep->multiplier = (sweep->multiplier | 1) * UINT64_C(0xD6E8FEB86659FD93);
  sweep->most = most;
  sweep->sieve_bits = sieve_bits;
  TRY(run_sweep(evaluator, sweep));
  union {
    uint32_t narrow[FIRST_SLOT];
    uint64_t wide[FIRST_SLOT];
  } head;
  TRY(call_wait_ahead(evaluator->call, evaluator->stream));
  TRY(buffer_download(&head, sweep->table.buffer, 0, (size_t)size * FIRST_SLOT, evaluator->stream));
  h->count = size == 8 ? head.wide[SLOT_COUNT] : head.narrow[SLOT_COUNT];
  h->has_zero = size == 8 ? head.wide[SLOT_HAS_ZERO] : head.narrow[SLOT_HAS_ZERO];
  return STATUS_OK;
}

static bool is_complete(const Hashing *h) { return h->count <= (Bits)h->sweep.most; }

// What a random count with that mean, or the mean of such a count, hardly ever exceeds.
static int64_t with_margin(int64_t count) { return count + (int64_t)(3 * sqrt((double)count)) + FIRST_SLOT; }

// Leaves a complete table and its slots, unless the keys are too many.
static Status find_size(Hashing *h, int64_t most) {
  int64_t length = h->sweep.keys.end, expected = length + FIRST_SLOT;
  TRY(fill_table(h, SMALL_EXTENT / 2, lesser(most, MOST_IN_SMALL), 0));
  if (is_complete(h) || most <= MOST_IN_SMALL) return STATUS_OK;
  if (length > SHORT_LENGTH) {
    int64_t passing = with_margin(lesser(most, length) >> SIEVE_BITS);
    TRY(fill_table(h, 2 * passing, most < length ? passing : 3 * passing, SIEVE_BITS));
    if (!is_complete(h)) return STATUS_OK;
    expected = lesser(expected, with_margin((int64_t)h->count) << SIEVE_BITS);
  }
  for (int tries = 0; tries < TRIES && expected <= MOST_KEYS / 2 * 3; tries++, expected *= 2) {
    int64_t room = expected / 2 * 3;
    TRY(fill_table(h, expected, lesser(most, lesser(room, INT32_MAX)), 0));
    if (is_complete(h) || most <= room) return STATUS_OK;
  }
  h->count = UINT64_MAX;
  return STATUS_OK;
}

HashedKeys hash_slots(Operation *o, Expr *keys, int64_t most) {
  Builder *b = &o->builder;
  Hashing h = {&o->evaluator, .sweep.inserts = true};
  HashSweep *sweep = &h.sweep;
  HashedKeys hashed = {0};
  Status status = pack_keys(o, keys, &sweep->keys);
  if (!status) status = find_size(&h, lesser(most, MOST_KEYS));
  if (method_succeeds(o, status) && is_complete(&h))
    hashed = (HashedKeys){build_packed(b, &sweep->slots), (int64_t)h.count + h.has_zero, build_packed(b, &sweep->table),
                          sweep->multiplier};
  packed_drop(&sweep->keys);
  packed_drop(&sweep->table);
  packed_drop(&sweep->slots);
  return b->status ? (HashedKeys){0} : hashed;
}

Expr *hash_find(Operation *o, const HashedKeys *hashed, Expr *keys) {
  HashSweep sweep = {.table = hashed->table->load.region, .multiplier = hashed->multiplier};
  Status status = pack_keys(o, keys, &sweep.keys);
  if (!status) status = packed_create(&o->evaluator, hashed->slots->type, keys->length, &sweep.slots);
  if (!status) status = run_sweep(&o->evaluator, &sweep);
  Expr *found = method_succeeds(o, status) ? build_packed(&o->builder, &sweep.slots) : NULL;
  packed_drop(&sweep.keys);
  packed_drop(&sweep.slots);
  return found;
}
