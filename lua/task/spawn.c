// gpu.spawn and the methods of tasks.
#include "base/threads.h"
#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "binding/runtime/garbage.h"
#include "task/message.h"
#include "task/task.h"

// A task's user value is its results, packed as by table.pack, once it has been joined.
static const ObjectType task_type = {.name = "task", .release = task_abandon};
static const ObjectType family_type = {.name = "family", .release = family_close};

static int spawn(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  if (!lua_isfunction(L, 1)) raise_expected(&c, 1, "the first argument", "a function");
  check_not_cancelled(&c);
  watch_for_fork(&c);
  exit_guard_install();
  // The collector cannot see that a dropped handle holds a thread.
  if (members_at_limit(&own_family(&c)->root->team)) {
    collect_garbage(&c);
    family_await_stranded(own_family(&c));
  }
  Object *call = push_packed(&c, 1, "argument", true), *inheritance = push_inheritance(&c),
         *object = push_object(L, &task_type);
  Task *task;
  TaskStart start = {.device = c.state->device,
                     .tier = c.state->tier,
                     .without_files = c.state->without_files,
                     .confined = c.state->confined,
                     .inheritance = inheritance->pointer,
                     .call = call->pointer};
  RUN(&c, task_spawn(&c, start, &task));
  call->pointer = inheritance->pointer = NULL;
  object->pointer = task;
  return 1;
}

static Task *check_task(Context *c) { return check_object(c, 1, &task_type, "the task"); }

// Leaves what the task yields in the holder, in place of the arguments. False once the task is done.
static bool advance(Context *c, Object *holder) {
  Task *task = check_task(c); // only now, since any allocation may run its finalizer
  check_not_cancelled(c);
  Message *yielded;
  TaskPhase phase;
  WaitResult result = task_advance(task, c->state->waiter, take_message(holder), &phase, &yielded);
  holder->pointer = yielded;
  if (result) raise_failed_wait(c, task->member.team, result);
  // A task that was cancelled with its joiner may end before that one wakes.
  if (phase == TASK_CANCELLED) check_not_cancelled(c);
  if (phase == TASK_CANCELLED) raise_error(c, "the task was cancelled");
  if (phase != TASK_FAILED) return phase == TASK_SUSPENDED;
  if (!push_unpacked(c, task->message)) lua_pushstring(c->L, failure_text(&task->member));
  failure_clear(&task->member, false);
  return lua_error(c->L);
}

// The variant tells a step of `each`, whose second argument is the loop's and not for the task.
static int next(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  check_task(&c);
  if (function_variant(L)) lua_settop(L, 1);
  Object *holder = push_packed(&c, 2, "argument", false);
  return advance(&c, holder) ? push_taken(&c, holder, task_give_back) : 0;
}

static int each(lua_State *L) {
  Context c = enter(L, 1);
  check_task(&c);
  push_function(L, &(Function){"task.each", next, true});
  lua_insert(L, 1);
  return 2;
}

// As Lua values, so that the task does not keep alive an array that the script has freed.
static void keep_results(Context *c, Object *holder) {
  lua_State *L = c->L;
  const Message *message = check_task(c)->message;
  if (!message) raise_error(c, "the task's results are already being received");
  // Their room comes first, since nothing may fail once they are unpacked.
  int count = message->count, results = lua_gettop(L) + 1;
  lua_createtable(L, count, 1);
  lua_pushinteger(L, count);
  lua_setfield(L, results, "n");
  Task *task = check_task(c);
  holder->pointer = task->message;
  task->message = NULL;
  if (!holder->pointer) return; // a finalizer has joined it meanwhile
  for (int i = push_taken(c, holder, task_give_back); i > 0; i--) lua_rawseti(L, results, i);
  lua_setiuservalue(L, 1, 1);
}

static int join(lua_State *L) {
  Context c = enter(L, 1);
  Object *holder = push_object(L, &message_type);
  while (advance(&c, holder)) release_object(holder);
  if (lua_getiuservalue(L, 1, 1) == LUA_TNIL) keep_results(&c, holder);
  lua_getiuservalue(L, 1, 1);
  int results = lua_gettop(L);
  lua_getfield(L, results, "n");
  int count = (int)lua_tointeger(L, -1);
  luaL_checkstack(L, count, NULL);
  for (int i = 1; i <= count; i++) lua_rawgeti(L, results, i);
  return count;
}

static int status(lua_State *L) {
  static const char *const names[] = {"running", "suspended", "done", "failed", "cancelled"};
  Context c = enter(L, 1);
  lua_pushstring(L, names[atomic_load(&check_task(&c)->phase)]);
  return 1;
}

static int cancel(lua_State *L) {
  Context c = enter(L, 1);
  member_cancel(&check_task(&c)->member);
  return 0;
}

void open_tasks(lua_State *L) {
  static const Function methods[] = {{"task.next", next, false}, {"task.each", each, 0},     {"task.join", join, 0},
                                     {"task.status", status, 0}, {"task.cancel", cancel, 0}, {0}};
  define_type(L, &task_type, methods, NULL);
  // The state keeps this until it closes.
  Object *family = push_object(L, &family_type);
  family->pointer = family_new(find_state(L));
  if (!family->pointer) luaL_error(L, "not enough memory");
  set_state_value(L, STATE_FAMILY);
  add_functions(L, (const Function[]){{"spawn", spawn, 0}, {0}});
}
