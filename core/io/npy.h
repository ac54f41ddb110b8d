// Whole .npy files, to and from host memory. Elements there are packed, little-endian and in row order.
#pragma once

#include "io/npy_header.h"

typedef struct {
  Dtype dtype;
  Shape shape;
  void *elements;
} NpyArray;

// Call npy_free whether or not this succeeds.
Status npy_load(const char *path, NpyArray *array);
void npy_free(NpyArray *array);

Status npy_save(const char *path, const NpyArray *array);
