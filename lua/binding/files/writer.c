// gpu.writer. While the script computes one part, a worker writes the one before.
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/threads.h"
#include "binding/files/files.h"
#include "binding/ops/options.h"
#include "binding/runtime/embedded_lua.h"

// In host memory.
typedef struct {
  NpyArray array;
  size_t capacity; // of its memory, which serves every other part
  const CsvPart *csv;
  int width;
  int64_t rows;
} Part;

// The first part opens the file.
typedef enum { WRITER_NEW, WRITER_OPEN, WRITER_PUBLISHED, WRITER_DISCARDED } WriterPhase;

typedef struct Writer {
  Worker worker;
  pthread_mutex_t lock; // of the file, which the thread that exits may finish. No call of Lua comes under it
  _Atomic WriterPhase phase;
  atomic_bool has_plain_file;
  LIST_ENTRY(Writer) link;
  bool is_busy;
  Format format; // by the name, else by the first part
  const Zone *zone;
  NpyWriter npy;
  CsvWriter csv;
  Part current, next; // the worker writes one while the script's thread fetches the other
} Writer;

static pthread_mutex_t writers_lock = PTHREAD_MUTEX_INITIALIZER; // taken before a writer's
static LIST_HEAD(, Writer) writers;

static Output *writer_output(Writer *writer) {
  return writer->format == FORMAT_NPY ? &writer->npy.output : &writer->csv.output;
}

// ---- From what scripts pass to work on the file ----

// In a table of columns, what stands at 1 is a name, an array or a list.
static bool is_columns(lua_State *L, int index) {
  if (!lua_istable(L, index) || is_empty_table(L, index)) return false;
  int first = lua_rawgeti(L, index, 1);
  lua_pop(L, 1);
  return first != LUA_TNUMBER && first != LUA_TBOOLEAN;
}

static const char *push_row_description(lua_State *L, const Shape *shape) {
  if (shape->rank == 1) return lua_pushliteral(L, "one dimension");
  lua_pushfstring(L, "rows of %I", (lua_Integer)shape->extents[1]);
  for (int axis = 2; axis < shape->rank; axis++) {
    lua_pushfstring(L, " x %I", (lua_Integer)shape->extents[axis]);
    lua_concat(L, 2);
  }
  return lua_tostring(L, -1);
}

static void check_like_first(Context *c, const NpyArray *file, const NpyArray *part) {
  // Numbers after dates count as seconds.
  if (file->kind.name != KIND_DATE && (part->kind.name || part->dtype != file->dtype))
    raise_error(c, "the part is %s, but the first was %s; cast the parts to one type",
                part->kind.name ? "dates" : dtype_name(part->dtype), dtype_name(file->dtype));
  size_t row_bytes = (size_t)(part->shape.rank - 1) * sizeof *part->shape.extents;
  if (part->shape.rank != file->shape.rank || memcmp(part->shape.extents + 1, file->shape.extents + 1, row_bytes) != 0)
    raise_error(c, "the part has %s, but the first had %s", push_row_description(c->L, &part->shape),
                push_row_description(c->L, &file->shape));
}

static void fetch_array(Context *c, Writer *writer, int index) {
  lua_State *L = c->L;
  bool is_first = writer->phase == WRITER_NEW;
  if (is_columns(L, index)) raise_error(c, "a part of a .npy file must be one array, not a table of columns");
  const NpyArray *file = &writer->npy.array;
  const Handle *x = check_array_as(c, index, "the part", is_first || file->kind.name ? DTYPE_NONE : file->dtype);
  Part *part = &writer->next;
  if (array_kind(x->array) == KIND_TEXT)
    raise_error(c, "text cannot be saved in parts as .npy; x:cast(\"i32\") gives its codes");
  part->array.kind.name = array_kind(x->array);
  part->array.dtype = part->array.kind.name ? DTYPE_I64 : array_dtype(x->array);
  array_shape(x->array, &part->array.shape);
  if (part->array.shape.rank == 0) part->array.shape = (Shape){1, {1}};
  if (!is_first) check_like_first(c, file, &part->array);

  size_t bytes = (size_t)x->length * (size_t)x->element_size;
  if (bytes > part->capacity) {
    void *elements = resize_memory(part->array.elements, bytes);
    if (!elements) raise_error(c, "out of host memory for %zu bytes", bytes);
    part->array.elements = elements;
    part->capacity = bytes;
  }
  RUN(c, array_to_host(&c->call, x->array, part->array.elements, &part->array.kind));
  lua_newtable(L);
}

static void fetch_columns(Context *c, Writer *writer, int index, int earlier) {
  lua_State *L = c->L;
  if (!is_columns(L, index)) raise_expected(c, index, "a part of a CSV file", "a table of columns by name");
  require_embedded(L, "lib.csv_part");
  lua_pushvalue(L, index);
  lua_pushvalue(L, earlier);
  lua_call(L, 2, 2);
  int header = lua_gettop(L);
  writer->next.csv = push_csv_parts(c, header - 1, &writer->next.width, &writer->next.rows);
  lua_setfield(L, header, "elements");
  lua_setfield(L, header, "parts");
  lua_settop(L, header);
}

// Checks the value at that index against the first part, and makes it `next`. Pushes a table that must live for as long
// as the part is needed. `earlier` is the index of that table for the part before, or of nil.
static void fetch_part(Context *c, Writer *writer, int index, int earlier) {
  if (writer->phase == WRITER_NEW) {
    Format named = format_of_name(writer->worker.path);
    writer->format = named ? named : is_columns(c->L, index) ? FORMAT_CSV : FORMAT_NPY;
  }
  if (writer->format == FORMAT_NPY && writer->zone)
    raise_error(c, "the option 'zone' is for CSV, but %s is a .npy file", writer->worker.path);
  if (writer->format == FORMAT_NPY)
    fetch_array(c, writer, index);
  else
    fetch_columns(c, writer, index, earlier);
}

static Status open_for_part(Writer *writer, Interrupt interrupt) {
  const Part *part = &writer->current;
  if (writer->format == FORMAT_CSV) {
    TRY(csv_writer_open(writer->worker.path, interrupt, part->csv, part->width, &writer->csv));
    writer->csv.zone = writer->zone;
    writer->csv.share = cpu_share;
    return STATUS_OK;
  }
  TRY(npy_writer_open(writer->worker.path, interrupt, &part->array, &writer->npy));
  if (output_can_rewind(&writer->npy.output)) return STATUS_OK;
  return FAIL(STATUS_INVALID,
              "cannot write %s: a .npy file starts with its length, so it cannot be compressed or a pipe",
              writer->npy.output.name);
}

static Status write_part(void *data) {
  Writer *writer = data;
  const Part *part = &writer->current;
  return writer->format == FORMAT_CSV ? csv_write(&writer->csv, part->csv, part->rows)
                                      : npy_write(&writer->npy, &part->array);
}

// ---- A writer's life ----

// The collector may finalize what keeps a part's labels before it does the writer, whose worker still needs them.
static void hold_labels(const Part *part, bool holds) {
  for (int i = 0; i < part->width; i++)
    if (holds)
      labels_retain(part->csv[i].kind.labels);
    else
      labels_release(part->csv[i].kind.labels);
}

static Status finish_file(Writer *writer, Waiter *waiter) {
  TRY(worker_wait(&writer->worker, waiter));
  writer_output(writer)->interrupt = waiter ? &waiter->cancelled : NULL;
  return writer->format == FORMAT_NPY ? npy_writer_publish(&writer->npy) : csv_writer_publish(&writer->csv);
}

// Nobody can tell whether the rows are all there, so they are neither dropped nor put in the old file's place.
static void keep_if_unclosed(Writer *writer) {
  if (writer->phase != WRITER_OPEN) return;
  writer->phase = WRITER_DISCARDED;
  Output *output = writer_output(writer);
  output_set_aside(output);
  Status status = finish_file(writer, NULL);
  const char *outcome = status                   ? ", and its rows are lost: "
                        : output_is_file(output) ? ", so that file is unchanged; the rows are in "
                                                 : ", but its rows have gone to ";
  const char *detail = status ? status_message() : output_is_file(output) ? output->temporary.target : output->name;
  report_loss("the writer of ", output->name, " was never closed", outcome, detail, NULL);
}

void keep_unclosed_writers(void) {
  pthread_mutex_lock(&writers_lock);
  for (Writer *writer = LIST_FIRST(&writers); writer; writer = LIST_NEXT(writer, link)) {
    // Its own thread may be blocked on a pipe for ever.
    if ((writer->has_plain_file ? pthread_mutex_lock : pthread_mutex_trylock)(&writer->lock) != 0) continue;
    keep_if_unclosed(writer);
    pthread_mutex_unlock(&writer->lock);
  }
  pthread_mutex_unlock(&writers_lock);
}

// Discards what is not published.
static void close_file(Writer *writer) {
  worker_stop(&writer->worker);
  hold_labels(&writer->current, false);
  npy_writer_close(&writer->npy);
  csv_writer_close(&writer->csv);
  free(writer->current.array.elements);
  free(writer->next.array.elements);
  writer->current = writer->next = (Part){0};
  if (writer->phase != WRITER_PUBLISHED) writer->phase = WRITER_DISCARDED;
}

static void release(void *pointer) {
  Writer *writer = pointer;
  pthread_mutex_lock(&writer->lock);
  keep_if_unclosed(writer);
  close_file(writer);
  pthread_mutex_unlock(&writer->lock);
  pthread_mutex_lock(&writers_lock);
  LIST_REMOVE(writer, link);
  pthread_mutex_unlock(&writers_lock);
  pthread_mutex_destroy(&writer->lock);
  free_open_file(&writer->worker);
}

// The user value keeps the current part alive.
static const ObjectType writer_type = {.name = "writer", .release = release};

// Any failure discards the file.
static void run_locked(Context *c, Writer *writer, Status (*step)(Writer *, Waiter *)) {
  pthread_mutex_lock(&writer->lock);
  Status status = writer->phase == WRITER_DISCARDED ? FAIL(STATUS_SYSTEM, "the process is exiting")
                                                    : step(writer, c->state->waiter);
  if (status || writer->phase == WRITER_PUBLISHED) close_file(writer);
  pthread_mutex_unlock(&writer->lock);
  check_status(c, status);
}

static Writer *claim_writer(Context *c) {
  Writer *writer = check_object(c, 1, &writer_type, "the receiver");
  push_claim(c, &writer->is_busy);
  if (writer->phase == WRITER_DISCARDED) raise_error(c, "%s was discarded after an error", writer->worker.path);
  return writer;
}

static Status start_next_part(Writer *writer, Waiter *waiter) {
  Interrupt interrupt = waiter ? &waiter->cancelled : NULL;
  // A cancelled task waits too, since the earlier parts may have to be kept.
  TRY(worker_wait(&writer->worker, NULL));
  hold_labels(&writer->current, false);
  hold_labels(&writer->next, true);
  Part written = writer->current;
  writer->current = writer->next;
  writer->next = written;
  if (writer->phase == WRITER_NEW) TRY(open_for_part(writer, interrupt));
  writer->phase = WRITER_OPEN;

  Output *output = writer_output(writer);
  writer->has_plain_file = output_is_file(output);
  output->interrupt = output_is_file(output) ? &writer->worker.stop : interrupt;
  if (output_is_file(output)) {
    worker_start(&writer->worker, write_part, writer);
    return STATUS_OK;
  }
  // A pipe or a terminal may block for ever, and the script may be printing to it too.
  TRY(write_part(writer));
  return output_flush(output);
}

static int append(lua_State *L) {
  Context c = enter(L, 2);
  Writer *writer = claim_writer(&c);
  if (writer->phase == WRITER_PUBLISHED) raise_error(&c, "the writer of %s is closed", writer->worker.path);
  luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
  lua_getiuservalue(L, 1, 1);
  fetch_part(&c, writer, 2, lua_gettop(L));
  run_locked(&c, writer, start_next_part);
  lua_setiuservalue(L, 1, 1);
  return 0;
}

static Status publish_file(Writer *writer, Waiter *waiter) {
  if (writer->phase == WRITER_NEW)
    return FAIL(STATUS_INVALID, "%s got no part, so its types are unknown; an empty part gives them",
                writer->worker.path);
  TRY(finish_file(writer, waiter));
  writer->phase = WRITER_PUBLISHED;
  return STATUS_OK;
}

static int publish(lua_State *L) {
  Context c = enter(L, 1);
  Writer *writer = claim_writer(&c);
  if (writer->phase != WRITER_PUBLISHED) run_locked(&c, writer, publish_file);
  return 0;
}

// Whether a block ends only because its state does, or the process. The script did not ask for that.
static bool is_cut_short(Context *c) {
  bool is_main = lua_pushthread(c->L);
  lua_pop(c->L, 1);
  lua_Debug caller;
  bool closes_state = is_main && !given(c, 2) && !lua_getstack(c->L, 1, &caller);
  return closes_state || (c->state->waiter && c->state->waiter->is_unasked) || exit_is_under_way();
}

// A block that runs to its end publishes, and an error discards. One that is cut short leaves the writer unclosed.
static int leave_scope(lua_State *L) {
  Context c = enter_finalizer(L);
  Writer *writer = check_object(&c, 1, &writer_type, "the receiver");
  if (device_forked() || writer->is_busy || writer->phase >= WRITER_PUBLISHED) return 0;
  if (block_ran_to_end(L)) {
    lua_settop(L, 1);
    return publish(L);
  }
  if (is_cut_short(&c)) return 0;
  pthread_mutex_lock(&writer->lock);
  close_file(writer);
  pthread_mutex_unlock(&writer->lock);
  return 0;
}

// The file is opened and published later, when the process may be in another folder.
static const char *anchor_path(Context *c, const char *path) {
  if (*path == '/' || strcmp(path, "-") == 0) return path;
  char folder[PATH_MAX];
  if (!getcwd(folder, sizeof folder)) check_status(c, FAIL(STATUS_SYSTEM, "cannot write %s: %m", path));
  return lua_pushfstring(c->L, "%s/%s", folder, path);
}

static int new_writer(lua_State *L) {
  Context c = enter(L, 2);
  const char *path = check_string(&c, 1, "the path");
  const Zone *zone = read_zone(&c, 2);
  if (format_of_name(path) > FORMAT_CSV) raise_error(&c, "%s: only .npy and CSV files can be written in parts", path);
  check_status(&c, output_try(path));
  Writer *writer = push_open_file(&c, &writer_type, sizeof(Writer), anchor_path(&c, path));
  writer->zone = zone;
  pthread_mutex_init(&writer->lock, NULL);
  pthread_mutex_lock(&writers_lock);
  LIST_INSERT_HEAD(&writers, writer, link);
  pthread_mutex_unlock(&writers_lock);
  return 1;
}

void open_writer(lua_State *L) {
  static const Function methods[] = {{"writer.write", append, 0}, {"writer.close", publish, 0}, {0}};
  define_type(L, &writer_type, methods, (const Function[]){{"writer.__close", leave_scope, 0}, {0}});
  add_functions(L, (const Function[]){{"writer", new_writer, 0}, {0}});
}
