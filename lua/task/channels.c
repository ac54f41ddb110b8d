// gpu.channel: a bounded queue of messages, which any number of threads may share.
#include <math.h>

#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "task/task.h"

enum { DEFAULT_CAPACITY = 64 };

typedef struct Channel {
  atomic_size_t references;
  LIST_ENTRY(Channel) link; // in its root's list, under lists_lock
  Monitor monitor;          // of the rest
  STAILQ_HEAD(, Message) messages;
  int64_t room; // below 0 while a message that was given back exceeds the capacity
  enum { CHANNEL_OPEN, CHANNEL_CLOSED, CHANNEL_BROKEN } phase; // it leaves the first only once
  Message *error;                                              // what broke it, if that is known and can cross
} Channel;

static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;

static void retain(void *channel) { ((Channel *)channel)->references++; }

static Message *remove_first(Channel *channel) {
  Message *message = STAILQ_FIRST(&channel->messages);
  if (!message) return NULL;
  STAILQ_REMOVE_HEAD(&channel->messages, link);
  channel->room++;
  monitor_notify(&channel->monitor);
  return message;
}

// No thread uses it any more. It may be emptied twice.
static void empty(Channel *channel) {
  pthread_mutex_lock(&lists_lock);
  if (channel->link.le_prev) LIST_REMOVE(channel, link);
  channel->link.le_prev = NULL;
  pthread_mutex_unlock(&lists_lock);
  for (Message *message; (message = remove_first(channel));) message_free(message);
  message_free(channel->error);
  channel->error = NULL;
}

static void release(void *pointer) {
  Channel *channel = pointer;
  if (--channel->references) return;
  empty(channel);
  monitor_destroy(&channel->monitor);
  budget_free(channel);
}

void empty_channels(Family *root) {
  for (Channel *channel; (channel = LIST_FIRST(&root->channels)); release(channel)) {
    retain(channel);
    empty(channel);
  }
}

static Status create(Family *root, int64_t capacity, Object *object) {
  Channel *channel = object->pointer = budget_malloc(sizeof *channel);
  if (!channel) return STATUS_OUT_OF_MEMORY;
  *channel = (Channel){.references = 1, .messages = STAILQ_HEAD_INITIALIZER(channel->messages), .room = capacity};
  monitor_init(&channel->monitor);
  pthread_mutex_lock(&lists_lock);
  LIST_INSERT_HEAD(&root->channels, channel, link);
  pthread_mutex_unlock(&lists_lock);
  return STATUS_OK;
}

static const ObjectType channel_type = {"channel", retain, release};

static Channel *check_channel(Context *c) { return check_object(c, 1, &channel_type, "the channel"); }

static Team *own_team(Context *c) { return &own_family(c)->root->team; }

static int new_channel(lua_State *L) {
  Context c = enter(L, 1);
  int64_t capacity = given(&c, 1) ? check_integer(&c, 1, "the capacity") : DEFAULT_CAPACITY;
  if (capacity < 1) raise_expected(&c, 1, "the capacity", "at least 1");
  watch_for_fork(&c);
  Object *object = push_object(L, &channel_type);
  Family *root = own_family(&c)->root;
  RUN(&c, create(root, capacity, object));
  return 1;
}

// As `join` does, it raises a copy of an error that is no string.
static _Noreturn void raise_broken(Context *c, const Channel *channel) {
  if (!push_unpacked(c, channel->error))
    raise_error(c, "the channel was closed by a block that did not run to its end");
  if (lua_type(c->L, -1) != LUA_TSTRING) lua_error(c->L);
  raise_error(c, "the channel was closed by an error: %s", lua_tostring(c->L, -1));
}

static int send_values(lua_State *L) {
  Context c = enter(L, ANY_ARGUMENTS);
  check_channel(&c);
  if (!given(&c, 2)) raise_error(&c, "the first value must not be nil, which is how receive says that there is none");
  Object *holder = push_packed(&c, 2, "value", false);
  Channel *channel = check_channel(&c); // again, since packing may run finalizers
  Team *team = own_team(&c);
  Waiter *waiter = c.state->waiter;
  WaitResult result = WAIT_OK;

  monitor_enter(&channel->monitor, waiter);
  while (!channel->phase && channel->room <= 0 && !result) result = team_wait(team, &channel->monitor, waiter);
  bool sent = !channel->phase && !result, is_broken = channel->phase == CHANNEL_BROKEN;
  if (sent) {
    Message *message = take_message(holder);
    STAILQ_INSERT_TAIL(&channel->messages, message, link);
    channel->room--;
    monitor_notify(&channel->monitor);
  }
  monitor_leave(&channel->monitor, waiter);

  if (sent) return 0;
  release_object(holder);
  check_not_cancelled(&c);
  if (result) raise_failed_wait(&c, team, result);
  if (is_broken) raise_broken(&c, channel);
  raise_error(&c, "the channel is closed");
}

static void give_back(void *pointer, Message *message) {
  Channel *channel = pointer;
  monitor_enter(&channel->monitor, NULL);
  STAILQ_INSERT_HEAD(&channel->messages, message, link);
  channel->room--;
  monitor_notify(&channel->monitor);
  monitor_leave(&channel->monitor, NULL);
}

static int receive_by(Context *c, const struct timespec *deadline) {
  Object *holder = push_object(c->L, &message_type);
  Channel *channel = check_channel(c);
  Team *team = own_team(c);
  Waiter *waiter = c->state->waiter;
  WaitResult result = WAIT_OK;

  monitor_enter(&channel->monitor, waiter);
  while (!channel->phase && STAILQ_EMPTY(&channel->messages) && !result)
    result = deadline ? monitor_wait(&channel->monitor, waiter, deadline) : team_wait(team, &channel->monitor, waiter);
  // A cancelled task leaves the messages to others.
  if (waiter->cancelled) result = WAIT_CANCELLED;
  bool has_failed = result == WAIT_CANCELLED || result == WAIT_DEADLOCKED;
  bool closed = channel->phase != CHANNEL_OPEN, is_broken = channel->phase == CHANNEL_BROKEN;
  if (!has_failed) holder->pointer = remove_first(channel);
  monitor_leave(&channel->monitor, waiter);

  if (has_failed) raise_failed_wait(c, team, result);
  if (holder->pointer) return push_taken(c, holder, give_back);
  if (is_broken) raise_broken(c, channel);
  lua_pushnil(c->L);
  lua_pushstring(c->L, closed ? "closed" : "timeout");
  return 2;
}

static int receive(lua_State *L) {
  Context c = enter(L, 2);
  check_channel(&c);
  if (!given(&c, 2)) return receive_by(&c, NULL);
  check_number(&c, 2, "the time");
  double seconds = lua_tonumber(L, 2);
  if (isnan(seconds) || seconds < 0) raise_expected(&c, 2, "the time", "0 seconds or more");
  struct timespec deadline = deadline_after(seconds);
  return receive_by(&c, isinf(seconds) ? NULL : &deadline);
}

static int step(lua_State *L) {
  Context c = enter(L, 2);
  return receive_by(&c, NULL);
}

static int each(lua_State *L) {
  Context c = enter(L, 1);
  check_channel(&c);
  push_function(L, &(Function){"channel.each", step, 0});
  lua_insert(L, 1);
  return 2;
}

// Takes the error over.
static void close_once(Channel *channel, bool is_broken, Message *error) {
  monitor_enter(&channel->monitor, NULL);
  if (channel->phase == CHANNEL_OPEN) {
    channel->phase = is_broken ? CHANNEL_BROKEN : CHANNEL_CLOSED;
    channel->error = error;
    error = NULL;
    monitor_notify(&channel->monitor);
  }
  monitor_leave(&channel->monitor, NULL);
  message_free(error);
}

static int close_channel(lua_State *L) {
  Context c = enter(L, 1);
  close_once(check_channel(&c), false, NULL);
  return 0;
}

static int leave_scope(lua_State *L) {
  Context c = enter(L, 2);
  check_channel(&c);
  bool is_broken = !block_ran_to_end(L);
  Message *error = given(&c, 2) ? pack_error(L) : NULL;
  Channel *channel = to_object(L, 1)->pointer; // packing may have run its finalizer
  channel ? close_once(channel, is_broken, error) : message_free(error);
  return 0;
}

void open_channels(lua_State *L) {
  static const Function methods[] = {{"channel.send", send_values, 0},
                                     {"channel.receive", receive, 0},
                                     {"channel.each", each, 0},
                                     {"channel.close", close_channel, 0},
                                     {0}};
  define_type(L, &channel_type, methods, (const Function[]){{"__close", leave_scope, 0}, {0}});
  add_functions(L, (const Function[]){{"channel", new_channel, 0}, {0}});
}
