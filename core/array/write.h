// The way through which every write to an existing array goes. It keeps the old values for the recipes that still
// read them, and leaves the array as it was if anything fails. All of it runs under the storage's lock.
#pragma once

#include "array/storage.h"
#include "expr/readers.h"

// Reaches a goal that stores or scatters one value, with the target as its output. `builder` made the goal's recipes.
Status write_goal(Evaluator *evaluator, const Builder *builder, Array *target, Goal *goal);
// Packed elements from the host, into a storage that has a buffer.
Status write_from_host(Evaluator *evaluator, Storage *storage, int64_t first, int64_t length, const void *elements);
