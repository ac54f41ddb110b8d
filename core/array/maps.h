// Index maps: judging a long one by a sample, and gathering by it with a back end's binned method.
#pragma once

#include "array/evaluate.h"
#include "expr/builder.h"

typedef struct {
  Expr *index;  // i64, from 0, and in range wherever it is used; this is the recipe that faults
  Expr *used;   // or NULL if every position is
  Ramp ramp;    // known only if every index is in range
  Facts *facts; // of the map, if the indices are all of it, less its base; otherwise NULL
} Indices;

// Each position's slot as an i64, or `unused`.
Expr *build_slots(Builder *b, const Indices *indices, int64_t unused);
// The indices + *base as they were given, if every position is used unless it faults. Otherwise NULL.
Expr *indices_as_given(const Indices *indices, int *base);

typedef enum {
  MAP_ORDINARY,  // the caches cope with it, or it has no sample
  MAP_SCATTERED, // nearly every index misses them
  MAP_CROWDED,   // it keeps coming back to a few slots
} Locality;

// For a map that is known to need no sample.
static inline void facts_note_local(Facts *facts) {
  for (int size = 0; size < 4; size++) facts_note(facts, FACT_LOCALITY + size, MAP_ORDINARY);
}

// Whether nothing has to be stored first.
bool takes_one_pass(const Evaluator *evaluator, const Goal *goal);
// A map with a scan in it has no sample.
bool map_has_sample(const Evaluator *evaluator, const Indices *indices);
// For back ends with binned methods, and indices below UINT32_MAX into elements of that size. The sample is computed
// without the rest of the map. Raises no fault, and waits unless the facts tell. To a recording, every map is
// ordinary.
Status map_locality(Evaluator *evaluator, const Indices *indices, int element_size, Locality *locality);

// If the value is a gather that the back end's binned method suits, gives a new buffer of its values. Otherwise, and if
// the memory is lacking, *buffer is NULL and a pass has to take over. A fault is either raised, or left to that pass.
Status gather_binned(Evaluator *evaluator, Expr *value, Buffer **buffer);
// The scratch that this takes if a sample of the map calls for the method, or 0 if it cannot. Does no work, and so
// assumes that the value's prerequisites are stored.
size_t gather_binned_scratch_bytes(const Evaluator *evaluator, Expr *value);

// ---- Fetches by strides alone (transpose.c) ----

bool fetch_suits_tiles(const Device *device, const Plan *plan, int fetch);
// Packs the elements of those that do, and changes the pass to load them. Sets *done if it was only to store them. The
// pass has its outputs.
Status fetch_by_tiles(Evaluator *evaluator, Plan *plan, bool *done);
