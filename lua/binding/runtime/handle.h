// The module's userdata.
#pragma once

#include "binding/runtime/context.h"

// ---- Objects: userdata that own one thing of C's, such as a stream, a channel or a task. Each is pushed empty and
// then given its thing, so that an error at any point leaks nothing ----

typedef struct {
  const char *name;
  void (*retain)(void *pointer); // NULL unless threads may share it
  void (*release)(void *pointer);
} ObjectType;

// It has one user value, which is the type's to use.
typedef struct {
  const ObjectType *type;
  void *pointer; // NULL until it is known, and once it is released
} Object;

// For a type that scripts can use. Either list may be NULL. `__index` is the field "methods", unless `events` has its
// own.
void define_type(lua_State *L, const ObjectType *type, const Function *methods, const Function *events);

Object *push_object(lua_State *L, const ObjectType *type);
// NULL unless the value is an object, of whatever type.
Object *to_object(lua_State *L, int index);
// Raises unless the value is a live object of that type, and returns its pointer.
void *check_object(Context *c, int index, const ObjectType *type, const char *what);
// Does nothing to an empty one.
void release_object(Object *object);
// For the end of opening the module. The arrays and objects that finalizers make as the state closes are then released.
void await_stragglers(lua_State *L);

// ---- The userdata that stands for an array, and moving its values to and from Lua ----

// The rest outlives the array.
typedef struct Handle {
  Array *array; // NULL until it is made, and once it is freed
  Device *device;
  int64_t length;
  int element_size;
  size_t taken; // by the call that made it, which for a selection includes spare room
} Handle;

// NULL unless the value is an array, freed or not.
Handle *to_handle(Context *c, int index);
// Raises unless the value is an array that has not been freed.
Handle *check_handle(Context *c, int index, const char *what);

// Pushes the array that the expression, as in RUN, leaves in c->result.
#define PUSH_ARRAY(c, expression) PUSH_RESULT(c, 0, expression)
// Likewise, but if `out` is the index of an array, the result is that one.
#define PUSH_RESULT(c, out, expression) \
  do {                                  \
    push_receiver(c, out);              \
    RUN(c, expression);                 \
  } while (0)

// About what the core keeps on the host for an array, stored or not.
enum { RECIPE_BYTES = 1024 };

void push_receiver(Context *c, int out);
// Gives c->result to c->receiver.
void receive_result(Context *c);
// Does nothing to a handle that is freed already.
void release_handle(Context *c, Handle *handle);

// Pushes a new reference to an array that comes from another state or from the host.
Handle *push_foreign_array(Context *c, Array *array);
// Pushes a copy, as an array on that device.
void push_upload(Context *c, Device *device, const HostArray *host);
// Pushes a value that owns the array's elements and labels. The result has no shape.
HostArray push_download(Context *c, const Handle *handle);

// Of the objects that keep a dictionary of labels alive.
extern const ObjectType dictionary_type;
void push_scalar(lua_State *L, Scalar value);
// Pushes their values, and releases their labels whatever happens.
void push_elements(Context *c, const Element *elements, int count);
