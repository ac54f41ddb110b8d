// The faults of a frame's replays. A replay is not waited for, so its *watch* keeps the mailboxes of the passes that
// can fault, and the next wait or replay looks at them. A state is known by the `cancelled` of its calls.
#pragma once

#include "array/array.h"
#include "plan/plan.h"

typedef struct Watch Watch;

// ---- For its frame ----

Status watch_create(Watch **watch);
// A pass with checks is recorded between these, with that mailbox. `may_stop` is for one whose loops may be abandoned.
Status watch_begin_checks(Watch *watch, Stream *tape, const Plan *plan, bool may_stop, Outcome **mailbox);
Status watch_end_checks(Watch *watch, Stream *tape);
// Takes NULL.
bool watch_has_checks(const Watch *watch);
// Its faults now go to the call's state at the next wait on that stream, or at every one if it `stays`. Says whether
// there is one already.
bool watch_hand_to(Watch *watch, const Call *call, const Stream *stream, bool stays);
// Abandons the loops of its replays.
void watch_stop(Watch *watch);
// Its replays have ended. A fault of the owner's, if one is given, is left for that state's next wait. Takes NULL.
void watch_close(Watch *watch, const atomic_bool *owner);

// ---- For waits and states ----

// Whether replays that can fault have been queued on the stream.
bool stream_is_watched(const Stream *stream);
// Once the stream's work has ended: fails for a fault in one of those that the call's state has queued.
Status watches_report(const Call *call, const Stream *stream);
// A replay's fault is given by every wait until this says that the present message has reached the script.
void watch_fault_raised(void);
// Abandons the loops of a state's replays, which gives those a fault unless the state `is_told` by an error of its own.
void watches_stop(const atomic_bool *owner, bool is_told);
// For a state that closes. The heir may be NULL.
void watches_bequeath(const atomic_bool *owner, const atomic_bool *heir);
