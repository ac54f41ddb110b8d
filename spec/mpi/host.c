// The module spec_mpi makes the MPI calls of a host. Linked globally, it also stands between gpulua.mpi and MPI,
// through the profiling interface, and can make a call fail.
#include <lauxlib.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static char failing[64];

// None takes more than eight integers or pointers.
#define WORDS intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g, intptr_t h
#define MAY_FAIL(name)                       \
  int true_##name(WORDS) __asm__("P" #name); \
  int failing_##name(WORDS) __asm__(#name);  \
  int failing_##name(WORDS) { return strcmp(failing, #name) ? true_##name(a, b, c, d, e, f, g, h) : MPI_ERR_OTHER; }

MAY_FAIL(MPI_Allgatherv)
MAY_FAIL(MPI_Bcast)
MAY_FAIL(MPI_Comm_create_keyval)
MAY_FAIL(MPI_Comm_dup)
MAY_FAIL(MPI_Comm_free)
MAY_FAIL(MPI_Comm_free_keyval)
MAY_FAIL(MPI_Comm_rank)
MAY_FAIL(MPI_Comm_set_attr)
MAY_FAIL(MPI_Comm_set_errhandler)
MAY_FAIL(MPI_Comm_size)
MAY_FAIL(MPI_Comm_split_type)
MAY_FAIL(MPI_Iallgather)
MAY_FAIL(MPI_Init_thread)
MAY_FAIL(MPI_Irecv)
MAY_FAIL(MPI_Is_thread_main)
MAY_FAIL(MPI_Isend)
MAY_FAIL(MPI_Query_thread)
MAY_FAIL(MPI_Waitall)

// fail(name): that function returns an error from now on.
static int fail(lua_State *L) {
  (void)snprintf(failing, sizeof failing, "%s", luaL_checkstring(L, 1));
  return 0;
}

// start(): for this thread alone. Gives the rank.
static int start(lua_State *L) {
  int level, rank;
  PMPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  lua_pushinteger(L, rank);
  return 1;
}

static int barrier(lua_State *L) {
  (void)L;
  MPI_Barrier(MPI_COMM_WORLD);
  return 0;
}

static int finalize(lua_State *L) {
  (void)L;
  MPI_Finalize();
  return 0;
}

int luaopen_spec_mpi(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"fail", fail}, {"start", start}, {"barrier", barrier}, {"finalize", finalize}, {0}};
  luaL_newlib(L, functions);
  return 1;
}
