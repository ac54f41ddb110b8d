// The bytes that tell one kernel from another: everything that write_kernel_source reads.
#pragma once

#include "cuda/layout.h"

typedef struct {
  size_t length;
  unsigned char bytes[3 * sizeof(Program) + MAX_LITERALS * sizeof(Bits) + 1024];
} Key;

void key_of_pass(const Pass *pass, const Layout *layout, Key *key);
