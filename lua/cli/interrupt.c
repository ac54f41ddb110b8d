// Ctrl-C. Ending a wait takes a lock, which no signal handler may. So all threads block SIGINT, and one takes it with
// sigwait. That thread ends the main thread's waits, and nudges it with a second signal, whose handler can set Lua's
// hook safely.
#include "cli/cli.h"

#include <errno.h>
#include <lualib.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "binding/runtime/embedded_lua.h"
#include "binding/runtime/waiting.h"

enum { NUDGE = SIGURG, NUDGE_AGAIN_NANOSECONDS = 50 * 1000 * 1000 };

static pthread_t main_thread, listener;
static lua_State *main_state;
static State *module_state;
static Waiter waiter = {.lock = PTHREAD_MUTEX_INITIALIZER, .message = "interrupted!"};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // of the next two
static InterruptMode mode = INTERRUPT_KILLS;
static bool was_interrupted;

static Hook displaced; // the main state's own

static lua_CFunction plain_execute, plain_popen, plain_create, plain_wrap;

static sigset_t only_sigint(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGINT);
  return set;
}

static int mask_sigint(int how) {
  sigset_t set = only_sigint();
  return pthread_sigmask(how, &set, NULL);
}

// ---- In Lua ----

void interrupt_check(lua_State *L) {
  if (waiter.cancelled) raise_cancelled(L, &waiter);
}

static void poll_interrupt(lua_State *L, lua_Debug *frame) {
  if (!waiter.cancelled && L == main_state) {
    set_hook(main_state, displaced);
    return;
  }
  // The module's own Lua keeps caches and labels, and may fail only where it calls the binding.
  bool must_wait = waiter.cancelled && lua_getinfo(L, "S", frame) && is_embedded(frame->source);
  lua_sethook(L, poll_interrupt, LUA_MASKCOUNT, must_wait ? 1 : poll_interval(&waiter));
  if (!must_wait) interrupt_check(L);
}

static void watch_coroutine(lua_State *coroutine) {
  if (!lua_gethook(coroutine)) lua_sethook(coroutine, poll_interrupt, LUA_MASKCOUNT, POLL_INTERVAL);
}

static int create_watched(lua_State *L) {
  plain_create(L);
  watch_coroutine(lua_tothread(L, -1));
  return 1;
}

static int wrap_watched(lua_State *L) {
  plain_wrap(L);
  lua_getupvalue(L, -1, 1);
  watch_coroutine(lua_tothread(L, -1));
  lua_pop(L, 1);
  return 1;
}

static int block_again(lua_State *L) {
  (void)L;
  mask_sigint(SIG_BLOCK);
  return 0;
}

// A child process inherits the mask, and Ctrl-C must reach it.
static int start_child(lua_State *L, lua_CFunction start) {
  lua_settop(L, 2);
  lua_newtable(L);
  lua_newtable(L);
  lua_pushcfunction(L, block_again);
  lua_setfield(L, -2, "__close");
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  mask_sigint(SIG_UNBLOCK);
  return start(L);
}

// Lua's own calls system(), during which the whole process ignores SIGINT. A task must not take that from the script.
static int execute_unmasked(lua_State *L) {
  if (pthread_equal(pthread_self(), main_thread) || lua_isnoneornil(L, 1)) return start_child(L, plain_execute);
  char *words[] = {"sh", "-c", (char *)luaL_checkstring(L, 1), NULL};
  pid_t child;
  mask_sigint(SIG_UNBLOCK);
  int status = 0, error = posix_spawn(&child, "/bin/sh", NULL, NULL, words, environ);
  mask_sigint(SIG_BLOCK);
  if (!error && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) error = errno;
  errno = error;
  return luaL_execresult(L, error ? -1 : status);
}

static int popen_unmasked(lua_State *L) { return start_child(L, plain_popen); }

// ---- Signals ----

// NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): Lua's functions on hooks are made for this
static void take_nudge(int number) {
  (void)number;
  if (!waiter.cancelled) return;
  if (lua_gethook(main_state) != poll_interrupt) displaced = get_hook(main_state);
  lua_sethook(main_state, poll_interrupt, LUA_MASKCOUNT, 1);
}
// NOLINTEND(bugprone-signal-handler,cert-sig30-c)

// For while a child is being started.
static void pass_to_listener(int number) { pthread_kill(listener, number); }

static void die_of_sigint(void) {
  (void)signal(SIGINT, SIG_DFL);
  mask_sigint(SIG_UNBLOCK);
  (void)raise(SIGINT);
}

// Returns the count of errors raised before it.
static unsigned take_sigint(void) {
  pthread_mutex_lock(&lock);
  if (mode == INTERRUPT_KILLS || (mode == INTERRUPT_ONCE && was_interrupted)) die_of_sigint();
  unsigned raised = waiter.interruptions;
  was_interrupted = true;
  waiter.cancelled = mode != INTERRUPT_IGNORED;
  // Before its wait ends, or the nudge could land in a read that follows the error.
  pthread_kill(main_thread, NUDGE);
  waiter_wake(&waiter);
  pthread_mutex_unlock(&lock);
  return raised;
}

// A nudge that comes just before a read does not end it, so more follow until the error is raised. Not in a script,
// whose coroutines run on unhooked and would lose output to each.
static bool nudge_if_unanswered(unsigned raised_before) {
  pthread_mutex_lock(&lock);
  bool is_unanswered = mode == INTERRUPT_INSISTS && waiter.cancelled && waiter.interruptions == raised_before;
  if (is_unanswered) pthread_kill(main_thread, NUDGE);
  pthread_mutex_unlock(&lock);
  return is_unanswered;
}

static void *listen_for_sigint(void *unused) {
  const sigset_t set = only_sigint();
  const struct timespec pause = {.tv_nsec = NUDGE_AGAIN_NANOSECONDS};
  for (int number; sigwait(&set, &number) == 0;) {
    unsigned raised = take_sigint();
    for (;;) {
      if (sigtimedwait(&set, NULL, &pause) == SIGINT)
        raised = take_sigint();
      else if (!nudge_if_unanswered(raised))
        break;
    }
  }
  return unused;
}

bool interrupt_start(void) {
  main_thread = pthread_self();
  // The listener blocks all signals, so that the terminal's go to the thread that reads from it.
  sigset_t all, before;
  sigfillset(&all);
  mask_sigint(SIG_BLOCK);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(&listener, NULL, listen_for_sigint, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (error) return false;
  pthread_detach(listener);
  // Without SA_RESTART, so that a read ends too.
  sigaction(NUDGE, &(struct sigaction){.sa_handler = take_nudge}, NULL);
  sigaction(SIGINT, &(struct sigaction){.sa_handler = pass_to_listener, .sa_flags = SA_RESTART}, NULL);
  return true;
}

void interrupt_attach(lua_State *L, bool interactive) {
  main_state = L;
  module_state = find_state(L);
  module_state->waiter = &waiter;
  plain_execute = replace_function(L, LUA_OSLIBNAME, "execute", execute_unmasked, IN_TASKS_TOO);
  plain_popen = replace_function(L, LUA_IOLIBNAME, "popen", popen_unmasked, IN_TASKS_TOO);
  if (!interactive) return;
  plain_create = replace_function(L, LUA_COLIBNAME, "create", create_watched, NOT_IN_TASKS);
  plain_wrap = replace_function(L, LUA_COLIBNAME, "wrap", wrap_watched, NOT_IN_TASKS);
}

InterruptMode interrupt_set_mode(InterruptMode next) {
  pthread_mutex_lock(&lock);
  InterruptMode previous = mode;
  mode = next;
  was_interrupted = false;
  waiter.cancelled = false;
  waiter.interruptions = 0;
  waiter.recovers = next == INTERRUPT_ONCE;
  pthread_mutex_unlock(&lock);
  module_state->interrupt = next == INTERRUPT_INSISTS ? &waiter.cancelled : NULL;
  if (lua_gethook(main_state) == poll_interrupt) set_hook(main_state, displaced);
  return previous;
}
