// gpulua inside a host program: the host's own memory and streams, handed to scripts. For C99 and C++. It needs no
// header of CUDA, Lua or DLPack. Link with -lgpulua and the host's own Lua 5.4.
//
// Every function is safe on any thread, uses the devices' primary contexts, and leaves the current context as it was.
// Those that return a status never raise a Lua error, and on failure leave the Lua stack as it was.
//
// A `stream` argument is ignored for the CPU's memory. Otherwise it belongs to that GPU and is not capturing a graph.
// The host finishes its GPU work on pinned or managed memory before it wraps or releases that as the CPU's.
#ifndef GPULUA_H
#define GPULUA_H

#include <stddef.h>
#include <stdint.h>

#include "gpulua_arrow.h"
#include "gpulua_common.h"

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;
struct DLManagedTensor;
struct DLManagedTensorVersioned;

// ---- The module ----

// A lua_CFunction, for luaL_requiref or package.preload.
GPULUA_API int luaopen_gpulua(struct lua_State *L);

// Start from GPULUA_OPEN_DEFAULTS.
typedef struct gpulua_open_options {
  size_t size;       // of this struct, which later versions may lengthen
  int without_files; // leaves out the module's calls that read or write a file, for the state's tasks too
  int reserved;      // 0

  // For the state and its tasks together; 0 is no limit. Past one, a script gets an ordinary error.
  size_t limit_bytes; // on all devices and the host; the state's own Lua heap is not counted
  size_t max_tasks;   // alive at once
  int confined;       // implies without_files and interruptible, and leaves out the calls that could harm other states
  int interruptible;  // allows gpulua_interrupt, by a count hook, which slows plain Lua
} gpulua_open_options;

#define GPULUA_OPEN_DEFAULTS \
  { sizeof(gpulua_open_options), 0, 0, 0, 0, 0, 0 }

// Pushes the module, and makes it what `require "gpulua"` gives. `options` may be NULL. A state has one module, so
// it is too late for an option once that is open.
GPULUA_API gpulua_status gpulua_open(struct lua_State *L, const gpulua_open_options *options);

// From any thread, but not from a signal handler: cancels the state's tasks, and makes its script fail soon, again and
// again until the error has reached the host. If no script is running, the next one gets it. `L` is the main thread of
// a state that was opened as interruptible.
GPULUA_API gpulua_status gpulua_interrupt(struct lua_State *L);
// Withdraws an interrupt, on the thread that uses the state. That happens by itself when the host next calls a function
// on the main thread, if the error has been raised and no Lua function is running there.
GPULUA_API gpulua_status gpulua_clear_interrupt(struct lua_State *L);

// ---- Arrays ----

// A reference to an array, which belongs to no Lua state and no thread. The host drops each one that it is given.
typedef struct gpulua_array gpulua_array;

// Later versions may add types.
typedef enum gpulua_type {
  GPULUA_BOOL = 1, // a byte that holds 0 or 1
  GPULUA_I8 = 2,
  GPULUA_I16 = 3,
  GPULUA_I32 = 4,
  GPULUA_I64 = 5,
  GPULUA_U8 = 6,
  GPULUA_U16 = 7,
  GPULUA_U32 = 8,
  GPULUA_U64 = 9,
  GPULUA_F32 = 10,
  GPULUA_F64 = 11,
  GPULUA_F16 = 12,
  GPULUA_BF16 = 13
} gpulua_type;

// In place of a GPU's ordinal.
#define GPULUA_CPU (-2)

#define GPULUA_MAX_RANK 8

// Start from GPULUA_MEMORY_DEFAULTS.
typedef struct gpulua_memory {
  size_t size;    // of this struct, which later versions may lengthen
  void *data;     // the first element, aligned to its size
  int64_t length; // in elements
  int64_t stride; // in elements, from one to the next; it may be negative
  gpulua_type type;
  int device;    // a GPU's ordinal, GPULUA_CURRENT_DEVICE or GPULUA_CPU
  int read_only; // scripts cannot write to it
  int reserved;  // 0

  // With `shaped`, these take the place of length and stride: element (i, j) is data[i * strides[0] + j * strides[1]].
  int shaped;
  int rank;
  int64_t shape[GPULUA_MAX_RANK];
  int64_t strides[GPULUA_MAX_RANK]; // in elements; where they give an element two places, the array is read-only
} gpulua_memory;

#define GPULUA_MEMORY_DEFAULTS                                                        \
  {                                                                                   \
    sizeof(gpulua_memory), NULL, 0, 1, GPULUA_F64, GPULUA_CPU, 0, 0, 0, 0, {0}, { 0 } \
  }

// Makes an array of the host's memory, without a copy. Scripts see it as it is after the work queued on `stream`.
//
// If this succeeds, `done` (which may be NULL) runs exactly once: when no array, view or recipe needs the memory, and
// all work on it has finished. The call that lets go of the last of those waits for the work, and then runs `done` on
// its own thread, under no lock. That may be inside Lua's collector, so `done` must not use a Lua state.
//
// Elements that an array already has, wrapped or acquired, give a view of that array, and `done` waits for all of it;
// so `done` must not be what drops that array. Any other overlap is refused, even with a script's garbage.
GPULUA_API gpulua_status gpulua_wrap(gpulua_stream stream, const gpulua_memory *memory, void (*done)(void *context),
                                     void *context, gpulua_array **array);

// Pushes the array, opening the module if need be. The host keeps its reference.
GPULUA_API gpulua_status gpulua_push(struct lua_State *L, gpulua_array *array);
// A reference to the array at that index, whose evaluation this queues. The stack stays as it is.
GPULUA_API gpulua_status gpulua_get(struct lua_State *L, int index, gpulua_array **array);
// Takes NULL.
GPULUA_API void gpulua_drop(gpulua_array *array);

typedef enum gpulua_access { GPULUA_READ = 1, GPULUA_READ_WRITE = 2 } gpulua_access;

// The host's own use of an array's memory stands between these two, and meanwhile no script may use the array. A
// script's write is an error, and so is a release that matches no acquire. Pairs may nest.
//
// The first makes `stream` wait for the scripts' work; for the CPU's memory the calling thread waits. Before a write,
// recipes that still read the old values are given a copy. `memory` may be NULL; otherwise the caller sets its size,
// and it is filled in. Unless the caller also sets `shaped`, a view whose elements are not evenly spaced is refused.
// The address never changes from then on, and is valid for as long as the array.
GPULUA_API gpulua_status gpulua_acquire(gpulua_stream stream, gpulua_array *array, gpulua_access access,
                                        gpulua_memory *memory);
// The second puts the scripts' later work, and any reuse of the memory, after all that is now queued on `stream`.
GPULUA_API gpulua_status gpulua_release(gpulua_stream stream, gpulua_array *array);

// ---- DLPack ----

// As gpulua_wrap, with the tensor's deleter as `done`; after a failure the tensor is still the caller's. The array
// has its shape and strides. If an array has the elements already, it keeps them alive, and the deleter runs at once.
GPULUA_API gpulua_status gpulua_from_dlpack(gpulua_stream stream, struct DLManagedTensor *tensor, gpulua_array **array);
GPULUA_API gpulua_status gpulua_from_dlpack_versioned(gpulua_stream stream, struct DLManagedTensorVersioned *tensor,
                                                      gpulua_array **array);

// Acquires the array for `stream` and gives a tensor of its shape and strides, with a reference of its own. The deleter
// releases it, after all that is then queued on the device. Only a versioned tensor can be read-only.
GPULUA_API gpulua_status gpulua_to_dlpack(gpulua_stream stream, gpulua_array *array, struct DLManagedTensor **tensor);
GPULUA_API gpulua_status gpulua_to_dlpack_versioned(gpulua_stream stream, gpulua_array *array,
                                                    struct DLManagedTensorVersioned **tensor);

// ---- Streams ----

// Makes it the calling thread's stream on that GPU, where scripts that run on this thread then queue their work.
GPULUA_API gpulua_status gpulua_attach_stream(gpulua_stream stream, int device);
// Gives the thread its own stream again, without waiting. The host may then destroy the other.
GPULUA_API gpulua_status gpulua_detach_stream(int device);
// What the handle means on this thread, now: never the same for two streams, and what `gpu.stream().id` shows while it
// is attached.
GPULUA_API gpulua_status gpulua_stream_identity(gpulua_stream stream, int device, uint64_t *identity);

// ---- The host's allocator ----

// Both functions run on any thread, several at once, perhaps without a current context. They must not call gpulua.
// Start from GPULUA_ALLOCATOR_DEFAULTS.
typedef struct gpulua_allocator {
  size_t size; // of this struct, which later versions may lengthen
  // Memory of the device, aligned to 256 bytes, that any stream may use at once. NULL if there is none.
  void *(*allocate)(void *context, size_t bytes);
  // All work on the memory has finished.
  void (*free)(void *context, void *memory, size_t bytes);
  void *context;
} gpulua_allocator;

#define GPULUA_ALLOCATOR_DEFAULTS \
  { sizeof(gpulua_allocator), NULL, NULL, NULL }

// Makes the pool of that device, which may be GPULUA_CPU, take its memory from the allocator; NULL restores its own
// way. The cache is emptied first, and a live block makes this fail. So after success the earlier allocator has all its
// memory back, and is never called again.
GPULUA_API gpulua_status gpulua_set_allocator(int device, const gpulua_allocator *allocator);

// The functions refuse handle 0, whose meaning they cannot know. These give it the one that it has for the caller.
#ifndef GPULUA_NO_STREAM_MACROS
#define gpulua_wrap(stream, ...) gpulua_wrap(gpulua_explicit_stream(stream), __VA_ARGS__)
#define gpulua_acquire(stream, ...) gpulua_acquire(gpulua_explicit_stream(stream), __VA_ARGS__)
#define gpulua_release(stream, ...) gpulua_release(gpulua_explicit_stream(stream), __VA_ARGS__)
#define gpulua_from_dlpack(stream, ...) gpulua_from_dlpack(gpulua_explicit_stream(stream), __VA_ARGS__)
#define gpulua_from_dlpack_versioned(stream, ...) \
  gpulua_from_dlpack_versioned(gpulua_explicit_stream(stream), __VA_ARGS__)
#define gpulua_to_dlpack(stream, ...) gpulua_to_dlpack(gpulua_explicit_stream(stream), __VA_ARGS__)
#define gpulua_to_dlpack_versioned(stream, ...) gpulua_to_dlpack_versioned(gpulua_explicit_stream(stream), __VA_ARGS__)
#define gpulua_attach_stream(stream, ...) gpulua_attach_stream(gpulua_explicit_stream(stream), __VA_ARGS__)
#define gpulua_stream_identity(stream, ...) gpulua_stream_identity(gpulua_explicit_stream(stream), __VA_ARGS__)
#endif

#ifdef __cplusplus
}
#endif

#endif
