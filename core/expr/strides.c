#include "expr/strides.h"

#include <stdlib.h>
#include <string.h>

bool strides_make(Strides *made, int64_t first, int rank, const int64_t *extents, const int64_t *strides) {
  *made = (Strides){.first = first, .length = 1, .strides = {1}};
  for (int k = 0; k < rank; k++)
    if (extents[k] == 0) made->first = made->length = 0;
  for (int k = 0; made->length && k < rank; k++) {
    if (extents[k] == 1) continue;
    if (made->rank == 0 || made->strides[made->rank - 1] != extents[k] * strides[k]) {
      if (made->rank == MAX_AXES) return false;
      made->extents[made->rank++] = 1;
    }
    made->extents[made->rank - 1] *= extents[k];
    made->strides[made->rank - 1] = strides[k];
    made->length *= extents[k];
  }
  return true;
}

bool strides_equal(const Strides *a, const Strides *b) {
  size_t bytes = (size_t)a->rank * sizeof(int64_t);
  return a->rank == b->rank && a->first == b->first && a->length == b->length &&
         memcmp(a->extents, b->extents, bytes) == 0 && memcmp(a->strides, b->strides, bytes) == 0;
}

int64_t strides_at(const Strides *s, int64_t index) {
  int64_t element = s->first;
  for (int k = s->rank - 1; k > 0; index /= s->extents[k--]) element += index % s->extents[k] * s->strides[k];
  return element + index * s->strides[0];
}

void strides_span(const Strides *s, int64_t *least, int64_t *greatest) {
  *least = *greatest = s->first;
  for (int k = 0; k < s->rank; k++) *(s->strides[k] < 0 ? least : greatest) += (s->extents[k] - 1) * s->strides[k];
}

void strides_map(Strides *s, int64_t first, int64_t step) {
  if (s->length == 0) return;
  Strides old = *s;
  for (int k = 0; k < old.rank; k++) old.strides[k] *= step;
  strides_make(s, first + old.first * step, old.rank, old.extents, old.strides);
}

// Each axis is cut into pieces that move along one inner axis each. That is right if no coordinate then carries.
bool strides_compose(Strides *s, const Strides *inner) {
  enum { ROOM = MAX_AXES * MAX_AXES };
  if (inner->rank < 2 || s->length == 0) {
    strides_map(s, inner->first, inner->strides[0]);
    return true;
  }
  int64_t places[MAX_AXES], lowest[MAX_AXES], highest[MAX_AXES], extents[ROOM], strides[ROOM], place = 1;
  for (int m = inner->rank; m--; place *= inner->extents[m]) {
    places[m] = place;
    lowest[m] = highest[m] = s->first / place % inner->extents[m];
  }
  int start = ROOM;
  for (int k = s->rank; k--;)
    for (int64_t left = s->extents[k], stride = s->strides[k]; left > 1;) {
      int m = 0;
      while (m < inner->rank - 1 && places[m] > llabs(stride)) m++;
      int64_t step = stride / places[m], count = left;
      if ((left - 1) * llabs(step) >= inner->extents[m]) count = inner->extents[m] / llabs(step);
      if (stride % places[m] || count < 2 || left % count || start == 0) return false;
      (step < 0 ? lowest : highest)[m] += (count - 1) * step;
      if (lowest[m] < 0 || highest[m] >= inner->extents[m]) return false;
      extents[--start] = count;
      strides[start] = step * inner->strides[m];
      left /= count;
      stride *= count;
    }
  Strides both;
  if (!strides_make(&both, strides_at(inner, s->first), ROOM - start, extents + start, strides + start)) return false;
  *s = both;
  return true;
}

void strides_sort(const Strides *s, Strides *sorted, Strides *order) {
  int64_t extents[MAX_AXES] = {0}, strides[MAX_AXES] = {0}, places[MAX_AXES] = {0};
  int64_t place = 1, least, greatest, first = 0;
  for (int k = s->rank; k--; place *= s->extents[k]) {
    int at = 0;
    for (int other = 0; other < s->rank; other++) at += llabs(s->strides[other]) + (other < k) > llabs(s->strides[k]);
    extents[at] = s->extents[k];
    strides[at] = llabs(s->strides[k]);
    places[at] = s->strides[k] < 0 ? -place : place;
    if (s->strides[k] < 0) first += (s->extents[k] - 1) * place;
  }
  strides_span(s, &least, &greatest);
  strides_make(sorted, least, s->rank, extents, strides);
  strides_make(order, first, s->rank, extents, places);
}

bool strides_are_distinct(const Strides *s) {
  Strides sorted, order;
  strides_sort(s, &sorted, &order);
  int64_t reach = 0;
  for (int k = sorted.rank; k--; reach += (sorted.extents[k] - 1) * sorted.strides[k])
    if (sorted.strides[k] <= reach) return false;
  return true;
}

// How far the elements get from the least, but for multiples of the period.
static int64_t reach_within(const Strides *s, int64_t period) {
  int64_t reach = 0;
  for (int k = 0; k < s->rank; k++)
    if (s->strides[k] % period) reach += (s->extents[k] - 1) * llabs(s->strides[k]);
  return reach;
}

// They are if they take different parts of some period, as columns do of a row.
bool strides_are_apart(const Strides *a, const Strides *b) {
  if (a->length == 0 || b->length == 0) return true;
  int64_t a_least, a_greatest, b_least, b_greatest;
  strides_span(a, &a_least, &a_greatest);
  strides_span(b, &b_least, &b_greatest);
  for (int k = 0; k < a->rank + b->rank; k++) {
    int64_t period = llabs(k < a->rank ? a->strides[k] : b->strides[k - a->rank]);
    if (period == 0) continue;
    int64_t gap = ((b_least - a_least) % period + period) % period;
    if (gap > reach_within(a, period) && gap + reach_within(b, period) < period) return true;
  }
  return a_greatest < b_least || b_greatest < a_least;
}

// Granlund and Montgomery, 1994.
Reciprocal reciprocal_of(int64_t divisor, int bits) {
  __extension__ typedef unsigned __int128 Wide;
  int shift = 63 - __builtin_clzll((uint64_t)divisor - 1);
  return (Reciprocal){(uint64_t)((((Wide)1 << (bits + shift)) - 1) / (uint64_t)divisor + 1), shift};
}
