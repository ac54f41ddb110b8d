// The course of every operation: declare the arrays, open, check, build a recipe from theirs, and close or deliver.
// Opening takes all inputs at one moment, and the targets stay locked until the close, so an operation is atomic
// however many passes it takes. Failures gather in the builder. After one, no function here does anything, so an
// operation that was opened always reaches its close.
#pragma once

#include "array/storage.h"
#include "expr/function.h"
#include "expr/typing.h"

// An array that the operation has declared.
typedef struct {
  Array *array;
  Term *term; // NULL for a target
  enum { READ_PLAIN, READ_BROADCAST, READ_WITH_FACTS } how;
  Expr *taken; // the term's recipe as it was read
} Reading;

enum { USUAL_READINGS = 64 };

typedef struct {
  Call *call;
  Builder builder;
  Evaluator evaluator;
  Device *device;
  int columns;                 // the number of results; without targets, it may grow past MAX_RESULTS once open
  int64_t length;              // theirs
  const Array *shaped;         // whose shape they take, or NULL
  bool has_shape;              // instead, they take `shape`
  Array *targets[MAX_RESULTS]; // to which they are written, or NULL
  bool writes;                 // there is one
  Kind kinds[MAX_RESULTS];     // that the targets have once they are written
  Facts *facts;                // that a new result starts with, or NULL
  bool keeps_pages;            // it reads no elements, so writes may go on waiting in theirs
  int reading_count;
  Reading *readings, usual[USUAL_READINGS];
  Shape shape, aligned; // the second has a rank of 0 until an array that is aligned has several axes
} Operation;

// ---- Before it is open ----

// `target` is the array to be written, or NULL.
void operation_start(Operation *o, Call *call, Array *target);
// `targets` is NULL or has an entry for each result. If any is set, the results whose entry is NULL are dropped.
void operation_start_columns(Operation *o, Call *call, Array *const *targets, int columns);
// *term will be the array's values at the moment of opening, or nothing for NULL.
void operation_reads(Operation *o, Array *array, Term *term);
// Likewise, with what is known of them: for maps and keys.
void operation_reads_facts(Operation *o, Array *array, Term *term);
// Arrays whose elements go together, position by position, must have one shape or be plain. Takes NULL. The inputs and
// operands below are aligned as they are read.
void operation_align(Operation *o, const Array *array);
void operation_align_shape(Operation *o, const Shape *shape);
// Reads the array, and the results have its length and its shape.
void operation_reads_input(Operation *o, Array *array, Term *term);
// An array of the shape {} stands for one value at each of the results' positions.
void operation_reads_operand(Operation *o, Operand operand, Term *term);
// Likewise, and the arrays, of which there is at least one, give the results their length and their shape.
void operation_reads_alike(Operation *o, const Operand *operands, int count, Term *terms);
// Likewise, but if any has a shape, they are broadcast to the one that fits them all.
void operation_reads_broadcast(Operation *o, const Operand *operands, int count, Term *terms);
// Broadcasts the operand to that shape, which the results then have.
void operation_reads_into(Operation *o, Operand operand, const Shape *shape, Term *term);
// If it fails, nothing is left to close.
Status operation_open(Operation *o);
// Starts and opens one that has only that input.
Status operation_open_input(Operation *o, Call *call, Array *array, Term *term);

// ---- Shapes, at any time before the targets are checked ----

// Gives the results that shape, and its length. A target must have it too, unless either is plain.
void operation_set_shape(Operation *o, const Shape *shape);
// The results' shape so far.
void operation_shape(const Operation *o, Shape *shape);
// Fails with the words, and then both shapes: "the shapes differ: {2, 3} and {3, 2}".
void operation_refuse_shapes(Operation *o, const char *words, const Shape *a, const Shape *b);

// ---- Checks ----

#define REFUSE(o, ...) BUILD_FAIL(&(o)->builder, __VA_ARGS__)

// Fails unless the term is no array or has that length (and, for a mask, is bool).
void operation_expect_length(Operation *o, const char *what, Term term, int64_t length);
void operation_expect_mask(Operation *o, const char *what, Term mask, int64_t length);
// An array of several axes must have the shape of the results, if they have several too.
void operation_expect_shape(Operation *o, const Array *array);
// That a result's target, if it has one, can take such values at that length; any, for ANY_LENGTH.
void operation_expect_target(Operation *o, int column, KindName kind, Dtype type, int64_t length);
// That so many elements of that size can fit, where passes would go ahead of taking the memory.
void operation_expect_room(Operation *o, int64_t length, int size);
// A fault labelled with the script's place.
Fault operation_fault(const Operation *o, const char *problem);
// x, but a fault where `bad` holds.
Expr *operation_check(Operation *o, Expr *x, Expr *bad, const char *problem);

// ---- Work that is done at once. What it makes lives until the close. ----

void operation_run(Operation *o, Goal *goal, Bits *outcome);
// Keeps the failure of a method, unless it only lacked memory, so that another may take over.
static inline bool method_succeeds(Operation *o, Status status) {
  if (!o->builder.status && !call_lacks_memory(o->call, status)) o->builder.status = status;
  return !status;
}
// If the method that began at that node has only lacked memory, forgets the failure and what it made.
static inline bool method_backs_out(Operation *o, const Expr *since) {
  if (!call_lacks_memory(o->call, o->builder.status)) return false;
  o->builder.status = STATUS_OK;
  builder_trim(&o->builder, since, NULL, 0);
  return true;
}
// Whether working out that many elements of x can fault. Stores what that pass would need first.
bool operation_can_fault(Operation *o, Expr *x, int64_t length);
// A load of new memory, which the caller fills by its region.
Expr *operation_allocate(Operation *o, Dtype type, int64_t length);
// Makes a goal leave its outcome on the device, so that nothing waits for it. Gives a load of one element for each
// value of a reduction, or for the i64 count of a compaction.
void operation_outcome(Operation *o, Goal *goal, Expr **values);
// A load of the values.
Expr *operation_store(Operation *o, Expr *x);
// Likewise of x[index], for indices in range.
Expr *operation_gather(Operation *o, Expr *x, Expr *index);
// Replaces each by a load of new memory, in one pass.
void operation_store_columns(Operation *o, Expr **columns, int count, int64_t length);
// Each column by its operator, which commutes, in one pass. Waits.
void operation_reduce(Operation *o, const Operator *ops, Expr *const *columns, int count, Bits *results);
// Likewise for one.
Bits operation_total(Operation *o, Operator op, Expr *x);
// Host memory, or NULL after a failure.
void *operation_scratch(Operation *o, size_t bytes);
void *operation_download(Operation *o, Expr *x);
// One element, or 0 after a failure.
Bits operation_element(Operation *o, Expr *x, int64_t index);
Expr *operation_upload(Operation *o, Dtype type, int64_t length, const void *elements);
// For an operation to fill in and use; NULL if there is no memory.
Facts *operation_new_facts(Operation *o);

// ---- The end ----

// Without a result. Returns the first failure.
Status operation_close(Operation *o);
// Writes the values, one for each column, to the targets.
void operation_write(Operation *o, const Term *values);
// Closes, and gives new references: to the targets, which have been written, or else to arrays of the values' recipes.
Status operation_finish(Operation *o, const Term *values, Array **results);
// Both of those.
Status operation_deliver(Operation *o, const Term *values, Array **results);
