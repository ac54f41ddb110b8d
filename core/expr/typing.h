// Operators as scripts see them: on operands of any type, and on scalars that take the type of the array beside them.
#pragma once

#include "base/kind.h"
#include "expr/builder.h"

// A recipe, a scalar, or (when zeroed) nothing. The functions here take only numbers.
typedef struct {
  Expr *expr;
  Scalar scalar;
  Kind kind;    // of the recipe
  Facts *facts; // of a map or of keys, as they were given
} Term;

static inline Term term_of(Expr *expr) { return (Term){.expr = expr}; }
static inline bool term_given(Term term) { return term.expr || term.scalar.kind != SCALAR_NONE; }
static inline Dtype term_type(Term term) { return term.expr ? term.expr->type : scalar_dtype(term.scalar); }

// Whether the operator needs a Fault on these operands.
bool typed_apply_can_fault(Operator op, Term left, Term right);
// `right` is ignored by operators with one operand.
Expr *typed_apply(Builder *b, Operator op, Term left, Term right, const Fault *fault);
Expr *typed_select(Builder *b, Expr *mask, Term if_true, Term if_false);
// A scalar must fit the type, and a recipe is cast.
Expr *typed_cast(Builder *b, Term term, Dtype type);
// Of a scalar that a half would make infinite or 0. It takes part as f32, or else x / 100000 would be 0 in f16.
bool is_lost_in(Dtype type, Term term);
void typed_expect_convertible(Builder *b, Dtype from, Dtype to);
// As for writing into an array of that type: integers wrap, a scalar must fit, and floats never become integers.
Expr *typed_convert(Builder *b, Term value, Dtype type);
