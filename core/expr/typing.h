// Operators as scripts see them: on operands of any type, and on scalars that take the type of the array beside them.
#pragma once

#include "expr/builder.h"

// A recipe, or else a scalar.
typedef struct {
  Expr *expr;
  Scalar scalar;
} Term;

static inline Term term_of(Expr *expr) { return (Term){.expr = expr}; }

// Whether the operator needs a Fault on these operands.
bool typed_apply_can_fault(Operator op, Term left, Term right);
// `right` is ignored by operators with one operand.
Expr *typed_apply(Builder *b, Operator op, Term left, Term right, const Fault *fault);
Expr *typed_select(Builder *b, Expr *mask, Term if_true, Term if_false);
// As for writing into an array of that type: integers wrap, a scalar must fit, and floats never become integers.
Expr *typed_convert(Builder *b, Term value, Dtype type);
