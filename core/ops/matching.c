// Matching the rows of two tables. The shorter side is studied and the longer only probed, so only the first needs a
// mask: a probing key that nothing equals just gets a code that no valid row of the other side has.
#include "ops/hashing.h"
#include "ops/join.h"
#include "ops/order.h"
#include "ops/parts.h"

enum { STUDIED, PROBING };

// Integers of one type that stand for the keys.
typedef struct {
  Expr *sides[2];
  Bits least, span; // the studied ones lie from least to least + span, in the arithmetic of u64
  bool is_closed;   // so do the probing ones, and least is 0
  Bits none;        // if closed, a code that no valid studied row has
} Codes;

typedef struct {
  Operation *o;
  Expr *valid; // the studied rows that can match, or NULL for all
  bool looks;  // at the range of the keys, and at how a hash table fills
  Bits dense;  // below this span, a slot for every code costs less than hashing
} Matcher;

// -0 is the only float that equals one with other bits.
static Expr *float_bits(Builder *b, Expr *x) {
  Expr *bits = build_bitcast(b, x, dtype_unsigned(x->type));
  return build_select(b, apply_integer(b, OP_EQ, x, 0), build_integer(b, bits->type, 0), bits);
}

static void find_range(Matcher *m, Codes *codes) {
  Builder *b = &m->o->builder;
  Expr *x = codes->sides[STUDIED];
  Dtype wide = dtype_category(x->type) == CATEGORY_SIGNED ? DTYPE_I64 : DTYPE_U64;
  if (!m->looks) {
    codes->span = dtype_highest(dtype_unsigned(x->type));
    codes->least = wide == DTYPE_I64 ? ~(codes->span >> 1) : 0;
    return;
  }
  x = build_cast(b, x, wide);
  Expr *columns[2] = {build_select(b, m->valid, x, build_constant(b, wide, dtype_highest(wide))),
                      build_select(b, m->valid, x, build_constant(b, wide, dtype_lowest(wide)))};
  Bits found[2];
  operation_reduce(m->o, (Operator[]){OP_MIN, OP_MAX}, columns, 2, found);
  // With no valid row, this wraps round to 1.
  codes->least = found[0];
  codes->span = found[1] - found[0];
}

static Codes encode_column(Matcher *m, Term studied, Term probing) {
  Builder *b = &m->o->builder;
  Dtype type = probing.expr->type == DTYPE_BOOL ? DTYPE_U8 : probing.expr->type;
  studied.expr = operation_store(m->o, studied.expr);
  Codes codes = {.sides = {build_cast(b, studied.expr, type), build_cast(b, probing.expr, type)}};
  // Comparisons are exact, so this rejects NaN and whatever the cast changed.
  if (studied.expr->type != type || dtype_is_float(type))
    m->valid =
        build_both(b, m->valid, typed_apply(b, OP_EQ, term_of(codes.sides[STUDIED]), term_of(studied.expr), NULL));
  if (studied.kind.gaps) m->valid = build_unless(b, m->valid, kinds_missing(b, studied));
  if (dtype_is_float(type)) {
    for (int side = 0; side < 2; side++) codes.sides[side] = float_bits(b, codes.sides[side]);
    codes.span = dtype_highest(codes.sides[STUDIED]->type);
  } else if (studied.kind.name == KIND_TEXT) {
    codes.span = (Bits)studied.kind.labels.count;
  } else {
    find_range(m, &codes);
  }
  return codes;
}

// All that is out of range gets one code more.
static Codes close_range(Builder *b, Codes codes) {
  if (codes.is_closed) return codes;
  Bits none = codes.span + 1;
  for (int side = 0; side < 2; side++) {
    Expr *offsets = apply_bits(b, OP_SUB, build_cast(b, codes.sides[side], DTYPE_U64), codes.least);
    codes.sides[side] = apply_bits(b, OP_MIN, offsets, none);
  }
  return (Codes){{codes.sides[0], codes.sides[1]}, 0, none, true, none};
}

// Takes no memory for the probing side, and any number of keys.
static Codes rank_by_search(Operation *o, Codes codes) {
  Builder *b = &o->builder;
  Expr *studied = codes.sides[STUDIED];
  Expr *sorted = operation_gather(o, studied, sort_order(o, &(Term){.expr = studied}, 1, NULL));
  int64_t none = studied->length;
  for (int side = 0; side < 2; side++) {
    Expr *place = build_search(b, sorted, codes.sides[side], false, build_integer(b, DTYPE_I64, 0),
                               build_integer(b, DTYPE_I64, none - 1));
    Expr *found = build_apply(b, OP_EQ, build_take(b, sorted, place, NULL, NULL), codes.sides[side]);
    place = build_cast(b, build_select(b, found, place, build_integer(b, DTYPE_I64, none)), index_type(none));
    codes.sides[side] = build_result(b, place, place->length);
  }
  return (Codes){{codes.sides[0], codes.sides[1]}, 0, (Bits)none, true, (Bits)none};
}

// Closed codes, of which there are not many more than rows.
static Codes make_dense(const Matcher *m, Codes codes) {
  Operation *o = m->o;
  if (codes.span < m->dense) return close_range(&o->builder, codes);
  for (int side = 0; codes.is_closed && codes.span <= UINT32_MAX && side < 2; side++)
    codes.sides[side] = build_cast(&o->builder, codes.sides[side], DTYPE_U32);
  if (!m->looks) return rank_by_search(o, codes);
  const Expr *before = o->builder.last;
  HashedKeys hashed = hash_slots(o, codes.sides[STUDIED], INT64_MAX);
  Expr *found = hashed.slots ? hash_find(o, &hashed, codes.sides[PROBING]) : NULL;
  if (!found) return rank_by_search(o, codes);
  codes = (Codes){{hashed.slots, found}, 0, (Bits)hashed.table->length - 1, true, SLOT_OF_NONE};
  // The table is the largest part, and is needed no more.
  builder_trim(&o->builder, before, codes.sides, 2);
  return codes;
}

// Whether one word holds both, once they are closed.
static bool fit_together(const Codes pair[2]) {
  Bits product;
  return pair[0].span < INT64_MAX && pair[1].span < INT64_MAX &&
         !__builtin_mul_overflow(pair[0].span + 2, pair[1].span + 2, &product);
}

// As the two digits of a number.
static Codes pack(const Matcher *m, Codes pair[2]) {
  Builder *b = &m->o->builder;
  int wider = pair[1].span > pair[0].span;
  for (int k = 0; k < 2 && !fit_together(pair); k++) pair[wider ^ k] = make_dense(m, pair[wider ^ k]);
  if (!fit_together(pair)) REFUSE(m->o, "both sides have too many rows for keys of several columns");
  Codes high = close_range(b, pair[0]), low = close_range(b, pair[1]);
  Bits radix = low.span + 1;
  for (int side = 0; side < 2; side++) {
    Expr *shifted = apply_bits(b, OP_MUL, build_cast(b, high.sides[side], DTYPE_U64), radix);
    low.sides[side] = build_apply(b, OP_ADD, shifted, build_cast(b, low.sides[side], DTYPE_U64));
  }
  low.span += high.span * radix;
  return low;
}

Matching match_rows(Operation *o, const Term (*pairs)[2], int count, bool looks) {
  enum { CACHED_SLOTS = 1 << 22 };
  Builder *b = &o->builder;
  int studied = pairs[0][RIGHT].expr->length <= pairs[0][LEFT].expr->length ? RIGHT : LEFT;
  int64_t shorter = pairs[0][studied].expr->length, longer = pairs[0][!studied].expr->length;
  Matcher m = {o, .looks = looks, .dense = (Bits)(4 * shorter + lesser(longer, CACHED_SLOTS))};
  Codes codes = encode_column(&m, pairs[0][studied], pairs[0][!studied]);
  for (int k = 1; k < count; k++)
    codes = pack(&m, (Codes[]){codes, encode_column(&m, pairs[k][studied], pairs[k][!studied])});
  codes = make_dense(&m, codes);
  Matching matching = {.extent = (int64_t)codes.span + 1, .none = (int64_t)codes.none};
  Expr *none = build_constant(b, codes.sides[STUDIED]->type, codes.none);
  matching.slots[studied] = build_select(b, m.valid, codes.sides[STUDIED], none);
  matching.slots[!studied] = codes.sides[PROBING];
  return matching;
}
