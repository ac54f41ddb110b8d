// What the host hands to the kernel that judges a sample of a map. Compiled on both sides.
#pragma once

enum { REGIONS_IN_L2 = 128 };

typedef struct {
  const unsigned *slots;
  unsigned char *scattered, *crowded; // verdicts, by block
  unsigned sector, region;            // in elements
} SampleLaunch;

// Its shared memory: sets of hashed numbers, and counts.
enum { SECTOR_SET_BITS = 14, REGION_SET_BITS = 12 };
typedef struct {
  unsigned sectors[(1 << SECTOR_SET_BITS) / 32], regions[(1 << REGION_SET_BITS) / 32];
  unsigned used, misses, sectors_touched, regions_touched;
} SampleBooks;
