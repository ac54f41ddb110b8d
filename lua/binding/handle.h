// The userdata that stands for an array.
#pragma once

#include "binding/context.h"

typedef struct Handle {
  Array *array; // NULL until it is made, and once it is freed
  Device *device;
  int64_t length;
  Dtype dtype;
  bool text; // the elements are codes into the labels
} Handle;

// Its user values: lists or nil, which scripts can reach and so may hold anything.
enum { HANDLE_LABELS = 1, HANDLE_SHAPE, HANDLE_VALUES = HANDLE_SHAPE };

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

void push_receiver(Context *c, int out);
// Gives c->result to c->receiver.
void receive_result(Context *c);
// Does nothing to a handle that is freed already.
void release_handle(State *state, Handle *handle);

// Pushes a copy of packed elements, as an array on that device.
void push_elements(Context *c, Device *device, Dtype type, int64_t length, const void *elements);
// Pushes scratch that holds the array's elements, packed.
void *push_download(Context *c, const Handle *handle);

// Each pops a list and attaches it to the array below it. Labels make an i32 array text.
void set_labels(Context *c);
void set_shape(Context *c);
// Makes the array on top text if the one at that index is, with the same labels.
void inherit_labels(Context *c, int index);

// Pushes an element of the array at that index as scripts see it: for text, the label.
void push_element(Context *c, int index, Scalar value);
// Pushes the list of the array's elements.
void push_list(Context *c, int index);
void push_scalar(lua_State *L, Scalar value);
