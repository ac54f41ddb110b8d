#include "expr/readers.h"

#include "base/budget.h"
#include "base/threads.h"

atomic_size_t account_bytes[ACCOUNTS];

void readers_add(Expr *load) {
  Expr **head = buffer_readers(load->load.region.buffer);
  load->load.next = *head;
  load->load.link = head;
  if (*head) (*head)->load.link = &load->load.next;
  *head = load;
}

void readers_remove(Expr *load) {
  *load->load.link = load->load.next;
  if (load->load.next) load->load.next->load.link = load->load.link;
}

void readers_note_sampler(Expr *load, Expr *result) {
  expr_lock();
  if (result->kind == EXPR_RESULT) {
    load->load.sampler = result;
    result->result.sampled = expr_retain(load);
  }
  expr_unlock();
}

static bool in_the_way(const Overwrite *overwrite, const Expr *load) {
  return load->mark == overwrite->mark && regions_overlap(&load->load.region, &overwrite->written) &&
         !(overwrite->in_place && builder_made(overwrite->builder, load));
}

static Expr *sample_of(Expr *load) { return load->load.sampler ? load->load.sampler : load; }

Readers readers_survey(const Overwrite *overwrite) {
  Readers readers = {.least = INT64_MAX, .greatest = -1};
  // Each sample takes a pass of its own.
  enum { MAX_SAMPLES = 8 };
  Expr *sample = NULL;
  int64_t count = 0, needed = 0;
  expr_lock();
  for (Expr *load = *buffer_readers(overwrite->written.buffer); load; load = load->load.next) {
    if (!in_the_way(overwrite, load)) continue;
    int64_t least, greatest;
    region_span(&load->load.region, &least, &greatest);
    if (least < readers.least) readers.least = least;
    if (greatest > readers.greatest) readers.greatest = greatest;
    readers.any = true;
    if (!builder_made(overwrite->builder, load)) readers.foreign |= UINT64_C(1) << load->account;
    readers.sample_is_load = !load->load.sampler;
    sample = sample_of(load);
    if (++count <= MAX_SAMPLES) needed += sample->length;
  }
  if (sample && count <= MAX_SAMPLES && needed < (readers.greatest - readers.least) / 2 &&
      retain_if_alive(&sample->references))
    readers.sample = sample;
  expr_unlock();
  return readers;
}

// The writer, which may be the host, must not fail for it, so the maker's next request does.
static void charge_maker(Expr *load, const Buffer *copy) {
  if (!load->budget || load->budget == thread_budget) return;
  load->charged_bytes += buffer_bytes(copy);
  budget_overdraw(load->budget, buffer_bytes(copy));
}

void readers_move(const Overwrite *overwrite, Buffer *copy, int64_t least) {
  int64_t moved = 0;
  expr_lock();
  for (Expr *load = *buffer_readers(overwrite->written.buffer), *next; load; load = next) {
    next = load->load.next;
    if (!in_the_way(overwrite, load)) continue;
    readers_remove(load);
    load->load.region.buffer = buffer_retain(copy);
    load->load.region.offset -= least;
    readers_add(load);
    charge_maker(load, copy);
    moved++;
  }
  expr_unlock();
  while (moved--) buffer_release(overwrite->written.buffer);
}

int64_t readers_need(Buffer *buffer) {
  int64_t needed = 0;
  expr_lock();
  for (Expr *load = *buffer_readers(buffer); load && needed < MAX_LENGTH; load = load->load.next)
    needed += sample_of(load)->length;
  expr_unlock();
  return needed;
}

Readers readers_first(Buffer *buffer) {
  Readers readers = {0};
  expr_lock();
  Expr *load = *buffer_readers(buffer);
  if (load && retain_if_alive(&sample_of(load)->references))
    readers = (Readers){.sample = sample_of(load), .sample_is_load = !load->load.sampler};
  expr_unlock();
  return readers;
}

void readers_move_one(Expr *load, Buffer *packed) {
  expr_lock();
  Buffer *old = load->load.region.buffer;
  readers_remove(load);
  load->load.region = region_packed(buffer_retain(packed), load->type, load->length);
  readers_add(load);
  charge_maker(load, packed);
  expr_unlock();
  buffer_release(old);
}
