// Who owns a batch, and when it is ready. spec/hosts/record_batches.py compares the values with pyarrow's.
#include "embed_host.h"

enum { COLUMNS = 2, ROWS = 5, MOST_BUFFERS = 4 };

// A producer of "n", which counts from 1, and "other".
typedef struct {
  struct ArrowSchema schema, types[COLUMNS], *type_list[COLUMNS];
  struct ArrowArray columns[COLUMNS], *column_list[COLUMNS];
  const void *buffers[COLUMNS][MOST_BUFFERS], *no_nulls;
  struct ArrowDeviceArray batch;
  int releases;
} Producer;

static void release_type(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_column(struct ArrowArray *array) { array->release = NULL; }

static void release_batch(struct ArrowArray *array) {
  Producer *p = array->private_data;
  for (int k = 0; k < COLUMNS; k++)
    for (int j = 0; j < MOST_BUFFERS; j++)
      if (p->buffers[k][j]) deallocate((void *)p->buffers[k][j]);
  p->releases++;
  array->release = NULL;
}

static void *filled(const void *bytes, size_t size) {
  void *memory = allocate(size);
  poke(memory, bytes, size);
  return memory;
}

static void produce(Producer *p, const char *format, int buffers) {
  *p = (Producer){.schema = {"+s", .n_children = COLUMNS, .children = p->type_list, .release = release_type}};
  for (int k = 0; k < COLUMNS; k++) {
    p->types[k] = (struct ArrowSchema){k ? format : "i", k ? "other" : "n", .release = release_type};
    p->columns[k] = (struct ArrowArray){ROWS, -1, .n_buffers = k ? buffers : 2, .buffers = p->buffers[k],
                                        .release = release_column};
    p->type_list[k] = &p->types[k];
    p->column_list[k] = &p->columns[k];
  }
  p->buffers[0][1] = counting(ROWS);
  p->batch = (struct ArrowDeviceArray){
      {ROWS, 0, 0, 1, COLUMNS, &p->no_nulls, p->column_list, .release = release_batch, .private_data = p},
      device == GPULUA_CPU ? -1 : device,
      .device_type = device == GPULUA_CPU ? ARROW_DEVICE_CPU : ARROW_DEVICE_CUDA};
}

static void take(Producer *p) {
  OK(gpulua_from_arrow_device(L, &p->schema, &p->batch));
  assert_null(p->batch.array.release);
  lua_setglobal(L, "t");
}

static void refuse(Producer *p, const char *fragment) {
  REFUSED(gpulua_from_arrow_device(L, &p->schema, &p->batch), fragment);
  assert_int_equal(lua_gettop(L), 0);
  assert_int_equal(p->releases, 0);
  // No garbage still has the memory, so it can be wrapped as another type.
  gpulua_memory memory = describe((void *)p->buffers[0][1], ROWS);
  memory.type = GPULUA_F32;
  gpulua_array *array;
  OK(gpulua_wrap(stream, &memory, NULL, NULL, &array));
  gpulua_drop(array);
  p->batch.array.release(&p->batch.array);
}

static void give(const char *source, struct ArrowSchema *schema, struct ArrowDeviceArray *batch) {
  run(source);
  OK(gpulua_to_arrow_device(L, -1, schema, batch));
  assert_int_equal(lua_gettop(L), 1);
  lua_pop(L, 1);
  assert_int_equal(batch->device_type, device == GPULUA_CPU ? ARROW_DEVICE_CPU : ARROW_DEVICE_CUDA);
  if (!ON_GPU(succeed(cuEventSynchronize(*(CUevent *)batch->sync_event)))) assert_null(batch->sync_event);
}

TEST(a_batch_lasts_as_long_as_what_needs_it) {
  Producer p;
  struct ArrowSchema schema;
  struct ArrowDeviceArray out;
  produce(&p, "i", 2);
  p.buffers[1][0] = filled((uint8_t[]){0x1B}, 1);
  p.buffers[1][1] = counting(ROWS);
  take(&p);
  run("same(t.n, {1, 2, 3, 4, 5}) same(t.other:isnan():find(), {3})");
  run_failing("t.n[1] = 0", "read-only");
  run_failing("t.other[1] = 0", "read-only");
  give("return {n = t.n}", &schema, &out);
  assert_ptr_equal(out.array.children[0]->buffers[1], p.buffers[0][1]);
  close_state();
  assert_int_equal(p.releases, 0);
  out.array.release(&out.array);
  schema.release(&schema);
  assert_int_equal(p.releases, 1);
}

TEST(the_producers_event_is_awaited) {
  Producer p;
  produce(&p, "b", 2);
  p.buffers[1][1] = filled((uint8_t[]){0}, 1);
  delay_stream();
  queue_fill((void *)p.buffers[0][1], 0, ROWS * sizeof(int32_t));
  queue_fill((void *)p.buffers[1][1], 0x12, 1);
  void *event = NULL;
  if (ON_GPU(succeed(cuEventCreate((CUevent *)&event, 0) ?: cuEventRecord(event, stream))))
    p.batch.sync_event = (void *)&event;
  take(&p);
  run("same(t.n, {0, 0, 0, 0, 0}) same(t.other:find(), {2, 5})");
  close_state();
  (void)ON_GPU(succeed(cuEventDestroy(event)));
  assert_int_equal(p.releases, 1);
}

static void produce_strings(Producer *p, int32_t second_offset) {
  produce(p, "u", 3);
  p->buffers[1][1] = filled((int32_t[]){0, second_offset, 2, 2, 4, 5}, (ROWS + 1) * sizeof(int32_t));
  p->buffers[1][2] = filled("abcda", 5);
}

static void produce_views(Producer *p, int32_t offset) {
  produce(p, "vu", 4);
  p->buffers[1][1] = filled((int32_t[ROWS][4]){{1, 'a'}, {13, 0, 0, offset}}, (size_t)ROWS * 16);
  p->buffers[1][2] = filled("-thirteen byte", 14);
  p->buffers[1][3] = filled((int64_t[]){14}, 8);
}

TEST(strings_are_read_where_they_lie) {
  Producer strings, views;
  produce_strings(&strings, 1);
  take(&strings);
  run("same(t.other, {'a', 'b', '', 'cd', 'a'})");
  produce_views(&views, 1);
  take(&views);
  run("same(t.other, {'a', 'thirteen byte', '', '', ''})");
  close_state();
}

TEST(a_refused_batch_stays_the_callers) {
  Producer p;
  produce_strings(&p, 9);
  refuse(&p, "'other': the offsets");
  produce_views(&p, 2);
  refuse(&p, "'other': the string in row 2");
  produce(&p, "g", 2);
  refuse(&p, "'other': a buffer is NULL");
  produce(&p, "u", 2);
  refuse(&p, "too few");
  produce(&p, "n", 0);
  p.columns[0].null_count = 2;
  refuse(&p, "'n': the array counts 2 nulls");
  produce(&p, "n", 0);
  p.batch.array.null_count = 1;
  refuse(&p, "no validity bitmap");
  produce(&p, "n", 0);
  p.batch.array.offset = 1;
  refuse(&p, "'n': it is shorter");
  produce(&p, "n", 0);
  p.batch.device_type = ARROW_DEVICE_ROCM;
  refuse(&p, "neither the CPU nor a CUDA GPU");
  REFUSED(gpulua_from_arrow_device(L, &p.schema, &p.batch), "was released");
  REFUSED(gpulua_from_arrow(L, &p.schema, NULL), "NULL");
}

TEST(what_goes_out_never_changes_and_may_be_taken_apart) {
  struct ArrowSchema schema;
  struct ArrowDeviceArray out;
  give("t = gpu.table {'n', 's', n = gpu.array({7, 8}, 'i32'), s = {'ab', 'c'}} return t", &schema, &out);
  run("t.n[1] = 0 t.n:assign(t.n + 1) t.s[1] = 'new' gpu.sync()");
  close_state();
  assert_int_equal(element(out.array.children[0]->buffers[1], 0), 7);
  struct ArrowArray text = *out.array.children[1];
  struct ArrowSchema type = *schema.children[1];
  out.array.children[1]->release = NULL;
  schema.children[1]->release = NULL;
  out.array.release(&out.array);
  schema.release(&schema);
  assert_true(!out.array.release && !schema.release);
  assert_string_equal(type.name, "s");
  assert_string_equal(type.dictionary->format, "u");
  assert_int_equal(element(text.buffers[1], 0), 0);
  assert_int_equal(element(text.dictionary->buffers[1], 2), 3);
  text.release(&text);
  type.release(&type);
}

TEST(a_refused_table_leaves_nothing_to_release) {
  struct ArrowSchema schema;
  struct ArrowArray array;
  run("return {a = {'fine'}, b = {'\\255'}}");
  REFUSED(gpulua_to_arrow(L, 1, &schema, &array), "'b'");
  assert_true(!schema.release && !array.release && lua_gettop(L) == 1);
  REFUSED(gpulua_to_arrow(L, 2, &schema, &array), "no index 2");
  lua_pushinteger(L, 1);
  REFUSED(gpulua_to_arrow(L, 2, &schema, &array), "a table of columns");
}

MAIN_ON_EACH_DEVICE(HOST_TEST(a_batch_lasts_as_long_as_what_needs_it), HOST_TEST(the_producers_event_is_awaited),
                    HOST_TEST(strings_are_read_where_they_lie), HOST_TEST(a_refused_batch_stays_the_callers),
                    HOST_TEST(what_goes_out_never_changes_and_may_be_taken_apart),
                    HOST_TEST(a_refused_table_leaves_nothing_to_release))
