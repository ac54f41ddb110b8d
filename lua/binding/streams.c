// Streams, and waiting for and timing their work.
#include <string.h>
#include <time.h>

#include "binding/arguments.h"
#include "binding/parts.h"

typedef struct {
  Stream *stream; // NULL until it is known, and once it is collected
} StreamHandle;

static StreamHandle *to_stream_handle(lua_State *L, int index) {
  if (!lua_getmetatable(L, index)) return NULL;
  push_state_value(L, STATE_STREAM_METATABLE);
  bool is_stream = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return is_stream ? lua_touserdata(L, index) : NULL;
}

static Stream *check_stream(Context *c, int index, const char *what) {
  const StreamHandle *handle = to_stream_handle(c->L, index);
  if (!handle || !handle->stream) raise_expected(c, index, what, "a stream");
  return handle->stream;
}

static int current_stream(lua_State *L) {
  Context c = enter(L, 0);
  StreamHandle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
  handle->stream = NULL;
  push_state_value(L, STATE_STREAM_METATABLE);
  lua_setmetatable(L, -2);
  Stream *stream;
  check_status(&c, call_stream(&c.call, current_device(&c), &stream));
  handle->stream = stream_retain(stream);
  return 1;
}

static int release_stream(lua_State *L) {
  StreamHandle *handle = to_stream_handle(L, 1);
  if (!handle) return 0;
  stream_release(handle->stream);
  handle->stream = NULL;
  return 0;
}

static int read_field(lua_State *L) {
  Context c = enter(L, 2);
  if (lua_type(L, 2) == LUA_TSTRING && strcmp(lua_tostring(L, 2), "id") == 0) {
    lua_pushinteger(L, (lua_Integer)stream_identity(check_stream(&c, 1, "the stream")));
    return 1;
  }
  push_state_value(L, STATE_STREAM_METHODS);
  lua_pushvalue(L, 2);
  lua_rawget(L, -2);
  return 1;
}

static int same_stream(lua_State *L) {
  const StreamHandle *a = to_stream_handle(L, 1), *b = to_stream_handle(L, 2);
  lua_pushboolean(L, a && b && a->stream == b->stream);
  return 1;
}

static int describe_stream(lua_State *L) {
  Context c = enter(L, 1);
  const Stream *stream = check_stream(&c, 1, "the stream");
  lua_pushfstring(L, "stream %I on %s", (lua_Integer)stream_identity(stream), stream_device(stream)->name);
  return 1;
}

static int sync_stream(lua_State *L) {
  Context c = enter(L, 1);
  check_status(&c, stream_sync(check_stream(&c, 1, "the stream")));
  return 0;
}

static int is_idle(lua_State *L) {
  Context c = enter(L, 1);
  bool idle;
  check_status(&c, stream_idle(check_stream(&c, 1, "the stream"), &idle));
  lua_pushboolean(L, idle);
  return 1;
}

static int wait_for_other(lua_State *L) {
  Context c = enter(L, 2);
  Stream *stream = check_stream(&c, 1, "the stream"), *other = check_stream(&c, 2, "the other stream");
  Mark *mark;
  check_status(&c, stream_mark(other, &mark));
  // One device cannot wait for another, so there the host does.
  Status status = stream_device(stream) == stream_device(other) ? stream_await(stream, mark) : mark_sync(mark);
  mark_release(mark);
  check_status(&c, status);
  return 0;
}

// Work follows its arrays, so it may be queued on any device that has had one.
static void wait_for_work(Context *c) {
  for (int slot = 0; slot < MAX_DEVICES; slot++) {
    Stream *stream;
    if (!c->state->devices[slot]) continue;
    check_status(c, call_stream(&c->call, c->state->devices[slot], &stream));
    check_status(c, stream_sync(stream));
  }
}

static int sync_all(lua_State *L) {
  Context c = enter(L, 0);
  wait_for_work(&c);
  return 0;
}

static lua_Integer nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (lua_Integer)now.tv_sec * 1000000000 + now.tv_nsec;
}

// The stack holds the starting time, then the function's results.
static int finish_timing(lua_State *L, int status, lua_KContext unused) {
  (void)status, (void)unused;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  Context c = enter(L, ANY_ARGUMENTS);
  int count = lua_gettop(L);
  for (int index = 2; index <= count; index++) {
    const Handle *result = to_handle(&c, index) ? check_handle(&c, index, "a result") : NULL;
    if (result) RUN(&c, array_eval(&c.call, result->array));
  }
  wait_for_work(&c);
  lua_pushnumber(L, (lua_Number)(nanoseconds() - lua_tointeger(L, 1)) / 1e9);
  lua_replace(L, 1);
  return count;
}

static int time_function(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  if (!lua_isfunction(L, 1)) raise_expected(&c, 1, "the first argument", "a function");
  wait_for_work(&c);
  lua_pushinteger(L, nanoseconds());
  lua_insert(L, 1);
  lua_callk(L, lua_gettop(L) - 2, LUA_MULTRET, 0, finish_timing);
  return finish_timing(L, LUA_OK, 0);
}

void open_streams(lua_State *L) {
  static const Function functions[] = {
      {"stream", current_stream, 0}, {"sync", sync_all, 0}, {"time", time_function, 0}, {0}};
  static const Function methods[] = {
      {"stream.sync", sync_stream, 0}, {"stream.idle", is_idle, 0}, {"stream.wait", wait_for_other, 0}, {0}};
  static const Function events[] = {{"__gc", release_stream, 0},
                                    {"__index", read_field, 0},
                                    {"__eq", same_stream, 0},
                                    {"__tostring", describe_stream, 0},
                                    {0}};
  add_functions(L, functions);
  lua_newtable(L);
  add_functions(L, methods);
  set_state_value(L, STATE_STREAM_METHODS);
  find_state_value(L, STATE_STREAM_METATABLE);
  add_functions(L, events);
  lua_pop(L, 1);
}
