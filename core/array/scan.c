// Scans with named operators.
#include "array/segments.h"

// The low bits of these operators' results depend only on the low bits of their operands. So if the target will wrap
// them anyway, the scan may as well run in its type, which is faster.
static Dtype narrowest_state(Operator op, Dtype type, const Array *out) {
  bool wraps = op == OP_ADD || op == OP_MUL || operator_table[op].typing == TYPING_BITWISE;
  if (!out || !wraps || !dtype_is_integer(type) || !dtype_is_integer(array_dtype(out))) return type;
  return dtype_size(array_dtype(out)) < dtype_size(type) ? array_dtype(out) : type;
}

static Expr *build_identity(Builder *b, Operator op, Dtype type) {
  Bits identity;
  if (operator_identity(op, type, &identity)) return build_constant(b, type, identity);
  return BUILD_FAIL(b, "an exclusive scan with \"%s\" needs init, for the operator has no identity",
                    operator_table[op].name);
}

// Everything is in the order of the walk. `heads` and `init` may be NULL.
static Expr *build_forward_scan(Builder *b, Operator op, Expr *values, Expr *heads, Expr *init, bool exclusive) {
  Dtype type = values->type;
  Expr *starts = heads || !(init || exclusive) ? heads : build_below(b, values->length, 1);
  if (init) values = build_select(b, starts, build_apply(b, op, init, values), values);
  Expr *combined = build_combination(b, op, type, 0, 1);
  Expr *scanned = build_column(b, build_scan(b, 1, &values, &combined, heads, exclusive), 0);
  return exclusive ? build_select(b, starts, init ? init : build_identity(b, op, type), scanned) : scanned;
}

Status array_scan(Call *call, Array *x, const ScanOptions *options, Array **result) {
  Operator op = options->op ? options->op : OP_ADD;
  Dtype type;
  TRY(operator_accumulator_type(op, array_dtype(x), options->dtype, &type));
  Dtype state = narrowest_state(op, type, options->out);

  Operation o;
  Builder *b = &o.builder;
  Expr *values, *init = NULL;
  Term given_init;
  SegmentOperands operands;
  operation_start(&o, call, options->out);
  operation_reads(&o, x, &values);
  operation_reads_term(&o, options->init, &given_init);
  segments_read(&o, &options->segments, &operands);
  TRY(operation_open(&o));
  operation_expect_length(&o, "init", given_init.expr, x->length);
  if (operand_given(options->init)) init = build_cast(b, typed_convert(b, given_init, type), state);
  // Only a float needs to pass through the wide type on its way to the state.
  values = build_cast(b, dtype_is_float(values->type) ? build_cast(b, values, type) : values, state);
  if (options->reverse) {
    values = build_reverse(b, values);
    init = build_reverse(b, init);
  }
  Expr *heads = segments_heads(&o, &operands, x->length, options->reverse);
  Expr *scanned = build_forward_scan(b, op, values, heads, init, options->exclusive);
  return operation_deliver(&o, options->reverse ? build_reverse(b, scanned) : scanned, x->length, result);
}
