// This process as a rank of the job, from the start of MPI to its end.
#pragma once

#include <mpi.h>

#include "mpi/native.h"

enum { NOBODY = -1 };

// What a rank says at a meeting, unless it is the number of bytes that it has to share.
enum { FAILED = -1, ENDED = -2 };

// One direction of a transfer with one rank.
typedef struct {
  char *next;
  int64_t bytes_left;
} Route;

typedef struct {
  MPI_Comm ranks;
  int rank, size;
  int ended; // the rank whose end is known, after which there are no more meetings; or NOBODY
  // Allocated at the start, so that nothing can fail between a meeting and its messages.
  int64_t *said;
  int *counts, *offsets;
  Route *routes; // receiving from each rank, then sending to each
  MPI_Request *requests;
} World;

extern World world;

// Ends the job if the call fails. MPI promises nothing after an error, so the others cannot be told.
#define MUST(function, ...) abort_unless_success(function(__VA_ARGS__), #function)
void abort_unless_success(int code, const char *function);

// Why the calling thread may not use MPI, or NULL.
const char *refusal_of_thread(void);
// Fills `said` with every rank's word.
void hear_all(int64_t word);

// Whether the step goes ahead, as no rank has failed or ended. `failure` goes with the word FAILED.
bool meet(int64_t word, const char *failure);
// Otherwise this leaves the call, which then raises the reason.
int raise_called_off(lua_State *L);
