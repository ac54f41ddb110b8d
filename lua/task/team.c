#include "task/team.h"

#include <stdio.h>
#include <string.h>

#include "array/watch.h"
#include "base/threads.h"
#include "binding/files/files.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // taken before a waiter's
static TAILQ_HEAD(, Member) living = TAILQ_HEAD_INITIALIZER(living), failed = TAILQ_HEAD_INITIALIZER(failed);
static atomic_int living_count; // in teams without a limit of their own
static LIST_HEAD(, Team) named;
_Thread_local const Member *this_member;

#define FOR_MEMBERS(member, list) for (Member *member = TAILQ_FIRST(list); member; member = TAILQ_NEXT(member, link))

// ---- Waiting ----

static bool stop_counting_unless_last(Team *team) {
  for (int awake = team->awake; awake > 1;)
    if (atomic_compare_exchange_weak(&team->awake, &awake, awake - 1)) return true;
  return false;
}

// By the last thread that is awake, outside any monitor.
static void end_standstill(Team *team) {
  pthread_mutex_lock(&lock);
  if (!atomic_exchange(&team->is_ending, false)) {
    team->deadlocks++;
    FOR_MEMBERS(member, &living) {
      if (member->team == team) waiter_wake(&member->waiter);
    }
  }
  waiter_wake(team->root->waiter);
  pthread_mutex_unlock(&lock);
}

WaitResult team_wait(Team *team, Monitor *monitor, Waiter *waiter) {
  if (waiter->cancelled) return WAIT_CANCELLED;
  unsigned deadlocks = team->deadlocks;
  if (stop_counting_unless_last(team)) {
    monitor_sleep(monitor, waiter, &team->awake);
  } else {
    monitor_leave(monitor, waiter);
    end_standstill(team);
    monitor_enter(monitor, waiter);
  }
  return team->deadlocks == deadlocks ? WAIT_OK : WAIT_DEADLOCKED;
}

void team_retire_thread(Team *team) {
  while (!stop_counting_unless_last(team)) end_standstill(team);
}

bool team_await_rest(Team *team) {
  Waiter *waiter = team->root->waiter;
  Monitor monitor;
  monitor_init(&monitor);
  monitor_enter(&monitor, waiter);
  team->is_ending = true;
  while (team->is_ending && team_wait(team, &monitor, waiter) == WAIT_OK) continue;
  monitor_leave(&monitor, waiter);
  monitor_destroy(&monitor);
  return !atomic_exchange(&team->is_ending, false);
}

// Those that this deadlock has caused would only repeat it.
static void list_earlier_failures(const Team *team, char *list, size_t size) {
  *list = '\0';
  pthread_mutex_lock(&lock);
  FOR_MEMBERS(member, &failed) {
    if (member->team != team || member->deadlocks_before_failure == team->deadlocks) continue;
    const char *text = failure_text(member), *traceback = strstr(text, "\nstack traceback:");
    size_t used = strlen(list), length = traceback ? (size_t)(traceback - text) : strlen(text);
    (void)snprintf(list + used, size - used, "\na task has failed: %.*s", (int)length, text);
  }
  pthread_mutex_unlock(&lock);
}

void raise_failed_wait(Context *c, const Team *team, WaitResult result) {
  if (result == WAIT_CANCELLED) raise_cancelled(c->L, c->state->waiter);
  char failures[2 * STATUS_MESSAGE_BYTES];
  list_earlier_failures(team, failures, sizeof failures);
  raise_error(c, "deadlock: every thread is waiting for a channel or a task%s", failures);
}

// ---- Members ----

bool members_at_limit(const Team *team) {
  return team->root->max_tasks ? team->members >= team->root->max_tasks : living_count >= MAX_TASKS;
}

Status member_join(Member *member) {
  Team *team = member->team;
  size_t most = team->root->max_tasks;
  pthread_mutex_lock(&lock);
  bool has_room = !members_at_limit(team);
  if (has_room) {
    living_count += !most;
    team->members++;
    team->awake++;
    // An interrupt may have come since its parent last looked.
    if (team->name)
      member->waiter.cancelled = (member->parent ? &member->parent->waiter : team->root->waiter)->cancelled;
    TAILQ_INSERT_TAIL(&living, member, link);
  }
  pthread_mutex_unlock(&lock);
  if (has_room) return STATUS_OK;
  return FAIL(STATUS_SYSTEM, "at most %zu tasks may be alive at once%s", most ? most : MAX_TASKS,
              most ? ", by the host's max_tasks" : "");
}

static void report_cut(Member *member) {
  if (member->cut_is_reported) return;
  member->cut_is_reported = true;
  report_loss(member->origin, "the task that was spawned here was cut off while it ran; join or cancel it", NULL);
}

void member_leave(Member *member, Leaving how) {
  pthread_mutex_lock(&lock);
  living_count -= !member->team->root->max_tasks;
  member->team->members--;
  TAILQ_REMOVE(&living, member, link);
  FOR_MEMBERS(child, &living) {
    if (child->parent == member) child->parent = NULL;
  }
  // The exit takes the driver away from tasks that still run, which is no fault of theirs.
  if (how == LEFT_FAILED && !exit_is_under_way()) {
    member->has_unseen_failure = true;
    member->deadlocks_before_failure = member->team->deadlocks;
    TAILQ_INSERT_TAIL(&failed, member, link);
  } else if (how == LEFT_FAILED ? !member->waiter.cancelled : how == LEFT_CANCELLED && member->was_cut_off) {
    report_cut(member);
  }
  pthread_mutex_unlock(&lock);
}

const char *failure_text(const Member *member) { return member->failure ? member->failure : "not enough memory"; }

static void remove_failure(Member *member, bool report) {
  if (!member->has_unseen_failure) return;
  member->has_unseen_failure = false;
  TAILQ_REMOVE(&failed, member, link);
  if (report) report_loss("a task that nobody joined failed: ", failure_text(member), NULL);
}

void failure_clear(Member *member, bool report) {
  pthread_mutex_lock(&lock);
  remove_failure(member, report);
  pthread_mutex_unlock(&lock);
}

// ---- Cancelling, and the exit ----

// Without an ancestor, all of the team do. Without a team, all but the task that is exiting.
static bool descends(const Member *member, const Team *team, const Member *ancestor) {
  if (!team) return member != this_member;
  const Member *above = member->parent;
  while (above && above != ancestor) above = above->parent;
  return member->team == team && above == ancestor;
}

// The thread may be waiting for a replay where it cannot look at its flag.
static void cancel_and_wake(Waiter *waiter) {
  waiter->cancelled = true;
  watches_stop(&waiter->cancelled, false);
  waiter_wake(waiter);
}

static void cancel_descendants(const Team *team, const Member *ancestor) {
  FOR_MEMBERS(member, &living) {
    if (descends(member, team, ancestor)) member->waiter.cancelled = true;
  }
  FOR_MEMBERS(member, &living) {
    if (descends(member, team, ancestor)) cancel_and_wake(&member->waiter);
  }
}

void member_cancel(Member *member) {
  pthread_mutex_lock(&lock);
  cancel_descendants(member->team, member);
  cancel_and_wake(&member->waiter);
  pthread_mutex_unlock(&lock);
}

void team_set_name(Team *team, const lua_State *name) {
  pthread_mutex_lock(&lock);
  if (team->name) LIST_REMOVE(team, link);
  team->name = name;
  if (name) LIST_INSERT_HEAD(&named, team, link);
  pthread_mutex_unlock(&lock);
}

bool team_interrupt(const lua_State *name) {
  pthread_mutex_lock(&lock);
  Team *team = LIST_FIRST(&named);
  while (team && team->name != name) team = LIST_NEXT(team, link);
  if (team) {
    team->root->waiter->cancelled = true;
    cancel_descendants(team, NULL);
    cancel_and_wake(team->root->waiter);
  }
  pthread_mutex_unlock(&lock);
  return team != NULL;
}

static bool any_runs(const Team *team, const Member *ancestor) {
  FOR_MEMBERS(member, &living) {
    if (descends(member, team, ancestor) && !waiter_is_asleep(&member->waiter)) return true;
  }
  return false;
}

// A task that has just sent its last result needs a moment to end or to fall asleep. Lets go of the lock meanwhile.
static void give_grace(const Team *team, const Member *ancestor) {
  enum { PAUSES = 200, PAUSE_NANOSECONDS = 1000 * 1000 };
  for (int i = 0; i < PAUSES && any_runs(team, ancestor); i++) {
    pthread_mutex_unlock(&lock);
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    pthread_mutex_lock(&lock);
  }
}

void team_cut_short(Team *team, const Member *parent) {
  pthread_mutex_lock(&lock);
  give_grace(team, parent);
  FOR_MEMBERS(member, &living) {
    if (!descends(member, team, parent) || member->waiter.cancelled) continue;
    member->was_cut_off = !waiter_is_asleep(&member->waiter);
    member->waiter.is_unasked = true;
  }
  cancel_descendants(team, parent);
  pthread_mutex_unlock(&lock);
}

// A destructor runs after the host's exit handlers, which may still close its states.
__attribute__((destructor)) void report_unfinished_work(void) {
  static atomic_flag is_done = ATOMIC_FLAG_INIT;
  if (device_forked() || atomic_flag_test_and_set(&is_done)) return; // in a child, the work is the parent's
  pthread_mutex_lock(&lock);
  give_grace(NULL, NULL);
  while (!TAILQ_EMPTY(&failed)) remove_failure(TAILQ_FIRST(&failed), true);
  FOR_MEMBERS(member, &living) {
    if (descends(member, NULL, NULL) && !member->waiter.cancelled && !waiter_is_asleep(&member->waiter))
      report_cut(member);
  }
  pthread_mutex_unlock(&lock);
  keep_unclosed_writers();
  remove_temporary_files();
}
