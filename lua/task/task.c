#include "task/task.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "array/watch.h"
#include "binding/parts.h"
#include "gpulua.h"
#include "memory/buffer.h"
#include "task/message.h"

// ---- A task's own thread ----

static Message *swap_message(Task *task, Message *message) {
  Message *previous = task->message;
  task->message = message;
  return previous;
}

static bool has_ended(const Task *task) { return task->phase >= TASK_DONE; }

// Hands the message over, and waits for the reply or for cancellation.
static Message *task_suspend(Task *task, Message *message) {
  Waiter *waiter = &task->member.waiter;
  monitor_enter(&task->monitor, waiter);
  task->message = message;
  task->phase = TASK_SUSPENDED;
  monitor_notify(&task->monitor);
  // It sits out a deadlock, since its owner may yet resume it.
  while (task->phase == TASK_SUSPENDED && !task->abandoned &&
         team_wait(task->member.team, &task->monitor, waiter) != WAIT_CANCELLED)
    continue;
  if (task->phase == TASK_SUSPENDED && !atomic_exchange(&waiter->cancelled, true)) waiter->is_unasked = true;
  task->phase = TASK_RUNNING;
  message = swap_message(task, NULL);
  monitor_leave(&task->monitor, waiter);
  return message;
}

static void task_finish(Task *task, TaskPhase phase, Message *message) {
  assert(phase >= TASK_DONE && !has_ended(task));
  member_leave(&task->member, phase == TASK_DONE ? LEFT_DONE : phase == TASK_FAILED ? LEFT_FAILED : LEFT_CANCELLED);
  monitor_enter(&task->monitor, NULL);
  bool abandoned = task->abandoned;
  if (!abandoned) task->message = message;
  task->phase = phase;
  monitor_notify(&task->monitor);
  monitor_leave(&task->monitor, NULL);
  // The owner may not come by for a long time.
  if (abandoned) {
    message_free(message);
    failure_clear(&task->member, true);
  }
  team_retire_thread(task->member.team);
}

// In instructions. No other thread can safely set a hook, so one is always there, and coroutines inherit it.
enum { TASK_POLL_INTERVAL = 100 };

typedef struct {
  Task *task;
  Family *family;
  lua_State *main, *coroutine;
  TaskPhase phase;
  Message *outcome;
  bool failed_by_itself; // before any cancellation, which then must not hide the error
  Hook displaced;        // by raise_at_yield
} Runner;

static Runner **runner_of(lua_State *L) { return lua_getextraspace(L); }

static void poll_cancellation(lua_State *L, lua_Debug *event) {
  (void)event;
  Waiter *waiter = &(*runner_of(L))->task->member.waiter;
  if (!waiter->cancelled) return;
  lua_sethook(L, poll_cancellation, LUA_MASKCOUNT, poll_interval(waiter));
  raise_cancelled(L, waiter);
}

static void free_failure_text(Task *task) {
  if (task->member.failure) budget_refund(task->budget, strlen(task->member.failure));
  free(task->member.failure);
}

// It may be saying that the budget is spent, and so overdraws that.
static void set_failure_text(lua_State *L, const char *text) {
  Task *task = (*runner_of(L))->task;
  free_failure_text(task);
  task->member.failure = strdup(text);
  if (task->member.failure) budget_overdraw(task->budget, strlen(text));
}

// The message handler. It leaves the error as it is.
static int note_traceback(lua_State *L) {
  Runner *runner = *runner_of(L);
  if (runner->task->member.waiter.interruptions) return 1;
  luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
  set_failure_text(L, lua_tostring(L, -1));
  runner->failed_by_itself = true;
  lua_settop(L, 1);
  return 1;
}

static int finish_body(lua_State *L, int status, lua_KContext unused) {
  (void)unused;
  bool succeeded = status == LUA_OK || status == LUA_YIELD;
  // Other failures pass the message handler by.
  if (!succeeded && status != LUA_ERRRUN && lua_isstring(L, -1)) set_failure_text(L, lua_tostring(L, -1));
  (*runner_of(L))->phase = succeeded ? TASK_DONE : TASK_FAILED;
  return succeeded ? lua_gettop(L) - 1 : 1;
}

// The coroutine's function. Protected, so that an error closes the task's variables.
static int body(lua_State *L) {
  lua_pushcfunction(L, note_traceback);
  lua_insert(L, 1);
  return finish_body(L, lua_pcallk(L, lua_gettop(L) - 2, LUA_MULTRET, 1, 0, finish_body), 0);
}

// A hook on the return from a yield. The error is on top of the main thread's stack.
static void raise_at_yield(lua_State *L, lua_Debug *event) {
  (void)event;
  const Runner *runner = *runner_of(L);
  set_hook(L, runner->displaced);
  lua_pushvalue(runner->main, -1);
  lua_xmove(runner->main, L, 1);
  lua_error(L);
}

// Resetting the coroutine instead would close its variables as if all had gone well, and Lua's releases differ in how.
static void fail_next_resume(Runner *runner) {
  runner->displaced = get_hook(runner->coroutine);
  lua_sethook(runner->coroutine, raise_at_yield, LUA_MASKRET, 0);
}

// Unpacks the holder's message onto the coroutine's stack, and returns the number of values.
static int hand_in(Context *c, Object *holder) {
  lua_State *coroutine = (*runner_of(c->L))->coroutine;
  int count = push_delivered(c, holder);
  if (!lua_checkstack(coroutine, count)) raise_error(c, "no room for %d values", count);
  lua_xmove(c->L, coroutine, count);
  return count;
}

// Makes the coroutine's last values the whole stack.
static void take_out(lua_State *L, int count) {
  lua_settop(L, 0);
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  lua_xmove((*runner_of(L))->coroutine, L, count);
}

// Swaps what the coroutine has yielded for the owner's reply. Takes and returns the number of values.
static int exchange(lua_State *L) {
  Context c = enter(L, 1);
  Runner *runner = *runner_of(L);
  take_out(L, (int)lua_tointeger(L, 1));
  Object *holder = push_packed(&c, 1, "yielded value", false);
  check_status(&c, device_refuse_fork());
  holder->pointer = task_suspend(runner->task, take_message(holder));
  lua_pushinteger(L, hand_in(&c, holder));
  return 1;
}

static int drive(lua_State *L) {
  Context c = enter(L, 0);
  Runner *runner = *runner_of(L);
  Task *task = runner->task;
  c.state->device = task->start.device;
  c.state->tier = task->start.tier;
  c.state->waiter = &task->member.waiter;
  runner->family = own_family(&c);
  runner->family->root = task->root;
  runner->family->member = &task->member;
  apply_inheritance(&c, task->start.inheritance);
  push_function(L, &(Function){"task", exchange, 0});
  Object *holder = push_object(L, &message_type);
  holder->pointer = task->start.call;
  task->start.call = NULL;
  lua_pushcfunction(runner->coroutine, body);
  int status, count = hand_in(&c, holder);
  while ((status = lua_resume(runner->coroutine, L, count, &count)) == LUA_YIELD) {
    lua_settop(L, 1);
    lua_pushvalue(L, 1);
    lua_pushinteger(L, count);
    bool exchanged = lua_pcall(L, 1, 1, 0) == LUA_OK;
    count = exchanged ? (int)lua_tointeger(L, -1) : 0;
    // After a failure too: setting a hook restarts its count, so a loop of failing yields would never be polled.
    if (task->member.waiter.cancelled) lua_sethook(runner->coroutine, poll_cancellation, LUA_MASKCOUNT, 1);
    if (!exchanged) fail_next_resume(runner);
  }
  take_out(L, status == LUA_OK ? count : 1);
  if (status != LUA_OK) return lua_error(L);
  if (runner->phase == TASK_FAILED) return 1;
  runner->outcome = take_message(push_packed(&c, 1, "result", false));
  return 0;
}

// Returns the coroutine, which must outlive any error.
static int prepare(lua_State *L) {
  const Task *task = (*runner_of(L))->task;
  create_state(L);
  State *state = find_state(L);
  state->without_files = task->start.without_files;
  state->confined = task->start.confined;
  luaL_requiref(L, "gpulua", luaopen_gpulua, false);
  state->budget = task->budget;
  if (task->root->state->interruptible) state->interrupt = &task->member.waiter.cancelled;
  lua_sethook(L, poll_cancellation, LUA_MASKCOUNT, TASK_POLL_INTERVAL);
  (*runner_of(L))->coroutine = lua_newthread(L);
  return 1;
}

static void run_in_state(lua_State *L, Runner *runner) {
  *runner_of(L) = runner;
  runner->main = L;
  lua_pushcfunction(L, prepare);
  if (lua_pcall(L, 0, 1, 0) != LUA_OK) return;
  if (pcall_function(L, &(Function){"task", drive, 0}, 0, 1) != LUA_OK) {
    runner->phase = TASK_FAILED;
    set_failure_text(L, lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "a module could not be loaded");
  }
  // An error that is a string, or that cannot cross, is raised as the failure's text.
  if (runner->phase == TASK_FAILED && lua_type(L, -1) != LUA_TSTRING) runner->outcome = pack_error(L);
}

// The host has no say in a task's Lua heap, so that counts against the budget.
typedef struct {
  Budget *budget;
  size_t charged_bytes; // less than the heap, by what a new state starts with
} Heap;

static void *allocate_within_budget(void *data, void *block, size_t old_bytes, size_t bytes) {
  Heap *heap = data;
  if (!block) old_bytes = 0;
  size_t more = bytes > old_bytes ? bytes - old_bytes : 0;
  if (more && budget_charge(heap->budget, more)) return NULL;
  heap->charged_bytes += more;
  void *moved = bytes ? realloc(block, bytes) : NULL;
  if (!bytes) free(block);
  size_t less = bytes && !moved ? more : old_bytes + more - bytes;
  if (less > heap->charged_bytes) less = heap->charged_bytes;
  heap->charged_bytes -= less;
  budget_refund(heap->budget, less);
  return moved;
}

// Its thread, which takes the Task. Makes a Lua state, runs the function in it as a coroutine, and closes it.
static void *run_task(void *data) {
  Task *task = data;
  Runner runner = {.task = task, .phase = TASK_RUNNING};
  this_member = &task->member;
  lua_State *L = luaL_newstate();
  Heap heap = {task->budget, 0};
  if (L && heap.budget) lua_setallocf(L, allocate_within_budget, &heap);
  if (L) run_in_state(L, &runner);
  if (runner.phase == TASK_RUNNING) runner.phase = TASK_FAILED;
  if (task->member.waiter.interruptions && !(runner.phase == TASK_FAILED && runner.failed_by_itself))
    runner.phase = TASK_CANCELLED;
  if (runner.phase == TASK_DONE) runner.family->has_finished = true;
  // Before it is known to have ended, so that its memory is free by then.
  if (L) lua_close(L);
  message_free(task->start.inheritance);
  message_free(task->start.call);
  if (!device_forked()) task_finish(task, runner.phase, runner.outcome);
  exposure_return_loans();
  return NULL;
}

// ---- Its owner's side ----

// Lua's limit on nested C calls assumes about as much as a main thread has.
enum { STACK_BYTES = 8 << 20 };

static void destroy(Task *task) {
  failure_clear(&task->member, true);
  free_failure_text(task);
  message_free(task->message);
  monitor_destroy(&task->monitor);
  pthread_mutex_destroy(&task->member.waiter.lock);
  budget_free(task);
}

// Joining, unlike detaching, also waits for the thread to release its streams.
static void reap(Task *task) {
  if (task->has_thread) {
    pthread_join(task->thread, NULL);
    task->has_thread = false;
    LIST_REMOVE(task, link);
  }
  if (task->abandoned) destroy(task);
}

static bool is_stranded(const Task *task) { return task->stranded; }

// NULL chooses all.
static void reap_family(Family *family, bool (*chosen)(const Task *)) {
  for (Task *task = LIST_FIRST(&family->tasks), *next; task; task = next) {
    next = LIST_NEXT(task, link);
    if (!chosen || chosen(task)) reap(task);
  }
}

// Between a family and the root's orphans. NULL chooses all.
static void move_tasks(Tasks *from, Tasks *to, bool (*chosen)(const Task *)) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  for (Task *task = LIST_FIRST(from), *next; task; task = next) {
    next = LIST_NEXT(task, link);
    if (chosen && !chosen(task)) continue;
    LIST_REMOVE(task, link);
    LIST_INSERT_HEAD(to, task, link);
  }
  pthread_mutex_unlock(&lock);
}

static Status start_thread(Task *task) {
  TRY(member_join(&task->member));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  int error = pthread_create(&task->thread, &attributes, run_task, task);
  pthread_attr_destroy(&attributes);
  if (!error) return STATUS_OK;
  member_leave(&task->member, LEFT_DONE);
  team_retire_thread(task->member.team);
  return FAIL(STATUS_SYSTEM, "cannot start a thread: %s", strerror(error));
}

Status task_spawn(Context *c, TaskStart start, Task **started) {
  Family *family = own_family(c), *root = family->root;
  move_tasks(&root->orphans, &family->tasks, has_ended);
  reap_family(family, has_ended);
  Task *task = budget_malloc(sizeof *task);
  if (!task) return STATUS_OUT_OF_MEMORY;
  *task = (Task){.member = {.team = &root->team, .waiter.lock = PTHREAD_MUTEX_INITIALIZER, .parent = family->member},
                 .start = start,
                 .root = root,
                 .budget = root->budget,
                 .has_thread = true};
  describe_place(c->L, task->member.origin, sizeof task->member.origin);
  monitor_init(&task->monitor);
  Status status = start_thread(task);
  if (status) {
    destroy(task);
    return status;
  }
  LIST_INSERT_HEAD(&family->tasks, task, link);
  *started = task;
  return STATUS_OK;
}

WaitResult task_advance(Task *task, Waiter *waiter, Message *arguments, TaskPhase *phase, Message **yielded) {
  monitor_enter(&task->monitor, waiter);
  if (task->phase == TASK_SUSPENDED && !task->message) {
    arguments = swap_message(task, arguments);
    task->phase = TASK_RUNNING;
    monitor_notify(&task->monitor);
  }
  WaitResult result = WAIT_OK;
  while (task->phase == TASK_RUNNING && !result) result = team_wait(task->member.team, &task->monitor, waiter);
  *phase = task->phase;
  *yielded = *phase == TASK_SUSPENDED && !result ? swap_message(task, NULL) : NULL;
  monitor_leave(&task->monitor, waiter);
  message_free(arguments);
  if (*phase >= TASK_DONE) reap(task);
  return result;
}

void task_give_back(void *pointer, Message *message) {
  Task *task = pointer;
  monitor_enter(&task->monitor, NULL);
  if (!task->message && (task->phase == TASK_SUSPENDED || task->phase == TASK_DONE))
    message = swap_message(task, message);
  monitor_leave(&task->monitor, NULL);
  message_free(message);
}

void task_abandon(void *pointer) {
  Task *task = pointer;
  monitor_enter(&task->monitor, NULL);
  task->abandoned = true;
  // At the program's end it is left to be cancelled with the rest.
  task->stranded = task->phase == TASK_SUSPENDED && !task->root->has_finished;
  bool ended = has_ended(task);
  if (task->stranded) monitor_notify(&task->monitor);
  monitor_leave(&task->monitor, NULL);
  if (ended) reap(task);
}

// ---- Families ----

Family *family_new(State *state) {
  Family *family = malloc(sizeof *family);
  if (!family) return NULL;
  *family = (Family){
      .state = state, .root = family, .team = {.root = state, .awake = 1}, .waiter.lock = PTHREAD_MUTEX_INITIALIZER};
  if (state->limit_bytes && !(family->budget = budget_create(state->limit_bytes))) {
    free(family);
    return NULL;
  }
  state->waiter = &family->waiter;
  state->budget = family->budget;
  return family;
}

Family *own_family(Context *c) {
  push_state_value(c->L, STATE_FAMILY);
  Family *family = to_object(c->L, -1)->pointer;
  lua_pop(c->L, 1);
  if (!family) raise_error(c, "the Lua state is closing");
  return family;
}

int finish_tasks(lua_State *L) {
  Context c = enter_finalizer(L);
  Family *family = own_family(&c);
  family->has_finished = device_forked() || team_await_rest(&family->team);
  if (!family->has_finished) raise_cancelled(L, c.state->waiter);
  return 0;
}

void family_await_stranded(Family *family) { reap_family(family, is_stranded); }

static void close_root(Family *family) {
  // Finalizers may have given the tasks more to do.
  if (family->has_finished) team_await_rest(&family->team);
  // A task that ends as it is cancelled may leave more orphans.
  for (;;) {
    move_tasks(&family->orphans, &family->tasks, NULL);
    if (LIST_EMPTY(&family->tasks)) return;
    team_cut_short(&family->team, NULL);
    reap_family(family, NULL);
  }
}

void family_close(void *pointer) {
  Family *family = pointer;
  if (!family->member) {
    close_root(family);
    empty_channels(family);
    if (family->team.name) team_set_name(&family->team, NULL);
  } else if (family->has_finished) {
    family_await_stranded(family);
    reap_family(family, has_ended);
    move_tasks(&family->tasks, &family->root->orphans, NULL);
  } else {
    team_cut_short(&family->root->team, family->member);
    reap_family(family, NULL);
  }
  State *state = family->state;
  // What a task has replayed may run on, and an interrupt must still reach it.
  if (state->waiter)
    watches_bequeath(&state->waiter->cancelled, family->member ? &family->root->state->waiter->cancelled : NULL);
  if (state->waiter == &family->waiter) state->waiter = NULL;
  if (state->interrupt == &family->waiter.cancelled) state->interrupt = NULL;
  if (state->budget == family->budget) state->budget = NULL;
  budget_close(family->budget);
  pthread_mutex_destroy(&family->waiter.lock);
  free(family);
}
