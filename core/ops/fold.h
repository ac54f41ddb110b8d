// How rows combine: by a named operator, by a script's function, or by a rule of our own. Scans, windows, reductions
// and ordered scatters are all written in terms of this.
#pragma once

#include "array/kinds.h"
#include "ops/ops.h"

// ---- A script's function within an operation ----

typedef struct {
  const Closure *closure; // NULL for none
  Term terms[MAX_CAPTURES];
  Expr *captures[MAX_CAPTURES]; // made at the first call
  Fault fault;
  bool bound;
} Callee;

// Before the operation is opened. Fails unless the function, if there is one, has that many arguments.
void callee_read(Callee *callee, Operation *o, const Closure *closure, int arguments);
// Casts the arguments. The function cannot fault where `guard`, if given, is false.
void callee_call(Callee *callee, Operation *o, Expr *const *arguments, Expr *guard, Expr **results);

// ---- Folds ----

// A recipe for each column, then for the flag if there is one, and then for any exponents. Zeroed, it is absent.
typedef struct {
  Expr *at[MAX_COLUMNS];
} Row;

typedef struct {
  Operation *o;
  enum {
    FOLD_OPERATOR,
    FOLD_FUNCTION,
    FOLD_AFFINE,  // (b, a) stands for y -> a * y + b
    FOLD_EXTREME, // (value, position): the first of the least, or with OP_MAX of the greatest
    FOLD_MOMENTS, // see statistics.h
  } method;
  Operator op;
  int columns;
  bool flagged;  // a further column says whether the row holds anything
  bool skips;    // an operator that only chooses passes over NaN, in each column alone
  bool mirrored; // the operands change places
  bool serial;   // scans go from left to right
  int exponents; // how many products carry theirs apart at present
  Kind kinds[MAX_COLUMNS];
  Dtype types[MAX_COLUMNS];
  Callee callee;
} Fold;

static inline int fold_width(const Fold *f) { return f->columns + f->flagged + f->exponents; }
static inline bool operator_chooses(Operator op) {
  return op == OP_MIN || op == OP_MAX || op == OP_FIRST || op == OP_LAST;
}
// As scripts call it; OP_NONE is a function.
static inline const char *combining_name(Operator op) {
  return !op ? "a function" : op == OP_MIN ? "min" : op == OP_MAX ? "max" : operator_table[op].name;
}

static inline Term fold_term(const Fold *f, Row row, int k) {
  return (Term){row.at[k], .kind = k < f->columns ? f->kinds[k] : (Kind){0}};
}

// Before the operation is opened. The closure may be NULL.
void fold_start(Fold *f, Operation *o, Operator op, const Closure *closure, int columns);
// Gives a column the kind and the type for such values. It does no work.
void fold_choose_type(Fold *f, int column, Term value, Dtype chosen);
// Brings to those the column's values, which stand first, and any other terms that are to meet them.
void fold_convert(Fold *f, int column, Term *terms, int count);

// Once it has its types. Unless it is to be serial, fails for a function that is plainly not associative.
void fold_choose_order(Fold *f, bool serial);
// In associativity.c, for a function whose captures are bound.
void callee_expect_associative(const Callee *callee, Operation *o);

// Whether it adds or multiplies floats, so that the order of combining changes the bits.
bool fold_rounds(const Fold *f);
bool fold_has_identity(const Fold *f);
// The row for nothing: the identity if there is one, with the flag off.
Row fold_nothing(const Fold *f);
// The row where the mask holds, or everywhere if that is NULL, and nothing elsewhere. Sets the flag.
Row fold_present(const Fold *f, Row row, Expr *mask);
// If one of the two rows is absent, the other.
Row fold_choose(const Fold *f, Expr *mask, Row if_true, Row if_false);
Row fold_view(const Fold *f, Row row, int64_t first, int64_t step, int64_t length);
// It cannot fault where `guard`, if given, is false.
Row fold_combine(Fold *f, Row earlier, Row later, Expr *guard);
// The combination of a combiner's arguments.
Row fold_combiner(Fold *f);

// A product of floats over a part of the rows may be far out of range where no result is. So while parts are combined,
// it carries its exponent apart, in a further column.

// How many columns are such products.
int fold_count_products(const Fold *f);
// Gives a row of plain floats its exponents, if the fold has any at present.
Row fold_widen(const Fold *f, Row row);
// Back to plain floats, for the row and the fold.
Row fold_narrow(Fold *f, Row row);

// Windows of any widths, in memory. The rows are cut into blocks, and each window holds the start of its own.
typedef struct {
  Expr *firsts;  // the index of its first row
  Expr *blocks;  // whether its last row starts a block
  Expr *reaches; // whether it starts in an earlier one
  // NULL if that can only be the one before. Otherwise that one's first row, and whether it starts earlier still.
  Expr *middles, *passes;
} Windows;

// How the rows of one scan are laid out, and what goes in front of them.
typedef struct {
  int64_t length;
  Expr *heads; // or NULL
  Row init;    // goes in front of each segment
  Row carried; // goes in front of the first, in its place
  bool exclusive;
  Row blank; // what an exclusive scan shows where nothing is in front
  // With a piece, these stand for the heads, and nothing is carried. For totals, the result has only the last row of
  // each line, in memory.
  Walks walks;
  const Windows *windows; // for fold_window(), in place of a width; or NULL
} Scanning;

// For the lines of elements that have the shape {any, width, inner}. Without a piece if heads do better.
Walks fold_choose_walks(const Fold *f, int64_t length, int64_t width, int64_t inner, bool for_totals);
// Steps of fold_scan() and fold_window(), for rows that have their exponents. The first fills in the parts' columns.
Row fold_build_scan(Fold *f, Row values, ScanParts parts);
Row fold_walks(Fold *f, Row values, ScanManner manner, Walks walks, int64_t length);

// Of plain floats. So is the result, unless the fold has exponents at present.
Row fold_scan(Fold *f, Row values, const Scanning *scanning);
// Of the last `width` rows of each segment. If that is less than the length, nothing is carried, and each element has
// its segment's init.
Row fold_window(Fold *f, Row values, const Scanning *scanning, int64_t width);
// The last row of a scan, without storing the others.
Row fold_last(const Fold *f, Row scanned, int64_t length);

// Of one column, as a result of its own, so that it may share a recipe with another scan.
Expr *build_running(Builder *b, Operator op, Expr *x, Expr *heads);
// The total of each `width` adjacent elements, of which there are some, in memory.
Expr *reduce_lines(Operation *o, Operator op, Expr *x, int64_t width);
// For each count, the sum of those before it.
Expr *build_starts(Builder *b, Expr *counts);
// Likewise, and then the sum of all.
Expr *build_offsets(Builder *b, Expr *counts);
