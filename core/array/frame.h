// Frames: the work of some calls, kept on a tape (memory/tape.h) and replayed on the same arrays.
//
// While a frame records, nothing of it runs, so two worlds must not mix. Arrays from before it are stored for real and
// pinned, and their recipes go on reading the real values. What the calls make bears the frame's mark: only the frame
// may use such an array, and only its writes move such loads.
#pragma once

#include "array/storage.h"
#include "array/watch.h"

// Its calls have it as their `recording` until frame_finish or the release, and come from one thread.
Status frame_create(struct Frame **frame);
// The arrays that those calls made and that are still held become results of every replay, so if there are any, garbage
// is collected first.
bool frame_has_results(struct Frame *frame);
// After a failure, the frame can only be released.
Status frame_finish(Call *call, struct Frame *frame);
// NULL if it has no work.
Device *frame_device(const struct Frame *frame);
void frame_retain(struct Frame *frame);
// The last one waits for the replays that are queued. The collector gives its state's `cancelled`, which may abandon
// their loops, and a fault of theirs is then left for that state's next wait.
void frame_release(struct Frame *frame, const atomic_bool *cancelled);

// Queues the work on the caller's stream, or sets *joined and adds it to the graph which that is capturing. Fails
// instead if an earlier replay is known to have faulted.
Status frame_replay(Call *call, struct Frame *frame, bool *joined);
// Waits for the replays that are queued, and fails for a fault in them.
Status frame_await(Call *call, struct Frame *frame);

// ---- For the rest of this folder ----

// 0 for NULL.
Mark frame_mark(const struct Frame *frame);
// The first use chooses the frame's device.
Status frame_tape(const Call *call, Device *device, Stream **tape);
// Under the storage's lock, before any use of one that has a maker or of any while recording.
Status frame_admit(Evaluator *evaluator, Storage *storage);
static inline Status storage_enter(Storage *storage, Evaluator *evaluator) {
  return storage->maker || evaluator->call->recording ? frame_admit(evaluator, storage) : STATUS_OK;
}
// Fails if the storage has a maker.
Status storage_expect_values(const Storage *storage);
// Of a new storage that no other thread has.
Status frame_adopt(struct Frame *frame, Storage *storage);
// Before a recording takes so many bytes: may let go of the arrays that it made and that nobody else holds.
void frame_sweep(const Call *call, size_t bytes);

// Once it has a tape.
Watch *frame_watch(const struct Frame *frame);
// Whether work that is recorded now may come after a fault. Passes are then skipped, but on a GPU nothing else is.
bool frame_may_have_faulted(const struct Frame *frame);
