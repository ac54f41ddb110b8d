// The vector loops for whatever processor the compiler assumes.
#define LOOP static
#define LOOP_TABLE baseline_loops
#include "cpu/vector_loops.h"
