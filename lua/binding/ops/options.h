// Arguments and options that several operations share.
#pragma once

#include "binding/runtime/arguments.h"

// ---- Segments ----

// Stands last in a list of option names. read_segments takes the stack index of the first of them.
#define SEGMENT_OPTIONS "runs", "heads", "every", "axis", "offsets", "by"

void read_segments(Context *c, int first, Segments *segments);

// ---- Operators ----

// The name of an operator that scans or, for a diff, "sub" or "div". For nil or a function, OP_NONE.
Operator optional_operator(Context *c, int index, bool for_diff);
// Likewise for a scan or a reduction, which also take "mean", "var" and "std".
void read_fold_operator(Context *c, int index, FoldOptions *options);
// For `f(x [, op] [, opts])`: moves options that stand second to third place.
void place_options(Context *c);

typedef struct {
  // "map"; "diff", which gives the one argument twice; "test", likewise, for a truth; or "scan", of columns.
  const char *use;
  int first, count;     // where the arguments are on the stack: arrays and scalars that have been checked
  const Dtype *results; // NULL, or MAX_RESULTS types, with DTYPE_NONE for those that the function decides
} Signature;

// Compiles the function at that index by way of lua/compiler, unless that was done before. What the closure needs is
// left on the stack. For any other value it has no function.
Closure push_closure(Context *c, int index, const Signature *signature);

// ---- Arrays. For nil, both give NULL. ----

Array *optional_target(Context *c, int index, const char *what);
Array *optional_mask(Context *c, int index, const char *what);

// ---- Time zones ----

// For nil, NULL.
const Zone *optional_zone(Context *c, int index);
// Of options that can have nothing else.
const Zone *read_zone(Context *c, int index);

// ---- Carries ----

// For nil, NULL. Otherwise it pushes two values, and returns the carry to hand to the core.
Carry *push_carry(Context *c, int index);
// Once the call has succeeded. It cannot fail. `pushed` is the index of the first of those values.
void commit_carry(lua_State *L, int index, int pushed);

// ---- Lists with an entry for each column or result ----

// Such entries, which are on the stack, with nil for those that are missing.
typedef struct {
  const char *name;
  int first, count;
  bool is_list;
} Entries;

// Unless `may_be_list` and it is a table, the value at that index is the only entry.
Entries push_entries(Context *c, int index, const char *name, bool may_be_list);
// `{a, b}` is a list of columns, which are pushed, and `{7, 7, 8}` is one column.
Entries push_columns(Context *c, int index, const char *what);
// Gives their number.
int read_columns(Context *c, Entries columns, Array *arrays[MAX_KEYS]);
// Raises if the option does not suit that many results.
void expect_entries(Context *c, Entries entries, int count);
// Into lists that are zeroed.
void read_types(Context *c, Entries entries, Dtype types[MAX_RESULTS]);
void read_targets(Context *c, Entries entries, Array *targets[MAX_RESULTS]);

// Pushes `count` results, which the expression, as in RUN, leaves in `results`. With targets, they are the targets.
#define PUSH_RESULTS(c, out, count, results, expression) \
  do {                                                   \
    push_receivers(c, out, count);                       \
    RUN(c, expression);                                  \
    receive_results(c, count, results);                  \
  } while (0)

void push_receivers(Context *c, Entries out, int count);
void receive_results(Context *c, int count, Array *const *results);
