// Making dates, and the Gregorian calendar and time zones as element-wise steps.
#include "ops/join.h"
#include "ops/parts.h"

// As a column of a file would be read. Only the labels that occur may decide the unit and the order of day and month,
// or be at fault.
static Term read_labels(Operation *o, Term text, const Zone *zone) {
  Builder *b = &o->builder;
  if (text_is_sparse(text.kind, text.expr->length)) text = text_compact(o, text);
  int64_t codes = (int64_t)text.kind.labels.count + 1, count = 0;
  Expr *no = build_constant(b, DTYPE_BOOL, false);
  Indices own = {.index = build_cast(b, text.expr, DTYPE_I64)};
  const uint8_t *occurs = operation_download(o, scatter_to_new(o, OP_LAST, build_not(b, no), &own, no, codes));
  String *strings = operation_scratch(o, (size_t)codes * sizeof *strings);
  int64_t *ticks = operation_scratch(o, (size_t)codes * sizeof *ticks);
  Kind kind = {.name = KIND_DATE};
  if (!occurs || !strings || !ticks) return text;
  for (int32_t code = 1; code < codes; code++)
    if (occurs[code]) strings[count++] = labels_at(text.kind.labels, code);
  b->status = dates_read(strings, count, zone, ticks, &kind);
  for (int64_t code = codes - 1; !b->status && code >= 0; code--)
    ticks[code] = code && occurs[code] ? ticks[--count] : 0;
  return (Term){text_look_up(o, text, DTYPE_I64, ticks), .kind = kind};
}

Status array_to_dates(Call *call, Array *x, const Zone *zone, Array **result) {
  Operation o;
  Term given;
  TRY(operation_open_input(&o, call, x, &given));
  if (given.expr->type == DTYPE_BOOL) REFUSE(&o, "the input must hold seconds or text, not bool");
  if (zone && given.kind.name != KIND_TEXT && o.length > 0)
    REFUSE(&o, "a zone says how to read text, but %ss are instants already; date, truncate and write_csv take one",
           kind_name(given.kind.name));
  Term dates = given.kind.name == KIND_TEXT ? read_labels(&o, given, zone) : date_from(&o, given, 0, FOR_MOVING);
  return operation_deliver(&o, &dates, result);
}

Status array_reinterpret(Call *call, Array *x, Kind kind, Kind *before, Array **result) {
  Operation o;
  Term given;
  TRY(operation_open_input(&o, call, x, &given));
  if (given.expr->type != DTYPE_I64) REFUSE(&o, "the input must hold dates or their ticks");
  *before = given.kind;
  return operation_deliver(&o, &(Term){given.expr, .kind = kind}, result);
}

// Years are counted from March, which puts the leap day last and makes the months' lengths a straight line.
enum {
  DAY = DAY_SECONDS,
  DAYS_BEFORE_1970 = 719468,
  DAYS_IN_400_YEARS = 146097,
  DAYS_IN_4_YEARS = 1461,
  DAYS_BEFORE_JANUARY = 306
};

static Expr *add(Builder *b, Expr *x, int64_t n) { return apply_integer(b, OP_ADD, x, n); }
static Expr *times(Builder *b, Expr *x, int64_t n) { return n == 1 ? x : apply_integer(b, OP_MUL, x, n); }
static Expr *quotient(Builder *b, Expr *x, int64_t n) { return n == 1 ? x : apply_integer(b, OP_IDIV, x, n); }
static Expr *rest(Builder *b, Expr *x, int64_t n) { return apply_integer(b, OP_MOD, x, n); }
static Expr *sum(Builder *b, Expr *x, Expr *y) { return build_apply(b, OP_ADD, x, build_cast(b, y, x->type)); }
static Expr *less(Builder *b, Expr *x, Expr *y) { return build_apply(b, OP_SUB, x, build_cast(b, y, x->type)); }

// Narrow where the values allow it, since a GPU divides 64-bit integers slowly.
static Expr *calendar_part(Builder *b, Expr *days, DatePart part) {
  if (part == DATE_WDAY) return add(b, rest(b, add(b, days, 4), 7), 1);
  Expr *quarter_days = add(b, times(b, add(b, days, DAYS_BEFORE_1970), 4), 3);
  Expr *century = quotient(b, quarter_days, DAYS_IN_400_YEARS);
  Expr *in_century = apply_integer(b, OP_OR, build_cast(b, rest(b, quarter_days, DAYS_IN_400_YEARS), DTYPE_I32), 3);
  Expr *year = quotient(b, in_century, DAYS_IN_4_YEARS),
       *day = apply_integer(b, OP_SHR, rest(b, in_century, DAYS_IN_4_YEARS), 2);
  Expr *fifths = add(b, times(b, day, 5), 2), *is_next_year = apply_integer(b, OP_GE, day, DAYS_BEFORE_JANUARY);
  if (part == DATE_MONTH) return add(b, rest(b, add(b, quotient(b, fifths, 153), 2), 12), 1);
  if (part == DATE_DAY) return add(b, quotient(b, rest(b, fifths, 153), 5), 1);
  if (part == DATE_YEAR) return sum(b, sum(b, times(b, century, 100), year), is_next_year);
  Expr *decides = build_select(b, apply_integer(b, OP_EQ, year, 0), build_cast(b, century, DTYPE_I32), year);
  Expr *is_leap = apply_integer(b, OP_EQ, apply_integer(b, OP_AND, decides, 3), 0);
  return build_select(b, is_next_year, add(b, day, 1 - DAYS_BEFORE_JANUARY), sum(b, add(b, day, 60), is_leap));
}

static Expr *integer_part(Builder *b, Expr *seconds, DatePart part) {
  if (part == DATE_OFFSET) return times(b, seconds, 0);
  if (part == DATE_SEC) return rest(b, seconds, 60);
  if (part == DATE_MIN) return quotient(b, build_cast(b, rest(b, seconds, 3600), DTYPE_I32), 60);
  if (part == DATE_HOUR) return quotient(b, build_cast(b, rest(b, seconds, DAY), DTYPE_I32), 3600);
  return calendar_part(b, build_cast(b, quotient(b, seconds, DAY), DTYPE_I64), part);
}

// ---- Time zones ----

typedef struct {
  const Zone *zone;
  Expr *starts, *offsets, *reached;
} ZoneTable;

static ZoneTable upload_zone(Operation *o, const Zone *zone) {
  Builder *b = &o->builder;
  int64_t n = zone->count;
  Expr *all = operation_upload(o, DTYPE_I64, 3 * n, zone->table);
  return (ZoneTable){zone, build_view(b, all, 0, 1, n), build_view(b, all, n, 1, n), build_view(b, all, 2 * n, 1, n)};
}

// One of the zone's periods, moved on by whole cycles of the calendar.
typedef struct {
  Expr *index, *moved;
} Period;

// The last whose entry in that list is no later, as on the host.
static Period find_period(Builder *b, const ZoneTable *table, Expr *list, Expr *seconds) {
  int64_t first = table->zone->cycle_start;
  Expr *past = add(b, apply_integer(b, OP_MAX, seconds, first), -first);
  Expr *moved = times(b, build_quotient(b, past, CYCLE_SECONDS), CYCLE_SECONDS);
  Expr *count = build_search(b, list, less(b, seconds, moved), true, build_integer(b, DTYPE_I64, 1),
                             build_integer(b, DTYPE_I64, table->zone->count));
  return (Period){add(b, count, -1), moved};
}

static Expr *entry(Builder *b, Expr *list, Period period) { return build_take(b, list, period.index, NULL, NULL); }
static Expr *time_in(Builder *b, Expr *list, Period period) { return sum(b, entry(b, list, period), period.moved); }

// ---- Parts of a date ----

static Expr *local_part(Operation *o, Expr *seconds, DatePart part, const Zone *zone) {
  Builder *b = &o->builder;
  ZoneTable table = upload_zone(o, zone);
  Expr *offset = entry(b, table.offsets, find_period(b, &table, table.starts, build_cast(b, seconds, DTYPE_I64)));
  if (part == DATE_OFFSET) return offset;
  // The days go apart, so that no sum overflows.
  Expr *time = build_cast(b, sum(b, offset, rest(b, seconds, DAY)), DTYPE_I32);
  if (part >= DATE_HOUR) return integer_part(b, time, part);
  return calendar_part(b, sum(b, build_cast(b, quotient(b, seconds, DAY), DTYPE_I64), quotient(b, time, DAY)), part);
}

Status array_date_part(Call *call, Array *x, DatePart part, const Zone *zone, Array **result) {
  Operation o;
  Builder *b = &o.builder;
  Term given;
  TRY(operation_open_input(&o, call, x, &given));
  if (given.kind.name == KIND_TEXT) text_refuse(&o, given, "the input");
  Expr *seconds = given.expr, *known = given.kind.gaps ? build_not(b, kinds_missing(b, given)) : NULL;
  if (seconds->type == DTYPE_BOOL) REFUSE(&o, "the input must hold seconds, not bool");
  seconds = quotient(b, seconds, ticks_per_second(given.kind.decimals));
  if (dtype_is_float(seconds->type)) {
    known = apply_real(b, OP_LT, build_apply(b, OP_ABS, seconds, NULL), 0x1p63);
    seconds = build_apply(b, OP_FLOOR, seconds, NULL);
  }
  if (seconds->type != DTYPE_U64) seconds = build_cast(b, seconds, DTYPE_I64);
  Expr *value = zone ? local_part(&o, seconds, part, zone) : integer_part(b, seconds, part);
  value = build_cast(b, value, known || given.kind.decimals ? DTYPE_F64 : DTYPE_I64);
  if (known) value = build_select(b, known, value, build_real(b, NAN));
  return operation_deliver(&o, &(Term){.expr = value}, result);
}

// ---- Rounding down ----

// A length of time, in ticks of the coarsest unit that holds it. A week, a month and a year have their longest.
typedef struct {
  DateUnit unit;
  int64_t ticks;
  int decimals;
} Width;

static Width read_width(Operation *o, DateUnit unit, double seconds) {
  static const int lengths[UNIT_GIVEN + 1] = {366 * DAY, 31 * DAY, 7 * DAY, DAY, 3600, 60, 1};
  Width width = {unit, lengths[unit], 0};
  if (unit != UNIT_GIVEN || (date_element(DTYPE_F64, (Kind){0}, &seconds, 0, &width.ticks, &width.decimals) &&
                             width.ticks > 0 && width.ticks <= INT64_MAX / 2))
    return width;
  REFUSE(o, "the unit must be at least a nanosecond, and within the range of dates, not %g seconds", seconds);
  return (Width){unit, 1, 0};
}

// Of an i64, by multiplying, since a GPU divides slowly. Below 0 it is the complement of the complement's quotient.
static Expr *divide_down(Builder *b, Expr *x, int64_t n) {
  if (n == 1) return x;
  Expr *sign = build_apply(b, OP_NEG, apply_integer(b, OP_SHR, x, 63), NULL);
  return build_apply(b, OP_XOR, build_quotient(b, build_apply(b, OP_XOR, x, sign), n), sign);
}

static Expr *round_down(Builder *b, Expr *ticks, Width width) {
  if (width.unit > UNIT_WEEK) return times(b, divide_down(b, ticks, width.ticks), width.ticks);
  Expr *days = divide_down(b, ticks, DAY);
  if (width.unit == UNIT_WEEK) return times(b, less(b, days, rest(b, add(b, days, 3), 7)), DAY);
  return times(b, less(b, add(b, days, 1), calendar_part(b, days, width.unit == UNIT_MONTH ? DATE_DAY : DATE_YDAY)),
               DAY);
}

// The first instant at which the clock has reached the rounded time, so that a day has one start. Below a day, an hour
// that is repeated has starts of its own.
static Expr *round_down_locally(Operation *o, Expr *ticks, Width width, const Zone *zone) {
  Builder *b = &o->builder;
  int64_t scale = ticks_per_second(width.decimals);
  ZoneTable table = upload_zone(o, zone);
  Period own = find_period(b, &table, table.starts, divide_down(b, ticks, scale)), first = own;
  Expr *offset = entry(b, table.offsets, own);
  Expr *clock = round_down(b, sum(b, ticks, times(b, offset, scale)), width), *seconds = divide_down(b, clock, scale);
  if (width.ticks / scale < zone->steady) // so the clock has changed once at most
    first.index = less(b, own.index, build_apply(b, OP_LT, seconds, time_in(b, table.reached, own)));
  else
    first = find_period(b, &table, table.reached, seconds);
  if (width.ticks / scale < DAY) {
    Expr *stays = build_apply(b, OP_GE, less(b, seconds, offset), time_in(b, table.starts, own));
    first = (Period){build_select(b, stays, own.index, first.index), build_select(b, stays, own.moved, first.moved)};
  }
  Expr *start = time_in(b, table.starts, first);
  offset = entry(b, table.offsets, first);
  return build_select(b, build_apply(b, OP_LT, less(b, seconds, offset), start), times(b, start, scale),
                      less(b, clock, times(b, offset, scale)));
}

Status array_truncate(Call *call, Array *x, DateUnit unit, double seconds, const Zone *zone, Array **result) {
  Operation o;
  Builder *b = &o.builder;
  Term given;
  TRY(operation_open_input(&o, call, x, &given));
  Width width = read_width(&o, unit, seconds);
  if (given.expr->type == DTYPE_BOOL) REFUSE(&o, "the input must hold dates or seconds, not bool");
  if (given.kind.name == KIND_TEXT) text_refuse(&o, given, "the input");
  // Otherwise the cast could round one up to the next second.
  if (dtype_is_float(given.expr->type) && !width.decimals) given.expr = build_apply(b, OP_FLOOR, given.expr, NULL);
  Term dates = date_from(&o, given, width.decimals, FOR_MOVING);
  Expr *ticks = divide_down(b, dates.expr, ticks_per_second(dates.kind.decimals - width.decimals));
  // A coarser unit has room to spare.
  if (dates.kind.decimals == width.decimals) {
    int64_t leeway = zone ? 2L * DAY * ticks_per_second(width.decimals) : 0;
    Expr *early = apply_integer(b, OP_GT, build_apply(b, OP_NEG, ticks, NULL), INT64_MAX - leeway - width.ticks + 1);
    ticks = operation_check(&o, ticks, build_either(b, early, apply_integer(b, OP_GT, ticks, INT64_MAX - leeway)),
                            "overflow: the date at position {} is out of range for its unit");
  }
  ticks = zone ? round_down_locally(&o, ticks, width, zone) : round_down(b, ticks, width);
  if (dates.kind.gaps) ticks = build_select(b, kinds_missing(b, dates), dates.expr, ticks);
  dates.kind.decimals = (int8_t)width.decimals;
  return operation_deliver(&o, &(Term){ticks, .kind = dates.kind}, result);
}
