// Arrays and views: making them, moving them to and from the host, and storing their recipes.
// Every function is atomic and safe on any thread. One that fails has changed no array.
// Indices count from 0 here; positions that scripts see (maps, messages, argmin) count from 1.
#pragma once

#include <stdatomic.h>

#include "base/dtype.h"
#include "base/kind.h"
#include "device/device.h"
#include "plan/pass.h"

// What an operation is told about its caller, and what it reports back.
typedef struct Call {
  Device *device; // where arrays go that have no array operand
  Stream *stream; // the caller's current stream, used for its own device; otherwise, or if NULL, the thread's is used
  // Writes "file:line: operation: ". Asked only by operations that can fault.
  void (*label_fault)(const struct Call *call, char *label, size_t size);
  const atomic_bool *interrupt; // if given, ends a wait for the device once it is set
  const atomic_bool *cancelled; // if given, ends the loops of a pass once it is set
  Tier tier;                    // of its passes
  // Or NULL. The frame that keeps the work, which does not run now: nothing may be waited for, nothing decided from
  // the values, and a pass that faults is heard of only at a replay. See frame.h.
  struct Frame *recording;
  bool confined;         // so its recipes are limited in length: they take no memory, and nothing stops their pass
  bool collected;        // garbage was just collected, so STATUS_COLLECT_FIRST is pointless
  unsigned char account; // of its recipes (expr/readers.h)
  size_t doubtful_bytes; // if not 0, a copy for other recipes asks for a collection from this size on

  size_t spared_bytes;    // grows by the old values that writes kept for other recipes
  size_t unspared_bytes;  // and by the memory that goes with a recipe that is given up
  size_t allocated_bytes; // grows by the memory that was taken, scratch too
} Call;

// Whether a method that failed so should give way to one that takes less memory. Until garbage has been collected, the
// memory may yet be found.
static inline bool call_lacks_memory(const Call *call, Status status) {
  return status == STATUS_OUT_OF_MEMORY && call->collected;
}

Status call_stream(const Call *call, Device *device, Stream **stream);
// Comes before a wait for the stream, which it makes short if the call can be interrupted. Fails if it is, and the work
// then goes on; for a fault in a replay on the stream; and while recording.
Status call_wait_ahead(const Call *call, Stream *stream);
// Compiles the kernels of all passes that were interpreted, and waits for them or for the interrupt, if given.
Status await_kernels(const atomic_bool *interrupt);

typedef struct Array Array;

// An array, a scalar, or (when zeroed) nothing.
typedef struct {
  Array *array;
  Scalar scalar;
} Operand;

Array *array_retain(Array *array);
// Takes NULL.
void array_release(Array *array);
// Likewise, with no lock held. If only short recipes would keep its memory alive, they get their own.
void array_give_up(Call *call, Array *array);
int64_t array_length(const Array *array);
Device *array_device(const Array *array);
KindName array_kind(const Array *array);
// As scripts see it. For dates, a write may turn it from i64 to f64.
Dtype array_dtype(const Array *array);
// A plain array has one dimension.
void array_shape(const Array *array, Shape *shape);

// ---- Views, which share memory ----

// Where an array's elements lie in its storage, counted in elements.
typedef struct {
  Shape shape;
  int64_t first, strides[MAX_RANK];
} Geometry;

void array_geometry(const Array *array, Geometry *geometry);
// Of the array's storage, which has all those elements. It is read-only unless they are plainly distinct.
Status array_strided_view(Array *array, const Geometry *geometry, Array **view);
// The shape holds as many elements as the array. Fails unless those are evenly spaced.
Status array_reshape(Array *array, const Shape *shape, Array **view);

// Positions and axes are a script's: they count from 1, or if negative, from the end.
typedef struct {
  int64_t from, to, step;
  Scalar axis; // without one, the array is taken as flat
} Slice;

Status array_slice(Array *array, const Slice *slice, Array **view);
// Without an order, the axes are reversed.
Status array_transpose(Array *array, const int64_t *order, int count, Array **view);
// Gives a script's axis as an index.
Status shape_find_axis(const Shape *shape, int64_t given, int *axis);

typedef struct {
  char text[128];
} SpelledShape;
// As "{2, 3}".
SpelledShape spell_shape(const Shape *shape);

// ---- Values ----

// Elements in host memory, packed and as they are stored: dates are ticks, and text is codes.
typedef struct {
  Dtype type;
  Kind kind;
  int64_t length;
  const void *elements;
  const Shape *shape; // or NULL
} HostArray;

// Copies the elements. Any nonzero byte is a true bool.
Status array_from_host(Call *call, Device *device, const HostArray *host, Array **result);
// Writes all elements. Of a view of a recipe, only what the view shows is computed, where that is possible.
// The caller releases the kind's labels.
Status array_to_host(Call *call, Array *array, void *elements, Kind *kind);
Status array_to_device(Call *call, Array *array, Device *device, Array **result);

// An element as scripts see it: a date in seconds, or text as a string, which lives as long as the labels.
Scalar value_of(Dtype type, Kind kind, Bits bits);

// Such a value, and a reference to those labels.
typedef struct {
  Scalar value;
  Labels labels;
} Element;

static inline Element element_of(Dtype type, Kind kind, Bits bits) {
  return (Element){value_of(type, kind, bits), labels_retain(kind.labels)};
}

// Through pages kept on the host, so that a loop pays no transfer per element. The index is in range.
Status array_get(Call *call, Array *array, int64_t index, Element *element);
Status array_set(Call *call, Array *array, int64_t index, Scalar value);
// Of text: an array that cannot be written, with each label at its code.
Status array_labels(Call *call, Array *array, Array **labels);
bool array_is_labels(const Array *array);

// Queues the work that stores the values.
Status array_eval(Call *call, Array *array);
// Appends the passes and bytes that array_eval would take.
Status array_explain(Call *call, Array *array, Text *text);
