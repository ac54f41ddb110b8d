// The loads that still read a buffer, and moving them out of a write's way.
#pragma once

#include "expr/builder.h"

// Both under expr_lock().
void readers_add(Expr *load);
void readers_remove(Expr *load);

// Makes `result` the load's sampler: its only user, and far shorter. Storing that is then the cheap way to drop the
// load.
void readers_note_sampler(Expr *load, Expr *result);

// Only its maker can find out that a recipe is garbage. So each caller has an account, in which it is told of the
// bytes that others' writes have kept for its recipes. Callers may share one, at the price of a needless look.
enum { ACCOUNTS = 64 };
extern atomic_size_t account_bytes[ACCOUNTS];

typedef struct {
  bool any;
  uint64_t foreign;        // a bit for the account of each that the writer's builder did not make, and may be garbage
  int64_t least, greatest; // all that they read lies between these elements
  // If they are few and need little: a new reference to one such load, or to the sampler that it serves.
  Expr *sample;
  bool sample_is_load;
} Readers;

typedef struct {
  Region written;
  const Builder *builder; // the writer's, or NULL
  bool in_place;          // the builder's own loads may stay
  Mark mark;              // only loads with the same are in its way
} Overwrite;

// Finds the loads whose elements the write would change. No load of the buffer may be made from now until the write is
// queued.
Readers readers_survey(const Overwrite *overwrite);
// Moves them to a copy of the buffer that starts at element `least`.
void readers_move(const Overwrite *overwrite, Buffer *copy, int64_t least);
// The elements that all readers of a buffer need.
int64_t readers_need(Buffer *buffer);
// Has only a sample, which is one of those, or none.
Readers readers_first(Buffer *buffer);
// Moves a load to a buffer that holds its elements, packed.
void readers_move_one(Expr *load, Buffer *packed);
