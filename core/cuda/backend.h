// Passes as kernels, generated from their shapes.
#pragma once

#include "plan/pass.h"

extern const Backend cuda_backend;
// Its `binned`.
extern const BinnedMethods cuda_binned;
// For a tape with a pass that can fault: a 64-bit word of the device's, which is 0 until one does. Otherwise NULL.
const void *cuda_fault_word(Stream *stream);
