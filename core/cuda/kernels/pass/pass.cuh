// What a generated pass is written in. Its source defines the shape, includes this, defines its own functions, and
// then includes map.cuh, compact.cuh, scan.cuh, sliding.cuh, walk.cuh, table.cuh or deal.cuh.
//
// The shape: a block of THREADS threads takes a tile. Each warp takes a stretch of it, as ROWS rows of 32 vectors of
// VECTOR adjacent elements, BATCH rows at a time. Windows are described in window.cuh.
#pragma once

#include "faults.cuh"
#include "scalars.cuh"

enum { WARPS = THREADS / 32, ROW = 32 * VECTOR, STRETCH = ROWS * ROW, TILE = WARPS * STRETCH };

typedef struct {
  Launch launch;
  Place places[PLACES];
  u64 parameters[PARAMETERS];
#if WALKS
  Lines lines;
#endif
} Arguments;

// The element in hand: number `index` of the thread's vector in a row. All but `first` are constants.
typedef struct {
  i64 first;
  int offset; // its position is first + offset
  int row, index;
  bool is_spare; // it is another tile's, or no walk's
} Spot;

DEVICE Spot spot_in_rows(i64 first, int row, int index) {
  Spot spot = {first + LANE * VECTOR, row * ROW + index, row, index, false};
  return spot;
}

DEVICE i64 first_of_warp(const Arguments *arguments, i64 tile) {
  return (SHIFTED ? arguments->launch.origin : 0) + tile * TILE + WARP * STRETCH;
}

// The shared memory that holds one of a block's STAGES tiles, with STAGING_BYTES for each thread.
typedef unsigned char *Staging;

DEVICE Staging staging_of(int stage) { return shared_memory() + stage * THREADS * STAGING_BYTES; }

DEVICE bool is_below(Spot spot, i64 bound) { return spot.offset < nearby(bound - spot.first); }

// Whether the position is one of the pass's; tiles at the ends have others too.
DEVICE bool is_live(const Arguments *arguments, Spot spot) {
  if (WALKS) return !spot.is_spare;
  return is_below(spot, arguments->launch.length) && !(SHIFTED && is_below(spot, 0));
}

DEVICE u64 fetch(const Place *place, i64 index, int size, bool wanted) {
  return wanted ? read_element(place->data + index * place->stride, size) : 0;
}

// For a scan's operator, which runs in too many places to carry a tally through them.
APART void report_fault_now(Control *control, u64 *outcome, int number, u64 value) {
  Fault fault = {(u64)number << 48 | index_of_value(value), value};
  report_fault(control, outcome, fault);
}

#include "window.cuh"
