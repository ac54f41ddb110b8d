// The segments of an operation. Every kind comes down to adjacent elements with a flag at each head, after the elements
// have been arranged, which only `by` needs, and an axis that is not the last. A carry joins the first segment to the
// last of the chunk before.
#pragma once

#include "ops/fold.h"

// For `by`: a small number for each element, which it shares with just those of its group.
typedef struct {
  bool tried;
  bool for_sorting;  // where a range of any size serves as well
  Term *summed;      // floats, all of which are about to be added by slot; or NULL
  Expr *of_elements; // NULL if they have none
  int64_t extent;
  bool rise;       // with the keys
  bool hashed;     // so they vary from run to run
  bool has_groups; // the next is known
  Expr *of_groups; // in key order; NULL if that is every slot in turn
  Expr *sizes;     // of the groups, or NULL
  Expr *indices;   // of the elements, in a narrow type, once they are needed
} Slots;

typedef struct {
  Operation *o;
  const Segments *given;
  Term terms[MAX_KEYS];
  int64_t length;
  int64_t count; // ANY_LENGTH until they have been counted
  int64_t seen;  // the elements of earlier chunks

  // For `every` and `axis`, the elements have the shape {outer, width, inner}, and each segment is a line along its
  // middle axis. With `every` the last may be short. For other kinds `inner` is 1, and the others are not set.
  int64_t outer, width, inner;
  int axis;    // for `axis`: from 0
  Shape shape; // likewise: of the elements

  Expr *flags;   // at the heads, for the kinds that have them in memory
  Expr *offsets; // i64, if they were given
  Expr *order;   // the index of each arranged element, or NULL if all stay
  bool inverted; // it is the other way round: the place that each element takes
  Expr *bytes;   // if so, the keys that it was made from
  Facts *order_facts;
  Expr *ids, *firsts; // once they have been needed
  Slots slots;
} Segmentation;

// Whether the segments have one width.
static inline bool segments_are_lines(const Segmentation *s) {
  return s->given->kind == SEGMENTS_EVERY || s->given->kind == SEGMENTS_AXIS;
}

// These three come in turn: before the operation is opened, among its checks, and when its work starts. The last
// may be repeated, and the work of grouping.h does without it.
void segments_read(Segmentation *s, Operation *o, const Segments *given);
// An axis is one of the shape that the operation's results have at that point.
void segments_check(Segmentation *s, int64_t length);
void segments_find(Segmentation *s);

// For an axis: the elements' shape with that width, or for ANY_LENGTH without the axis.
void segments_shape(const Segmentation *s, int64_t width, Shape *shape);

// True at the first element of each segment that a walk in that direction meets, in the walk's order.
// NULL if there are no segments.
Expr *segments_heads(const Segmentation *s, bool backwards);
// Takes NULL.
Expr *segments_arrange(const Segmentation *s, Expr *x);
Expr *segments_restore(const Segmentation *s, Expr *arranged);
// Likewise for each column, but first lets go of all else that was made after `since`, such as the arranged input.
void segments_restore_last(const Segmentation *s, const Expr *since, Expr **columns, int count);
// For each arranged element, its segment's place among those that have elements, from 0.
Expr *segments_ranks(const Segmentation *s);
// Likewise for each element where it was given. Finds the segments, or their slots.
Expr *segments_ids(Segmentation *s);
// Gives each element where it was given the value at that place.
Expr *segments_spread(Segmentation *s, Expr *values);
// For lines: each arranged element's place in its line, from 0.
Expr *segments_places(const Segmentation *s);
// For lines: whether each element, where it was given, comes before that place in its line.
Expr *segments_before(const Segmentation *s, int64_t place);
// Each one's first index among the arranged elements, and its length. Counts them.
Expr *segments_bounds(Segmentation *s, Expr **lengths);

// What a `groups` object has worked out.
void groups_check(const Groups *groups, Segmentation *s);
void groups_give_slots(const Groups *groups, Segmentation *s);
// These two work it out at first need.
void groups_give_order(Groups *groups, Segmentation *s);
Expr *groups_ids(Groups *groups, Segmentation *s);
Expr *groups_firsts(const Groups *groups);
Device *groups_device(const Groups *groups);
int64_t groups_length(const Groups *groups);

// ---- Carries ----

typedef struct {
  uint8_t kind, decimals, gaps, type;
} CarriedType;

typedef struct {
  char operation[176]; // in words
  uint64_t code;       // tells functions apart
  int64_t seen;
  CarriedType types[MAX_RESULTS];
} CarryHeader;

// A call's use of its carry: what it reads of the chunk before, and writes for the next.
typedef struct {
  Carry *carry;
  Segmentation *segments;
  String unread;
  CarryHeader before, after;
  bool continues; // the first element is in the segment that the last chunk left open
  // If so, what that chunk kept. A single row is constants; `rows` is the length of the first.
  Term kept[2 * MAX_COLUMNS];
  int64_t rows;
  // Columns that are no part of the state. They are kept first, with as many rows. Their number is set before resuming.
  int beside_count;
  Term beside[2];
} Resumption;

// The first two are checks. The words name the operation and list its settings, as in "a scan (add, exclusive".
void carry_open(Resumption *r, Carry *carry, Segmentation *s, const Closure *closure, const char *words, ...)
    __attribute__((format(printf, 5, 6)));
// The same for every chunk that has elements.
void carry_expect_type(Resumption *r, int column, Kind kind, Dtype type);
// Finds `continues`, and reads what was kept: one row of that many columns, or two. Waits.
void carry_resume(Resumption *r, int width);
// How many rows the last segment has, with `earlier` if it is the first too, but no more than `most`.
int64_t carry_open_rows(const Resumption *r, int64_t earlier, int64_t most);
// Hands on the last rows of a column, and gives the place of their bytes in carry->after. Waits.
size_t carry_keep(Resumption *r, Term column, int64_t rows);
