// What the host hands to transpose.cu. Compiled on both sides, so it uses only built-in types.
#pragma once

enum { TRANSPOSED_AXES = 8, RECIPROCAL_BITS = 24, MOST_BLOCK_TILES = 8, CORNER_BYTES = 16 };

// Of a tile, as its elements are counted on one side.
typedef struct {
  unsigned extent, reciprocal; // the latter is rounded up
  int stride;
  unsigned place; // its stride when they are counted on the source's side
} TileAxis;

// Of the whole.
typedef struct {
  long long source_stride, result_stride, last_start;
  unsigned tiles, extent;
} TiledAxis;

// Each list starts with the axis that changes fastest.
typedef struct {
  const void *source;
  void *results;
  int rank;
  unsigned tiles, volume;
  int padding_shift; // shared memory skips a slot after every 1 << that many
  TileAxis reading[TRANSPOSED_AXES], writing[TRANSPOSED_AXES];
  TiledAxis axes[TRANSPOSED_AXES];
} TransposeLaunch;
