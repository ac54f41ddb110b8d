// Lua values on their way from one state to another. A message belongs to no state and no thread.
#pragma once

#include <sys/queue.h>

#include "binding/runtime/handle.h"

enum { MAX_NESTING = 200 };

// Each value is a tag, followed by what its comment lists. Those from TAG_TABLE on are numbered from 1 as they appear.
typedef enum {
  TAG_END,
  TAG_NIL,
  TAG_FALSE,
  TAG_TRUE,
  TAG_INTEGER,        // the integer
  TAG_FLOAT,          // the float
  TAG_STRING,         // the length, the bytes
  TAG_REPEAT,         // the number of an earlier value
  TAG_SHARED_UPVALUE, // the number of an earlier function, the index of its upvalue
  TAG_ENVIRONMENT,    // as an upvalue: a table, then names and values to add to it, TAG_END
  TAG_TABLE,          // keys and values, TAG_END, the metatable
  TAG_FUNCTION,       // the length, the bytecode, the upvalues, TAG_END
  TAG_REFERENCE,      // the index of an array or an object
  TAG_NAMED,          // a module's name, then the keys that lead from it to the value, TAG_END
} Tag;

typedef struct Message {
  int count; // of values
  Text bytes;
  Text references; // the Objects that it keeps alive
  Budget *budget;  // of its sender
  size_t charged_bytes;
  STAILQ_ENTRY(Message) link; // in a channel
} Message;

extern const ObjectType message_type, array_reference;

// NULL is a message of no values.
void message_free(Message *message);
static inline Object *message_references(const Message *message) { return (Object *)message->references.data; }

static inline Message *take_message(Object *holder) {
  Message *message = holder->pointer;
  holder->pointer = NULL;
  return message;
}

// Pushes an object that holds a message of the values from `first` to the top. `noun` names them in errors.
// A call is a function and its arguments, whose globals become those of the state that unpacks them.
Object *push_packed(Context *c, int first, const char *noun, bool is_call);
// Of the value on top, which it replaces. It never raises, and gives NULL for what cannot cross.
Message *pack_error(lua_State *L);
// Pushes the values, and returns their number. The message is unchanged.
int push_unpacked(Context *c, const Message *message);
// Likewise, and frees the holder's message.
int push_delivered(Context *c, Object *holder);
// Likewise for a message taken from the object that is the first argument. Before it raises, it gives the message back.
int push_taken(Context *c, Object *holder, void (*give_back)(void *source, Message *message));

// ---- Values that cross by name: loaded modules, and the C functions and userdata in them ----

// Those of luaL_openlibs, the base library first. The list ends with a null name.
extern const luaL_Reg standard_libraries[];
enum { PACKAGE_LIBRARY = 1 };

// Pushes a table from each loaded module to its name.
void push_module_names(lua_State *L);
// Pushes a module's name and the keys that lead from it to the value at that index. Returns how many, or 0.
int push_name_of(lua_State *L, int index);
// Replaces such a name and keys, from `first` to the top, by this state's value. Requires the module if need be.
void resolve_name(Context *c, int first);

// ---- Inheritance ----
// The libraries and search paths that a task's state takes over from its parent's.

// For the program, which replaces a few standard functions before any task starts: where a parent has the stand-in, its
// task gets the other function.
void inherit_in_place_of(lua_CFunction stand_in, lua_CFunction in_tasks);

// In the parent. Pushes an object that holds the message.
Object *push_inheritance(Context *c);
// In the task's new state.
void apply_inheritance(Context *c, const Message *inheritance);
