#include "array/map_sample.h"

#include "array/column.h"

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
  goal_store_packed(goal, build_take(b, slots, positions, NULL), SAMPLE_LENGTH, NULL);
  goal->checks = CHECKS_DONE;
}

static bool takes_one_pass(const Evaluator *evaluator, const Goal *goal) {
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

// Drops the map before it waits, since a pin holds up writers.
static Status judge(Evaluator *evaluator, MapSample sample, Column *map, MapKind *kind) {
  void *mailbox;
  Status status = device_take_mailbox(stream_device(evaluator->stream), &mailbox);
  if (status) {
    column_drop(map);
    return status;
  }
  sample.map = map->region;
  sample.scattered = ((Verdicts *)mailbox)->scattered;
  sample.crowded = ((Verdicts *)mailbox)->crowded;
  status = evaluate_sample(evaluator, &sample);
  column_drop(map);
  Verdicts verdicts;
  TRY(call_empty_mailbox(evaluator->call, evaluator->stream, NULL, mailbox, &verdicts, sizeof verdicts));
  TRY(status);
  if (holds_for_most(verdicts.scattered)) *kind = MAP_SCATTERED;
  if (holds_for_most(verdicts.crowded)) *kind = MAP_CROWDED;
  return STATUS_OK;
}

// Stores only the pairs, side by side. The column is left empty if that would take more than one pass.
static Status compute_pairs(Evaluator sampler, const Indices *indices, Column *pairs) {
  Builder b = {0};
  Goal goal;
  sampler.sampling = sampler.policy.frugal = true;
  goal_sample(&goal, &b, &sampler, indices);
  Status status = b.status;
  if (!status && takes_one_pass(&sampler, &goal)) status = column_create(&sampler, DTYPE_U32, SAMPLE_LENGTH, pairs);
  goal.outputs[0] = pairs->region;
  if (!status && pairs->region.buffer) status = evaluate(&sampler, &goal, NULL);
  if (status) column_drop(pairs);
  builder_finish(&b);
  return status == STATUS_OUT_OF_MEMORY ? STATUS_OK : status;
}

Status map_sample(Evaluator *evaluator, const Indices *indices, Expr *given, int element_size, MapKind *kind) {
  *kind = MAP_ORDINARY;
  if (indices->index->length < 2 * (int64_t)SAMPLES) return STATUS_OK;
  MapSample sample = lay_out_sample(evaluator, indices->index->length);
  Column map = {0};
  // The device idles until the verdict is in, so a map in memory is read where it lies.
  map.pinned = given && dtype_size(given->type) >= 4 && expr_pin_packed(given, &map.region);
  if (!map.pinned) {
    TRY(compute_pairs(*evaluator, indices, &map));
    sample = (MapSample){.stride = 2 * (int64_t)SAMPLES, .spacing = 2};
  }
  sample.element_size = element_size;
  return map.region.buffer ? judge(evaluator, sample, &map, kind) : STATUS_OK;
}
