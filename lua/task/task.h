// A task's life, and its exchanges with the state that spawned it, its owner. Only its own thread calls Lua.
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "task/message.h"
#include "task/team.h"

// From TASK_DONE on, it has ended.
typedef enum { TASK_RUNNING, TASK_SUSPENDED, TASK_DONE, TASK_FAILED, TASK_CANCELLED } TaskPhase;

// What a task starts from.
typedef struct {
  Device *device;
  Tier tier;
  bool without_files, confined;
  Message *inheritance, *call;
} TaskStart;

typedef struct Task {
  Member member;
  TaskStart start; // its own thread's
  struct Family *root;
  Budget *budget; // the root's, which pays for the text of its failure

  Monitor monitor; // of the next three
  _Atomic TaskPhase phase;
  Message *message; // on its way in either direction; once it has ended, its results or its error
  bool abandoned;   // the owner has let go of it

  // The owner's.
  pthread_t thread;
  bool has_thread;
  bool stranded;         // abandoned at a yield, so that it is about to end
  LIST_ENTRY(Task) link; // in the family, as long as it has a thread
} Task;

typedef LIST_HEAD(, Task) Tasks;

// What a state has of tasks.
typedef struct Family {
  Tasks tasks;
  State *state;
  struct Family *root;
  const Member *member;     // NULL in the root
  atomic_bool has_finished; // its script ran to the end, so closing it cuts nothing short

  // Only the root's are used.
  Team team;
  Budget *budget;
  Waiter waiter; // unless the program has its own
  Tasks orphans; // those that have outlived their owners
  LIST_HEAD(, Channel) channels;
} Family;

// NULL without memory. It is a root until it is told otherwise.
Family *family_new(State *state);
// Raises if the state is closing.
Family *own_family(Context *c);
// For the program, whose script has run to its end: waits until each task has ended or is asleep.
int finish_tasks(lua_State *L);
// For a root whose tasks have all ended. Channels may hold each other in their messages, which would keep them for
// ever.
void empty_channels(Family *root);

// ---- A host's interrupts ----

// For a root whose module is open. Hooks its main thread, keeping the host's hook, and names its team by that thread.
void allow_interrupts(lua_State *L);
void clear_interrupt(lua_State *L);

// ---- For the owner ----

// Starts it on a new thread. Takes the messages over if it succeeds.
Status task_spawn(Context *c, TaskStart start, Task **started);
// Resumes it with the arguments, which it takes over, if its last yield has been fetched. Then waits for it to yield or
// end.
WaitResult task_advance(Task *task, Waiter *waiter, Message *arguments, TaskPhase *phase, Message **yielded);
// Takes back what it yielded or returned, which the owner could not unpack. Frees that if the task has moved on.
void task_give_back(void *pointer, Message *message);
// It runs on, but is cancelled at a yield, from which nobody could resume it.
void task_abandon(void *pointer);
// Waits for those that were abandoned at a yield.
void family_await_stranded(Family *family);
// Frees it. The tasks of a task that has finished run on. Any others are cancelled, and waited for.
void family_close(void *pointer);
