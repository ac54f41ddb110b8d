// Passes on the host's threads, with no compiler at run time.
#pragma once

#include "plan/backend.h"

extern const Backend cpu_backend;
// Its parts.
extern const Sorter cpu_sorter;
Status cpu_hash(Stream *stream, const HashSweep *sweep);
Status cpu_transpose(Stream *stream, const Transpose *transpose);
