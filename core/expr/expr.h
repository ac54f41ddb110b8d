// Recipes: typed graphs that say what each element is. Nothing here evaluates.
//
// A node's values never change, but the way to them may: a result that gets stored becomes a load, and a load may be
// moved to a copy of its elements. So type, length and ramp may be read at any time, and the rest under expr_lock().
#pragma once

#include <stdatomic.h>

#include "base/operator.h"
#include "expr/facts.h"
#include "expr/region.h"
#include "expr/strides.h"

// Integers whose element i is known to be exactly first + i * step, which is how a computed index map turns out to be
// a mere view. Whenever arithmetic could overflow, the answer is "not known".
typedef struct {
  bool known;
  int64_t first, step;
} Ramp;

// Whether the ramp is known and its first `length` elements (at least one) lie in lowest .. highest.
bool ramp_is_between(Ramp ramp, int64_t length, int64_t lowest, int64_t highest);
// The ramp itself if `type` is an integer type that holds that many of its elements.
Ramp ramp_within(Ramp ramp, Dtype type, int64_t length);
Ramp ramp_apply(Operator op, Ramp a, Ramp b);
// values[indices[i]]
Ramp ramp_at(Ramp values, Ramp indices);

typedef enum {
  EXPR_CONSTANT,
  EXPR_INDEX,    // i64, from 0
  EXPR_BELOW,    // bool: index < bound
  EXPR_LOAD,     // from a region
  EXPR_APPLY,    // op(a [, b])
  EXPR_CAST,     // a
  EXPR_BITCAST,  // a
  EXPR_SELECT,   // a ? b : c
  EXPR_VIEW,     // a[first + index * step]; unspecified, and free of faults, where a has no such element
  EXPR_STRIDED,  // a at unevenly spaced elements, all of which it has
  EXPR_TAKE,     // a[b] where c (if given) holds, and b is then in range; unspecified elsewhere
  EXPR_GUARDED,  // a where b holds; unspecified, and free of faults, elsewhere
  EXPR_CHECKED,  // a, but a fault where b holds, to be blamed on the value c
  EXPR_SCAN,     // has no value. Operands: the columns, the combiner's results, any fronts, and the heads (or NULL)
  EXPR_CALL,     // has no value. Operands: a function's arguments, its captures, and a guard (or NULL)
  EXPR_COLUMN,   // a column of the scan a, or a result of the call a
  EXPR_ARGUMENT, // of a combiner
  EXPR_RESULT,   // a, as an operation returned it: the only places where a recipe is cut into passes
  EXPR_HELD,     // has no value, and is no operand: something else that a builder owns
} ExprKind;

// A state has a column for each of a function's results, and one to say that it is not empty.
enum { ANY_LENGTH = -1, MAX_COLUMNS = 9, LABEL_BYTES = 128 };

// What to say about a fault.
typedef struct {
  const char *problem;     // static, with "{}" for the position. NULL for a bad index
  int64_t lowest, highest; // the valid indices
  Facts *facts;            // of the map, if finding no fault shows that it lies between those
  char label[LABEL_BYTES]; // "file:line: operation: "
} Fault;

// How a scan goes about its columns.
typedef struct {
  bool exclusive; // a position gets the state before its own element, which is unspecified where a segment starts
  bool serial;    // from left to right: the later state is always one element, and the earlier all before it
  bool affine;    // the first two columns, (b, a), stand for y -> a * y + b
  // That many last columns are the exponents of products. Their inputs are constants, with which the combiner is cheap.
  int8_t exponents;
  int8_t scalars; // that many columns before those are scalars of the call, which a tile need not hold
} ScanManner;

// Elements of the shape {any, width, inner} have lines along the middle axis; if `inner` is 1, the last may be short.
// Each line is cut into walks of `piece` elements, and a rest. Walks count in the shape {any, pieces, inner}.
typedef struct {
  int64_t width, inner;
  int piece; // 0 if there are no walks
  // Only the state at the end of each is wanted. The scan's columns then go straight to a store, of one for each walk.
  bool for_totals;
} Walks;

static inline int64_t walks_in_line(const Walks *walks, int64_t width) { return (width - 1) / walks->piece + 1; }
static inline int64_t walks_count(const Walks *walks, int64_t length) {
  int64_t rows = length / walks->inner, lines = (rows - 1) / walks->width;
  return (lines * walks_in_line(walks, walks->width) + walks_in_line(walks, rows - lines * walks->width)) *
         walks->inner;
}

// Tells what a frame has made while recording (array/frame.h) from all else, which has 0.
typedef uint16_t Mark;
enum { MARK_UNRUN = UINT16_MAX }; // no frame's: the recording is over, and nothing has run

typedef struct Expr Expr;
struct Expr {
  atomic_int references;
  ExprKind kind;
  Dtype type;
  int64_t length; // ANY_LENGTH for what is made of constants and arguments alone
  Ramp ramp;

  // Upper bounds on the size of the recipe, and whether it may hold a scan, a gather or a function.
  atomic_int weight, inputs;
  atomic_bool costly;
  bool checked;          // it may hold a check
  bool findable;         // a load or a result, which unlike the kind never changes
  bool unclaimed;        // a load of all of a buffer that no array has
  unsigned char account; // of a load
  unsigned char reach;   // length_bits of the longest that is or may come to be in memory: a load, or a costly result
  Mark mark;

  union {
    Bits constant;
    int64_t bound;
    Operator op;
    int column; // also an argument's number
    Fault *fault;
    Facts *facts; // of a take's map
    Strides *strides;
    struct {
      void *pointer;
      void (*release)(void *pointer);
    } held;
    struct {
      struct ScalarFunction *function;
      Fault *fault; // if it can
    } call;
    struct {
      int64_t first, step;
    } view;
    struct {
      Region region;
      Expr *next, **link; // in the list of the buffer's readers
      Expr *sampler;      // a much shorter result that is the only user of this load; not counted
    } load;
    struct {
      int columns;
      ScanManner manner;
      int window; // see Scan in plan/pass.h
      Walks walks;
    } scan;
    struct {
      uint64_t needed_by; // the first call that needed all of it, or 0
      Expr *sampled;      // the load whose sampler this is; counted
    } result;
  };

  // Of its maker, who pays for the node, and for the copies that others' writes make for a load.
  struct Budget *budget;
  size_t charged_bytes;

  uint64_t walk;      // the last of the planner's that came here
  Expr *built_before; // the builder's list
  int operand_count, operand_room;
  Expr *operands[]; // optional ones may be NULL
};

static inline unsigned char length_bits(int64_t length) {
  return (unsigned char)(64 - __builtin_clzll((Bits)length | 1));
}

// Held only to read or rewire the graph, never while launching, compiling or waiting. Nothing is released under it.
void expr_lock(void);
void expr_unlock(void);

// Uninitialised but for `operand_room`, `walk` and its charge. NULL if there is no memory.
Expr *expr_allocate(int operands);
Expr *expr_retain(Expr *expr);
// Takes NULL.
void expr_release(Expr *expr);

// Turns a result into a load of the buffer that now holds its values, unless another thread was quicker.
void expr_mark_stored(Expr *result, Buffer *buffer);
// A new reference to the buffer that a result was stored in, or NULL.
Buffer *expr_stored_buffer(Expr *result);
// If the values lie packed in memory, pins their buffer and gives their place.
bool expr_pin_packed(Expr *expr, Region *region);
