#include "base/labels.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/budget.h"
#include "base/threads.h"

typedef struct {
  size_t length;
  uint64_t hash;
  Budget *budget; // of whoever added it
  char text[];
} Label;

// With its share of the list, the slots and the ranks.
static size_t label_cost(size_t length) { return 2 * sizeof(Label) + 2 * sizeof(Label *) + length; }

typedef struct Dictionary {
  atomic_int references;
  pthread_mutex_t lock; // of the rest
  int32_t count;
  Label **list;   // code k is at k - 1
  int32_t *slots; // a hash table of codes, at most half full
  size_t slot_count;
  bool is_sorted; // and then it takes no more, so that no sorted copy ever has one of its own
  Labels sorted;  // the first `sorted.count` strings
  int32_t *ranks;
} Dictionary;

Labels labels_retain(Labels labels) {
  if (labels.dictionary) atomic_fetch_add_explicit(&labels.dictionary->references, 1, memory_order_relaxed);
  return labels;
}

void labels_release(Labels labels) {
  Dictionary *d = labels.dictionary;
  if (!d || !drop_reference(&d->references)) return;
  for (int32_t i = 0; i < d->count; i++) {
    budget_refund(d->list[i]->budget, label_cost(d->list[i]->length));
    free(d->list[i]);
  }
  labels_release(d->sorted);
  pthread_mutex_destroy(&d->lock);
  free(d->list);
  free(d->slots);
  free(d->ranks);
  free(d);
}

// The only holder needs no lock, which spares a reader of files one for each cell.
static bool lock_if_shared(Dictionary *d) {
  return atomic_load_explicit(&d->references, memory_order_acquire) > 1 && pthread_mutex_lock(&d->lock) == 0;
}

static void unlock_if(Dictionary *d, bool locked) {
  if (locked) pthread_mutex_unlock(&d->lock);
}

static String string_of(const Label *label) { return (String){label->text, label->length}; }

String labels_at(Labels labels, int32_t code) {
  assert(code >= 1 && code <= labels.count);
  bool locked = lock_if_shared(labels.dictionary);
  String string = string_of(labels.dictionary->list[code - 1]);
  unlock_if(labels.dictionary, locked);
  return string;
}

static int32_t find(const Dictionary *d, String string) {
  if (d->count == 0) return 0;
  uint64_t hash = XXH3_64bits(string.text, string.length);
  for (size_t slot = hash;; slot++) {
    int32_t code = d->slots[slot & (d->slot_count - 1)];
    if (code == 0) return 0;
    const Label *label = d->list[code - 1];
    if (label->hash == hash && label->length == string.length && memcmp(label->text, string.text, string.length) == 0)
      return code;
  }
}

int32_t labels_find(Labels labels, String string) {
  if (labels.count == 0) return 0;
  bool locked = lock_if_shared(labels.dictionary);
  int32_t code = find(labels.dictionary, string);
  unlock_if(labels.dictionary, locked);
  return code <= labels.count ? code : 0;
}

static void place(Dictionary *d, int32_t code) {
  size_t mask = d->slot_count - 1, slot = d->list[code - 1]->hash & mask;
  while (d->slots[slot]) slot = (slot + 1) & mask;
  d->slots[slot] = code;
}

static Status grow(Dictionary *d) {
  size_t slot_count = d->slot_count ? 2 * d->slot_count : 16;
  Label **list = realloc(d->list, slot_count / 2 * sizeof *list);
  if (!list) return FAIL_HOST_MEMORY();
  d->list = list;
  int32_t *slots = calloc(slot_count, sizeof *slots);
  if (!slots) return FAIL_HOST_MEMORY();
  free(d->slots);
  d->slots = slots;
  d->slot_count = slot_count;
  for (int32_t code = d->count; code > 0; code--) place(d, code);
  return STATUS_OK;
}

static _Thread_local size_t growth;

size_t labels_take_growth(void) {
  size_t taken = growth;
  growth = 0;
  return taken;
}

static Status append(Dictionary *d, String string) {
  if (d->count == INT32_MAX) return FAIL(STATUS_INVALID, "there are more distinct texts than i32 has codes");
  if ((size_t)d->count == d->slot_count / 2) TRY(grow(d));
  size_t cost = label_cost(string.length);
  TRY(budget_charge(thread_budget, cost));
  Label *label = malloc(sizeof *label + string.length + 1);
  if (!label) {
    budget_refund(thread_budget, cost);
    return FAIL_HOST_MEMORY();
  }
  growth += cost;
  label->budget = thread_budget;
  label->length = string.length;
  label->hash = XXH3_64bits(string.text, string.length);
  memcpy(label->text, string.text, string.length);
  label->text[string.length] = '\0';
  d->list[d->count++] = label;
  place(d, d->count);
  return STATUS_OK;
}

// A new dictionary of the strings with these codes, or of the first `count` if there are no codes.
static Status copy(const Dictionary *from, const int32_t *codes, int32_t count, Labels *labels) {
  Dictionary *d = malloc(sizeof *d);
  if (!d) return FAIL_HOST_MEMORY();
  *d = (Dictionary){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
  Status status = STATUS_OK;
  for (int32_t i = 0; i < count && !status; i++) status = append(d, string_of(from->list[codes ? codes[i] - 1 : i]));
  if (status)
    labels_release((Labels){d, count});
  else
    *labels = (Labels){d, count};
  return status;
}

Status labels_intern(Labels *labels, String string, int32_t *code) {
  if (!labels->dictionary) TRY(copy(NULL, NULL, 0, labels));
  Labels before = *labels;
  Dictionary *d = before.dictionary;
  bool locked = lock_if_shared(d);
  *code = find(d, string);
  bool is_known = *code && *code <= before.count,
       is_next = *code ? *code == before.count + 1 : d->count == before.count && !d->is_sorted;
  Status status = is_known || is_next ? STATUS_OK : copy(d, NULL, before.count, labels);
  if (!status && !is_known && labels->dictionary->count == before.count) status = append(labels->dictionary, string);
  unlock_if(d, locked);
  if (labels->dictionary != d) labels_release(before);
  if (!status && !is_known) *code = ++labels->count;
  return status;
}

static int compare_codes(const void *a, const void *b, void *dictionary) {
  Label *const *list = ((const Dictionary *)dictionary)->list;
  return string_compare(string_of(list[*(const int32_t *)a - 1]), string_of(list[*(const int32_t *)b - 1]));
}

static Status keep_order(Dictionary *d, int32_t count) {
  int32_t *ranks = malloc(2 * (size_t)count * sizeof *ranks);
  if (!ranks) return FAIL_HOST_MEMORY();
  int32_t *order = ranks + count;
  for (int32_t i = 0; i < count; i++) order[i] = i + 1;
  qsort_r(order, (size_t)count, sizeof *order, compare_codes, d);
  for (int32_t i = 0; i < count; i++) ranks[order[i] - 1] = i + 1;
  Labels earlier = d->sorted;
  Status status = copy(d, order, count, &d->sorted);
  free(status ? ranks : d->ranks);
  TRY(status);
  labels_release(earlier);
  d->sorted.dictionary->is_sorted = true;
  d->ranks = ranks;
  return STATUS_OK;
}

Status labels_sort(Labels labels, Labels *sorted, int32_t *ranks) {
  *sorted = (Labels){0};
  if (labels.count == 0) return STATUS_OK;
  Dictionary *d = labels.dictionary;
  bool locked = lock_if_shared(d);
  Status status = d->is_sorted || d->sorted.count == labels.count ? STATUS_OK : keep_order(d, labels.count);
  if (!status) *sorted = labels_retain(d->is_sorted ? labels : d->sorted);
  for (int32_t i = 0; !status && i < labels.count; i++) ranks[i] = d->is_sorted ? i + 1 : d->ranks[i];
  unlock_if(d, locked);
  return status;
}
