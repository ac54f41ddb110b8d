// Making recipes. A builder owns the nodes that it makes and remembers its first failure, after which it returns a
// harmless stand-in, so that formulas nest with one check at the end. Operands have the types that a node needs;
// typing.h brings them there.
#pragma once

#include "expr/expr.h"
#include "expr/function.h"

typedef struct {
  Status status;
  unsigned char account; // see readers.h
  Mark mark;             // of its nodes, which otherwise take that of an operand
  Expr *last;
} Builder;

// Drops the builder's references; retain what should live on.
void builder_finish(Builder *b);
// Keeps the status if it is the first failure. Returns the stand-in.
Expr *builder_fail(Builder *b, Status status);
// Drops its references to the nodes made after `since`, but for those listed, so that their memory can go.
void builder_trim(Builder *b, const Expr *since, Expr *const *kept, int count);
// Releases the pointer when the builder finishes, or at once if it has failed. Returns NULL then, or for NULL.
void *builder_hold(Builder *b, void *pointer, void (*release)(void *pointer));
// Takes NULL for b.
bool builder_made(const Builder *b, const Expr *expr);

// A message from a later failure would replace that of the first.
#define BUILD_FAIL(b, ...) builder_fail(b, (b)->status ? (b)->status : FAIL(STATUS_INVALID, __VA_ARGS__))

Expr *build_constant(Builder *b, Dtype type, Bits bits);
// Fails if the value does not fit.
Expr *build_scalar(Builder *b, Dtype type, Scalar value);
Expr *build_integer(Builder *b, Dtype type, int64_t value);
Expr *build_real(Builder *b, double value); // f64
Expr *build_index(Builder *b, int64_t length);
Expr *build_below(Builder *b, int64_t length, int64_t bound);
// The region begins at 0.
Expr *build_load(Builder *b, Region region);
// Of a new buffer, whose reference it takes over. Takes NULL after a failure.
Expr *build_unclaimed(Builder *b, Buffer *buffer, Dtype type, int64_t length);

// `right` is NULL for an operator with one operand.
Expr *build_apply(Builder *b, Operator op, Expr *left, Expr *right);
// With a constant of x's type on the right.
Expr *apply_integer(Builder *b, Operator op, Expr *x, int64_t value);
Expr *apply_real(Builder *b, Operator op, Expr *x, double value);
Expr *apply_bits(Builder *b, Operator op, Expr *x, Bits bits);
// For an operator to which 0 makes no difference. Then x stays itself, and can be read where it lies.
Expr *apply_nonzero(Builder *b, Operator op, Expr *x, Bits bits);
// Of an f64.
Expr *build_is_finite(Builder *b, Expr *x);
// index // divisor, by multiplying, for an index that is not negative and a positive divisor. It takes 32 bits if the
// index is an i32, or a ramp that one could hold.
Expr *build_quotient(Builder *b, Expr *index, int64_t divisor);
// index % divisor, from that quotient.
Expr *build_remainder(Builder *b, Expr *index, Expr *quotient, int64_t divisor);
Expr *build_not(Builder *b, Expr *mask);
// A NULL mask is true everywhere.
Expr *build_both(Builder *b, Expr *mask, Expr *other);
// Here a NULL mask is false everywhere.
Expr *build_either(Builder *b, Expr *mask, Expr *other);
// Where the mask holds, but not the exception. Each is true or false for NULL, as above.
Expr *build_unless(Builder *b, Expr *mask, Expr *exception);
Expr *build_cast(Builder *b, Expr *x, Dtype type);
Expr *build_bitcast(Builder *b, Expr *x, Dtype type);
Expr *build_select(Builder *b, Expr *mask, Expr *if_true, Expr *if_false);
// Likewise, but x cannot fault where it is not chosen.
Expr *build_masked(Builder *b, Expr *mask, Expr *x, Expr *otherwise);

Expr *build_view(Builder *b, Expr *x, int64_t first, int64_t step, int64_t length);
// Element i is x[first + the sum of each of its coordinates, in row order, times that axis's stride]. All of those
// exist. Takes NULL.
Expr *build_strided(Builder *b, Expr *x, int64_t first, int rank, const int64_t *extents, const int64_t *strides);
Expr *build_along(Builder *b, Expr *x, const Strides *given);
// Broadcasts x, whose axes are matched from the last. Along the axis `still` of `to`, or -1 for none, the first element
// stands for all. Takes NULL.
Expr *build_repeated(Builder *b, Expr *x, const Shape *from, const Shape *to, int still);
// Takes NULL.
Expr *build_reverse(Builder *b, Expr *x);
// Of one type. `front` may be NULL.
Expr *build_concat(Builder *b, Expr *front, Expr *back);
// The index is any integer type. `facts` are those of the map that it comes from, or NULL.
Expr *build_take(Builder *b, Expr *x, Expr *index, Expr *guard, Facts *facts);
Expr *build_guarded(Builder *b, Expr *x, Expr *guard);
Expr *build_checked(Builder *b, Expr *x, Expr *bad, Expr *culprit, const Fault *fault);

// Arguments count the earlier state's columns, then the later's.
Expr *build_argument(Builder *b, Dtype type, int number);
// The combiner's result for one of `columns` columns that `op` combines on its own.
Expr *build_combination(Builder *b, Operator op, Dtype type, int column, int columns);

// See Scan in plan/pass.h.
typedef struct {
  int columns;
  Expr *const *inputs, *const *combined;
  Expr *heads; // or NULL
  ScanManner manner;
  int window;
  Walks walks;
  Expr *const *fronts; // NULL, or loads
} ScanParts;

// Gives a result for each column; those may take the place of the inputs.
void build_scan(Builder *b, const ScanParts *parts, Expr **results);

// Unused captures are NULL. The fault is read only if the function can fault.
Expr *build_call(Builder *b, ScalarFunction *function, Expr *const *arguments, Expr *const *captures, int capture_count,
                 Expr *guard, const Fault *fault);
// The result of a function of our own, which captures one array.
Expr *build_own_call(Builder *b, const FunctionCode *code, Expr *const *arguments, Expr *array, const Fault *fault);
// One of a call's results.
Expr *build_column(Builder *b, Expr *source, int column);

Expr *build_result(Builder *b, Expr *x, int64_t length);
// Gives a length to what has none.
Expr *build_sized(Builder *b, Expr *x, int64_t length);
