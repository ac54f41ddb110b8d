#include "binding/runtime/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "array/watch.h"
#include "binding/runtime/embedded_lua.h"
#include "binding/runtime/garbage.h"
#include "binding/runtime/handle.h"
#include "binding/runtime/ranges.h"
#include "binding/runtime/waiting.h"
#include "io/utf8.h"
#include "memory/buffer.h"

// ---- Where a call comes from ----

bool find_script_frame(lua_State *L, lua_Debug *frame) {
  for (int level = 1; lua_getstack(L, level, frame); level++) {
    lua_getinfo(L, "S", frame);
    if (strcmp(frame->what, "C") != 0 && !is_embedded(frame->source)) return true;
  }
  return false;
}

// The level of the outermost frame of the module's own Lua that runs for the script's current call, or 0.
static int find_embedded_level(lua_State *L) {
  lua_Debug frame;
  int found = 0;
  for (int level = 1; lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "S", &frame);
    if (is_embedded(frame.source))
      found = level;
    else if (strcmp(frame.what, "C") != 0)
      break;
  }
  return found;
}

// The innermost frame of Lua settles it.
bool is_inside_embedded(lua_State *L) {
  lua_Debug frame;
  for (int level = 1; lua_getstack(L, level, &frame); level++)
    if (lua_getinfo(L, "S", &frame) && strcmp(frame.what, "C") != 0) return is_embedded(frame.source);
  return false;
}

// Pushes the name of the running function or, inside the module's own Lua, of the one that the script called.
static const char *push_operation_name(lua_State *L) {
  lua_Debug frame;
  int top = lua_gettop(L), level = find_embedded_level(L);
  bool is_ours = level > 0 && lua_getstack(L, level + 1, &frame) && lua_getinfo(L, "f", &frame) &&
                 lua_getupvalue(L, top + 1, UPVALUE_STATE) && lua_rawequal(L, -1, lua_upvalueindex(UPVALUE_STATE));
  if (is_ours)
    lua_getupvalue(L, top + 1, UPVALUE_NAME);
  else
    lua_pushvalue(L, lua_upvalueindex(UPVALUE_NAME));
  lua_copy(L, -1, top + 1);
  lua_settop(L, top + 1);
  return lua_tostring(L, -1);
}

void describe_place(lua_State *L, char *place, size_t size) {
  lua_Debug frame;
  place[0] = '\0';
  if (find_script_frame(L, &frame) && lua_getinfo(L, "l", &frame) && frame.currentline > 0)
    (void)snprintf(place, size, "%s:%d: ", frame.short_src, frame.currentline);
}

// ---- Calls ----

// The core may hold a lock, and nothing here allocates.
static void label_fault(const Call *call, char *label, size_t size) {
  lua_State *L = ((const Context *)call)->L;
  char place[PLACE_BYTES];
  describe_place(L, place, sizeof place);
  int top = lua_gettop(L);
  (void)snprintf(label, size, "%s%s: ", place, push_operation_name(L));
  lua_settop(L, top);
}

// In two parts and with every field named, or GCC clears the whole with an instruction that is slow to start.
Context enter_finalizer(lua_State *L) {
  State *state = lua_touserdata(L, lua_upvalueindex(UPVALUE_STATE));
  Call call = {.device = state->device,
               .label_fault = label_fault,
               .interrupt = state->interrupt,
               .cancelled = state->waiter ? &state->waiter->cancelled : NULL,
               .tier = state->tier,
               .confined = state->confined,
               .account = state->account,
               .doubtful_bytes = state->doubtful_bytes};
  return (Context){.call = call,
                   .L = L,
                   .state = state,
                   .releases = state->releases,
                   .returned = 0,
                   .taken = 0,
                   .given_options = 0,
                   .result = NULL,
                   .receiver = NULL};
}

// Counted as the script wrote them, so without what stands before a colon.
static _Noreturn void refuse_arguments(Context *c, int most, int count) {
  lua_Debug frame;
  int implied = lua_getstack(c->L, 0, &frame) && lua_getinfo(c->L, "n", &frame) && !strcmp(frame.namewhat, "method");
  if (implied > most) raise_error(c, "too many arguments: it is no method, so call it with a dot");
  raise_error(c, "too many arguments: it takes %d, and got %d", most - implied, count - implied);
}

Context enter(lua_State *L, int arguments) {
  Context c = enter_finalizer(L);
  if (device_forked()) check_status(&c, device_refuse_fork());
  // A finalizer is no part of the function that is recorded.
  if (c.state->recording && !is_in_finalizer(L)) c.call.recording = c.state->recording;
  if (c.state->open_scopes) c.call.stream = scoped_stream(L);
  if (arguments == ANY_ARGUMENTS) return c;
  int count = lua_gettop(L);
  if (count > arguments) refuse_arguments(&c, arguments, count);
  if (count < arguments) lua_settop(L, arguments);
  return c;
}

// ---- Errors ----

static _Noreturn void raise_top(lua_State *L) {
  thread_budget = NULL;
  lua_error(L);
  abort(); // not reached, which lua.h does not declare
}

// Of the message on top, which may quote a file.
static void make_printable(lua_State *L) {
  const char *at = lua_tostring(L, -1);
  while (*at >= ' ' && *at <= '~') at++;
  if (!*at) return;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  require_embedded(L, "lib.printable");
  lua_insert(L, -2);
  lua_pushboolean(L, true);
  lua_call(L, 2, 1);
}

void raise_error(Context *c, const char *format, ...) {
  char place[PLACE_BYTES], message[2 * STATUS_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  describe_place(c->L, place, sizeof place);
  lua_pushfstring(c->L, "%s%s: %s", place, push_operation_name(c->L), message);
  make_printable(c->L);
  raise_top(c->L);
}

void check_status(Context *c, Status status) {
  if (status == STATUS_OK) return;
  if (status != STATUS_FAULT) check_not_cancelled(c);
  if (status != STATUS_FAULT) raise_error(c, "%s", status_message());
  watch_fault_raised();
  lua_pushstring(c->L, status_message());
  raise_top(c->L);
}

void raise_cancelled(lua_State *L, Waiter *waiter) {
  waiter->interruptions++;
  watches_stop(&waiter->cancelled, true);
  if (waiter->on_raise) waiter->on_raise(L);
  if (waiter->recovers) waiter->cancelled = false;
  lua_pushstring(L, waiter->message ? waiter->message : "the task was cancelled");
  raise_top(L);
}

void check_not_cancelled(Context *c) {
  Waiter *waiter = c->state->waiter;
  if (waiter && waiter->cancelled) raise_cancelled(c->L, waiter);
}

static atomic_bool any_reported;

void report_loss(const char *word, ...) {
  any_reported = true;
  va_list words;
  va_start(words, word);
  flockfile(stderr);
  (void)fputs("gpulua: ", stderr);
  for (; word; word = va_arg(words, const char *)) print_safely(stderr, word);
  (void)fputc('\n', stderr);
  funlockfile(stderr);
  va_end(words);
}

bool any_loss_reported(void) { return any_reported; }

bool block_ran_to_end(lua_State *L) {
  lua_Debug caller;
  return lua_isnoneornil(L, 2) && lua_getstack(L, 1, &caller) && lua_getinfo(L, "S", &caller) &&
         strcmp(caller.what, "C") != 0;
}

void watch_for_fork(Context *c) {
  Device *cpu;
  check_status(c, device_find("cpu", &cpu));
}

Device *current_device(Context *c) {
  if (!c->state->device) {
    Device *device;
    check_status(c, device_default(&device));
    c->state->device = device;
  }
  return c->call.device = c->state->device;
}

// ---- Running the core ----

static void check_arguments_alive(Context *c) {
  if (c->releases == c->state->releases) return;
  c->releases = c->state->releases;
  for (int index = lua_gettop(c->L); index > 0; index--) {
    const Handle *handle = to_handle(c, index);
    if (handle && handle->device && !handle->array) raise_error(c, "an array was freed during the call");
  }
}

// A range holds only the core's work, which no error can jump out of.
static void open_range(Context *c) {
  char place[PLACE_BYTES];
  describe_place(c->L, place, sizeof place);
  range_open(push_operation_name(c->L), place);
  lua_pop(c->L, 1);
}

void begin_run(Context *c) {
  check_not_cancelled(c);
  c->call.collected = collect_if_due(c);
  check_arguments_alive(c);
  c->returned = buffer_bytes_returned();
  if (c->state->budget) thread_budget = c->state->budget;
  if (ranges_are_on) open_range(c);
}

bool must_repeat(Context *c, Status status) {
  if (ranges_are_on) range_close();
  if (c->state->budget) thread_budget = NULL;
  exposure_return_loans();
  // Scratch has been given back by now.
  size_t returned = buffer_bytes_returned() - c->returned;
  c->taken = c->call.allocated_bytes > returned ? c->call.allocated_bytes - returned : 0;
  c->state->fresh_bytes += labels_take_growth() + c->taken;
  if (c->call.spared_bytes) note_spared(c, c->call.spared_bytes);
  c->call.allocated_bytes = c->call.spared_bytes = 0;
  if ((status == STATUS_OUT_OF_MEMORY || status == STATUS_COLLECT_FIRST) && !c->call.collected) {
    c->call.collected = status == STATUS_OUT_OF_MEMORY || !step_frees_spared(c);
    if (c->call.collected) collect_garbage(c);
    check_arguments_alive(c);
    c->returned = buffer_bytes_returned();
    thread_budget = c->state->budget;
    if (ranges_are_on) open_range(c);
    return true;
  }
  check_status(c, status);
  if (c->receiver) receive_result(c);
  return false;
}

void charge_budget(Context *c, Budget *budget, size_t bytes) {
  if (budget_charge(budget, bytes) == STATUS_OK) return;
  collect_garbage(c);
  check_status(c, budget_charge(budget, bytes));
}

static int copy_string(lua_State *L) {
  const String *string = lua_touserdata(L, 1);
  lua_pushlstring(L, string->text, string->length);
  return 1;
}

bool try_push_string(lua_State *L, String string) {
  lua_pushcfunction(L, copy_string);
  lua_pushlightuserdata(L, &string);
  return lua_pcall(L, 1, 1, 0) == LUA_OK;
}

static int new_scratch(lua_State *L) {
  lua_newuserdatauv(L, (size_t)lua_tointeger(L, 1), 0);
  return 1;
}

void *push_scratch(Context *c, size_t bytes) {
  // Protected, because Lua's own "not enough memory" names neither line nor size.
  lua_pushcfunction(c->L, new_scratch);
  lua_pushinteger(c->L, (lua_Integer)bytes);
  if (lua_pcall(c->L, 1, 1, 0) != LUA_OK) raise_error(c, "out of host memory for %zu bytes", bytes);
  return lua_touserdata(c->L, -1);
}
