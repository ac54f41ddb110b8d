// Dates and text within an operation, where they are ticks and codes. Passes know nothing of either, so an operation
// first brings its terms to one unit or one dictionary, or to plain numbers.
#pragma once

#include "array/operation.h"

// A string counts as text.
static inline KindName term_kind(Term term) { return term.scalar.kind == SCALAR_STRING ? KIND_TEXT : term.kind.name; }

// Dates become seconds, and text is refused.
Term kinds_numbers(Operation *o, Term term, const char *what);

typedef enum {
  FOR_MOVING,
  FOR_MATCHING, // only for comparing: a label that the others lack may get code 0, and a date out of range the limit
  FOR_ORDERING, // the codes of text rise with its bytes, here and below
  FOR_MINIMUM,  // a scalar later than all dates becomes the latest
  FOR_MAXIMUM,  // and the other way round
} Purpose;

static inline Purpose purpose_of(Operator op) {
  return op == OP_MIN ? FOR_MINIMUM : op == OP_MAX ? FOR_MAXIMUM : FOR_MOVING;
}

// Brings the terms that are given to one kind, which it returns: text if an array is text or all are strings, else
// dates if one is. Scalars among those become constants. Numbers are left as they are.
Kind kinds_unify(Operation *o, Term *terms, int count, Purpose purpose);
// What stands where there is no value: 0, a gap or "".
Scalar kinds_blank(KindName kind);
// Where it is NaN or a gap; NULL if it cannot be.
Expr *kinds_missing(Builder *b, Term term);
// OP_MIN or OP_MAX on ticks that may be gaps, which win as NaN does. Otherwise any operator, as it is.
Expr *kinds_apply(Builder *b, Operator op, Kind kind, Expr *left, Expr *right);
// The value as the target of that column stores it. The target's kind grows to hold it, when the operation succeeds.
// With `whole`, none of the storage's elements stays.
Expr *kinds_admit(Operation *o, int column, Term value, bool whole);

// ---- Dates ----

enum { MICROSECONDS = 6, NANOSECONDS = 9 }; // as decimals

// From seconds, a string or dates, with at least so many decimals. A fraction takes 6 or more.
Term date_from(Operation *o, Term term, int decimals, Purpose purpose);
Expr *date_to_seconds(Builder *b, Term dates);
// OP_ADD or OP_SUB.
Term date_move(Operation *o, Operator op, Term dates, Term seconds);
// In seconds. Both have one unit. It cannot fault where `needed`, if given, is false.
Expr *date_subtract(Operation *o, Term later, Term earlier, Expr *needed);

// ---- Text ----

// Takes over the reference until the close. NULL after a failure.
Labels *text_hold(Operation *o, Labels labels);
// Whether it has far more labels than elements. Work on such text goes by the elements, so that it never takes much
// longer than the array is long.
static inline bool text_is_sparse(Kind kind, int64_t length) { return kind.labels.count > 2 * length + 256; }
// With only the labels that occur. Waits; a recording leaves it as it is.
Term text_compact(Operation *o, Term text);
// table[code] for each element, from a table on the host that starts with an entry for code 0.
Expr *text_look_up(Operation *o, Term text, Dtype type, const void *table);
// The codes that text or a string has in `labels`. With `adds` they gain what they lack; otherwise that gets code 0.
Expr *text_translate(Operation *o, Term text, Labels *labels, bool adds);
Kind text_unify(Operation *o, Term *terms, int count, Purpose purpose);
// Fails, and names the cause if the text looks like numbers.
void text_refuse(Operation *o, Term text, const char *what);
