// The way through which every write to an existing array goes. It keeps the old values for the recipes that still
// read them, and leaves the array as it was if anything fails. All of it runs under the storage's lock.
#pragma once

#include "array/storage.h"
#include "expr/readers.h"

// Reaches a goal that stores or scatters, with a target for each value. `builder` made the goal's recipes.
Status write_goal(Evaluator *evaluator, const Builder *builder, Array *const *targets, Goal *goal);
// For elements of a storage with a buffer, which the caller writes before any recipe reads the storage again.
Status write_make_way(Evaluator *evaluator, Region written);
