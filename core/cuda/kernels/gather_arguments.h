// What the host hands to the kernels of a binned gather. Compiled on both sides.
#pragma once

enum {
  FETCHING_WARPS = 8,
  SAMPLES = 1024, // of each stretch
  REGIONS_IN_L2 = 128,
};

typedef struct {
  const void *map;
  unsigned char *scattered; // a verdict for each block
  long long length;
  unsigned spacing;        // of the samples
  unsigned sector, region; // in elements of the source
} SampleLaunch;

// The shared memory of a sample: sets of hashed numbers, and counts.
enum { SECTOR_SET_BITS = 14, REGION_SET_BITS = 12 };
typedef struct {
  unsigned sectors[(1 << SECTOR_SET_BITS) / 32], regions[(1 << REGION_SET_BITS) / 32];
  unsigned misses, regions_touched;
} SampleBooks;

typedef struct {
  const void *map, *source;
  void *results;
  unsigned *grouped;     // each tile's indices, by bin
  unsigned *slots;       // where in its tile each index went, two to a word
  unsigned short *edges; // by bin and then by tile: where the bin starts in the tile; after them, the tiles' lengths
  unsigned char *bad_index;
  long long length;
  unsigned tiles, extent;
  int base, shift;
} GatherLaunch;
