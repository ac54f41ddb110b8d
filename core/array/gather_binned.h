#pragma once

#include "array/evaluate.h"

// If the value is a gather that the back end's binned method suits, gives a new buffer of its values. Otherwise, and if
// the memory is lacking, *buffer is NULL and a pass has to take over. A fault is either raised, or left to that pass.
Status gather_binned(Evaluator *evaluator, Expr *value, Buffer **buffer);
// The scratch that this takes if a sample of the map calls for the method, or 0 if it cannot. Does no work, and so
// assumes that the value's prerequisites are stored.
size_t gather_binned_scratch_bytes(const Evaluator *evaluator, Expr *value);
