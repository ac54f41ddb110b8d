// Arrays whose memory a host also uses. Their buffers are exposed (memory/exposure.h), and so are never replaced.
// `host` is the host's stream, or NULL for the CPU's memory.
#pragma once

#include "array/array.h"

// Element i lies at data + i * stride * size.
typedef struct {
  Device *device;
  Dtype type;
  void *data;
  int64_t length, stride;
  bool read_only;
} Placement;

// As gpulua_wrap, but for the checks of the type and the length.
Status array_wrap(Stream *host, const Placement *placement, void (*done)(void *context), void *context, Array **array);
bool array_is_read_only(const Array *array);

// Stores the array and puts the host's work after ours. Before a write, recipes that read it are moved away.
Status array_hand_over(Call *call, Stream *host, Array *array, bool write, Placement *placement);
Status array_take_back(Stream *host, Array *array);
// The same where the host's stream is not known.
Status array_take_back_from_anyone(Array *array);
