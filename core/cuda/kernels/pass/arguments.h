// What the host hands to a kernel. Compiled on both sides, so it uses only built-in types.
#pragma once

// Where a tile finds the neighbouring elements that other tiles may have overwritten by then.
enum {
  EDGES_UNTOUCHED,
  EDGES_COPIED, // by a kernel that runs first
  EDGES_HANDED, // on by the tile before, two tagged words each. Only a scan may wait, and only for earlier tiles
};

// The slot of a row that a table or a deal leaves out.
#define NO_SLOT 0xFFFFFFFFU

// The elements that a kernel reads or writes. Element i is at data + i * stride, for i in begin .. end - 1.
typedef struct {
  char *data;
  long long stride, begin, end;
  char *edges; // for each tile, the elements around it; null if no tile needs them
} Place;

// Device memory of a stream's own. Every kernel leaves the counters at zero.
typedef struct {
  unsigned long long fault;   // the complement of the least key; 0 before a pass that checks, or a replay
  unsigned long long culprit; // the address of the outcome that has it
  unsigned ticket, blocks_done, fault_lock;
} Control;

typedef struct {
  long long length;
  long long origin; // the position at which tile 0 starts; below 0 when that aligns vectors
  long long tiles;
  Control *control;
  unsigned long long *tree;     // of a scan or a compaction
  unsigned *partials;           // of a reduction, one for each block
  unsigned long long *outcome;  // the words of an Outcome
  unsigned epoch;               // marks the words of the tree that belong to this launch
  unsigned ahead;               // how many tiles ahead to prefetch
  int lag;                      // how many earlier elements a sliding scan sees; its halo is -origin
  int descends;                 // a map takes its tiles from the last to the first
  unsigned slots;               // of a table
  char window_bits, outer_bits; // as in its Table
  char is_fresh;
  char is_gated; // it is skipped if an earlier pass of its replay has faulted
} Launch;

// For numbers below 2^31, n / value is n * factor >> shift.
typedef struct {
  unsigned value, factor, shift;
} Divisor;

enum { TILE_ALIGNMENT = 32 }; // of staged walks, in elements

// Of a pass that walks; see Walks in expr/expr.h.
typedef struct {
  long long span; // width * inner
  Divisor inner, pieces;
  unsigned width, piece;
  unsigned walks, in_tile;
  unsigned swizzle; // a shift; see staged() in walk.cuh
} Lines;

// The parameter of the kernel that copies tile edges.
typedef struct {
  Place place;
  long long origin, tile, count;
  int size, before, after;
} EdgeCopy;
