#include "base/labels.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/budget.h"
#include "base/integers.h"
#include "base/list.h"

typedef struct {
  size_t length;
  Budget *budget; // of whoever added it
  char text[];
} Label;

// With its share of the lists, the slots and the ranks.
static size_t label_cost(size_t length) { return 96 + length; }
static size_t label_bytes(size_t length) { return sizeof(Label) + length / 8 * 8 + 8; }

// All of a short string, so that finding it touches nothing but its slot. Of a long one, only a hash.
typedef struct __attribute__((packed, aligned(4))) {
  uint64_t ends;
  uint32_t rest; // the length in the low byte, or LONG
} Key;
enum { LONG = sizeof(Key) };

typedef struct {
  Key key;
  int32_t code;
} Entry;

// The labels lie in these, and so does every list that there has been, which is why reading one needs no lock.
typedef struct Arena {
  struct Arena *earlier;
  size_t size, used;
} Arena;

typedef struct Dictionary {
  atomic_int references;
  Label **_Atomic list; // code k is at k - 1
  pthread_mutex_t lock; // of the rest
  int32_t count;
  Arena *arena;
  Entry *slots; // a hash table, at most half full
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
  Label **list = d->list;
  size_t cost = 0;
  for (int32_t i = 0; i < d->count; i++) {
    cost += label_cost(list[i]->length);
    if (i + 1 < d->count && list[i + 1]->budget == list[i]->budget) continue;
    budget_refund(list[i]->budget, cost);
    cost = 0;
  }
  for (Arena *arena = d->arena, *earlier; arena; arena = earlier) {
    earlier = arena->earlier;
    free(arena);
  }
  labels_release(d->sorted);
  pthread_mutex_destroy(&d->lock);
  free(d->slots);
  free(d->ranks);
  free(d);
}

// The only holder needs no lock.
static bool lock_if_shared(Dictionary *d) {
  return atomic_load_explicit(&d->references, memory_order_acquire) > 1 && pthread_mutex_lock(&d->lock) == 0;
}

static void unlock_if(Dictionary *d, bool locked) {
  if (locked) pthread_mutex_unlock(&d->lock);
}

static String string_of(const Label *label) { return (String){label->text, label->length}; }

String labels_at(Labels labels, int32_t code) {
  assert(code >= 1 && code <= labels.count);
  return string_of(labels.dictionary->list[code - 1]);
}

static inline uint32_t four_bytes(const char *at) {
  uint32_t bytes;
  memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

// The reads overlap, which spares a loop over the length.
static inline Key key_of(String string) {
  const char *text = string.text;
  size_t length = string.length;
  if (length >= LONG) return (Key){XXH3_64bits(text, length), LONG};
  if (length == 0) return (Key){0};
  if (length < 4)
    return (Key){(uint8_t)text[0] | (uint8_t)text[length / 2] << 8 | (uint8_t)text[length - 1] << 16, length};
  uint32_t middle = length > 8 ? four_bytes(text + 4) << 8 : 0;
  return (Key){(uint64_t)four_bytes(text) << 32 | four_bytes(text + length - 4), middle | length};
}

// Where the search for it starts.
static inline Entry *home_of(const Dictionary *d, Key key) {
  uint64_t word = key.ends + key.rest * XXH_PRIME64_1;
  return &d->slots[XXH3_64bits(&word, sizeof word) & (d->slot_count - 1)];
}

static inline Entry *pass_slots(const Dictionary *d, const Entry *entry, int count) {
  return &d->slots[(entry - d->slots + count) & (d->slot_count - 1)];
}

static inline bool keys_differ(Key a, Key b) { return (a.ends != b.ends) | (a.rest != b.rest); }
static inline bool is_other(const Entry *entry, Key key) { return keys_differ(entry->key, key) & (entry->code != 0); }

// The first from that slot on that has the key, or is empty.
static inline Entry *probe(const Dictionary *d, Entry *entry, Key key) {
  while (is_other(entry, key)) entry = pass_slots(d, entry, 1);
  return entry;
}

// From that slot on. 0 if the string is not there.
static inline int32_t find(const Dictionary *d, Entry *entry, String string, Key key) {
  for (;; entry = pass_slots(d, entry, 1)) {
    entry = probe(d, entry, key);
    if (key.rest != LONG || !entry->code) return entry->code;
    const Label *label = d->list[entry->code - 1];
    if (label->length == string.length && memcmp(label->text, string.text, string.length) == 0) return entry->code;
  }
}

int32_t labels_find(Labels labels, String string) {
  if (labels.count == 0) return 0;
  bool locked = lock_if_shared(labels.dictionary);
  Key key = key_of(string);
  int32_t code = find(labels.dictionary, home_of(labels.dictionary, key), string, key);
  unlock_if(labels.dictionary, locked);
  return code <= labels.count ? code : 0;
}

static void place(Dictionary *d, Entry entry) {
  Entry *slot = home_of(d, entry.key);
  while (slot->code) slot = pass_slots(d, slot, 1);
  *slot = entry;
}

static void *take_from_arena(Dictionary *d, size_t bytes) {
  enum { MOST_DOUBLED = 16 << 20 };
  if (!d->arena || d->arena->size - d->arena->used < bytes) {
    size_t size = bytes + (!d->arena ? 256 : d->arena->size < MOST_DOUBLED ? 2 * d->arena->size : MOST_DOUBLED);
    Arena *arena = resize_memory(NULL, sizeof *arena + size);
    if (!arena) return NULL;
    *arena = (Arena){d->arena, size, 0};
    d->arena = arena;
  }
  d->arena->used += bytes;
  return (char *)(d->arena + 1) + d->arena->used - bytes;
}

static Status grow(Dictionary *d) {
  size_t old_count = d->slot_count, slot_count = old_count ? 2 * old_count : 16;
  Label **list = (Label **)take_from_arena(d, slot_count / 2 * sizeof *list);
  Entry *old = d->slots, *slots = list ? resize_memory(NULL, slot_count * sizeof *slots) : NULL;
  if (!slots) return FAIL_HOST_MEMORY();
  if (old_count) memcpy(list, d->list, d->count * sizeof *list);
  d->list = list;
  d->slots = memset(slots, 0, slot_count * sizeof *slots);
  d->slot_count = slot_count;
  for (size_t slot = 0; slot < old_count; slot++)
    if (old[slot].code) place(d, old[slot]);
  free(old);
  return STATUS_OK;
}

static _Thread_local size_t growth;

size_t labels_take_growth(void) {
  size_t taken = growth;
  growth = 0;
  return taken;
}

static int64_t spare_codes(const Dictionary *d) { return lesser((int64_t)d->slot_count / 2, INT32_MAX) - d->count; }

static Status make_room(Dictionary *d, int labels) {
  if (labels > INT32_MAX - d->count) return FAIL(STATUS_INVALID, "there are more distinct texts than i32 has codes");
  while (spare_codes(d) < labels) TRY(grow(d));
  return STATUS_OK;
}

static Status pay_for_labels(Dictionary *d, size_t cost, size_t bytes, char **memory) {
  TRY(budget_charge(budget_or_common(thread_budget), cost));
  *memory = take_from_arena(d, bytes);
  if (!*memory) {
    budget_refund(budget_or_common(thread_budget), cost);
    return FAIL_HOST_MEMORY();
  }
  growth += cost;
  return STATUS_OK;
}

static Label *write_label(char *memory, String string, Budget *budget) {
  Label *label = (Label *)memory;
  label->budget = budget;
  label->length = string.length;
  memcpy(label->text, string.text, string.length);
  label->text[string.length] = '\0';
  return label;
}

static Status append(Dictionary *d, String string, Key key) {
  char *memory;
  TRY(make_room(d, 1));
  TRY(pay_for_labels(d, label_cost(string.length), label_bytes(string.length), &memory));
  d->list[d->count++] = write_label(memory, string, budget_or_common(thread_budget));
  place(d, (Entry){key, d->count});
  return STATUS_OK;
}

// A new dictionary of the strings with these codes, or of the first `count` if there are no codes.
static Status copy(const Dictionary *from, const int32_t *codes, int32_t count, Labels *labels) {
  Dictionary *d = malloc(sizeof *d);
  if (!d) return FAIL_HOST_MEMORY();
  *d = (Dictionary){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
  Status status = grow(d);
  for (int32_t i = 0; i < count && !status; i++) {
    String string = string_of(from->list[codes ? codes[i] - 1 : i]);
    status = append(d, string, key_of(string));
  }
  if (status)
    labels_release((Labels){d, count});
  else
    *labels = (Labels){d, count};
  return status;
}

// The caller has the lock, and still holds the dictionary if this goes on in a copy.
static Status intern(Labels *labels, String string, int32_t *code) {
  Key key = key_of(string);
  Dictionary *d = labels->dictionary;
  int32_t count = labels->count;
  *code = find(d, home_of(d, key), string, key);
  if (*code && *code <= count) return STATUS_OK;
  bool is_next = *code ? *code == count + 1 : d->count == count && !d->is_sorted;
  if (!is_next) TRY(copy(d, NULL, count, labels));
  if (labels->dictionary->count == count) TRY(append(labels->dictionary, string, key));
  *code = ++labels->count;
  return STATUS_OK;
}

Status labels_intern(Labels *labels, String string, int32_t *code) {
  if (!labels->dictionary) TRY(copy(NULL, NULL, 0, labels));
  Labels before = *labels;
  bool locked = lock_if_shared(before.dictionary);
  Status status = intern(labels, string, code);
  unlock_if(before.dictionary, locked);
  if (labels->dictionary != before.dictionary) labels_release(before);
  return status;
}

// ---- Many strings at once. Each step is taken for a group of them, so that their cache misses overlap ----

enum { GROUP = 64, PART = 64 * GROUP };

typedef struct {
  String string;
  Key key;
  int index;
  Entry *slot;
  bool is_first; // of its string
} Unknown;

typedef struct {
  Unknown *unknown; // its list
  int count;
  // Of the strings that come first here.
  int firsts;
  size_t cost, bytes;
  int32_t code; // before theirs
  char *memory;
} Part;

typedef struct {
  Labels labels;
  FetchStrings fetch;
  void *data;
  int count;
  int32_t *codes;
  Unknown *unknown; // each part lists its own from its first index on
  Part *parts;
  Budget *budget;
} Batch;

static Status find_known(void *data, int part) {
  const Batch *batch = data;
  const Dictionary *d = batch->labels.dictionary;
  Label *const *list = d->list;
  int first = part * PART, end = (int)lesser(batch->count, (int64_t)first + PART);
  Unknown *listed = batch->unknown + first, *unknown = listed;
  for (int count; first < end; first += count) {
    count = (int)lesser(end - first, GROUP);
    String strings[GROUP];
    Key keys[GROUP];
    Entry *slots[GROUP];
    int32_t *codes = batch->codes + first;
    batch->fetch(batch->data, first, count, strings);
    bool has_long = false;
    for (int i = 0; i < count; i++) {
      keys[i] = key_of(strings[i]);
      has_long |= keys[i].rest == LONG;
      slots[i] = home_of(d, keys[i]);
      __builtin_prefetch(slots[i]);
      __builtin_prefetch(slots[i] + 1);
    }
    // Most collisions are passed here, without a branch to mispredict.
    for (int i = 0; i < count; i++) slots[i] = pass_slots(d, slots[i], is_other(slots[i], keys[i]));
    if (has_long && d->count > PART) {
      for (int i = 0; i < count; i++) codes[i] = probe(d, slots[i], keys[i])->code;
      for (int i = 0; i < count; i++) __builtin_prefetch(&list[codes[i] - (codes[i] > 0)]);
      for (int i = 0; i < count; i++) {
        const Label *label = list[codes[i] - (codes[i] > 0)];
        __builtin_prefetch(label);
        __builtin_prefetch(label->text + 31); // as far as memcmp reads
      }
    }
    for (int i = 0; i < count; i++) {
      codes[i] = find(d, slots[i], strings[i], keys[i]);
      if (!codes[i] || codes[i] > batch->labels.count) *unknown++ = (Unknown){strings[i], keys[i], .index = first + i};
    }
  }
  batch->parts[part] = (Part){listed, .count = (int)(unknown - listed)};
  return STATUS_OK;
}

// New strings get their codes in the order in which they first come. So each claims a slot with the complement of its
// place among the unknown, and the earliest keeps it.
static int32_t claim_of(const Batch *batch, const Unknown *unknown) { return ~(int32_t)(unknown - batch->unknown); }

// `held` is the slot's code, or a claim.
static bool holds(const Batch *batch, const Entry *slot, int32_t held, const Unknown *own) {
  Key key = held < 0 ? batch->unknown[~held].key : slot->key;
  if (keys_differ(key, own->key)) return false;
  if (key.rest != LONG) return true;
  String string = held < 0 ? batch->unknown[~held].string : string_of(batch->labels.dictionary->list[held - 1]);
  return string_compare(string, own->string) == 0;
}

static Status claim_slots(void *data, int k) {
  enum { AHEAD = 16 };
  const Batch *batch = data;
  const Dictionary *d = batch->labels.dictionary;
  for (Unknown *own = batch->parts[k].unknown, *end = own + batch->parts[k].count; own < end; own++) {
    if (end - own > AHEAD) __builtin_prefetch(home_of(d, own[AHEAD].key), 1);
    int32_t claim = claim_of(batch, own);
    for (own->slot = home_of(d, own->key);;) {
      int32_t *code = &own->slot->code, held = __atomic_load_n(code, __ATOMIC_RELAXED);
      if (held && !holds(batch, own->slot, held, own))
        own->slot = pass_slots(d, own->slot, 1);
      else if ((held && held > claim) ||
               __atomic_compare_exchange_n(code, &held, claim, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        break;
    }
  }
  return STATUS_OK;
}

static Status count_firsts(void *data, int k) {
  const Batch *batch = data;
  Part part = batch->parts[k];
  for (Unknown *own = part.unknown; own < part.unknown + part.count; own++) {
    own->is_first = own->slot->code == claim_of(batch, own);
    part.firsts += own->is_first;
    part.cost += own->is_first * label_cost(own->string.length);
    part.bytes += own->is_first * label_bytes(own->string.length);
  }
  batch->parts[k] = part;
  return STATUS_OK;
}

static Status add_firsts(void *data, int k) {
  const Batch *batch = data;
  Label **list = batch->labels.dictionary->list;
  Part part = batch->parts[k];
  for (const Unknown *own = part.unknown; own < part.unknown + part.count; own++) {
    if (!own->is_first) continue;
    list[part.code++] = write_label(part.memory, own->string, batch->budget);
    part.memory += label_bytes(own->string.length);
    *own->slot = (Entry){own->key, part.code};
  }
  return STATUS_OK;
}

static Status take_codes(void *data, int k) {
  const Batch *batch = data;
  const Part *part = &batch->parts[k];
  for (const Unknown *own = part->unknown; own < part->unknown + part->count; own++)
    batch->codes[own->index] = own->slot->code;
  return STATUS_OK;
}

// Of the batch's next parts, whose unknown strings would all fit.
static Status add_unknown(Batch *batch, Sharer share, int count) {
  Dictionary *d = batch->labels.dictionary;
  Part *parts = batch->parts;
  size_t cost = 0, bytes = 0;
  char *memory = NULL;
  (void)share_parts(share, count, claim_slots, batch);
  (void)share_parts(share, count, count_firsts, batch);
  for (int k = 0; k < count; k++) {
    cost += parts[k].cost;
    bytes += parts[k].bytes;
  }
  Status status = pay_for_labels(d, cost, bytes, &memory);
  for (int k = 0; status && k < count; k++)
    for (const Unknown *own = parts[k].unknown; own < parts[k].unknown + parts[k].count; own++)
      if (own->is_first) own->slot->code = 0;
  TRY(status);
  for (int k = 0; k < count; memory += parts[k].bytes, d->count += parts[k++].firsts) {
    parts[k].memory = memory;
    parts[k].code = d->count;
  }
  (void)share_parts(share, count, add_firsts, batch);
  batch->labels.count = d->count;
  return share_parts(share, count, take_codes, batch);
}

// The caller has the lock, as for `intern`. The table grows only as labels come, however many are unknown.
static Status intern_batch(Batch *batch, Sharer share, int parts) {
  TRY(share_parts(share, parts, find_known, batch));
  for (int count; parts > 0; parts -= count, batch->parts += count) {
    count = 1;
    int unknown = batch->parts->count;
    if (!unknown) continue;
    Dictionary *d = batch->labels.dictionary;
    if (d->count > batch->labels.count || d->is_sorted) TRY(copy(d, NULL, batch->labels.count, &batch->labels));
    d = batch->labels.dictionary;
    TRY(make_room(d, unknown));
    while (count < parts && (unknown += batch->parts[count].count) <= spare_codes(d)) count++;
    TRY(add_unknown(batch, unknown > PART ? share : NULL, count));
  }
  return STATUS_OK;
}

Status labels_intern_all(Labels *labels, Sharer share, FetchStrings fetch, void *data, int count, int32_t *codes) {
  if (!labels->dictionary) TRY(copy(NULL, NULL, 0, labels));
  Labels before = *labels;
  int parts = (int)count_pieces(count, PART);
  Unknown *unknown = malloc(count * sizeof(Unknown) + parts * sizeof(Part));
  if (!unknown) return FAIL_HOST_MEMORY();
  Batch batch = {
      before, fetch, data, count, codes, unknown, (Part *)(unknown + count), budget_or_common(thread_budget)};
  bool locked = lock_if_shared(before.dictionary);
  Status status = intern_batch(&batch, share, parts);
  unlock_if(before.dictionary, locked);
  *labels = batch.labels;
  if (labels->dictionary != before.dictionary) labels_release(before);
  free(unknown);
  return status;
}

// ---- Order ----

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
