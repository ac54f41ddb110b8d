// gpu.record, and the frames that it gives.
#include "array/frame.h"
#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "binding/runtime/garbage.h"

static void retain(void *frame) { frame_retain(frame); }
static void release(void *frame) { frame_release(frame, NULL); }
static const ObjectType frame_type = {"frame", retain, release};

static Object *check_frame(Context *c) {
  Object *object = to_object(c->L, 1);
  if (!object || object->type != &frame_type) raise_expected(c, 1, "the frame", "a frame");
  return object;
}

// There can be no second try.
static Status finish_or_release(Call *call, Object *object) {
  call->collected = true;
  Status status = frame_finish(call, object->pointer);
  if (status) release_object(object);
  return status;
}

static int record(lua_State *L) {
  Context c = enter(L, 1);
  if (!lua_isfunction(L, 1)) raise_expected(&c, 1, "the argument", "a function");
  if (is_in_finalizer(L)) raise_error(&c, "a finalizer cannot record");
  if (c.call.recording) raise_error(&c, "a recording cannot be recorded; call its function instead");
  collect_if_shared_grew(&c);
  Object *object = push_object(L, &frame_type);
  RUN(&c, frame_create((struct Frame **)&object->pointer));
  c.state->recording = object->pointer;
  lua_pushvalue(L, 1);
  int outcome = lua_pcall(L, 0, 0, 0);
  c.state->recording = NULL;
  if (outcome != LUA_OK) {
    release_object(object);
    return lua_error(L);
  }
  c = enter(L, ANY_ARGUMENTS); // the function may have closed the scope of a stream
  // A step mostly finds that no array is kept.
  if (frame_has_results(object->pointer) && (!step_collector(&c) || frame_has_results(object->pointer)))
    collect_garbage(&c);
  RUN(&c, finish_or_release(&c.call, object));
  return 1;
}

// Keeps the frame from the collector, or with `false`, no longer.
static void anchor(lua_State *L, const Object *object, bool kept) {
  kept ? lua_pushvalue(L, 1) : lua_pushnil(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, object);
}

static Status replay_unless_freed(Call *call, const Object *object, bool *joined) {
  return object->pointer ? frame_replay(call, object->pointer, joined) : FAIL(STATUS_INVALID, "the frame was freed");
}

static int replay(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  const Object *object = check_frame(&c);
  bool joined = false;
  if (lua_gettop(L) > 1) raise_error(&c, "a replay takes no arguments; put what changes in an array");
  RUN(&c, replay_unless_freed(&c.call, object, &joined));
  // gpu.sync waits only on the devices that the state has used.
  Device *device = object->pointer ? frame_device(object->pointer) : NULL;
  if (device) c.state->devices[device->slot] = device;
  // The host's graph needs it, which the collector cannot see.
  if (joined) anchor(L, object, true);
  return 0;
}

static int free_frame(lua_State *L) {
  bool closing = function_variant(L);
  Context c = enter(L, 1 + closing);
  Object *object = check_frame(&c);
  if (!object->pointer) return 0;
  // Releasing waits too, but cannot be interrupted.
  Status status = frame_await(&c.call, object->pointer);
  if (status == STATUS_OK || status == STATUS_FAULT) {
    anchor(L, object, false);
    release_object(object);
  }
  if (!closing || block_ran_to_end(L)) check_status(&c, status);
  return 0;
}

static int collect(lua_State *L) {
  Context c = enter_finalizer(L);
  Object *object = to_object(L, 1);
  if (!object || object->type != &frame_type || !object->pointer) return 0;
  struct Frame *frame = object->pointer;
  object->pointer = NULL;
  frame_release(frame, c.call.cancelled);
  exposure_return_loans();
  return 0;
}

void open_frames(lua_State *L) {
  add_functions(L, (const Function[]){{"record", record, 0}, {0}});
  define_type(
      L, &frame_type, (const Function[]){{"frame.free", free_frame, 0}, {0}},
      (const Function[]){{"frame.__call", replay, 0}, {"frame.__close", free_frame, 1}, {"__gc", collect, 0}, {0}});
}
