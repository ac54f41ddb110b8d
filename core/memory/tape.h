// A tape is a stream that keeps its work instead of running it, to be played any number of times. It keeps the buffers
// that the work touches too, and those that are made on it are its scratch. It has no events, and refuses every wait.
// One thread records on it. Its last release frees all that, so every playing must have ended by then.
#pragma once

#include "memory/buffer.h"

// What they count as: about what the driver keeps for a node, and a GPU for the tape's workspace.
enum { STEP_BYTES = 4 << 10, TAPE_BYTES = 128 << 10 };

// On `home`, whose device it has, it uploads the constants that its work needs.
Status tape_create(Stream *home, Stream **tape);
Stream *tape_home(const Stream *tape);
// The error for what cannot go on a tape.
Status tape_refuse_wait(void);

typedef struct {
  // On a GPU it queues the work. On the CPU it gets no stream and does the work, and a failure ends that playing.
  Status (*play)(void *data, Stream *stream);
  void (*drop)(void *data); // or NULL
  void *data;
  bool heavy; // for the CPU: not `light`, as cpu_queue has it
} TapeStep;

// On failure the step has been dropped, and the tape cannot be finished.
Status tape_add(Stream *tape, TapeStep step);
// A new buffer, which gets a copy of those bytes at this point only if later work on the tape uses it.
Status tape_copy_if_needed(Stream *tape, Buffer *from, size_t offset, size_t bytes, Buffer **copy);
bool tape_writes(const Stream *tape, const Buffer *buffer);

// Ends the recording.
Status tape_finish(Stream *tape);
// Queues all the work as one graph or job. The caller orders the playings, and the buffers that others use.
Status tape_launch(Stream *tape, Stream *stream);
// On a GPU: queues it step by step, as a stream that is capturing needs.
Status tape_play(void *tape, Stream *stream);

// What buffer_create and buffer_acquire do on a tape.
Status tape_create_buffer(Stream *tape, size_t bytes, Buffer **buffer);
Status tape_use_buffer(Stream *tape, Buffer *buffer, bool write);

// How many arrays or buffers, in the hope of reusing so many bytes. With all of them, a long recording would take
// quadratic time.
static inline size_t tape_worth_looking_at(size_t bytes) { return 256 + bytes / 256; }
