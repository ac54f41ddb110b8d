// The vector loops for AVX2, and the choice of an instruction set. The choice is a plain test because the resolvers
// behind target_clones run before the sanitizers have started.
#include "cpu/loops.h"

#ifdef __x86_64__

#define LOOP __attribute__((target("avx2"))) static
#define LOOP_TABLE avx2_loops
#include "cpu/vector_loops.h"

const VectorLoops *vector_loops(void) { return __builtin_cpu_supports("avx2") ? &avx2_loops : &baseline_loops; }

#else

const VectorLoops *vector_loops(void) { return &baseline_loops; }

#endif
