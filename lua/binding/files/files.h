// What the calls that read and write files have in common. They use check_status and not RUN, which may try again,
// since a pipe cannot be read twice.
#pragma once

#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "binding/runtime/waiting.h"
#include "io/csv/reader.h"
#include "io/csv/writer.h"
#include "io/npy.h"
#include "io/parquet/parquet.h"

// Pushes zeroed memory for what core/io fills in. `release` runs when the call returns or raises, and may run again.
void *push_owner(lua_State *L, size_t bytes, lua_CFunction release);
// Sets the flag until the call returns or raises, and raises if it is set: a finalizer may use the same open file.
void push_claim(Context *c, bool *is_busy);

void open_csv_files(lua_State *L);
void open_parquet_files(lua_State *L);
void open_chunks(lua_State *L);
void open_writer(lua_State *L);

// For the exit: does to every open writer what collecting it would.
void keep_unclosed_writers(void);

// ---- Work on a file that goes on, on a thread of its own, while the script does. It must not touch Lua. ----

typedef struct {
  const char *path;
  Monitor monitor;
  Status (*work)(void *data);
  void *data;
  bool is_running;
  Status status; // of the last work
  char message[STATUS_MESSAGE_BYTES];
  atomic_bool stop; // the work's Interrupt
} Worker;

// Pushes an object of so many zeroed bytes, which start with a Worker.
void *push_open_file(Context *c, const ObjectType *type, size_t bytes, const char *path);
// The last work has ended. If no thread can be started, that is this work's failure.
void worker_start(Worker *worker, Status (*work)(void *data), void *data);
// The last work's status, once it has ended. Fails sooner if the script is cancelled, and the work then goes on.
Status worker_wait(Worker *worker, Waiter *waiter);
// Interrupts the work and waits for its end. There can be no more.
void worker_stop(Worker *worker);
void free_open_file(Worker *worker);

// ---- Between what core/io reads and writes and what scripts see, for a whole file and for a piece alike ----

void push_npy_array(Context *c, Device *device, const NpyArray *piece);

// Of the options it takes `columns`. A failure closes the reader.
void open_parquet(Context *c, const char *path, const CsvOptions *options, int64_t most_rows, ParquetReader *reader);
void push_parquet_piece(Context *c, Device *device, const ParquetReader *reader);

// What they point to stays on the stack.
CsvOptions read_csv_options(Context *c, int index);
// Adds the name at that position, and the column by its name, to the table on top of the stack.
void add_csv_column(Context *c, Device *device, int position, const CsvColumn *column, int64_t rows);
// Brings a table that convert_table has made to the host, and pushes two values that own the memory.
CsvPart *push_csv_parts(Context *c, int table, int *width, int64_t *rows);
