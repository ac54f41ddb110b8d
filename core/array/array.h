// Arrays and views: making them, moving them to and from the host, and storing their recipes.
// Every function is atomic and safe on any thread. One that fails has changed no array.
// Indices count from 0 here; positions that scripts see (maps, messages, argmin) count from 1.
#pragma once

#include "array/call.h"
#include "base/dtype.h"
#include "base/text.h"

typedef struct Array Array;

Array *array_retain(Array *array);
// Takes NULL.
void array_release(Array *array);
int64_t array_length(const Array *array);
Dtype array_dtype(const Array *array);
Device *array_device(const Array *array);

// An array that has been handed to another thread may change between two calls, and so may its views.
void array_mark_shared(Array *array);
bool array_is_shared(const Array *array);

// Copies packed elements. Any nonzero byte is a true bool.
Status array_from_host(Call *call, Device *device, Dtype type, int64_t length, const void *elements, Array **result);
// Writes all elements, packed. Of a view of a recipe, only what the view shows is computed, where that is possible.
Status array_to_host(Call *call, Array *array, void *elements);
Status array_to_device(Call *call, Array *array, Device *device, Array **result);

// Shares memory: element k is the array's element first + k * step. All of those exist.
Status array_view(Array *array, int64_t first, int64_t step, int64_t length, Array **view);

// Through pages kept on the host, so that a loop pays no transfer per element. The index is in range.
Status array_get(Call *call, Array *array, int64_t index, Scalar *value);
Status array_set(Call *call, Array *array, int64_t index, Scalar value);

// Queues the work that stores the values.
Status array_eval(Call *call, Array *array);
// Appends the passes and bytes that array_eval would take.
Status array_explain(Call *call, Array *array, Text *text);
