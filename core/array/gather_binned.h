#pragma once

#include "array/evaluate.h"

// If the result is a gather that the back end's binned method suits, gives a new buffer of its values. Otherwise, and
// if an index is bad or the memory lacking, *buffer is NULL and a pass has to take over.
Status gather_binned(Evaluator *evaluator, Expr *result, Buffer **buffer);
