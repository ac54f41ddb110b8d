// "mpi.native": what the module's Lua cannot do itself. Its functions move bytes, and know no operation.
#pragma once

#include <lauxlib.h>
#include <stdbool.h>

#include "base/status.h"
#include "gpulua.h"

// The first starts MPI and pushes the table, to which the others add.
void open_world(lua_State *L);
void open_meetings(lua_State *L);
void open_transfers(lua_State *L);
void open_files(lua_State *L);

// A packed array's memory, while MPI or a file uses it.
typedef struct {
  gpulua_array *array;
  gpulua_memory memory;
  bool is_acquired;
} Loan;

// Neither raises. Call loan_end whether or not the first succeeds.
Status loan_begin(lua_State *L, int index, gpulua_access access, Loan *loan);
void loan_end(Loan *loan);
int64_t loan_element_bytes(const Loan *loan);

// MPI finds a GPU's memory through the current context, and knows nothing of streams. So the first makes that GPU's
// context current and waits for what was acquired, and the second, after a success, restores the context.
Status gpu_enter(int ordinal, void **displaced);
void gpu_leave(void *displaced);
