#include "array/map_sample.h"

#include "array/column.h"

enum { SAMPLE_LENGTH = SAMPLED_STRETCHES * SAMPLES * 2 };

typedef struct {
  unsigned char scattered[SAMPLED_STRETCHES], crowded[SAMPLED_STRETCHES];
} Verdicts;
_Static_assert(sizeof(Verdicts) <= MAILBOX_BYTES, "verdicts must fit a mailbox");

// Each pair is moved on by a pseudo-random fraction of the spacing, so that no period of the map can hide. The
// stretches of a short map overlap.
static Expr *build_positions(Builder *b, int64_t length, int64_t spacing) {
  enum { FRACTION_BITS = 16 };
  int sample_bits = __builtin_ctz(SAMPLES);
  int64_t span = spacing * SAMPLES < length - 1 ? spacing * SAMPLES : length - 1;
  Expr *index = build_index(b, SAMPLE_LENGTH), *pair = apply_integer(b, OP_SHR, index, 1);
  Expr *noise = apply_integer(b, OP_MUL, build_apply(b, OP_MUL, pair, pair), INT64_C(0x5851F42D4C957F2D));
  Expr *place = apply_integer(b, OP_SHL, apply_integer(b, OP_AND, pair, SAMPLES - 1), FRACTION_BITS);
  place = build_apply(b, OP_OR, place, apply_integer(b, OP_SHR, noise, 64 - FRACTION_BITS));
  Expr *offset = apply_integer(b, OP_SHR, apply_integer(b, OP_MUL, place, span), FRACTION_BITS + sample_bits);
  Expr *stretch = apply_integer(b, OP_SHR, pair, sample_bits);
  Expr *first = apply_integer(b, OP_MUL, stretch, (length - 1 - span) / (SAMPLED_STRETCHES - 1));
  return build_apply(b, OP_ADD, build_apply(b, OP_ADD, first, offset), apply_integer(b, OP_AND, index, 1));
}

static void goal_sample(Goal *goal, Builder *b, const Evaluator *evaluator, const Indices *indices) {
  Expr *positions = build_positions(b, indices->index->length, sample_spacing(stream_device(evaluator->stream)));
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

static Status judge(Evaluator *evaluator, Region slots, int element_size, MapKind *kind) {
  Device *device = stream_device(evaluator->stream);
  void *mailbox;
  TRY(device_take_mailbox(device, &mailbox));
  Verdicts *verdicts = mailbox;
  Status status = evaluate_sample(evaluator, &(MapSample){slots, element_size, verdicts->scattered, verdicts->crowded});
  // Even work that failed may still write its verdicts.
  Status waited = stream_sync(evaluator->stream);
  if (!status) status = waited;
  if (!status && holds_for_most(verdicts->scattered)) *kind = MAP_SCATTERED;
  if (!status && holds_for_most(verdicts->crowded)) *kind = MAP_CROWDED;
  device_return_mailbox(device, mailbox);
  return status;
}

static Status take_and_judge(Evaluator sampler, Goal *goal, int element_size, MapKind *kind) {
  Column slots = {0};
  sampler.sampling = sampler.policy.frugal = true;
  Status status = column_create(&sampler, DTYPE_U32, SAMPLE_LENGTH, &slots);
  goal->outputs[0] = slots.region;
  if (!status) status = evaluate(&sampler, goal, NULL);
  if (!status) status = judge(&sampler, slots.region, element_size, kind);
  column_drop(&slots);
  return status;
}

Status map_sample(const Evaluator *evaluator, const Indices *indices, int element_size, MapKind *kind) {
  Builder b = {0};
  Goal goal;
  *kind = MAP_ORDINARY;
  goal_sample(&goal, &b, evaluator, indices);
  Status status = b.status;
  if (!status && takes_one_pass(evaluator, &goal)) status = take_and_judge(*evaluator, &goal, element_size, kind);
  builder_finish(&b);
  return status == STATUS_OUT_OF_MEMORY ? STATUS_OK : status;
}
