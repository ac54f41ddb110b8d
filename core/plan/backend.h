// The contract of a back end: passes, and the few kinds of work that are not passes.
#pragma once

#include "plan/binned.h"
#include "plan/hashing.h"
#include "plan/pass.h"
#include "plan/search.h"
#include "plan/sort.h"
#include "plan/transpose.h"

typedef struct {
  // Queues the pass, which the caller may then drop; the caller also orders and keeps its buffers. `outcome` is a
  // mailbox if the pass has checks or an outcome, else NULL. If this fails, only a fresh table has been touched.
  Status (*launch)(Stream *stream, const Pass *pass, Outcome *outcome, Tier tier);
  // For a scan of that many columns, of which the widest has that size. NULL if it has no windows.
  int (*widest_window)(const Device *device, int columns, int size);
  // The piece that suits such walks over that many elements, or 0 if a scan with heads does better.
  int (*choose_piece)(const Walks *walks, int64_t length, bool serial);

  // Other work is queued likewise, but if it fails it may have written to its outputs.
  Status (*hash)(Stream *stream, const HashSweep *sweep);
  Status (*transpose)(Stream *stream, const Transpose *transpose);
  const Sorter *sorter;
  const Searcher *searcher;    // or NULL
  const BinnedMethods *binned; // or NULL

  bool scatters_in_order;
  bool deals; // a table is quickest in shared memory, and rows can be dealt to make it fit
} Backend;
