// Streams, and waiting for and timing their work.
#include <string.h>

#include "base/measures.h"
#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "binding/runtime/garbage.h"

// ---- What gpu.use returns: while a scope is open, its stream is current for the coroutine that opened it.
// STATE_STREAM_SCOPES maps each coroutine, weakly, to its latest scope, which leads to the others. ----

static void retain(void *stream) { stream_retain(stream); }
static void release(void *stream) { stream_release(stream); }
// It holds its stream while it is open. Its user value is the scope that was innermost when it opened.
static const ObjectType scope_type = {.name = "scope", .release = release};

// Pushes the running coroutine's innermost open scope, or nil. Scopes may close in any order, and from any coroutine.
static const Object *push_open_scope(lua_State *L) {
  push_state_value(L, STATE_STREAM_SCOPES);
  lua_pushthread(L);
  lua_rawget(L, -2);
  lua_remove(L, -2);
  const Object *scope;
  for (; (scope = lua_touserdata(L, -1)) && !scope->pointer; lua_remove(L, -2)) lua_getiuservalue(L, -1, 1);
  return scope;
}

Stream *scoped_stream(lua_State *L) {
  const Object *scope = push_open_scope(L);
  lua_pop(L, 1);
  return scope ? scope->pointer : NULL;
}

static void push_stream_scope(Context *c, Stream *stream) {
  lua_State *L = c->L;
  Object *scope = push_object(L, &scope_type);
  push_open_scope(L);
  lua_setiuservalue(L, -2, 1);
  push_state_value(L, STATE_STREAM_SCOPES);
  lua_pushthread(L);
  lua_pushvalue(L, -3);
  lua_rawset(L, -3);
  lua_pop(L, 1);
  scope->pointer = stream_retain(stream);
  c->state->open_scopes++;
}

static int close_scope(lua_State *L) {
  Context c = enter_finalizer(L);
  Object *scope = to_object(L, 1);
  if (!scope || scope->type != &scope_type || !scope->pointer) return 0;
  c.state->open_scopes--;
  release_object(scope);
  return 0;
}

// ---- Streams ----

// What a stream counts as towards the next collection, since it may hold a thread or a workspace.
enum { STREAM_BYTES = 1 << 20 };

static const ObjectType stream_type = {"stream", retain, release};

static Stream *check_stream(Context *c, int index, const char *what) {
  return check_object(c, index, &stream_type, what);
}

static Stream *check_usable_stream(Context *c, int index, const char *what) {
  Stream *stream = check_stream(c, index, what);
  check_status(c, stream_check(stream));
  return stream;
}

static int current_stream(lua_State *L) {
  Context c = enter(L, 0);
  Object *object = push_object(L, &stream_type);
  Stream *stream;
  check_status(&c, call_stream(&c.call, current_device(&c), &stream));
  object->pointer = stream_retain(stream);
  return 1;
}

static int new_stream(lua_State *L) {
  Context c = enter(L, 0);
  Object *object = push_object(L, &stream_type);
  Stream *stream;
  check_status(&c, stream_create(current_device(&c), &stream));
  object->pointer = stream;
  c.state->fresh_bytes += STREAM_BYTES;
  collect_if_due(&c);
  return 1;
}

static int use(lua_State *L) {
  Context c = enter(L, 1);
  push_stream_scope(&c, check_stream(&c, 1, "the argument"));
  return 1;
}

static int read_field(lua_State *L) {
  Context c = enter(L, 2);
  if (lua_type(L, 2) == LUA_TSTRING && strcmp(lua_tostring(L, 2), "id") == 0) {
    lua_pushinteger(L, (lua_Integer)stream_identity(check_stream(&c, 1, "the stream")));
    return 1;
  }
  if (luaL_getmetafield(L, 1, "methods") != LUA_TTABLE) raise_expected(&c, 1, "the stream", "a stream");
  lua_pushvalue(L, 2);
  if (lua_rawget(L, -2) == LUA_TNIL) refuse_unknown_call(&c, "method", 3);
  return 1;
}

static int describe_stream(lua_State *L) {
  Context c = enter(L, 1);
  const Stream *stream = check_stream(&c, 1, "the stream");
  lua_pushfstring(L, "stream %I on %s", (lua_Integer)stream_identity(stream), stream_device(stream)->name);
  return 1;
}

static void finish_stream(Context *c, Stream *stream) {
  check_status(c, stream_check(stream));
  check_status(c, call_wait_ahead(&c->call, stream));
  check_status(c, stream_sync(stream));
}

static int sync_stream(lua_State *L) {
  Context c = enter(L, 1);
  finish_stream(&c, check_stream(&c, 1, "the stream"));
  return 0;
}

static int is_idle(lua_State *L) {
  Context c = enter(L, 1);
  bool idle;
  check_status(&c, stream_idle(check_usable_stream(&c, 1, "the stream"), &idle));
  lua_pushboolean(L, idle);
  return 1;
}

static int wait_for_other(lua_State *L) {
  Context c = enter(L, 2);
  Stream *stream = check_usable_stream(&c, 1, "the stream"), *other = check_usable_stream(&c, 2, "the other stream");
  Event *event;
  check_status(&c, stream_event(other, &event));
  // One device cannot wait for another, so there the host does.
  Status status = stream_device(stream) == stream_device(other) ? stream_await(stream, event) : event_sync(event);
  event_release(event);
  check_status(&c, status);
  return 0;
}

// Work follows its arrays, so it may be queued on any device that has had one.
static void wait_for_work(Context *c) {
  check_not_cancelled(c);
  if (c->call.stream) finish_stream(c, c->call.stream);
  for (int slot = 0; slot < MAX_DEVICES; slot++) {
    Stream *stream;
    if (!c->state->devices[slot]) continue;
    check_status(c, call_stream(&c->call, c->state->devices[slot], &stream));
    finish_stream(c, stream);
  }
}

static int sync_all(lua_State *L) {
  Context c = enter(L, 0);
  wait_for_work(&c);
  return 0;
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
  lua_pushnumber(L, clock_seconds() - lua_tonumber(L, 1));
  lua_replace(L, 1);
  return count;
}

static int time_function(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  if (!lua_isfunction(L, 1)) raise_expected(&c, 1, "the first argument", "a function");
  wait_for_work(&c);
  lua_pushnumber(L, clock_seconds());
  lua_insert(L, 1);
  lua_callk(L, lua_gettop(L) - 2, LUA_MULTRET, 0, finish_timing);
  return finish_timing(L, LUA_OK, 0);
}

void open_streams(lua_State *L) {
  static const Function functions[] = {
      {"stream", current_stream, 0}, {"use", use, 0}, {"sync", sync_all, 0}, {"time", time_function, 0}, {0}};
  static const Function methods[] = {
      {"stream.sync", sync_stream, 0}, {"stream.idle", is_idle, 0}, {"stream.wait", wait_for_other, 0}, {0}};
  static const Function events[] = {{"__index", read_field, 0}, {"__tostring", describe_stream, 0}, {0}};
  add_functions(L, functions);
  // Each may hold a thread or a workspace, which no budget counts.
  if (!find_state(L)->confined) add_functions(L, (const Function[]){{"new_stream", new_stream, 0}, {0}});
  define_type(L, &stream_type, methods, events);
  define_type(L, &scope_type, NULL, (const Function[]){{"__close", close_scope, 0}, {"__gc", close_scope, 0}, {0}});
}
