// Arrays whose memory a host also uses. Their buffers are exposed (memory/buffer.h), and so are never replaced.
// `host` is the host's stream, or NULL for the CPU's memory.
#pragma once

#include "array/storage.h"

// Element (i, j) lies at data + (i * strides[0] + j * strides[1]) * size.
typedef struct {
  Device *device;
  Dtype type;
  void *data;
  bool read_only;
  Geometry geometry; // whose `first` plays no part
} Placement;

typedef struct {
  void (*done)(void *context); // may be NULL
  void *context;
  // It only drops a reference to the memory, which may lead to an array of ours. So where an array has the memory
  // already it is called at once, since the two would keep each other for ever.
  bool drops_reference;
} Lender;

// As gpulua_wrap, but for the checks of the type and the rank.
Status array_wrap(Stream *host, const Placement *placement, Lender lender, Array **array);
// Stores the array, and gives it. Hosts see dates as seconds, so where the ticks are not those it gives a copy, which
// is read-only since a write to it would be lost.
Status array_for_host(Call *call, Array *array, Array **shown);

// Stores the array and puts the host's work after ours. Before a write, recipes that read it are moved away.
Status array_hand_over(Call *call, Stream *host, Array *array, bool write, Placement *placement);
Status array_take_back(Stream *host, Array *array);
// The same where the host's stream is not known.
Status array_take_back_from_anyone(Array *array);

// Between these two, scripts cannot write to the array's elements. They nest, and the second refuses to come first.
Status array_hold(Array *array);
Status array_let_go(Array *array);
