#include "expr/nodes.h"

#include <pthread.h>
#include <stdlib.h>

enum { USUAL_OPERANDS = 3 };
#ifdef __SANITIZE_ADDRESS__
enum { MAX_SPARES = 0 }; // reuse would hide a use after free
#else
enum { MAX_SPARES = 2048 };
#endif

typedef struct {
  Expr *first; // linked by `built_before`
  int room;
  bool started;
} Spares;

static _Thread_local Spares spares;
static pthread_key_t thread_end;
static int thread_end_error;

// Other destructors may drop nodes after this one, so it leaves no room.
static void free_spares(void *data) {
  Spares *own = data;
  for (Expr *node = own->first, *next; node; node = next) {
    next = node->built_before;
    free(node);
  }
  *own = (Spares){.started = true};
}

static void make_thread_end(void) { thread_end_error = pthread_key_create(&thread_end, free_spares); }

static void start(Spares *own) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_thread_end);
  own->started = true;
  if (!thread_end_error && pthread_setspecific(thread_end, own) == 0) own->room = MAX_SPARES;
}

Expr *node_allocate(int operands) {
  Spares *own = &spares;
  Expr *node = own->first;
  if (node && operands <= USUAL_OPERANDS) {
    own->first = node->built_before;
    own->room++;
    return node;
  }
  if (!own->started) start(own);
  if (operands < USUAL_OPERANDS) operands = USUAL_OPERANDS;
  node = malloc(sizeof *node + (size_t)operands * sizeof(Expr *));
  if (node) node->operand_room = operands;
  return node;
}

void node_free(Expr *node) {
  Spares *own = &spares;
  if (own->room == 0 || node->operand_room != USUAL_OPERANDS) {
    free(node);
    return;
  }
  node->built_before = own->first;
  own->first = node;
  own->room--;
}
