// What the host hands to the kernels of a radix partition, and of a sort. Compiled on both sides.
#pragma once

enum { FEW_STRIPES = 16 }; // which one block sums sooner than many

// As KeyOrder in plan/sort.h.
typedef struct {
  unsigned long long flipped, infinity, nan;
} KeyBits;

// Absent arrays are null, as in plan/sort.h.
typedef struct {
  const void *keys, *payloads;
  void *moved_keys, *moved_payloads;
  unsigned long long *tallies; // by bin and then by stripe; after them, where each bin starts
  long long length, stripe_length;
  int stripes, shift;
  int base; // is taken from each key as it is read

  // A sort has no stripes. Its tallies are only where the bins start, and its tiles look back for the rest.
  int encodes, decodes; // whether keys become their ordered bits as they are read, and the reverse as they are written
  KeyBits order;
  unsigned *ticket;   // at 0 before and after
  void *reports;      // by tile and then by bin, after LOOK_BACK_TILES spare rows
  unsigned inclusive; // the status of a report that counts all earlier tiles too
  unsigned ahead;     // by how many tiles the keys are prefetched
  // No tile crosses the end of a row, and the tallies are by row and then by bin.
  long long width;
  unsigned row_tiles;
} PartitionLaunch;

// The status in a report's top two bits. Digits alternate between 2 and 3, so only the first needs the reports cleared.
enum { REPORT_OF_TILE = 1, REPORT_INCLUSIVE = 2 };

typedef struct {
  const void *keys;
  unsigned long long *starts; // by digit, row and bin; at 0 before
  long long length, width;
  unsigned rows, row_blocks;
  KeyBits order;
  int digits, shifts[8];
} DigitsLaunch;

// In shared memory a row is padded to fill a team of threads, or else to a power of two, of which several share one.
typedef struct {
  const void *keys, *payloads;
  void *moved_keys, *moved_payloads;
  long long length;
  KeyBits order;
  int payload_size, restarts;
  int width, tile;     // in elements
  unsigned reciprocal; // 2^32 / width, rounded up
  int team, padding;
  int sharing_bits; // after 2^that rows, a slot is skipped
} RowsLaunch;
