// Keys are surveyed for their range and for the bits in which they differ, and then cut down to those.
#include "ops/keys.h"

#include "ops/parts.h"

static Bits top_bit(Dtype type) { return (Bits)1 << (8 * dtype_size(type) - 1); }

KeyOrder key_order(const KeyCode *code) {
  Dtype type = code->value_type;
  Bits all = dtype_highest(dtype_unsigned(type)), nan = 0;
  Bits sign = dtype_category(type) == CATEGORY_SIGNED || dtype_is_float(type) ? top_bit(type) : 0;
  KeyOrder order = {.flipped = sign ^ (code->descending ? all : 0)};
  if (!dtype_is_float(type)) return order;
  // Every NaN counts as the plainest one, with the sign that puts it last.
  (void)scalar_to_bits(scalar_float(fabs((double)NAN)), type, &nan);
  order.infinity = dtype_highest(type);
  order.nan = ((code->descending ? 0 - nan : nan) ^ order.flipped) & all;
  return order;
}

// Between a float's sign and magnitude and two's complement, either way. It makes 0 of -0, and keeps low zeros.
static Expr *swap_sign_form(Builder *b, Expr *bits) {
  Expr *sign = build_constant(b, bits->type, top_bit(bits->type));
  return build_select(b, build_apply(b, OP_GE, bits, sign), build_apply(b, OP_SUB, sign, bits), bits);
}

static Expr *order_bits(Builder *b, const KeyCode *code, Expr *values) {
  KeyOrder order = key_order(code);
  Expr *bits = build_bitcast(b, values, dtype_unsigned(code->value_type));
  if (!order.infinity) return apply_nonzero(b, OP_XOR, bits, order.flipped);
  return build_select(b, build_apply(b, OP_ISNAN, values, NULL), build_constant(b, bits->type, order.nan),
                      apply_nonzero(b, OP_XOR, swap_sign_form(b, bits), order.flipped));
}

// The bits of the values.
static Expr *restore_bits(Builder *b, const KeyCode *code, Expr *ordered) {
  Expr *bits = apply_nonzero(b, OP_XOR, ordered, key_order(code).flipped);
  return dtype_is_float(code->value_type) ? swap_sign_form(b, bits) : bits;
}

static Dtype narrowest_type(Bits greatest) { return greatest > UINT32_MAX ? DTYPE_U64 : index_type((int64_t)greatest); }

// Keys count either from the bits that all values share, or from the least value, which suits those around zero.
static void choose_base(KeyCode *code, Bits least, Bits greatest, Bits in_all, Bits in_any, bool tight) {
  code->base = in_all;
  if (least == greatest) return;
  code->differing = in_all ^ in_any;
  code->shift = __builtin_ctzll(code->differing);
  code->varying = code->differing >> code->shift;
  Bits span = UINT64_MAX >> __builtin_clzll((greatest - least) >> code->shift);
  if (tight || count_digits(span) < count_digits(code->varying)) {
    code->base = least;
    code->varying = span;
  }
  code->greatest = (greatest - code->base) >> code->shift;
  code->key_type = narrowest_type(code->varying);
}

KeyCode key_code_of_type(Operation *o, Term *values, bool descending) {
  Bits lowered = values->kind.gaps && !descending;
  kinds_unify(o, values, 1, FOR_ORDERING);
  Dtype type = values->expr->type;
  Bits all = dtype_highest(dtype_unsigned(type));
  return (KeyCode){type, dtype_unsigned(type), descending, lowered, .greatest = all, all, all, dtype_is_float(type)};
}

bool key_code_is_known(const Term *values, bool descending) {
  return facts_know(values->facts, FACT_KEY_SURVEY + (descending + 1) * KEY_SURVEY_WORDS - 1);
}

KeyCode key_code(Operation *o, Term *values, bool descending, bool tight, Riders *riders) {
  enum { LEAST, GREATEST, IN_ALL, IN_ANY, LOST };
  Builder *b = &o->builder;
  Facts *facts = values->facts;
  int further = riders ? riders->count : 0;
  Bits lowered = key_code_of_type(o, values, descending).lowered;
  Expr *x = apply_nonzero(b, OP_SUB, values->expr, lowered);
  KeyCode code = {x->type, DTYPE_U8, descending, .lowered = lowered};
  Bits found[MAX_COLUMNS] = {0};
  int first = FACT_KEY_SURVEY + descending * KEY_SURVEY_WORDS, known = 0;
  // Riders need the pass, even if another thread has just learnt the rest.
  while (!further && known < KEY_SURVEY_WORDS && facts_recall(facts, first + known, (int64_t *)&found[known])) known++;
  if (known < KEY_SURVEY_WORDS) {
    Expr *ordered = order_bits(b, &code, x);
    Expr *lost = build_apply(b, OP_XOR, restore_bits(b, &code, ordered), build_bitcast(b, x, ordered->type));
    Operator ops[MAX_COLUMNS] = {OP_MIN, OP_MAX, OP_AND, OP_OR, OP_OR};
    Expr *columns[MAX_COLUMNS] = {ordered, ordered, ordered, ordered, lost};
    int own = LOST + dtype_is_float(x->type);
    for (int k = 0; k < further; k++) {
      ops[own + k] = riders->ops[k];
      columns[own + k] = riders->columns[k];
    }
    operation_reduce(o, ops, columns, own + further, found);
    for (int k = 0; k < further; k++) {
      riders->found[k] = found[own + k];
      found[own + k] = 0;
    }
  }
  if (b->status || x->length == 0) return code;
  for (; known < KEY_SURVEY_WORDS; known++) facts_note(facts, first + known, (int64_t)found[known]);
  code.lossy = found[LOST] != 0;
  choose_base(&code, found[LEAST], found[GREATEST], found[IN_ALL], found[IN_ANY], tight);
  return code;
}

Expr *key_encode(Builder *b, const KeyCode *code, Expr *values) {
  Expr *offsets =
      apply_nonzero(b, OP_SUB, order_bits(b, code, apply_nonzero(b, OP_SUB, values, code->lowered)), code->base);
  return build_cast(b, apply_nonzero(b, OP_SHR, offsets, (Bits)code->shift), code->key_type);
}

Expr *key_decode(Builder *b, const KeyCode *code, Expr *keys) {
  Expr *offsets = apply_nonzero(b, OP_SHL, build_cast(b, keys, dtype_unsigned(code->value_type)), (Bits)code->shift);
  Expr *bits = restore_bits(b, code, apply_nonzero(b, OP_ADD, offsets, code->base));
  return apply_nonzero(b, OP_ADD, build_bitcast(b, bits, code->value_type), code->lowered);
}

// ---- Several keys ----

KeyWord key_word(Operation *o, Term values) {
  KeyCode code = key_code(o, &values, false, true, NULL);
  return (KeyWord){key_encode(&o->builder, &code, values.expr), code.greatest, code.varying};
}

bool key_word_append(Builder *b, KeyWord *word, KeyWord lesser) {
  Bits greatest;
  if (!word->greatest) {
    *word = lesser;
  } else if (lesser.greatest) {
    if (lesser.greatest == UINT64_MAX || __builtin_mul_overflow(word->greatest, lesser.greatest + 1, &greatest) ||
        __builtin_add_overflow(greatest, lesser.greatest, &greatest))
      return false;
    Dtype type = greatest > UINT32_MAX ? DTYPE_U64 : DTYPE_U32;
    Expr *major = apply_nonzero(b, OP_MUL, build_cast(b, word->expr, type), lesser.greatest + 1);
    Expr *both = build_apply(b, OP_ADD, major, build_cast(b, lesser.expr, type));
    *word = (KeyWord){build_cast(b, both, narrowest_type(greatest)), greatest, UINT64_MAX >> __builtin_clzll(greatest)};
  }
  return true;
}
