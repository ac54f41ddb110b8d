// A carry is a header, the last element's keys, and columns, each of which is its type, its length and its elements.
// Scripts can change the bytes, so whatever is read is checked.
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "ops/segments.h"

static Builder *builder_of(const Resumption *r) { return &r->segments->o->builder; }

static void refuse_damage(Resumption *r) {
  BUILD_FAIL(builder_of(r), "the carry is damaged; a new carry must be an empty table");
}

// ---- Bytes ----

static void put(Text *text, const void *bytes, size_t count) {
  char *room = text_extend(text, count);
  if (room) memcpy(room, bytes, count);
}

static void put_string(Text *text, String string) {
  put(text, &string.length, sizeof string.length);
  put(text, string.text, string.length);
}

// NULL if there are too few.
static const char *skip(Resumption *r, size_t count) {
  if (count > r->unread.length) refuse_damage(r);
  if (builder_of(r)->status) return NULL;
  r->unread = (String){r->unread.text + count, r->unread.length - count};
  return r->unread.text - count;
}

static void get(Resumption *r, void *bytes, size_t count) {
  const char *from = skip(r, count);
  if (from) memcpy(bytes, from, count);
}

static String get_string(Resumption *r) {
  size_t length = 0;
  get(r, &length, sizeof length);
  const char *text = skip(r, length);
  return text ? (String){text, length} : (String){"", 0};
}

// ---- Checks ----

static bool is_sound(CarriedType type) {
  bool has_unit = type.decimals <= 9 && type.decimals % 3 == 0;
  if (type.kind == KIND_DATE) return type.type == DTYPE_I64 && has_unit;
  return !type.decimals && !type.gaps &&
         (type.kind == KIND_TEXT ? type.type == DTYPE_I32 : type.kind == KIND_NUMBER && type.type < DTYPE_COUNT);
}

static const char *type_name(CarriedType type) { return type.kind ? kind_name(type.kind) : dtype_name(type.type); }

static CarriedType carried_type(Kind kind, Dtype type) {
  return (CarriedType){kind.name, kind.decimals, kind.gaps, type};
}

// Its operators in their order, which stay when it is written on another line or captures another value.
static uint64_t function_code(const Closure *closure) {
  uint64_t code = 0;
  for (int k = 0; closure && k < closure->function->code.count; k++) {
    const Instruction *in = &closure->function->code.instructions[k];
    if (in->code == CODE_APPLY) code = code * UINT64_C(0x100000001B3) + (uint64_t)in->slot;
  }
  return code;
}

static void describe(char *operation, size_t size, const char *words, const Segments *segments) {
  char kind[40] = "";
  if (segments->kind == SEGMENTS_HEADS) (void)snprintf(kind, sizeof kind, "heads");
  if (segments->kind == SEGMENTS_EVERY) (void)snprintf(kind, sizeof kind, "every = %" PRId64, segments->every);
  if (segments->kind == SEGMENTS_RUNS)
    (void)snprintf(kind, sizeof kind, segments->count > 1 ? "runs of %d keys" : "runs", segments->count);
  bool is_open = strchr(words, '(');
  (void)snprintf(operation, size, "%s%s%s%s", words,
                 !*kind    ? ""
                 : is_open ? ", "
                           : " (",
                 kind, *kind || is_open ? ")" : "");
}

void carry_open(Resumption *r, Carry *carry, Segmentation *s, const Closure *closure, const char *words, ...) {
  char own[132];
  va_list arguments;
  va_start(arguments, words);
  (void)vsnprintf(own, sizeof own, words, arguments);
  va_end(arguments);
  *r = (Resumption){carry, s, carry->before, .after.code = function_code(closure)};
  text_free(&carry->after);
  describe(r->after.operation, sizeof r->after.operation, own, s->given);
  if (s->o->call->recording) REFUSE(s->o, "'carry' cannot be recorded, since it is kept by the host");
  if (s->given->kind >= SEGMENTS_AXIS)
    REFUSE(s->o, "'carry' cannot be used with '%s'",
           s->offsets                      ? "offsets"
           : s->given->kind == SEGMENTS_BY ? "by"
                                           : "axis");
  if (!carry->before.text) return;
  get(r, &r->before, sizeof r->before);
  r->before.operation[sizeof r->before.operation - 1] = '\0';
  for (int k = 0; k < MAX_RESULTS; k++)
    if (!is_sound(r->before.types[k]) || r->before.seen < 1 || r->before.seen > INT64_MAX - MAX_LENGTH)
      refuse_damage(r);
  if (strcmp(r->before.operation, r->after.operation) != 0)
    REFUSE(s->o, "the carry belongs to %s, not to %s; give each operation its own", r->before.operation,
           r->after.operation);
  s->seen = r->before.seen;
}

void carry_expect_type(Resumption *r, int column, Kind kind, Dtype type) {
  CarriedType before = r->before.types[column], now = carried_type(kind, type);
  if (now.decimals < before.decimals) now.decimals = before.decimals;
  r->after.types[column] = now;
  if (r->segments->length > 0 && r->before.seen && (before.kind != now.kind || before.type != now.type))
    REFUSE(r->segments->o, "the carry holds %s, but this chunk has %s; cast the chunks to one type", type_name(before),
           type_name(now));
}

// ---- Resuming ----

// Appends an element's keys, in a form that does not depend on their types. Returns false if one equals nothing.
static bool spell_keys(const Segmentation *s, int64_t index, Text *text) {
  bool equals_itself = true;
  for (const Term *key = s->terms; key < s->terms + s->given->count; key++) {
    Scalar value = scalar_from_bits(key->expr->type, operation_element(s->o, key->expr, index));
    if (s->o->builder.status) return false;
    int64_t scale = ticks_per_second(key->kind.decimals);
    int64_t words[2] = {value.integer / scale, value.integer % scale * ticks_per_second(9 - key->kind.decimals)};
    if (value.kind == SCALAR_FLOAT && scalar_to_bits(value, DTYPE_I64, (Bits *)words)) words[1] = INT64_MIN;
    put_string(text, key->kind.name == KIND_TEXT ? labels_at(key->kind.labels, (int32_t)value.integer)
                                                 : (String){(char *)words, sizeof words});
    if (value.kind == SCALAR_FLOAT ? isnan(value.real) : key->kind.gaps && value.integer == DATE_GAP)
      equals_itself = false;
  }
  return equals_itself;
}

static bool continues_segment(const Segmentation *s, String last_keys) {
  if (s->given->kind == SEGMENTS_HEADS) return !operation_element(s->o, s->flags, 0);
  if (s->given->kind == SEGMENTS_EVERY) return s->seen % s->given->every != 0;
  Text keys = {0};
  bool same =
      spell_keys(s, 0, &keys) && string_compare((String){keys.data ? keys.data : "", keys.length}, last_keys) == 0;
  if (keys.failed && !s->o->builder.status) s->o->builder.status = FAIL_HOST_MEMORY();
  text_free(&keys);
  return same;
}

static const void *get_codes(Resumption *r, int64_t rows, Kind *kind) {
  Operation *o = r->segments->o;
  Labels *labels = text_hold(o, (Labels){0});
  int32_t *codes = operation_scratch(o, (size_t)rows * sizeof *codes);
  for (int64_t i = 0; i < rows && !o->builder.status; i++) {
    String string = get_string(r);
    if (!o->builder.status) o->builder.status = labels_intern(labels, string, &codes[i]);
  }
  if (!o->builder.status) kind->labels = *labels;
  return codes;
}

static Term get_column(Resumption *r, int64_t *rows) {
  Operation *o = r->segments->o;
  CarriedType type = {0};
  Bits only = 0;
  get(r, &type, sizeof type);
  get(r, rows, sizeof *rows);
  if (!is_sound(type) || !type.type || *rows < 1 || (uint64_t)*rows > r->unread.length) refuse_damage(r);
  if (o->builder.status) return (Term){0};
  Kind kind = {type.kind, (int8_t)type.decimals, .gaps = type.gaps};
  const void *elements =
      kind.name == KIND_TEXT ? get_codes(r, *rows, &kind) : skip(r, (size_t)*rows * (size_t)dtype_size(type.type));
  if (o->builder.status) return (Term){0};
  memcpy(&only, elements, (size_t)dtype_size(type.type));
  return (Term){*rows == 1 ? build_constant(&o->builder, type.type, only)
                           : operation_upload(o, type.type, *rows, elements),
                .kind = kind};
}

static void check_written(const Resumption *r) {
  if (r->carry->after.failed && !builder_of(r)->status) builder_of(r)->status = FAIL_HOST_MEMORY();
}

static void start_next(Resumption *r) {
  const Segmentation *s = r->segments;
  Text *next = &r->carry->after, keys = {0};
  r->after.seen = s->seen + s->length;
  put(next, &r->after, sizeof r->after);
  if (s->given->kind == SEGMENTS_RUNS) spell_keys(s, s->length - 1, &keys);
  put_string(next, (String){keys.data ? keys.data : "", keys.length});
  next->failed = next->failed || keys.failed;
  text_free(&keys);
  check_written(r);
}

void carry_resume(Resumption *r, int width) {
  const Segmentation *s = r->segments;
  if (s->seen && s->length > 0 && r->before.code != r->after.code)
    REFUSE(s->o, "the carry belongs to another function; give each operation its own");
  String last_keys = s->seen ? get_string(r) : (String){0};
  if (builder_of(r)->status) return;
  r->continues = s->seen && (s->length == 0 || continues_segment(s, last_keys));
  int count = -r->beside_count;
  for (int64_t rows = 0; r->continues && r->unread.length && count < 2 * MAX_COLUMNS && !builder_of(r)->status;
       count++) {
    *(count < 0 ? &r->beside[count + r->beside_count] : &r->kept[count]) = get_column(r, &rows);
    if (count == -r->beside_count) r->rows = rows;
    if (rows != (count < width ? r->rows : 1)) refuse_damage(r);
  }
  if (r->continues && count != width && count != 2 * width) refuse_damage(r);
  if (s->length > 0) start_next(r);
}

// ---- Handing on ----

int64_t carry_open_rows(const Resumption *r, int64_t earlier, int64_t most) {
  const Segmentation *s = r->segments;
  int64_t count = lesser(s->length, most);
  Expr *heads = segments_heads(s, false);
  const uint8_t *flags =
      heads ? operation_download(s->o, build_view(builder_of(r), heads, s->length - count, 1, count)) : NULL;
  // The first flag of a chunk is always set.
  for (int64_t rows = 1; flags && rows <= count && rows < s->length; rows++)
    if (flags[count - rows]) return rows;
  return earlier < most - s->length ? earlier + s->length : most;
}

size_t carry_keep(Resumption *r, Term column, int64_t rows) {
  Operation *o = r->segments->o;
  Text *next = &r->carry->after;
  Expr *last = build_view(&o->builder, column.expr, column.expr->length - rows, 1, rows);
  Bits only = rows == 1 ? operation_element(o, last, 0) : 0;
  const void *elements = rows == 1 ? &only : operation_download(o, build_sized(&o->builder, last, rows));
  if (o->builder.status) return 0;
  CarriedType type = carried_type(column.kind, last->type);
  put(next, &type, sizeof type);
  put(next, &rows, sizeof rows);
  size_t place = next->length;
  if (column.kind.name != KIND_TEXT) put(next, elements, (size_t)rows * (size_t)dtype_size(last->type));
  for (int64_t i = 0; column.kind.name == KIND_TEXT && i < rows; i++) {
    int32_t code;
    memcpy(&code, (const char *)elements + i * sizeof code, sizeof code);
    // A row for nothing has no label.
    put_string(next,
               code >= 1 && code <= column.kind.labels.count ? labels_at(column.kind.labels, code) : (String){"", 0});
  }
  check_written(r);
  return place;
}
