// What both directions of Arrow share.
#pragma once

#include <string.h>

#include "embed/interface.h"

#include "array/kinds.h"
#include "binding/runtime/handle.h"
#include "io/utf8.h"
#include "memory/buffer.h"

typedef struct ArrowSchema ArrowSchema;
typedef struct ArrowArray ArrowArray;
typedef struct ArrowDeviceArray ArrowDeviceArray;

// NULL where Arrow has no such type.
static inline const char *arrow_format(Dtype type) {
  static const char *const formats[DTYPE_COUNT] = {
      [DTYPE_BOOL] = "b", [DTYPE_I8] = "c",  [DTYPE_I16] = "s", [DTYPE_I32] = "i",
      [DTYPE_I64] = "l",  [DTYPE_U8] = "C",  [DTYPE_U16] = "S", [DTYPE_U32] = "I",
      [DTYPE_U64] = "L",  [DTYPE_F16] = "e", [DTYPE_F32] = "f", [DTYPE_F64] = "g"};
  return formats[type];
}

static inline Status blame_column(Status status, const char *name) {
  return status ? FAIL(status, "the column '%s': %s", excerpt(name, strlen(name)).text, status_message()) : status;
}

// How many are true. Takes NULL. Waits.
static inline int64_t count_true(Operation *o, Expr *mask) {
  Bits count = 0;
  if (!mask || o->builder.status || mask->length == 0) return 0;
  operation_reduce(o, &(Operator){OP_ADD}, &(Expr *){build_cast(&o->builder, mask, DTYPE_I64)}, 1, &count);
  return (int64_t)count;
}

// Neither a frame nor its replays could keep what these calls do.
static inline Status refuse_recording(const Call *call) {
  return call->recording ? FAIL(STATUS_INVALID, "this cannot be recorded") : STATUS_OK;
}
