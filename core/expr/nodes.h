// Memory for the nodes of recipes. A call makes many, and a collector drops them by the thousand, which is malloc's
// slow case; so each thread keeps some.
#pragma once

#include "expr/expr.h"

// Uninitialised but for `operand_room`. NULL if there is no memory.
Expr *node_allocate(int operands);
// On any thread.
void node_free(Expr *node);
