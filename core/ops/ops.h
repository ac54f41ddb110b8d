// The operations of the manual. Each is atomic, and checks kinds, types, lengths, devices and the values of its options
// before any work. Messages name the offending value, and leave the operation's name to the caller. A zeroed options
// struct gives the defaults. Results are new references: to recipes, or to `out` or the target once it is written.
#pragma once

#include "array/array.h"
#include "base/integers.h"
#include "expr/function.h"
#include "io/zone.h"

// A script's function with the present values of what it captures: scalars that fit their types, and arrays of their
// types. Operands are cast to the types of its arguments.
typedef struct {
  ScalarFunction *function; // NULL for none
  const Operand *captures;
  int capture_count;
  bool associative; // the script vouches for that
} Closure;

// ---- Arrays that take no memory, on call->device ----

Status array_full(Call *call, const Shape *shape, Scalar value, Dtype type, Array **result);
Status array_range(Call *call, Scalar first, Scalar last, Scalar step, Dtype type, Array **result);

typedef struct {
  uint64_t seed;
  uint64_t draw; // 0 for a call with its own seed, else which of the successive calls without one this is, from 1
  Scalar min, max;
  bool normal;
  Dtype dtype;
} RandomOptions;
Status array_random(Call *call, const Shape *shape, const RandomOptions *options, Array **result);

// ---- Element-wise. At least one operand is an array. ----

// As many operands as the operator takes. OP_COPY is `copy`.
Status array_apply(Call *call, Operator op, const Operand *operands, Array **result);
// An operator of one operand, on the host: what it gives for an element of i64 or f64.
Status scalar_apply(Operator op, Scalar x, Scalar *result);
// To that many decimal places; or if it is negative, to tens, hundreds and so on.
Status array_round(Call *call, Array *x, int64_t digits, Array **result);
// As many operands as the function has arguments. `out` is as the targets of operation_start_columns.
Status array_map(Call *call, const Closure *closure, const Operand *operands, Array *const *out, Array **results);
Status array_where(Call *call, Array *mask, Operand a, Operand b, Array **result);
Status array_clamp(Call *call, Array *x, Operand low, Operand high, Array **result);
Status array_cast(Call *call, Array *x, Dtype type, Array **result);
Status array_bitcast(Call *call, Array *x, Dtype type, Array **result);
Status array_assign(Call *call, Array *target, Operand source);
// Arrays of different lengths are neither equal nor close. NaN equals nothing.
Status array_equals(Call *call, Array *a, Array *b, bool *equal);
// Whether a == b or |a - b| <= atol + rtol * |b| with b finite, everywhere, computed in f64.
Status array_allclose(Call *call, Array *a, Operand b, double rtol, double atol, bool *close);
Status array_concat(Call *call, Array *const *parts, int count, Scalar axis, Array **result);

// From seconds, or from text that spells dates. Here and below, a NULL zone is UTC.
Status array_to_dates(Call *call, Array *x, const Zone *zone, Array **result);
// The same i64 elements as dates of that kind, or with a zeroed one as their ticks. *before gets the kind of x.
Status array_reinterpret(Call *call, Array *x, Kind kind, Kind *before, Array **result);
typedef enum {
  DATE_YEAR,
  DATE_MONTH,
  DATE_DAY,
  DATE_WDAY,
  DATE_YDAY,
  DATE_HOUR,
  DATE_MIN,
  DATE_SEC,
  DATE_OFFSET
} DatePart;
Status array_date_part(Call *call, Array *x, DatePart part, const Zone *zone, Array **result);
typedef enum { UNIT_YEAR, UNIT_MONTH, UNIT_WEEK, UNIT_DAY, UNIT_HOUR, UNIT_MINUTE, UNIT_SECOND, UNIT_GIVEN } DateUnit;
// UNIT_GIVEN is that many seconds.
Status array_truncate(Call *call, Array *x, DateUnit unit, double seconds, const Zone *zone, Array **result);

// ---- Segments ----

enum { MAX_KEYS = 8 };

// A grouping that has been worked out. It never changes, and any thread may use it.
typedef struct Groups Groups;

typedef struct {
  enum {
    SEGMENTS_NONE,
    SEGMENTS_RUNS,
    SEGMENTS_HEADS,
    SEGMENTS_EVERY,
    SEGMENTS_AXIS,
    SEGMENTS_OFFSETS,
    SEGMENTS_BY,
  } kind;
  int count;
  Array *arrays[MAX_KEYS]; // the keys, the mask or the offsets
  union {
    int64_t every, axis; // that counts from 1, or back from -1
  };
  Groups *groups; // in place of the keys of `by`
} Segments;

// Each one's first position and its length. `shape` is the array's, or NULL if the segments are to tell.
Status array_segments(Call *call, const Segments *segments, const Shape *shape, Array *results[2]);

Status groups_create(Call *call, const Segments *by, Groups **groups);
void groups_retain(Groups *groups);
void groups_release(Groups *groups);
int64_t groups_count(const Groups *groups);
int groups_key_count(const Groups *groups);
enum { GROUPS_COUNTS = -2, GROUPS_IDS };
// Of those two, or of the key with that number, from 0.
Status groups_array(Call *call, Groups *groups, int which, Array **result);

// What one chunk hands to the next, as bytes whose form is private.
typedef struct {
  String before; // without text for the first chunk
  Text after;    // empty if nothing has changed; the caller frees it
} Carry;

// ---- Neighbours ----

Status array_shift(Call *call, Array *x, int64_t by, Scalar fill, const Segments *segments, Array *out, Array **result);
// Flags the first element of each run, or with `ends` the last. differ(earlier, later) stands in for `~=`, if given.
Status array_run_ends(Call *call, Array *x, const Closure *differ, bool ends, Array **result);

typedef struct {
  Operator op;     // OP_SUB by default, OP_DIV, or one that scans
  Closure closure; // function(element, neighbour), in its place
  bool right;
  Scalar lag, valid, outside, edge; // the first two are integers
  Dtype dtype;
  Segments segments;
  Carry *carry;
  Array *out;
} DiffOptions;
Status array_diff(Call *call, Array *x, const DiffOptions *options, Array **result);

typedef struct {
  enum { FILL_VALUE, FILL_FORWARD, FILL_BACKWARD, FILL_LINEAR } how;
  Operand value;
  Scalar limit; // an integer
  Array *on, *out;
  Segments segments;
} FillOptions;
Status array_fill(Call *call, Array *x, const FillOptions *options, Array **result);

// ---- Scans and reductions, of one column or several. A column may be a scalar, if another is an array. ----

// All but the first take one column, and no operator. Their order matters: statistics.h and reduce.c test ranges.
typedef enum {
  REDUCE_BY_OPERATOR,
  REDUCE_ANY,
  REDUCE_ALL,
  REDUCE_ARGMIN,
  REDUCE_ARGMAX,
  REDUCE_COUNT,
  REDUCE_MEAN, // a scan takes these three too
  REDUCE_VAR,
  REDUCE_STD,
  REDUCE_COV, // these two also read columns[1]
  REDUCE_CORR,
  REDUCE_DISTINCT,
  REDUCE_MEDIAN,
  REDUCE_QUANTILE,
} ReductionName;

typedef struct {
  Operator op; // on each column alone: OP_ADD by default, OP_MUL, OP_MIN, OP_MAX, a bitwise one, OP_FIRST or OP_LAST
  Closure closure;         // in its place: from the earlier row's columns and the later's, to a row of the same types
  ReductionName reduction; // likewise
  Scalar ddof;             // an integer
  int count;
  Operand columns[MAX_RESULTS], init[MAX_RESULTS];
  Dtype dtypes[MAX_RESULTS];
  Array *out[MAX_RESULTS];
  bool skipnan;
  bool serial; // from left to right within each segment
  Segments segments;
  Carry *carry;

  // For scans.
  bool exclusive, reverse;
  Scalar window, min_count; // integers, but for a window with times
  Array *on;

  // For reductions.
  bool spread;
  Array *where;
  Operand empty[MAX_RESULTS];
  const double *q; // of a quantile, which has a result for each. With more than MAX_RESULTS, there is no `out`
  int q_count;
} FoldOptions;

Status array_scan(Call *call, const FoldOptions *options, Array **results);
// The columns are a and b, and there is one init and one result.
Status array_recurrence(Call *call, const FoldOptions *options, Array **result);

// Otherwise it gives an element for each column.
bool reduction_gives_arrays(const FoldOptions *options);
Status array_reduce(Call *call, const FoldOptions *options, Array **results, Element *elements);

// ---- Gather and scatter ----

typedef struct {
  Array *map;
  bool from_zero; // base = 0
  enum { BOUNDS_ERROR, BOUNDS_CLAMP, BOUNDS_WRAP, BOUNDS_SKIP } bounds;
  Array *where;
  Scalar fill;
  Scalar axis; // an integer, if the map runs along one
} Indexing;

Status array_gather(Call *call, Array *x, const Indexing *indexing, Array *out, Array **result);
// The places along the axis where a plain mask is true, of arrays that have one shape.
Status array_select_along(Call *call, Array *const *columns, int count, Array *mask, int64_t axis, Array **results);

typedef struct {
  Array *target; // or NULL for a new one of this length, along the axis if there is one, and type
  int64_t length;
  Dtype dtype;
  Operator op;     // OP_LAST by default, or one that scans
  Closure closure; // in its place, as for a scan
  bool any_order;
} ScatterOptions;
Status array_scatter(Call *call, Operand values, const Indexing *indexing, const ScatterOptions *options,
                     Array **result);
