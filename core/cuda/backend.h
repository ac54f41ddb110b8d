// Passes as kernels, generated from their shapes.
#pragma once

#include "plan/backend.h"

extern const Backend cuda_backend;
// Its parts.
extern const BinnedMethods cuda_binned;
extern const Sorter cuda_sorter;
extern const Searcher cuda_searcher;
Status cuda_hash(Stream *stream, const HashSweep *sweep);
Status cuda_transpose(Stream *stream, const Transpose *transpose);

// For a tape with a pass that can fault: a 64-bit word of the device's, which is 0 until one does. Otherwise NULL.
const void *cuda_fault_word(Stream *stream);
