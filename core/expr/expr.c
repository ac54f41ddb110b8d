#include "expr/expr.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/budget.h"
#include "base/threads.h"
#include "expr/function.h"
#include "expr/readers.h"

// ---- Memory. A call makes many nodes, and a collector drops them by the thousand, which is malloc's slow case; so
// each thread keeps some. ----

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

static size_t node_bytes(int operands) { return sizeof(Expr) + (size_t)operands * sizeof(Expr *); }

static Expr *take_node(int operands) {
  Spares *own = &spares;
  Expr *node = own->first;
  if (node && operands <= USUAL_OPERANDS) {
    own->first = node->built_before;
    own->room++;
    return node;
  }
  if (!own->started) start(own);
  if (operands < USUAL_OPERANDS) operands = USUAL_OPERANDS;
  node = malloc(node_bytes(operands));
  if (!node) return NULL;
  node->operand_room = operands;
  node->walk = 0;
  return node;
}

// A call may be past the point where it can fail, so it is the next that finds the budget spent.
Expr *expr_allocate(int operands) {
  Expr *node = take_node(operands);
  if (node && (node->budget = thread_budget))
    budget_overdraw(node->budget, node->charged_bytes = node_bytes(node->operand_room));
  return node;
}

static void node_free(Expr *node) {
  Spares *own = &spares;
  if (node->budget) budget_refund(node->budget, node->charged_bytes);
  if (own->room == 0 || node->operand_room != USUAL_OPERANDS) {
    free(node);
    return;
  }
  node->built_before = own->first;
  own->first = node;
  own->room--;
}

// ---- The graph ----

static pthread_mutex_t graph = PTHREAD_MUTEX_INITIALIZER;

void expr_lock(void) { pthread_mutex_lock(&graph); }
void expr_unlock(void) { pthread_mutex_unlock(&graph); }

// A child of fork still drops its recipes, so it must not inherit the lock from a thread that it lacks.
__attribute__((constructor)) static void guard_against_fork(void) {
  pthread_atfork(expr_lock, expr_unlock, expr_unlock);
}

Expr *expr_retain(Expr *expr) {
  atomic_fetch_add_explicit(&expr->references, 1, memory_order_relaxed);
  return expr;
}

// Gives the reference to its load, if it has one.
static Expr *forget_sample(Expr *result) {
  if (result->result.sampled) result->result.sampled->load.sampler = NULL;
  return result->result.sampled;
}

// A writer finds loads and their samplers without holding a reference, so for those the count must reach zero.
static bool drop_node(Expr *expr) {
  if (!expr->findable) return drop_reference(&expr->references);
  return atomic_fetch_sub_explicit(&expr->references, 1, memory_order_acq_rel) == 1;
}

void expr_release(Expr *expr) {
  if (!expr || !drop_node(expr)) return;
  if (expr->kind == EXPR_LOAD) {
    expr_lock();
    readers_remove(expr);
    expr_unlock();
    buffer_release(expr->load.region.buffer);
  } else if (expr->kind == EXPR_RESULT && expr->result.sampled) {
    expr_lock();
    Expr *sampled = forget_sample(expr);
    expr_unlock();
    expr_release(sampled);
  } else if (expr->kind == EXPR_CHECKED) {
    if (expr->fault) facts_release(expr->fault->facts);
    free(expr->fault);
  } else if (expr->kind == EXPR_TAKE) {
    facts_release(expr->facts);
  } else if (expr->kind == EXPR_STRIDED) {
    free(expr->strides);
  } else if (expr->kind == EXPR_HELD) {
    expr->held.release(expr->held.pointer);
  } else if (expr->kind == EXPR_CALL) {
    function_release(expr->call.function);
    free(expr->call.fault);
  }
  for (int k = 0; k < expr->operand_count; k++) expr_release(expr->operands[k]);
  node_free(expr);
}

void expr_mark_stored(Expr *result, Buffer *buffer) {
  Expr *recipe = NULL, *sampled = NULL;
  expr_lock();
  if (result->kind == EXPR_RESULT) {
    sampled = forget_sample(result);
    recipe = result->operands[0];
    result->operand_count = 0;
    result->kind = EXPR_LOAD;
    result->load.region = region_packed(buffer_retain(buffer), result->type, result->length);
    result->load.sampler = NULL;
    readers_add(result);
    atomic_store_explicit(&result->weight, 1, memory_order_relaxed);
    atomic_store_explicit(&result->inputs, 1, memory_order_relaxed);
    atomic_store_explicit(&result->costly, false, memory_order_relaxed);
  }
  expr_unlock();
  expr_release(recipe);
  expr_release(sampled);
}

Buffer *expr_stored_buffer(Expr *result) {
  expr_lock();
  Buffer *buffer = result->kind == EXPR_LOAD ? buffer_retain(result->load.region.buffer) : NULL;
  expr_unlock();
  return buffer;
}

bool expr_pin_packed(Expr *expr, Region *region) {
  int64_t first = 0, length = expr->length;
  expr_lock();
  while (expr->kind == EXPR_VIEW && expr->view.step == 1 && expr->view.first >= 0 &&
         expr->view.first + expr->length <= expr->operands[0]->length) {
    first += expr->view.first;
    expr = expr->operands[0];
  }
  bool packed = expr->kind == EXPR_LOAD && expr->load.region.stride == 1;
  if (packed) {
    *region = expr->load.region;
    region->offset += first;
    region->end = length;
    buffer_pin(region->buffer);
  }
  expr_unlock();
  return packed;
}
