// What an array and its views share: a recipe until it is stored, and a buffer from then on.
#pragma once

#include <pthread.h>

#include "array/evaluate.h"
#include "expr/builder.h"

typedef struct {
  atomic_int references;
  Device *device;
  Dtype type;
  int64_t length;
  _Atomic Dtype shown;   // kind_dtype, for those who hold no lock
  atomic_bool exposed;   // a host knows the address, so the buffer stays, and no write waits in a page
  atomic_int frames;     // that have pinned it, for which the buffer stays too
  atomic_bool immutable; // it is Arrow's memory, which nobody writes

  // Guards the rest. A read holds it only to take the recipe; a write holds it until its work is queued, which is
  // what makes each call atomic. Several are taken in the order of their addresses.
  pthread_mutex_t lock;
  Mark maker;   // not 0 while it has no values, since a recording made it
  Kind kind;    // whose name never changes, and needs no lock
  Expr *recipe; // a result made for this storage alone, or NULL
  Buffer *buffer;
  struct Pages *pages;
  struct Knowledge *knowledge;
  struct Holds *_Atomic holds; // what a host has acquired, or NULL; hosts.c has its lock
} Storage;

// Elements of a storage, and a shape that is laid over them in row order.
struct Array {
  atomic_int references;
  Storage *storage;
  int64_t first, step, length;
  const Strides *uneven; // NULL if they are evenly spaced; otherwise `step` means nothing
  bool read_only, is_copy;
  int rank;
  int64_t extents[]; // none for a plain array, whose rank is 1
};

// For any array.
void array_strides(const Array *array, Strides *strides);
// The storage's element that an index stands for.
static inline int64_t array_element(const Array *array, int64_t index) {
  return array->uneven ? strides_at(array->uneven, index) : array->first + index * array->step;
}

// Takes NULL for the shape and for `uneven`.
Status storage_view(Storage *storage, int64_t first, int64_t step, int64_t length, const Shape *shape,
                    const Strides *uneven, Array **view);
// Of a recipe or else a buffer. It takes its own references, to the labels too.
Status array_create(Device *device, const HostArray *form, Expr *recipe, Buffer *buffer, Array **array);
// The whole of an exposed buffer, in the storage that it has, or else in a new one.
Status array_of_exposed(Device *device, Buffer *buffer, Dtype type, Array **array);
Status array_check_writable(const Array *array);
// The part of that which refuses elements that a host has acquired.
Status array_check_not_held(const Array *array);
// With a call, as array_give_up does.
void storage_release(Storage *storage, Call *call);

// A recipe that is this many times shorter than memory which it reads is stored, rather than keep that memory alive or
// have it copied. Less memory than this is not worth a pass.
enum { SAMPLE_RATIO = 4, LEAST_SAMPLED_BYTES = 32 << 10 };
// After the last reference to a storage with a buffer, which is not exposed.
void storage_part_from_readers(Storage *storage, Call *call);

// ---- All the rest runs under the storage's lock ----

// It has a buffer, and no write waits in its pages.
Status storage_expose(Storage *storage);
// Takes over the buffer of a recipe that has been stored.
void storage_adopt_buffer(Storage *storage);
Status storage_materialise(Storage *storage, Evaluator *evaluator);
// Takes over the reference.
void storage_replace(Storage *storage, Buffer *buffer);
void storage_set_kind(Storage *storage, Kind kind);
Expr *storage_read(Storage *storage, Builder *b, int64_t first, int64_t step, int64_t length);
Expr *array_read(const Array *array, Builder *b);
// The storage has a buffer. For an array that is not evenly spaced, all from its least element to its greatest.
Region array_region(const Array *array);

// Those of the array's present values; borrowed. NULL where a host could change them unseen, or they are unevenly
// spaced.
Facts *array_facts(const Array *array);
// For an array that no other thread has yet.
void array_adopt_facts(const Array *array, Facts *facts);
// Every write calls this.
void storage_forget_facts(Storage *storage);

// Pages are pieces of a storage kept on the host, so that single elements cost no transfer each. Writes wait in their
// page until anything else uses the storage.
Status pages_flush(Storage *storage, Evaluator *evaluator);
// Forgets them, and any writes that still wait.
void pages_drop(Storage *storage);

// The way through which every write to an existing array goes. It keeps the old values for the recipes that still
// read them, and leaves the array as it was if anything fails.
// Reaches a goal that stores or scatters, with a target for each value. `builder` made the goal's recipes.
Status write_goal(Evaluator *evaluator, Builder *builder, Array *const *targets, Goal *goal);
// For elements of a storage with a buffer, which the caller writes before any recipe reads the storage again.
Status write_make_way(Evaluator *evaluator, Region written);
// Stores the target, and makes way for all from its first element to its last. *written is then its region.
Status write_prepare(Evaluator *evaluator, Array *target, Region *written);
