// gpulua_arrow.h: a record batch into a table.
//
// Only a column's values are ever wrapped. Bitmaps and strings are copied, since slices of one batch share their bytes,
// and no two arrays may.
#include <inttypes.h>
#include <stdlib.h>

#include "binding/parts.h"
#include "embed/arrow.h"

// The batch, which stays empty until the call has succeeded, for as long as the call or any column needs it.
typedef struct {
  atomic_int references;
  ArrowArray batch;
} Loan;

static void return_loan(void *pointer) {
  Loan *loan = pointer;
  if (--loan->references > 0) return;
  if (loan->batch.release) loan->batch.release(&loan->batch);
  free(loan);
}

typedef struct {
  const ArrowSchema *schema;
  const ArrowDeviceArray *given;
  Device *device;
  Stream *stream;
  Loan *loan;
  bool is_copying; // queued work reads the batch, and no column knows of it
} Import;

// Some rows of an array. `first` includes its offset.
typedef struct {
  const ArrowSchema *schema;
  const ArrowArray *array;
  int64_t first, length;
} Rows;

// ---- Types ----

typedef struct {
  enum { UNKNOWN, NULLS, BITS, NUMBERS, DATES, STRINGS, VIEWS } layout;
  Dtype type; // of the second buffer
  int8_t decimals;
} Form;

static Form form_of(const char *format) {
  static const struct {
    const char *format; // one that ends in a colon goes on with a time zone, which changes no instant
    Form form;
  } forms[] = {{"n", {.layout = NULLS}},        {"b", {.layout = BITS}},         {"vu", {.layout = VIEWS}},
               {"u", {STRINGS, DTYPE_I32, 0}},  {"U", {STRINGS, DTYPE_I64, 0}},  {"tdD", {DATES, DTYPE_I32, 0}},
               {"tdm", {DATES, DTYPE_I64, 3}},  {"tss:", {DATES, DTYPE_I64, 0}}, {"tsm:", {DATES, DTYPE_I64, 3}},
               {"tsu:", {DATES, DTYPE_I64, 6}}, {"tsn:", {DATES, DTYPE_I64, 9}}};
  for (size_t k = 0; k < sizeof forms / sizeof *forms; k++)
    if (strncmp(format, forms[k].format, sizeof "tss") == 0) return forms[k].form;
  for (Dtype type = 0; type < DTYPE_COUNT; type++)
    if (arrow_format(type) && strcmp(format, arrow_format(type)) == 0) return (Form){NUMBERS, type, 0};
  return (Form){.layout = UNKNOWN};
}

static Status check_node(const ArrowSchema *schema, const ArrowArray *array) {
  if (!schema || !array || !schema->release || !array->release || !schema->format)
    return FAIL(STATUS_INVALID, "the schema or the array is missing, or was released");
  if (array->length < 0 || array->offset < 0 || array->length > MAX_LENGTH || array->offset > MAX_LENGTH)
    return FAIL(STATUS_INVALID, "the length and the offset must be from 0 to 2^48");
  return array->n_buffers > 0 ? check_given((const void *)array->buffers, "the list of buffers") : STATUS_OK;
}

// Without the bitmap, whatever lies under its nulls would pass for values.
static Status check_validity(const ArrowArray *array) {
  if (array->null_count <= 0 || (array->n_buffers > 0 && array->buffers[0])) return STATUS_OK;
  return FAIL(STATUS_INVALID, "the array counts %" PRId64 " nulls, but has no validity bitmap", array->null_count);
}

static Status check_column(const ArrowSchema *schema, const ArrowArray *array, bool is_dictionary) {
  static const int buffers[] = {[BITS] = 2, [NUMBERS] = 2, [DATES] = 2, [STRINGS] = 3, [VIEWS] = 3};
  TRY(check_node(schema, array));
  Form form = form_of(schema->format);
  bool is_text = form.layout == STRINGS || form.layout == VIEWS;
  if (form.layout == UNKNOWN || (is_dictionary && !is_text))
    return FAIL(STATUS_INVALID, "arrays have no type like %s'%s'; convert it or leave it out",
                is_dictionary ? "a dictionary of " : "Arrow's ", excerpt(schema->format, strlen(schema->format)).text);
  if (array->n_buffers < buffers[form.layout])
    return FAIL(STATUS_INVALID, "it has %" PRId64 " buffers, too few for its type", array->n_buffers);
  if (form.layout != NULLS) TRY(check_validity(array));
  if (!schema->dictionary) return STATUS_OK;
  if (form.layout != NUMBERS || dtype_is_float(form.type))
    return FAIL(STATUS_INVALID, "the indices of a dictionary must be integers");
  return check_column(schema->dictionary, array->dictionary, true);
}

static const char *name_of(const ArrowSchema *column) { return column && column->name ? column->name : ""; }

static Status check_batch(const ArrowSchema *schema, const ArrowArray *batch) {
  TRY(check_node(schema, batch));
  if (strcmp(schema->format, "+s") != 0)
    return FAIL(STATUS_INVALID, "the array must be a record batch, whose format is '+s'");
  TRY(check_validity(batch));
  int64_t count = batch->n_children;
  if (count < 0 || count != schema->n_children || (count > 0 && (!schema->children || !batch->children)))
    return FAIL(STATUS_INVALID, "the schema and the array differ in their columns");
  for (int64_t k = 0; k < count; k++) {
    Status status = check_column(schema->children[k], batch->children[k], false);
    if (!status && batch->children[k]->length < batch->offset + batch->length)
      status = FAIL(STATUS_INVALID, "it is shorter than the batch");
    TRY(blame_column(status, name_of(schema->children[k])));
  }
  return STATUS_OK;
}

// ---- Buffers ----

static const char *locate(Operation *o, const void *buffer, int64_t start, int64_t bytes) {
  if (!buffer && bytes) REFUSE(o, "a buffer is NULL");
  if (!bytes || o->builder.status) return "";
  o->builder.status = host_check_memory(o->device, (const char *)buffer + start, (size_t)bytes);
  return (const char *)buffer + start;
}

// The bytes as the host can read them. Look at the status first.
static const char *read_bytes(Operation *o, const void *buffer, int64_t start, int64_t bytes) {
  const char *from = locate(o, buffer, start, bytes);
  char *copy = o->device->kind == DEVICE_CPU || !bytes ? NULL : operation_scratch(o, (size_t)bytes);
  if (copy) o->builder.status = stream_download(o->evaluator.stream, copy, from, (size_t)bytes);
  return copy ? copy : from;
}

static Expr *copy_elements(Import *in, Operation *o, const void *buffer, Dtype type, int64_t first, int64_t length) {
  Builder *b = &o->builder;
  const char *from = locate(o, buffer, first * dtype_size(type), length * dtype_size(type));
  if (o->device->kind == DEVICE_CPU || !length) return operation_upload(o, type, length, from);
  Buffer *copy = NULL;
  in->is_copying = true;
  if (!b->status) b->status = evaluator_allocate(&o->evaluator, type, length, &copy);
  if (!b->status) b->status = stream_copy(o->evaluator.stream, buffer_data(copy), from, buffer_bytes(copy));
  if (!b->status) b->status = buffer_written(copy, NULL, o->evaluator.stream);
  return build_unclaimed(b, copy, type, length);
}

// Leaves *values NULL where only a copy will do: they are misaligned, or overlap an array without being a part of it.
static Status wrap_values(Import *in, Rows rows, Dtype type, Array **values) {
  Array *made;
  if (!rows.array->buffers[1]) return STATUS_OK;
  Placement placement = {in->device, type, (char *)rows.array->buffers[1] + rows.first * dtype_size(type), true,
                         .geometry = {.shape = {.rank = 1, .extents = {rows.length}}, .strides = {1}}};
  Stream *stream = in->device->kind == DEVICE_CPU ? NULL : in->stream;
  int references = ++in->loan->references;
  Status status = array_wrap(stream, &placement, (Lender){return_loan, in->loan, true}, &made);
  if (status) {
    in->loan->references--;
    return status == STATUS_INVALID ? STATUS_OK : status;
  }
  // Otherwise the loan has come back at once, since the memory was an array's already.
  if (in->loan->references == references) made->storage->immutable = true;
  *values = made;
  return STATUS_OK;
}

static Expr *unpack_bits(Import *in, Operation *o, const void *bitmap, Rows rows) {
  Builder *b = &o->builder;
  int64_t skipped = rows.first % 8;
  Expr *bytes =
      copy_elements(in, o, bitmap, DTYPE_U8, rows.first / 8, rows.length ? (skipped + rows.length + 7) / 8 : 0);
  if (rows.length == 0) return build_cast(b, bytes, DTYPE_BOOL);
  Expr *bit = apply_integer(b, OP_ADD, build_index(b, rows.length), skipped);
  Expr *byte = build_cast(b, build_take(b, bytes, apply_integer(b, OP_SHR, bit, 3), NULL, NULL), DTYPE_I64);
  Expr *shifted = build_apply(b, OP_SHR, byte, apply_integer(b, OP_AND, bit, 7));
  return build_cast(b, apply_integer(b, OP_AND, shifted, 1), DTYPE_BOOL);
}

// NULL if there are none. A null_count may be -1, or count rows that are not ours.
static Expr *find_nulls(Import *in, Operation *o, Rows rows) {
  if (rows.array->null_count == 0 || rows.array->n_buffers < 1 || !rows.array->buffers[0]) return NULL;
  Expr *nulls = build_not(&o->builder, unpack_bits(in, o, rows.array->buffers[0], rows));
  return count_true(o, nulls) ? nulls : NULL;
}

// ---- Text ----

static int64_t integer_at(const char *elements, int64_t index, Dtype type) {
  int32_t narrow;
  int64_t wide;
  if (type == DTYPE_I32) return memcpy(&narrow, elements + index * 4, sizeof narrow), narrow;
  return memcpy(&wide, elements + index * 8, sizeof wide), wide;
}

static int32_t intern(Operation *o, Labels *labels, const char *text, int64_t length) {
  int32_t code = 0;
  if (!o->builder.status) o->builder.status = labels_intern(labels, (String){text, (size_t)length}, &code);
  return code;
}

static void intern_strings(Operation *o, Rows rows, Dtype type, const bool *nulls, Labels *labels, int32_t *codes) {
  int64_t size = dtype_size(type);
  const char *offsets = read_bytes(o, rows.array->buffers[1], rows.first * size, (rows.length + 1) * size);
  if (o->builder.status) return;
  int64_t start = integer_at(offsets, 0, type), end = integer_at(offsets, rows.length, type);
  bool rise = start >= 0;
  for (int64_t i = 0; i < rows.length; i++) rise &= integer_at(offsets, i, type) <= integer_at(offsets, i + 1, type);
  if (!rise) REFUSE(o, "the offsets of its strings are negative, or fall");
  const char *text = read_bytes(o, rows.array->buffers[2], start, rise ? end - start : 0);
  for (int64_t i = 0; i < rows.length && !o->builder.status; i++) {
    int64_t from = integer_at(offsets, i, type), to = integer_at(offsets, i + 1, type);
    codes[i] = intern(o, labels, text + (from - start), nulls && nulls[i] ? 0 : to - from);
  }
}

static void intern_views(Operation *o, Rows rows, const bool *nulls, Labels *labels, int32_t *codes) {
  enum { VIEW_BYTES = 16, INLINE_BYTES = 12, LENGTH = 0, BUFFER = 2, OFFSET = 3 };
  const void **buffers = rows.array->buffers + 2;
  int64_t count = rows.array->n_buffers - 3;
  const char *views = read_bytes(o, rows.array->buffers[1], rows.first * VIEW_BYTES, rows.length * VIEW_BYTES);
  if (o->builder.status) return;
  // Arrow's own library keeps the sizes on the host, wherever the rest is.
  const char *sizes = buffers[count];
  if (!sizes || !host_check_memory(o->device, sizes, 1)) sizes = read_bytes(o, sizes, 0, count * 8);
  const char **texts = (const char **)operation_scratch(o, (size_t)count * sizeof *texts);
  for (int64_t k = 0; texts && k < count; k++) texts[k] = NULL;
  for (int64_t i = 0; texts && i < rows.length && !o->builder.status; i++) {
    const char *view = views + i * VIEW_BYTES;
    int64_t length = nulls && nulls[i] ? 0 : integer_at(view, LENGTH, DTYPE_I32);
    int64_t k = integer_at(view, BUFFER, DTYPE_I32), offset = integer_at(view, OFFSET, DTYPE_I32);
    if (length >= 0 && length <= INLINE_BYTES) {
      codes[i] = intern(o, labels, view + 4, length);
    } else if (length < 0 || k < 0 || k >= count || offset < 0 || offset + length > integer_at(sizes, k, DTYPE_I64)) {
      REFUSE(o, "the string in row %" PRId64 " lies outside its buffers", i + 1);
    } else {
      if (!texts[k]) texts[k] = read_bytes(o, buffers[k], 0, integer_at(sizes, k, DTYPE_I64));
      if (!o->builder.status) codes[i] = intern(o, labels, texts[k] + offset, length);
    }
  }
}

// The codes of the strings on the host, with room for one more. Nulls are "".
static int32_t *read_strings(Operation *o, Rows rows, Expr *nulls, Labels *labels) {
  Form form = form_of(rows.schema->format);
  const bool *flags = nulls ? operation_download(o, nulls) : NULL;
  int32_t *codes = operation_scratch(o, (size_t)(rows.length + 1) * sizeof *codes);
  if (codes && rows.length && form.layout == VIEWS) intern_views(o, rows, flags, labels, codes);
  if (codes && rows.length && form.layout == STRINGS) intern_strings(o, rows, form.type, flags, labels, codes);
  return codes;
}

// codes[index], of so many, or "" for a null.
static Expr *look_up(Operation *o, Expr *index, Expr *nulls, int32_t *codes, int64_t count, Labels *labels) {
  Builder *b = &o->builder;
  index = build_cast(b, index, DTYPE_I64);
  Expr *outside = build_either(b, apply_integer(b, OP_LT, index, 0), apply_integer(b, OP_GE, index, count));
  if (count_true(o, nulls ? build_both(b, outside, build_not(b, nulls)) : outside))
    REFUSE(o, "an index lies outside its dictionary of %" PRId64 " strings", count);
  if (b->status) return index;
  codes[count] = nulls ? intern(o, labels, "", 0) : 0;
  if (nulls) index = build_select(b, nulls, build_integer(b, DTYPE_I64, count), index);
  return build_take(b, operation_upload(o, DTYPE_I32, count + 1, codes), index, NULL, NULL);
}

// `values` are indices, bools, or NULL for strings.
static Term convert_text(Import *in, Operation *o, Rows rows, Expr *values, Expr *nulls) {
  Labels *labels = text_hold(o, (Labels){0});
  if (!labels) return term_of(builder_fail(&o->builder, o->builder.status));
  Expr *codes;
  if (!values) {
    codes = operation_upload(o, DTYPE_I32, rows.length, read_strings(o, rows, nulls, labels));
  } else if (rows.schema->dictionary) {
    const ArrowArray *strings = rows.array->dictionary;
    Rows all = {rows.schema->dictionary, strings, strings->offset, strings->length};
    codes = look_up(o, values, nulls, read_strings(o, all, find_nulls(in, o, all), labels), all.length, labels);
  } else {
    int32_t words[3] = {intern(o, labels, "false", 5)};
    words[1] = intern(o, labels, "true", 4);
    codes = look_up(o, values, nulls, words, 2, labels);
  }
  return (Term){codes, .kind = {KIND_TEXT, .labels = *labels}};
}

// ---- Numbers and dates ----

static Term convert_numbers(Operation *o, Expr *values, Expr *nulls) {
  Builder *b = &o->builder;
  if (!nulls || b->status) return term_of(values);
  Dtype type = values->type;
  Expr *floats = dtype_is_float(type) ? values : build_cast(b, values, DTYPE_F64);
  if (type == DTYPE_I64 || type == DTYPE_U64) {
    // The way back saturates, which would hide the greatest.
    Expr *limit = build_scalar(b, DTYPE_F64, scalar_float(type == DTYPE_I64 ? 0x1p63 : 0x1p64));
    Expr *rounded = build_either(b, build_apply(b, OP_NE, build_cast(b, floats, type), values),
                                 build_apply(b, OP_GE, floats, limit));
    if (count_true(o, build_both(b, rounded, build_not(b, nulls))))
      REFUSE(o, "its nulls make it f64, which would round an integer; fill them, or convert it first");
  }
  return term_of(build_select(b, nulls, build_scalar(b, floats->type, scalar_float(NAN)), floats));
}

// The least i64 is a gap, as it is to NumPy and pandas.
static Term convert_dates(Operation *o, Form form, Expr *ticks, Expr *nulls) {
  enum { DAY = 86400 };
  Builder *b = &o->builder;
  if (form.type == DTYPE_I32) ticks = apply_integer(b, OP_MUL, build_cast(b, ticks, DTYPE_I64), DAY);
  bool gaps = nulls || (form.type == DTYPE_I64 && count_true(o, apply_integer(b, OP_EQ, ticks, DATE_GAP)));
  if (nulls) ticks = build_select(b, nulls, build_integer(b, DTYPE_I64, DATE_GAP), ticks);
  return (Term){ticks, .kind = {KIND_DATE, form.decimals, .gaps = gaps}};
}

// ---- Columns ----

// `wrapped` has the values, or is NULL. If they need no change, it is the result.
static Status convert(Import *in, Call *call, Rows rows, Form form, Array *wrapped, Array **result) {
  const ArrowArray *batch = &in->given->array;
  Operation o;
  Builder *b = &o.builder;
  Term given, column;
  operation_start(&o, call, NULL);
  operation_reads(&o, wrapped, &given);
  o.device = in->device;
  o.length = rows.length;
  TRY(operation_open(&o));
  Expr *values = wrapped ? given.expr : NULL, *nulls = NULL;
  if (form.layout == BITS) values = unpack_bits(in, &o, rows.array->buffers[1], rows);
  if (!values && (form.layout == NUMBERS || form.layout == DATES))
    values = copy_elements(in, &o, rows.array->buffers[1], form.type, rows.first, rows.length);
  if (form.layout != NULLS) nulls = find_nulls(in, &o, rows);
  Expr *null_rows = find_nulls(in, &o, (Rows){in->schema, batch, batch->offset, batch->length});
  if (null_rows) nulls = build_either(b, nulls, null_rows);

  if (form.layout == NULLS)
    column = term_of(build_sized(b, build_scalar(b, DTYPE_F64, scalar_float(NAN)), rows.length));
  else if (form.layout == DATES)
    column = convert_dates(&o, form, values, nulls);
  else if (!values || rows.schema->dictionary || (form.layout == BITS && nulls))
    column = convert_text(in, &o, rows, values, nulls);
  else
    column = convert_numbers(&o, values, nulls);

  if (wrapped && column.expr == given.expr && !column.kind.name && !array_kind(wrapped)) {
    TRY(operation_close(&o));
    *result = array_retain(wrapped);
    return STATUS_OK;
  }
  column.expr = operation_store(&o, column.expr);
  TRY(operation_deliver(&o, &column, result));
  // Whether a batch happens to have nulls should not decide whether a script may write.
  (*result)->read_only = column.kind.name != KIND_TEXT;
  return STATUS_OK;
}

static Status import_column(Import *in, Call *call, int64_t k, Array **result) {
  const ArrowArray *batch = &in->given->array, *array = batch->children[k];
  Rows rows = {in->schema->children[k], array, batch->offset + array->offset, batch->length};
  Form form = form_of(rows.schema->format);
  Array *wrapped = NULL;
  if (form.layout == NUMBERS || form.layout == DATES) TRY(wrap_values(in, rows, form.type, &wrapped));
  Status status = convert(in, call, rows, form, wrapped, result);
  array_release(wrapped);
  return status;
}

// Finds the device, and puts our work after the producer's.
static Status join_producer(Import *in, Call *call) {
  const ArrowDeviceArray *given = in->given;
  ArrowDeviceType type = given->device_type;
  bool on_cpu = type == ARROW_DEVICE_CPU || type == ARROW_DEVICE_CUDA_HOST;
  bool has_event = given->sync_event && type != ARROW_DEVICE_CPU;
  if ((!on_cpu && type != ARROW_DEVICE_CUDA && type != ARROW_DEVICE_CUDA_MANAGED) ||
      (type == ARROW_DEVICE_CUDA && given->device_id < 0) || (!on_cpu && given->device_id >= MAX_DEVICES))
    return FAIL(STATUS_INVALID, "the array's device (type %d, id %" PRId64 ") is neither the CPU nor a CUDA GPU",
                (int)type, given->device_id);
  Device *gpu = NULL;
  if (!on_cpu || has_event) TRY(host_gpu(given->device_id < 0 ? CURRENT_GPU : (int)given->device_id, &gpu));
  in->device = gpu;
  if (on_cpu) TRY(device_numbered(GPULUA_CPU, &in->device));
  TRY(call_stream(call, in->device, &in->stream));
  return has_event ? shared_event_await(gpu, on_cpu ? NULL : in->stream, given->sync_event) : STATUS_OK;
}

// A failure leaves nothing that reads the batch.
static Status import_columns(Import *in, Call *call, Array **columns) {
  TRY(refuse_recording(call));
  TRY(join_producer(in, call));
  Status status = STATUS_OK;
  int64_t count = 0;
  while (!status && count < in->schema->n_children) {
    status = blame_column(import_column(in, call, count, &columns[count]), name_of(in->schema->children[count]));
    count += !status;
  }
  Status copied = in->is_copying ? stream_sync(in->stream) : STATUS_OK;
  if (!status) status = copied;
  while (status && count--) array_release(columns[count]);
  return status;
}

// All that Lua allocates comes first, since the garbage of a failed call would go on holding the caller's memory.
static int import_table(lua_State *L) {
  Context c = enter(L, 2);
  Request *request = lua_touserdata(L, 1);
  Import *in = request->work;
  int64_t count = in->schema->n_children;
  Array **columns = (Array **)push_scratch(&c, (size_t)count * sizeof(Array *));
  Handle **handles = (Handle **)push_scratch(&c, (size_t)count * sizeof(Handle *));
  push_column_table(L, 0);
  for (int64_t k = 0; k < count; k++) {
    const char *name = name_of(in->schema->children[k]);
    lua_pushstring(L, name);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, -3) != LUA_TNIL) raise_error(&c, "two columns are named '%s'", excerpt(name, strlen(name)).text);
    lua_copy(L, -2, -1);
    lua_rawseti(L, -3, k + 1);
    push_receiver(&c, 0);
    handles[k] = c.receiver;
    c.receiver = NULL;
    lua_rawset(L, -3);
  }
  RUN(&c, request->status = import_columns(in, &c.call, columns));
  for (int64_t k = 0; k < count; k++) {
    c.receiver = handles[k];
    c.result = columns[k];
    receive_result(&c);
    // The collector should know what the table holds on to.
    c.state->fresh_bytes += (uint64_t)(handles[k]->length * handles[k]->element_size);
  }
  return 1;
}

static gpulua_status take_batch(lua_State *L, const ArrowSchema *schema, const ArrowDeviceArray *given,
                                ArrowArray *batch) {
  HOST_TRY(check_batch(schema, batch));
  Import in = {schema, given, .loan = malloc(sizeof(Loan))};
  if (!in.loan) return public_status(FAIL_HOST_MEMORY());
  *in.loan = (Loan){.references = 1};
  Status status = call_in_state(L, "gpulua_from_arrow", import_table, &in, NULL);
  if (!status) {
    in.loan->batch = *batch;
    batch->release = NULL;
  }
  return_loan(in.loan);
  return finish_call(status);
}

gpulua_status gpulua_from_arrow(lua_State *L, const ArrowSchema *schema, ArrowArray *array) {
  HOST_TRY(check_given(array, "the array"));
  return take_batch(L, schema, &(ArrowDeviceArray){*array, .device_type = ARROW_DEVICE_CPU}, array);
}

gpulua_status gpulua_from_arrow_device(lua_State *L, const ArrowSchema *schema, ArrowDeviceArray *array) {
  HOST_TRY(check_given(array, "the array"));
  return take_batch(L, schema, array, &array->array);
}
