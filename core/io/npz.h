// NumPy's .npz: a zip archive of .npy files, through libzip.
#pragma once

#include "io/npy.h"

typedef struct {
  const char *path;
  Interrupt interrupt;
  void *archive, *file;
  int64_t count, next;
  Text place;  // of the member, for messages
  String name; // of its array
  NpyReader npy;
} NpzReader;

// The path must outlive the reader. Call npz_close whether or not this succeeds.
Status npz_open(const char *path, Interrupt interrupt, NpzReader *reader);
// Replaces `name` and `npy.piece` by the next member's, while `next` is less than `count`.
Status npz_read(NpzReader *reader);
void npz_close(NpzReader *reader);

typedef struct {
  const char *name;
  NpyArray array;
} NpzMember;

// An old file is replaced whole or not at all.
Status npz_write(const char *path, Interrupt interrupt, const NpzMember *members, int count, bool compressed);
