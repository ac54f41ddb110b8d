// What the host hands to the interpreter. Compiled on both sides, so it uses only built-in types.
#pragma once

#ifndef __CUDA_ARCH__
#include "cuda/kernels/pass/arguments.h"
#endif

typedef enum {
  // These give a value.
  DO_MOVE,     // a
  DO_APPLY,    // the operator `op` on a and b
  DO_CONVERT,  // a, to or from a float
  DO_SELECT,   // a ? b : c
  DO_LOAD,     // the place's element `lag` after the position, or zero if it has none
  DO_LOAD_OLD, // the same from what DO_SAVE has put at word `slot`, where `lag` counts from the first of that
  DO_FETCH,    // the place's element a, if b
  DO_EARLIER,  // column `slot` of the earlier state
  DO_LATER,    // or of the later
  DO_DRAW,     // if b: the next row of the window that holds slot a. The place has the windows' cursors
  DO_SLOT,     // slot a of the window that the position was dealt to. The place has the windows' ends
  // These do not.
  DO_PUT,    // a into column `slot` of the result
  DO_FLAG,   // the result's flags: a segment starts if a, and the element is kept if b
  DO_CHECK,  // if a: fault number `slot` with the value c, at index b unless that is -1
  DO_LEAVE,  // skips c commands, unless a holds and the loop with check number `slot` may go on
  DO_JUMP,   // skips c commands, or goes back
  DO_WRITE,  // c to the place's element a, if b
  DO_UPDATE, // likewise, through `op`
  DO_TOTAL,  // likewise, to a cell of the kind `op`. It is column `slot`, and `to` is the operand with its factor
  DO_SAVE,   // the tile's elements of the place, with a more before them and b more after
} Action;

enum { AS_BOOL, AS_SIGNED, AS_UNSIGNED, AS_FLOAT, AS_F16, AS_BF16 }; // as in Category, and then the halves

// A register holds a signed integer extended by its sign, and all else by zeros.
typedef struct {
  unsigned char category : 4, size : 4;
} Type;

// An operand is a register, or if it is negative, the complement of a constant's number.
typedef struct {
  unsigned char action, op;
  Type type, from; // of the value, and of a
  short to, a, b, c;
  short slot;
  signed char place, lag;
} Command;

enum { POSITION_REGISTER, RANK_REGISTER, FIRST_FREE_REGISTER }; // the rank counts what a compaction has kept

// Commands, which are counted back from the places.
typedef struct {
  int first, end;
} Routine;

// The states of a thread that scans or compacts. Two more are for a reduction.
enum { ELEMENT, RUNNING, PREFIX, SCANNED, SCAN_STATES };

typedef struct {
  Launch launch;
  const Place *places;                 // which the commands precede
  const unsigned long long *constants; // which start with the identities of a reduction, and then masks of their sizes
  Lines lines;                         // of a pass that walks
  Routine save, front, feed, finish, combine, merge;
  int vector, run; // a thread takes `run` elements of a tile, which in a map are `vector` side by side

  // Each thread has that many registers, and then states. A state has `width` more: its columns, and last its flags.
  int registers, states, width;
  int reduced;             // columns
  unsigned losses, ticket; // of the block
  char looks_back, slides, compacts, walks, for_totals;
  char exclusive, serial, prefix_last;
  char factor_size, affine; // of a scan with a factor; see kernels/pass/factor.cuh
} Interpretation;
