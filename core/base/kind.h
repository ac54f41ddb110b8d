// What an array's elements mean: numbers, dates or text.
#pragma once

#include <math.h>

#include "base/dtype.h"
#include "base/labels.h"

// Dates are i64 ticks since 1970, in UTC. This value stands for no date.
#define DATE_GAP INT64_MIN

typedef enum { KIND_NUMBER, KIND_DATE, KIND_TEXT } KindName;

// Zeroed, it is that of numbers.
typedef struct {
  KindName name;
  int8_t decimals; // a date's tick is 10^-decimals seconds: 0, 3, 6 or 9
  bool gaps;       // a date may be DATE_GAP
  Labels labels;   // the elements of text are i32 codes into these
} Kind;

// Of one name.
static inline bool kinds_are_same(Kind a, Kind b) {
  return a.decimals == b.decimals && a.gaps == b.gaps && a.labels.dictionary == b.labels.dictionary &&
         a.labels.count == b.labels.count;
}

static inline const char *kind_name(KindName name) { return (const char *[]){"number", "date", "text"}[name]; }

static inline int64_t ticks_per_second(int decimals) {
  return (const int64_t[]){1, 1000, 1000000, 1000000000}[decimals / 3];
}

// Scripts and hosts see dates as seconds, which are integers if they are whole and none can be missing.
static inline Dtype kind_dtype(Kind kind, Dtype stored) { return kind.decimals || kind.gaps ? DTYPE_F64 : stored; }

// Nanoseconds have more digits than f64, so their whole seconds go apart.
static inline double date_seconds(int64_t ticks, int decimals) {
  int64_t scale = ticks_per_second(decimals);
  if (ticks == DATE_GAP) return NAN;
  if (decimals < 9) return (double)ticks / (double)scale;
  int64_t whole = ticks / scale - (ticks % scale < 0);
  return (double)whole + (double)(ticks % scale + (ticks % scale < 0) * scale) / (double)scale;
}
