// What the host hands to a kernel. Compiled on both sides, so it uses only built-in types.
#pragma once

// The elements that a kernel reads or writes. Element i is at data + i * stride, for i in begin .. end - 1.
typedef struct {
  char *data;
  long long stride, begin, end;
  // If the pass overwrites these elements: copies of those around each tile, or null when there is but one tile.
  char *edges;
} Place;

// Device memory of a stream's own. Every kernel leaves the counters at zero.
typedef struct {
  unsigned long long least_fault; // all ones before a pass that checks
  unsigned ticket, blocks_done, fault_lock;
} Control;

typedef struct {
  long long length;
  long long origin; // the position at which tile 0 starts; below 0 when that aligns the output
  long long tiles;
  Control *control;
  unsigned long long *tree;    // of a scan
  unsigned *partials;          // of a reduction, one for each block
  unsigned long long *outcome; // the words of an Outcome
  unsigned epoch;              // marks the words of the tree that belong to this launch
  unsigned ahead;              // how many tiles ahead to prefetch
} Launch;

// The parameter of the kernel that copies tile edges.
typedef struct {
  Place place;
  long long origin, tile, count;
  int size, before, after;
} EdgeCopy;
