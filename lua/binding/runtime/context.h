// One call from a script: entering it, running the core, and raising.
//
//   static int copy(lua_State *L) {
//     Context c = enter(L, 1);
//     Handle *x = check_array(&c, 1, "the input");
//     PUSH_ARRAY(&c, array_to_device(&c.call, x->array, x->device, &c.result));
//     return 1;
//   }
//
// Any Lua allocation may run a finalizer that frees an argument. So arguments stay on the stack, where RUN checks them
// again, and an Array is dereferenced only inside RUN.
#pragma once

#include "array/array.h"
#include "binding/runtime/state.h"

typedef struct {
  Call call; // first, so that `label_fault` can find the rest
  lua_State *L;
  State *state;
  uint64_t releases;       // the state's count when the arguments were last known to be alive
  size_t returned;         // buffer_bytes_returned() when the core was called
  size_t taken;            // the memory that its last call kept
  unsigned given_options;  // a bit for each that read_options last found
  Array *result;           // where the core puts a new reference
  struct Handle *receiver; // which then takes it
} Context;

enum { ANY_ARGUMENTS = -1 };

// Refuses more arguments than that, and pads the stack with nil up to that number. Refuses the child of a fork.
Context enter(lua_State *L, int arguments);
// Refuses nothing, so it suits __gc. The call may only give things up, and must not raise.
Context enter_finalizer(lua_State *L);

// Raises "file:line: operation: message", for the script's line.
_Noreturn void raise_error(Context *c, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Raises the core's message unless the status is STATUS_OK. A cancellation, which may be the cause, goes first.
void check_status(Context *c, Status status);

// Raises the error that a cancelled task gets, or the program when it is interrupted.
_Noreturn void raise_cancelled(lua_State *L, struct Waiter *waiter);
void check_not_cancelled(Context *c);
// For work that is lost where no script can be told, as in a finalizer or at the exit: writes the words, up to a NULL,
// as one line of standard error. It needs no memory, and is safe on any thread.
void report_loss(const char *word, ...) __attribute__((sentinel));
bool any_loss_reported(void);

// For __close. No error is passed for `error(nil)`, or when a state or a suspended coroutine is closed, but there the
// caller is not the block's function.
bool block_ran_to_end(lua_State *L);
// Using a device does this too. It is for what starts threads or takes locks without one.
void watch_for_fork(Context *c);

// That of the running coroutine's innermost open scope of gpu.use, or NULL. Borrowed.
Stream *scoped_stream(lua_State *L);
// The device that new arrays go to. Also sets c->call.device.
Device *current_device(Context *c);

// Evaluates an expression of type Status and raises if it fails. Where garbage may be the cause, it collects and
// evaluates the expression once more.
#define RUN(c, expression)               \
  do {                                   \
    begin_run(c);                        \
    while (must_repeat(c, (expression))) \
      ;                                  \
  } while (0)

void begin_run(Context *c);
bool must_repeat(Context *c, Status status);

// Pushes uninitialised memory that the collector owns, aligned for any element type.
void *push_scratch(Context *c, size_t bytes);
// Never raises. Without memory it pushes another value, and returns false.
bool try_push_string(lua_State *L, String string);

// Charges a budget, after a collection if need be, or raises. Outside RUN.
void charge_budget(Context *c, Budget *budget, size_t bytes);

// ---- Where in the script a call comes from ----

// The innermost caller that is neither C nor the module's own Lua, with the fields of "S".
bool find_script_frame(lua_State *L, lua_Debug *frame);

enum { PLACE_BYTES = LUA_IDSIZE + 16 };
// Writes "file:line: ", or nothing if no script is calling.
void describe_place(lua_State *L, char *place, size_t size);

// Whether the module's own Lua is calling.
bool is_inside_embedded(lua_State *L);
