// Adjacent differences and shifts.
#include <inttypes.h>

#include "array/segments.h"

Status array_shift(Call *call, Array *x, int64_t by, Scalar fill, const Segments *segments, Array **result) {
  Operation o;
  Builder *b = &o.builder;
  Expr *values;
  SegmentOperands operands;
  operation_start(&o, call, NULL);
  operation_reads(&o, x, &values);
  segments_read(&o, segments, &operands);
  TRY(operation_open(&o));
  int64_t lag = by < -MAX_LENGTH ? MAX_LENGTH : by < 0 ? -by : by;
  Neighbour neighbour = segments_neighbour(&o, &operands, values, lag ? lag : 1, by < 0, x->length);
  Expr *filler = build_scalar(b, values->type, fill.kind ? fill : scalar_integer(0));
  return operation_deliver(&o, by ? build_select(b, neighbour.absent, filler, neighbour.value) : values, x->length,
                           result);
}

static Status whole_option(const char *name, Scalar given, int64_t lowest, int64_t highest, int64_t *value) {
  if (!given.kind) return STATUS_OK;
  Bits bits;
  if (given.kind == SCALAR_BOOLEAN || scalar_to_bits(given, DTYPE_I64, &bits))
    return FAIL(STATUS_INVALID, "%s must be an integer", name);
  *value = (int64_t)bits;
  if (*value < lowest)
    return FAIL(STATUS_INVALID, "%s must be at least %" PRId64 ", not %" PRId64, name, lowest, *value);
  if (*value > highest)
    return FAIL(STATUS_INVALID, "%s must be at most %" PRId64 ", not %" PRId64, name, highest, *value);
  return STATUS_OK;
}

// A float edge turns integer results into f64, as any float scalar would. Other edges must fit.
static Expr *build_edge(Builder *b, Expr *absent, Scalar edge, Expr *differences) {
  if (edge.kind == SCALAR_FLOAT && !dtype_is_float(differences->type))
    differences = build_cast(b, differences, DTYPE_F64);
  return build_select(b, absent, build_scalar(b, differences->type, edge), differences);
}

Status array_diff(Call *call, Array *x, const DiffOptions *options, Array **result) {
  Operator op = options->op ? options->op : OP_SUB;
  int64_t lag = 1, valid = x->length;
  Dtype type;
  TRY(whole_option("lag", options->lag, 1, INT64_MAX, &lag));
  TRY(whole_option("valid", options->valid, 0, x->length, &valid));
  TRY(options->dtype ? operator_accumulator_type(op, array_dtype(x), options->dtype, &type)
                     : operator_operand_type(op, array_dtype(x), &type));

  Operation o;
  Builder *b = &o.builder;
  Expr *values;
  SegmentOperands operands;
  operation_start(&o, call, options->out);
  operation_reads(&o, x, &values);
  segments_read(&o, &options->segments, &operands);
  TRY(operation_open(&o));
  values = build_cast(b, values, type);
  Neighbour neighbour = segments_neighbour(&o, &operands, values, lag, options->right, valid);
  Expr *other = neighbour.value, *absent = neighbour.absent;
  if (options->outside.kind) {
    other = build_select(b, neighbour.beyond, build_scalar(b, type, options->outside), other);
    absent = build_both(b, absent, build_not(b, neighbour.beyond));
  }
  Expr *differences = build_apply(b, op, values, other);
  differences = options->edge.kind ? build_edge(b, absent, options->edge, differences)
                                   : build_select(b, absent, values, differences);
  if (valid < x->length)
    differences =
        build_select(b, build_below(b, x->length, valid), differences, build_cast(b, values, differences->type));
  return operation_deliver(&o, differences, x->length, result);
}
