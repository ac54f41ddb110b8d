// A private DuckDB in memory, for one Parquet file. It gets the file as a descriptor, so that it never takes a path for
// a pattern or an address.
#pragma once

#include <sys/queue.h>

#include "base/kind.h"
#include "base/library.h"
#include "io/file/progress.h"

// ---- What is used of duckdb.h ----

typedef struct {
  uint64_t opaque[6];
} DuckResult;

typedef union {
  struct {
    uint32_t length;
    char bytes[12]; // all of a short one, padded with zeros; else the first four
  };
  struct {
    uint64_t start;
    const char *pointer;
  };
} DuckString;

typedef void DuckStep(void *info);
typedef void DuckFill(void *info, void *chunk);

#define DUCKDB_FUNCTIONS(X)                                      \
  X(int, create_config, void **)                                 \
  X(int, set_config, void *, const char *, const char *)         \
  X(void, destroy_config, void **)                               \
  X(int, open_ext, const char *, void **, void *, char **)       \
  X(void, close, void **)                                        \
  X(int, connect, void *, void **)                               \
  X(void, disconnect, void **)                                   \
  X(void, interrupt, void *)                                     \
  X(int, prepare, void *, const char *, void **)                 \
  X(const char *, prepare_error, void *)                         \
  X(void, destroy_prepare, void **)                              \
  X(int, pending_prepared_streaming, void *, void **)            \
  X(int, pending_execute_task, void *)                           \
  X(const char *, pending_error, void *)                         \
  X(int, execute_pending, void *, DuckResult *)                  \
  X(void, destroy_pending, void **)                              \
  X(const char *, result_error, DuckResult *)                    \
  X(void, destroy_result, DuckResult *)                          \
  X(void *, fetch_chunk, DuckResult)                             \
  X(void, destroy_data_chunk, void **)                           \
  X(uint64_t, data_chunk_get_size, void *)                       \
  X(void, data_chunk_set_size, void *, uint64_t)                 \
  X(void *, data_chunk_get_vector, void *, uint64_t)             \
  X(void *, vector_get_data, void *)                             \
  X(uint64_t *, vector_get_validity, void *)                     \
  X(uint64_t, vector_size, void)                                 \
  X(void *, create_logical_type, int)                            \
  X(void, destroy_logical_type, void **)                         \
  X(void *, create_table_function, void)                         \
  X(void, table_function_set_name, void *, const char *)         \
  X(void, table_function_set_extra_info, void *, void *, void *) \
  X(void, table_function_set_bind, void *, DuckStep *)           \
  X(void, table_function_set_init, void *, DuckStep *)           \
  X(void, table_function_set_function, void *, DuckFill *)       \
  X(int, register_table_function, void *, void *)                \
  X(void, destroy_table_function, void **)                       \
  X(void *, bind_get_extra_info, void *)                         \
  X(void, bind_add_result_column, void *, const char *, void *)  \
  X(void *, function_get_extra_info, void *)

extern struct DuckFunctions { DUCKDB_FUNCTIONS(LIBRARY_POINTER) } duckdb;

// By dtype, but for the halves. Text has the place of DTYPE_NONE.
extern const struct DuckType {
  const char *name;
  int id;
} duck_types[DTYPE_F16];

// ---- Queries ----

typedef struct Duck {
  const char *name; // for messages
  const Interrupt *interrupt;
  char path[sizeof "/proc/self/fd/-2147483648"];
  Text sql; // of the next query
  void *database, *connection, *chunk;
  DuckResult result;
  int64_t row, rows;     // of the chunk
  LIST_ENTRY(Duck) link; // among the open ones
} Duck;

// The process's exit destroys the library's statics. So it first waits for all work between these two, which fails from
// then on, and closes what is open. The second gives the work's status.
void duck_enter(void);
Status duck_leave(Status status);

// The name and the interrupt's place must outlive it. Call duck_close whether or not this succeeds.
Status duck_open(const char *name, int descriptor, const Interrupt *interrupt, int threads, Duck *duck);
// Adds a string or an identifier to `sql`.
void duck_quote(Duck *duck, char mark, const char *text);
// Runs and empties `sql`, and fetches the first chunk.
Status duck_query(Duck *duck);
// Moves on by so many of the chunk's rows, and to the next chunk at its end. After the last, `rows` is 0.
Status duck_advance(Duck *duck, int64_t rows);
// The column's values from the current row on, or NULL if the chunk has a null there.
const void *duck_values(const Duck *duck, int column, int size);
// Takes a zeroed or closed one too.
void duck_close(Duck *duck);

static inline String duck_string(const DuckString *string) {
  return (String){string->length > sizeof string->bytes ? string->pointer : string->bytes, string->length};
}
