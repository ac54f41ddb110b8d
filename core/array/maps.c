#include "array/maps.h"

Expr *build_slots(Builder *b, const Indices *indices, int64_t unused) {
  return build_select(b, indices->used, indices->index, build_integer(b, DTYPE_I64, unused));
}

// An index is the map, cast to 64 bits and less its base, and then perhaps checked. `where` guards it before all that.
Expr *indices_as_given(const Indices *indices, int *base) {
  expr_lock();
  Expr *map = indices->index;
  bool is_checked = map->kind == EXPR_CHECKED,
       uses_all = is_checked ? map->operands[2]->kind != EXPR_GUARDED : !indices->used;
  if (is_checked) map = map->operands[0];
  bool has_base = map->kind == EXPR_APPLY && map->op == OP_SUB && map->operands[1]->kind == EXPR_CONSTANT &&
                  map->operands[1]->constant <= 1;
  *base = has_base ? (int)map->operands[1]->constant : 0;
  if (has_base) map = map->operands[0];
  if (map->kind == EXPR_CAST && dtype_is_integer(map->operands[0]->type)) map = map->operands[0];
  expr_unlock();
  return uses_all ? map : NULL;
}

// ---- Samples ----

enum { SAMPLE_LENGTH = SAMPLED_STRETCHES * SAMPLES * 2 };

typedef struct {
  unsigned char scattered[SAMPLED_STRETCHES], crowded[SAMPLED_STRETCHES];
} Verdicts;
_Static_assert(sizeof(Verdicts) <= MAILBOX_BYTES, "verdicts must fit a mailbox");

// A stretch with no locality fills the cache once. Those of a short map overlap.
static MapSample lay_out_sample(const Evaluator *evaluator, int64_t length) {
  enum { SECTOR_BYTES = 32 };
  int64_t spacing = (int64_t)stream_device(evaluator->stream)->l2_bytes / SECTOR_BYTES / SAMPLES + 2;
  if (spacing > length / SAMPLES) spacing = length / SAMPLES;
  return (MapSample){.stride = (length - spacing * SAMPLES) / (SAMPLED_STRETCHES - 1), .spacing = spacing};
}

// Each pair is moved on by a pseudo-random part of the spacing, so that no period of the map can hide.
static Expr *build_positions(Builder *b, MapSample layout) {
  Expr *index = build_index(b, SAMPLE_LENGTH), *pair = apply_integer(b, OP_SHR, index, 1);
  Expr *noise = apply_integer(b, OP_MUL, build_apply(b, OP_MUL, pair, pair), INT64_C(0x5851F42D4C957F2D));
  Expr *part = apply_integer(b, OP_MUL, apply_integer(b, OP_SHR, noise, 32), layout.spacing - 1);
  Expr *offset = apply_integer(b, OP_MUL, apply_integer(b, OP_AND, pair, SAMPLES - 1), layout.spacing);
  offset = build_apply(b, OP_ADD, offset, apply_integer(b, OP_SHR, part, 32));
  Expr *first = apply_integer(b, OP_MUL, apply_integer(b, OP_SHR, pair, __builtin_ctz(SAMPLES)), layout.stride);
  return build_apply(b, OP_ADD, build_apply(b, OP_ADD, first, offset), apply_integer(b, OP_AND, index, 1));
}

static void goal_sample(Goal *goal, Builder *b, const Evaluator *evaluator, const Indices *indices) {
  Expr *positions = build_positions(b, lay_out_sample(evaluator, indices->index->length));
  Expr *slots = build_cast(b, build_slots(b, indices, -1), DTYPE_U32);
  goal_store_packed(goal, build_take(b, slots, positions, NULL, NULL), SAMPLE_LENGTH, NULL);
  goal->checks = CHECKS_DONE;
}

bool takes_one_pass(const Evaluator *evaluator, const Goal *goal) {
  Plan *plan;
  Policy policy = evaluator->policy;
  policy.dry = policy.frugal = true;
  if (plan_goal(goal, &policy, &plan)) return false;
  Expr *first = plan->store_first;
  plan_release(plan);
  expr_release(first);
  return !first;
}

bool map_has_sample(const Evaluator *evaluator, const Indices *indices) {
  Builder b = {0};
  Goal goal;
  goal_sample(&goal, &b, evaluator, indices);
  bool has = !b.status && takes_one_pass(evaluator, &goal);
  builder_finish(&b);
  return has;
}

static bool holds_for_most(const unsigned char *verdicts) {
  int count = 0;
  for (int k = 0; k < SAMPLED_STRETCHES; k++) count += verdicts[k];
  return 2 * count > SAMPLED_STRETCHES;
}

static Status queue_sample(Evaluator *evaluator, MapSample sample, Verdicts *verdicts) {
  Touched read = {&sample.map, 1}, written = {0};
  sample.scattered = verdicts->scattered;
  sample.crowded = verdicts->crowded;
  TRY(work_begin(evaluator, read, written));
  return work_end(evaluator, read, written,
                  evaluator_backend(evaluator)->binned->judge_sample(evaluator->stream, &sample));
}

// Drops the sample's map before it waits, since a pin holds up writers.
static Status judge(Evaluator *evaluator, MapSample sample, Locality *locality) {
  void *mailbox = NULL;
  Status status = device_take_mailbox(stream_device(evaluator->stream), &mailbox);
  bool has_mailbox = !status;
  if (has_mailbox) status = queue_sample(evaluator, sample, mailbox);
  packed_drop(&sample.map);
  if (!has_mailbox) return status;
  Verdicts verdicts;
  TRY(evaluator_empty_mailbox(evaluator, NULL, mailbox, &verdicts, sizeof verdicts));
  TRY(status);
  if (holds_for_most(verdicts.scattered)) *locality = MAP_SCATTERED;
  if (holds_for_most(verdicts.crowded)) *locality = MAP_CROWDED;
  return STATUS_OK;
}

// Stores only the pairs, side by side. `pairs` is left empty if that would take more than one pass.
static Status compute_pairs(Evaluator sampler, const Indices *indices, Region *pairs) {
  Builder b = {0};
  Goal goal;
  sampler.sampling = sampler.policy.frugal = true;
  goal_sample(&goal, &b, &sampler, indices);
  Status status = b.status;
  if (!status && takes_one_pass(&sampler, &goal)) status = packed_create(&sampler, DTYPE_U32, SAMPLE_LENGTH, pairs);
  goal.outputs[0] = *pairs;
  if (!status && pairs->buffer) status = evaluate(&sampler, &goal, NULL);
  if (status) packed_drop(pairs);
  builder_finish(&b);
  return status == STATUS_OUT_OF_MEMORY ? STATUS_OK : status;
}

Status map_locality(Evaluator *evaluator, const Indices *indices, int element_size, Locality *locality) {
  int fact = FACT_LOCALITY + __builtin_ctz((unsigned)element_size), base;
  int64_t known = MAP_ORDINARY;
  bool is_known = evaluator->call->recording || facts_recall(indices->facts, fact, &known);
  *locality = (Locality)known;
  if (is_known || indices->index->length < 2 * (int64_t)SAMPLES) return STATUS_OK;
  MapSample sample = lay_out_sample(evaluator, indices->index->length);
  // The device idles until the verdict is in, so a map in memory is read where it lies.
  Expr *given = indices_as_given(indices, &base);
  if (!given || dtype_size(given->type) < 4 || !expr_pin_packed(given, &sample.map)) {
    sample = (MapSample){.stride = 2 * (int64_t)SAMPLES, .spacing = 2};
    TRY(compute_pairs(*evaluator, indices, &sample.map));
  }
  if (!sample.map.buffer) return STATUS_OK;
  sample.element_size = element_size;
  TRY(judge(evaluator, sample, locality));
  facts_note(indices->facts, fact, *locality);
  return STATUS_OK;
}
