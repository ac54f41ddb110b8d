// A rehearsal of array_eval: the same plans, with results assumed to be stored instead of computed.
#include "array/frame.h"
#include "array/maps.h"
#include "array/storage.h"

enum { MAX_EXPLAINED = 256 };

typedef struct {
  Evaluator evaluator;
  Text lines;
  double bytes;
  Expr *stored[MAX_EXPLAINED];
} Rehearsal;

static Status rehearse_pass(Rehearsal *r, Expr *result, Expr **first) {
  Goal goal;
  Plan *plan;
  goal_store_packed(&goal, result, result->length, NULL);
  goal.storing = result;
  TRY(plan_goal(&goal, &r->evaluator.policy, &plan));
  *first = plan->store_first;
  if (!*first) {
    text_printf(&r->lines, "  %d. ", r->evaluator.policy.assumed_count + 1);
    r->bytes += plan_describe(plan, &r->lines);
    for (int k = 0; plan->has_routes && k < plan->pass.program.count; k++)
      if (fetch_suits_tiles(stream_device(r->evaluator.stream), plan, k))
        text_printf(&r->lines, "     a view is packed by tiles, and not gathered\n");
  }
  plan_release(plan);
  return STATUS_OK;
}

static void mention_binning(Rehearsal *r, Expr *result) {
  size_t bytes = gather_binned_scratch_bytes(&r->evaluator, result);
  if (bytes)
    text_printf(&r->lines, "     binned instead, with %zu bytes of scratch, if a sample of the map shows no locality\n",
                bytes);
}

static Status rehearse(Rehearsal *r, Expr *result) {
  for (;;) {
    Expr *first;
    TRY(rehearse_pass(r, result, &first));
    if (!first) break;
    Status status = rehearse(r, first);
    expr_release(first);
    TRY(status);
  }
  mention_binning(r, result);
  if (r->evaluator.policy.assumed_count == MAX_EXPLAINED) return FAIL(STATUS_INVALID, "too many passes to list");
  r->stored[r->evaluator.policy.assumed_count++] = expr_retain(result);
  return STATUS_OK;
}

Status array_explain(Call *call, Array *array, Text *text) {
  Storage *storage = array->storage;
  Evaluator evaluator;
  TRY(evaluator_start(&evaluator, call, storage->device));
  pthread_mutex_lock(&storage->lock);
  Status status = storage->maker == MARK_UNRUN ? storage_expect_values(storage) : STATUS_OK;
  storage_adopt_buffer(storage);
  Expr *recipe = storage->recipe && storage->length ? expr_retain(storage->recipe) : NULL;
  pthread_mutex_unlock(&storage->lock);
  TRY(status);

  Rehearsal r = {.evaluator = evaluator};
  r.evaluator.policy.dry = true;
  r.evaluator.policy.assumed = r.stored;
  status = recipe ? rehearse(&r, recipe) : STATUS_OK;
  int passes = r.evaluator.policy.assumed_count;
  text_printf(text, "%d %s, %s on %s%s\n%s", passes, passes == 1 ? "pass" : "passes", spell_bytes(r.bytes).text,
              storage->device->name, recipe ? "" : " (stored)", r.lines.data ? r.lines.data : "");
  if (!status && (r.lines.failed || text->failed)) status = FAIL_HOST_MEMORY();
  for (int k = 0; k < passes; k++) expr_release(r.stored[k]);
  expr_release(recipe);
  text_free(&r.lines);
  return status;
}
