// What the functions of gpulua.h share.
#pragma once

#define GPULUA_NO_STREAM_MACROS

#include "array/hosts.h"
#include "gpulua.h"
#include "pool/public_status.h"

static inline Array *array_of(gpulua_array *array) { return (Array *)array; }

// Ends every call that may have let go of a host's memory.
gpulua_status finish_call(Status status);

// A GPU's ordinal, GPULUA_CURRENT_DEVICE or GPULUA_CPU, and the way back.
Status device_numbered(int number, Device **device);
int number_of_device(const Device *device);

// Empties the place first.
Status check_place_for_array(gpulua_array **array);
Status wrap_on(gpulua_stream stream, const Placement *placement, Lender lender, gpulua_array **array);
Status acquire_on(gpulua_stream stream, gpulua_array *array, bool write, Placement *placement);

// Calls the function as one of the module's, protected, with the value at *index as its second argument. Success leaves
// its result on the stack, but only without an index.
Status call_in_state(struct lua_State *L, const char *name, int (*function)(struct lua_State *L), void *work,
                     const int *index);
// That function's first argument.
typedef struct {
  void *work;
  Status status; // the core's, which an error would otherwise turn into mere text
  const char *name;
  int (*function)(struct lua_State *L);
} Request;
