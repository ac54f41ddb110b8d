// gpulua_arrow.h: a table into a record batch. Each buffer is an array that no script can write.
#include <assert.h>
#include <stdlib.h>

#include "binding/parts.h"
#include "embed/arrow.h"

// ---- The structs. Each owns what it points to, so that a consumer may move a child out and release the parent ----

enum { VALIDITY, VALUES, CHARACTERS, MOST_BUFFERS };

typedef struct {
  Array *arrays[MOST_BUFFERS];
  const void *buffers[MOST_BUFFERS];
  Device *gpu;
  void *event;
  int64_t count;
  ArrowArray below[]; // the children or the dictionary, and then a pointer to each
} ArrayNode;

typedef struct {
  int64_t count;
  ArrowSchema below[]; // likewise, and then the name
} SchemaNode;

static void release_array(ArrowArray *array) {
  ArrayNode *node = array->private_data;
  for (ArrowArray *part = node->below; part < node->below + node->count; part++)
    if (part->release) part->release(part);
  for (int k = 0; k < MOST_BUFFERS; k++) {
    // The consumer's work may still be queued. A device that cannot record an event runs no more.
    if (node->buffers[k]) (void)array_take_back_from_anyone(node->arrays[k]);
    gpulua_drop((gpulua_array *)node->arrays[k]);
  }
  if (node->event) shared_event_destroy(node->gpu, node->event);
  free(node);
  array->release = NULL;
}

static void release_schema(ArrowSchema *schema) {
  SchemaNode *node = schema->private_data;
  for (ArrowSchema *part = node->below; part < node->below + node->count; part++)
    if (part->release) part->release(part);
  free(node);
  schema->release = NULL;
}

typedef struct {
  ArrowSchema *schema;
  ArrowArray *array;
} Pair;

// With `count` children, which are still empty. A column's one child is its dictionary.
static Status start_pair(Pair pair, const char *format, const char *name, int64_t length, int64_t count) {
  size_t parts = (size_t)count, name_bytes = strlen(name) + 1;
  SchemaNode *types = calloc(1, sizeof *types + parts * (sizeof(ArrowSchema) + sizeof(void *)) + name_bytes);
  ArrayNode *node = calloc(1, sizeof *node + parts * (sizeof(ArrowArray) + sizeof(void *)));
  if (!types || !node) {
    free(types);
    free(node);
    return FAIL_HOST_MEMORY();
  }
  types->count = node->count = count;
  ArrowSchema **schemas = (ArrowSchema **)(types->below + count);
  ArrowArray **arrays = (ArrowArray **)(node->below + count);
  *pair.schema = (ArrowSchema){format, memcpy((void *)(schemas + count), name, name_bytes), .release = release_schema,
                               .private_data = types};
  *pair.array =
      (ArrowArray){length, .n_buffers = 2, .buffers = node->buffers, .release = release_array, .private_data = node};
  if (strcmp(format, "+s") != 0) {
    pair.schema->flags = ARROW_FLAG_NULLABLE;
    pair.schema->dictionary = count ? types->below : NULL;
    pair.array->dictionary = count ? node->below : NULL;
    return STATUS_OK;
  }
  for (int64_t k = 0; k < count; k++) {
    schemas[k] = &types->below[k];
    arrays[k] = &node->below[k];
  }
  pair.schema->children = schemas;
  pair.array->children = arrays;
  pair.schema->n_children = pair.array->n_children = count;
  pair.array->n_buffers = 1;
  return STATUS_OK;
}

static void release_pair(Pair pair) {
  if (pair.schema->release) pair.schema->release(pair.schema);
  if (pair.array->release) pair.array->release(pair.array);
}

// ---- Buffers ----

// Makes the values that buffer of the array, on the device. On a GPU they are ready after the call's stream.
static Status lend(Operation *o, Device *device, ArrowArray *array, int which, Array *values) {
  ArrayNode *node = array->private_data;
  Placement placement;
  if (device != o->device)
    TRY(array_to_device(o->call, values, device, &values));
  else
    array_retain(values);
  node->arrays[which] = values;
  values->storage->immutable = true;
  TRY(array_hand_over(o->call, device->kind == DEVICE_CPU ? NULL : o->evaluator.stream, values, false, &placement));
  node->buffers[which] = placement.data;
  return STATUS_OK;
}

// Likewise, through new memory.
static void give(Operation *o, Device *device, ArrowArray *array, int which, Expr *values) {
  Builder *b = &o->builder;
  if (b->status) return;
  Array *stored = NULL;
  HostArray form = {values->type, .length = values->length};
  operation_store_columns(o, &values, 1, form.length);
  if (!b->status) b->status = array_create(o->device, &form, NULL, values->load.region.buffer, &stored);
  if (b->status) return;
  b->status = lend(o, device, array, which, stored);
  array_release(stored);
}

static Expr *pack_bits(Operation *o, Expr *mask) {
  Builder *b = &o->builder;
  int64_t bytes = (o->length + 7) / 8, spare = bytes * 8 - o->length;
  Expr *bits = build_cast(b, mask, DTYPE_U8);
  if (bytes == 0 || b->status) return bits;
  if (spare) bits = build_concat(b, bits, build_sized(b, build_integer(b, DTYPE_U8, 0), spare));
  bits = operation_store(o, bits);
  Expr *packed = build_view(b, bits, 0, 8, bytes);
  for (int k = 1; k < 8; k++)
    packed = build_apply(b, OP_OR, packed, apply_integer(b, OP_SHL, build_view(b, bits, k, 8, bytes), k));
  return packed;
}

// ---- Text ----

// The code of the first label that Arrow would refuse, or 0.
static int32_t find_binary_label(Labels labels) {
  for (int32_t code = 1; code <= labels.count; code++)
    if (!is_all_utf8(labels_at(labels, code))) return code;
  return 0;
}

static void export_labels(Operation *o, Device *device, Pair pair, Labels labels) {
  Builder *b = &o->builder;
  int64_t *offsets = operation_scratch(o, ((size_t)labels.count + 1) * sizeof *offsets), bytes = 0;
  if (!offsets) return;
  offsets[0] = 0;
  for (int32_t code = 1; code <= labels.count; code++) offsets[code] = bytes += (int64_t)labels_at(labels, code).length;
  char *characters = operation_scratch(o, (size_t)bytes);
  if (!characters) return;
  for (int32_t code = 1; code <= labels.count; code++)
    memcpy(characters + offsets[code - 1], labels_at(labels, code).text, labels_at(labels, code).length);
  bool is_large = bytes > INT32_MAX;
  if ((b->status = start_pair(pair, is_large ? "U" : "u", "", labels.count, 0))) return;
  pair.array->n_buffers = MOST_BUFFERS;
  Expr *starts = operation_upload(o, DTYPE_I64, labels.count + 1, offsets);
  give(o, device, pair.array, VALUES, build_cast(b, starts, is_large ? DTYPE_I64 : DTYPE_I32));
  give(o, device, pair.array, CHARACTERS, operation_upload(o, DTYPE_U8, bytes, characters));
}

// Gives the indices.
static Expr *export_text(Operation *o, Device *device, Pair pair, Term text) {
  // Labels that no element has should neither cost much nor be an error.
  if (text_is_sparse(text.kind, o->length) || find_binary_label(text.kind.labels)) {
    text = text_compact(o, text);
    int32_t code = o->builder.status ? 0 : find_binary_label(text.kind.labels);
    String label = code ? labels_at(text.kind.labels, code) : (String){0};
    if (code) REFUSE(o, "'%s' is not UTF-8, as Arrow's strings must be", excerpt(label.text, label.length).text);
  }
  assert(pair.array->dictionary);
  export_labels(o, device, (Pair){pair.schema->dictionary, pair.array->dictionary}, text.kind.labels);
  return apply_integer(&o->builder, OP_SUB, text.expr, 1);
}

// ---- Columns ----

typedef struct {
  const char *name;
  const Handle *handle;
} Column;

static Status export_column(Call *call, Device *device, Column column, Pair pair) {
  static const char *const timestamps[] = {"tss:UTC", "tsm:UTC", "tsu:UTC", "tsn:UTC"};
  Array *array = column.handle->array;
  if (!array) return FAIL(STATUS_INVALID, "it was freed during the call");
  if (array->rank != 1) return FAIL(STATUS_INVALID, "it has a shape; x:reshape {-1} makes it plain");
  if (device->kind != DEVICE_CPU && array_device(array) != device)
    return FAIL(STATUS_INVALID, "it is on %s, but the batch is on %s", array_device(array)->name, device->name);
  Operation o;
  Builder *b = &o.builder;
  Term x;
  operation_start(&o, call, NULL);
  operation_reads_input(&o, array, &x);
  TRY(operation_open(&o));
  Dtype type = x.expr->type == DTYPE_BF16 ? DTYPE_F32 : x.expr->type;
  const char *format = x.kind.name == KIND_DATE ? timestamps[x.kind.decimals / 3] : arrow_format(type);
  if ((b->status = start_pair(pair, format, column.name, o.length, x.kind.name == KIND_TEXT)))
    return operation_close(&o);
  Expr *values = build_cast(b, x.expr, type);
  if (x.kind.name == KIND_TEXT) values = export_text(&o, device, pair, x);
  if (x.kind.name == KIND_DATE && (pair.array->null_count = count_true(&o, kinds_missing(b, x))))
    give(&o, device, pair.array, VALIDITY, pack_bits(&o, build_not(b, kinds_missing(b, x))));
  if (!b->status && array->storage->immutable && array->step == 1 && !array->uneven && values == x.expr)
    b->status = lend(&o, device, pair.array, VALUES, array);
  else
    give(&o, device, pair.array, VALUES, type == DTYPE_BOOL ? pack_bits(&o, values) : values);
  return operation_close(&o);
}

typedef struct {
  Pair pair;
  ArrowDeviceArray *on_device; // or NULL for the CPU's memory
} Export;

static Status export_columns(Call *call, const Export *out, const Column *columns, int64_t count) {
  Pair batch = out->pair;
  Device *device;
  Stream *stream;
  // An earlier attempt may have lacked memory.
  release_pair(batch);
  TRY(refuse_recording(call));
  TRY(device_numbered(GPULUA_CPU, &device));
  for (int64_t k = 0; out->on_device && k < count && device->kind == DEVICE_CPU; k++)
    device = columns[k].handle->device;
  TRY(start_pair(batch, "+s", "", count ? columns[0].handle->length : 0, count));
  for (int64_t k = 0; k < count; k++) {
    Pair pair = {batch.schema->children[k], batch.array->children[k]};
    TRY(blame_column(export_column(call, device, columns[k], pair), columns[k].name));
  }
  if (!out->on_device || device->kind == DEVICE_CPU) return STATUS_OK;
  ArrayNode *node = batch.array->private_data;
  node->gpu = device;
  TRY(call_stream(call, device, &stream));
  TRY(shared_event_record(stream, &node->event));
  *out->on_device =
      (ArrowDeviceArray){*batch.array, number_of_device(device), ARROW_DEVICE_CUDA, .sync_event = (void *)&node->event};
  return STATUS_OK;
}

static int export_table(lua_State *L) {
  enum { TABLE = 2 };
  Context c = enter(L, 2);
  Request *request = lua_touserdata(L, 1);
  convert_table(&c, TABLE, "the argument");
  int64_t count = (int64_t)lua_rawlen(L, TABLE);
  Column *columns = push_scratch(&c, (size_t)count * sizeof *columns);
  for (int64_t k = 0; k < count; k++, lua_pop(L, 1)) {
    String name;
    lua_rawgeti(L, TABLE, k + 1);
    name.text = lua_tolstring(L, -1, &name.length);
    if (strlen(name.text) != name.length || !is_all_utf8(name))
      raise_error(&c, "the name '%s' is not UTF-8, or has a zero byte", excerpt(name.text, name.length).text);
    lua_rawget(L, TABLE);
    columns[k] = (Column){name.text, check_handle(&c, lua_gettop(L), "a column")};
  }
  RUN(&c, request->status = export_columns(&c.call, request->work, columns, count));
  return 0;
}

static gpulua_status make_batch(lua_State *L, int index, Export out) {
  if (out.pair.schema) *out.pair.schema = (ArrowSchema){0};
  if (out.pair.array) *out.pair.array = (ArrowArray){0};
  HOST_TRY(check_given(out.pair.schema, "the place for the schema"));
  HOST_TRY(check_given(out.pair.array, "the place for the array"));
  Status status = call_in_state(L, "gpulua_to_arrow", export_table, &out, &index);
  if (status) release_pair(out.pair);
  return finish_call(status);
}

gpulua_status gpulua_to_arrow(lua_State *L, int index, ArrowSchema *schema, ArrowArray *array) {
  return make_batch(L, index, (Export){{schema, array}, NULL});
}

gpulua_status gpulua_to_arrow_device(lua_State *L, int index, ArrowSchema *schema, ArrowDeviceArray *array) {
  if (array) *array = (ArrowDeviceArray){.device_id = -1, .device_type = ARROW_DEVICE_CPU};
  return make_batch(L, index, (Export){{schema, array ? &array->array : NULL}, array});
}
