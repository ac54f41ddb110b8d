// A team is a state that is no task's, its root, with all the tasks that descend from it. No channel or task can be
// reached from outside its team. So once all of a team's threads are asleep, in waits without a time, none will wake.
#pragma once

#include <sys/queue.h>

#include "binding/runtime/context.h"
#include "binding/runtime/waiting.h"

typedef struct Team {
  const State *root;
  atomic_int awake;      // never 0, since the last thread wakes the others in place of sleeping
  atomic_uint deadlocks; // so far
  atomic_bool is_ending; // the root waits for all to sleep, which is then no deadlock
  atomic_size_t members; // the living
  const lua_State *name; // by which a host interrupts it, or NULL
  LIST_ENTRY(Team) link; // among those that have one
} Team;

// A task, as the other threads see it.
typedef struct Member {
  Team *team;
  Waiter waiter;
  char origin[PLACE_BYTES]; // where it was spawned
  char *failure;            // with the traceback; NULL for lack of memory. Its own thread's until it leaves

  // Under the lock of all teams.
  const struct Member *parent; // NULL for the root, which also takes over from a parent that has left
  bool was_cut_off, cut_is_reported, has_unseen_failure;
  unsigned deadlocks_before_failure;
  TAILQ_ENTRY(Member) link; // among the living, and then among those with unseen failures
} Member;

// ---- Waiting ----

// Like monitor_wait without a deadline, for a change that only the team can make.
WaitResult team_wait(Team *team, Monitor *monitor, Waiter *waiter);
// For WAIT_CANCELLED and WAIT_DEADLOCKED.
_Noreturn void raise_failed_wait(Context *c, const Team *team, WaitResult result);
// For the root: waits until each task has ended or is asleep. False if the root was interrupted.
bool team_await_rest(Team *team);

// ---- Members ----

enum { MAX_TASKS = 1024 };

// That of the calling thread, if it is a task's.
extern _Thread_local const Member *this_member;

// On its parent's thread, before its own starts. Fails if there are as many as there may be.
Status member_join(Member *member);
// A team has the max_tasks of its root, or else shares MAX_TASKS with all others that have none.
bool members_at_limit(const Team *team);
typedef enum { LEFT_DONE, LEFT_FAILED, LEFT_CANCELLED } Leaving;
// Before anyone learns that it has ended.
void member_leave(Member *member, Leaving how);
// The last that a member's thread does with its team.
void team_retire_thread(Team *team);

const char *failure_text(const Member *member);
// A failure that no script has seen is heeded or else reported, once.
void failure_clear(Member *member, bool report);

// Both mark all descendants before they wake any, lest one fail for a channel that another's cancellation closes.
// This one is for a script that asks.
void member_cancel(Member *member);
// This one is for a state that closes: that of `parent`, or the root's. Those that still run after a moment's grace are
// reported, unless they end before they notice.
void team_cut_short(Team *team, const Member *parent);

// From now on team_interrupt finds the team by that name, or with NULL no longer does.
void team_set_name(Team *team, const lua_State *name);
// Cancels the root and all members. False if no team has the name, which is only compared.
bool team_interrupt(const lua_State *name);

// For the exit, also of a host, where it runs by itself: reports unseen failures and running tasks, and keeps the rows
// of open writers.
void report_unfinished_work(void);
