#include "binding/files/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "binding/runtime/embedded_lua.h"
#include "io/npz.h"
#include "io/utf8.h"

void *push_owner(lua_State *L, size_t bytes, lua_CFunction release) {
  void *owner = memset(lua_newuserdatauv(L, bytes, 0), 0, bytes);
  lua_createtable(L, 0, 2);
  luaL_setfuncs(L, (const luaL_Reg[]){{"__close", release}, {"__gc", release}, {NULL, NULL}}, 0);
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return owner;
}

static int end_claim(lua_State *L) {
  bool **claim = (bool **)lua_touserdata(L, 1);
  if (*claim) **claim = false;
  *claim = NULL;
  return 0;
}

void push_claim(Context *c, bool *is_busy) {
  bool **claim = (bool **)push_owner(c->L, sizeof *claim, end_claim);
  if (*is_busy) raise_error(c, "the file is in use by a call that has not returned");
  *is_busy = true;
  *claim = is_busy;
}

// ---- Workers ----

void *push_open_file(Context *c, const ObjectType *type, size_t bytes, const char *path) {
  watch_for_fork(c);
  Object *object = push_object(c->L, type);
  Worker *worker = object->pointer = calloc(1, bytes + strlen(path) + 1);
  if (!worker) raise_error(c, "out of host memory");
  monitor_init(&worker->monitor);
  worker->path = memcpy((char *)worker + bytes, path, strlen(path) + 1);
  return worker;
}

static void report(Worker *worker, Status status) {
  monitor_enter(&worker->monitor, NULL);
  worker->status = status;
  if (status) (void)snprintf(worker->message, sizeof worker->message, "%s", status_message());
  worker->is_running = false;
  monitor_notify(&worker->monitor);
  monitor_leave(&worker->monitor, NULL);
}

static void *run(void *data) {
  Worker *worker = data;
  report(worker, worker->work(worker->data));
  return NULL;
}

void worker_start(Worker *worker, Status (*work)(void *data), void *data) {
  worker->work = work;
  worker->data = data;
  worker->is_running = true;
  Status status = cpu_start_thread("gpulua-file", run, worker);
  if (status) report(worker, status);
}

static bool await_end(Worker *worker, Waiter *waiter) {
  monitor_enter(&worker->monitor, waiter);
  while (worker->is_running && monitor_wait(&worker->monitor, waiter, NULL) == WAIT_OK) continue;
  bool has_ended = !worker->is_running;
  monitor_leave(&worker->monitor, waiter);
  return has_ended;
}

Status worker_wait(Worker *worker, Waiter *waiter) {
  if (!await_end(worker, waiter)) return FAIL(STATUS_SYSTEM, "interrupted");
  return worker->status ? FAIL(worker->status, "%s", worker->message) : STATUS_OK;
}

void worker_stop(Worker *worker) {
  worker->stop = true;
  await_end(worker, NULL);
}

void free_open_file(Worker *worker) {
  monitor_destroy(&worker->monitor);
  free(worker);
}

// ---- gpu.load and gpu.save ----

static int close_reader(lua_State *L) {
  npy_close(lua_touserdata(L, 1));
  return 0;
}

void push_npy_array(Context *c, Device *device, const NpyArray *piece) {
  push_upload(c, device,
              &(HostArray){piece->dtype, piece->kind, shape_length(&piece->shape), piece->elements, &piece->shape});
}

static int close_archive(lua_State *L) {
  npz_close(lua_touserdata(L, 1));
  return 0;
}

static int load_archive(Context *c, const char *path, Device *device) {
  lua_State *L = c->L;
  NpzReader *reader = push_owner(L, sizeof *reader, close_archive);
  check_status(c, npz_open(path, c->call.cancelled, reader));
  lua_newtable(L);
  while (reader->next < reader->count) {
    check_status(c, npz_read(reader));
    lua_pushlstring(L, reader->name.text, reader->name.length);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, -3) != LUA_TNIL) raise_error(c, "%s: an earlier member has that name", reader->place.data);
    lua_pop(L, 1);
    push_npy_array(c, device, &reader->npy.piece);
    lua_rawset(L, -3);
  }
  return 1;
}

static int load(lua_State *L) {
  Context c = enter(L, 1);
  const char *path = check_string(&c, 1, "the path");
  Device *device = current_device(&c);
  Format format;
  check_status(&c, detect_format(path, &format));
  if (format == FORMAT_NPZ) return load_archive(&c, path, device);
  if (format == FORMAT_PARQUET) raise_error(&c, "%s: read a Parquet file with gpu.read_parquet", path);
  NpyReader *reader = push_owner(L, sizeof *reader, close_reader);
  check_status(&c, npy_open(path, c.call.cancelled, reader));
  check_status(&c, npy_read(reader, INT64_MAX));
  push_npy_array(&c, device, &reader->piece);
  return 1;
}

static bool has_names(lua_State *L, int index) {
  if (!lua_istable(L, index)) return false;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TSTRING) return lua_pop(L, 2), true;
  return false;
}

// Pushes a value that owns the memory.
static NpyArray push_saved(Context *c, const Handle *x) {
  Shape shape;
  array_shape(x->array, &shape);
  HostArray host = push_download(c, x);
  return (NpyArray){host.type, host.kind, shape, (void *)host.elements};
}

static int save_archive(Context *c, const char *path, bool compressed) {
  lua_State *L = c->L;
  if (!has_names(L, 2)) raise_error(c, "a .npz file takes a table of arrays by name, such as {x = x}");
  require_embedded(L, "lib.named_columns");
  lua_pushvalue(L, 2);
  lua_pushliteral(L, "member");
  lua_call(L, 2, 1);
  int list = lua_gettop(L), count = (int)lua_rawlen(L, list);
  NpzMember *members = push_scratch(c, count * sizeof *members);
  for (int i = 0, entry = list + 2; i < count; i++, lua_settop(L, entry - 1)) {
    lua_rawgeti(L, list, i + 1);
    lua_getfield(L, entry, "name");
    lua_getfield(L, entry, "values");
    const char *name = members[i].name = check_string(c, entry + 1, "the name of a member");
    const char *what = lua_pushfstring(L, "the member '%s'", excerpt(name, strlen(name)).text);
    members[i].array = push_saved(c, check_array_as(c, entry + 2, what, DTYPE_NONE));
    lua_setfield(L, entry, "values");
  }
  check_status(c, npz_write(path, c->call.cancelled, members, count, compressed));
  return 0;
}

static int save(lua_State *L) {
  Context c = enter(L, 3);
  const char *path = check_string(&c, 1, "the path");
  int option = read_options(&c, 3, (const char *const[]){"shape", "compressed", NULL});
  bool is_archive = format_of_name(path) == FORMAT_NPZ, compressed = optional_flag(&c, option + 1, "'compressed'");
  if (is_archive && given(&c, option)) raise_error(&c, "the option 'shape' is for .npy; x:reshape gives a member one");
  if (is_archive) return save_archive(&c, path, compressed);
  if (compressed)
    raise_error(&c, "the option 'compressed' is for .npz; a .npy file is compressed if it ends in .gz or .zst");
  if (has_names(L, 2)) raise_error(&c, "a table of arrays needs a path that ends in .npz");
  const Handle *x = check_array_as(&c, 2, "the array", DTYPE_NONE);
  Shape shape;
  if (given(&c, option)) check_shape(&c, option, MAX_RANK, &x->length, &shape);
  NpyArray array = push_saved(&c, x);
  if (given(&c, option)) array.shape = shape;
  check_status(&c, npy_save(path, c.call.cancelled, &array));
  return 0;
}

void open_files(lua_State *L) {
  add_functions(L, (const Function[]){{"load", load, 0}, {"save", save, 0}, {0}});
  open_csv_files(L);
  open_parquet_files(L);
  open_chunks(L);
  open_writer(L);
}
