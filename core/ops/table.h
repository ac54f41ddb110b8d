// Filling a table of cells by slot (see plan/pass.h), in as many passes as the device needs.
#pragma once

#include "array/maps.h"
#include "array/operation.h"

// What is totalled in one cell of each slot.
typedef struct Column Column;
struct Column {
  CellKind kind;
  Dtype cell;   // the type of what the cells take
  Expr *values; // NULL for a count
  // Turns values into that, which is done only after they have been moved. May be NULL.
  Expr *(*encode)(Builder *b, const Column *column, Expr *values);
  Bits parameter; // a wide column's factor; for others, whatever `encode` needs
  bool reports;   // its losses are wanted, and worth a wait

  // The results. A wide total is cells + high * 2^64 + top * 2^96, where only very many rows have a top.
  Expr *cells, *high, *top;
  unsigned losses;
};

typedef struct {
  Indices slots;
  int64_t extent;
  bool is_checked; // the slots and values have been computed once, and cannot fault
} Filling;

// There is at least one row.
void table_fill(Operation *o, Column *columns, int count, const Filling *filling);
// Leaves only 32 bits in the high words.
void carry_to_top(Builder *b, Expr **high, Expr **top);

// From this length, a further pass costs more than a few launches or a wait.
int64_t table_long_length(const Operation *o);
// Whether one pass gives totals of that many bytes for so many slots, and is quicker than a scatter.
bool table_is_small(const Operation *o, int64_t length, int64_t extent, int slot_bytes);
