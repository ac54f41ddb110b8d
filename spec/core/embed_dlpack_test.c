// DLPack tensors, in and out. spec/embed/dlpack_spec.lua exchanges them with other libraries.
#include "embed/dlpack_versions.h"
#include "embed_host.h"

static void count_plain(DLManagedTensor *tensor) { count_call(tensor->manager_ctx); }
static void count_versioned(VersionedTensor *tensor) { count_call(tensor->manager_ctx); }

static DLTensor tensor_of(void *data, int ndim, int64_t *shape, int64_t *strides) {
  return (DLTensor){data, {device == GPULUA_CPU ? kDLCPU : kDLCUDA, 0}, ndim, {kDLInt, 32, 1}, shape, strides, 0};
}

static void check_elements(DLTensor given, const char *script) {
  int calls = 0;
  gpulua_array *array;
  DLManagedTensor tensor = {given, &calls, count_plain};
  OK(gpulua_from_dlpack(stream, &tensor, &array));
  set_global("x", array);
  gpulua_drop(array);
  run(script);
  run("x:free(); collectgarbage()");
  assert_int_equal(calls, 1);
}

TEST(tensors_come_in_with_their_shapes_and_strides) {
  int32_t *memory = counting(12);
  check_elements(tensor_of(memory, 2, (int64_t[]){2, 2}, NULL),
                 "same(x, {1, 2, 3, 4}); same(gpu.array(x.shape), {2, 2})");
  check_elements(tensor_of(memory, 2, (int64_t[]){2, 3}, (int64_t[]){1, 2}), "same(x, {1, 3, 5, 2, 4, 6})");
  check_elements(tensor_of(memory + 4, 2, (int64_t[]){2, 2}, (int64_t[]){-4, 1}),
                 "local y <close> = x:scan{axis = 1}; same(y, {5, 6, 6, 8})");
  check_elements(tensor_of(memory, 3, (int64_t[]){2, 1, 2}, (int64_t[]){6, 99, 3}), "same(x, {1, 4, 7, 10})");
  check_elements(tensor_of(memory, 0, NULL, NULL), "same(x, {1}); assert(#x.shape == 0)");
  check_elements(tensor_of(NULL, 2, (int64_t[]){0, 5}, (int64_t[]){0, 0}), "same(x, {}); assert(x.shape[2] == 5)");
  DLTensor backwards = tensor_of(memory, 1, (int64_t[]){3}, (int64_t[]){-1});
  backwards.byte_offset = 2 * sizeof *memory;
  check_elements(backwards, "same(x, {3, 2, 1})");
  deallocate(memory);
}

TEST(a_tensor_that_repeats_elements_is_read_only) {
  int32_t *memory = counting(4);
#define READS(elements) "same(x, " elements "); assert(x[#x] == x:max() and not pcall(x.assign, x, 0))"
  check_elements(tensor_of(memory, 2, (int64_t[]){2, 3}, (int64_t[]){0, 1}), READS("{1, 2, 3, 1, 2, 3}"));
  check_elements(tensor_of(memory, 2, (int64_t[]){3, 2}, (int64_t[]){1, 1}), READS("{1, 2, 2, 3, 3, 4}"));
  check_elements(tensor_of(memory, 1, (int64_t[]){3}, (int64_t[]){0}), READS("{1, 1, 1}"));
  deallocate(memory);
}

TEST(a_view_of_halves_goes_out_with_its_strides) {
  run("x = gpu.range(1, 12):cast 'bf16':reshape {3, 4}; view = x:slice(2, 4, 2, {axis = 2}):transpose()");
  gpulua_array *array = get_global("view");
  DLManagedTensor *tensor;
  OK(gpulua_to_dlpack(stream, array, &tensor));
  gpulua_drop(array);
  const DLTensor *t = &tensor->dl_tensor;
  assert_true(t->ndim == 2 && t->dtype.code == kDLBfloat && t->dtype.bits == 16);
  assert_memory_equal(t->shape, ((int64_t[]){2, 3}), 2 * sizeof(int64_t));
  assert_memory_equal(t->strides, ((int64_t[]){2, 4}), 2 * sizeof(int64_t));
  OK(gpulua_from_dlpack(stream, tensor, &array));
  set_global("back", array);
  gpulua_drop(array);
  run("assert(back.dtype == 'bf16'); same(back:cast 'i32', {2, 6, 10, 4, 8, 12}); back[4] = 0.5; assert(x[4] == 0.5)");
}

TEST(unsupported_tensors_stay_the_callers) {
  int32_t *memory = counting(6);
  int calls = 0;
  gpulua_array *array;
  DLManagedTensor good = {tensor_of(memory, 2, (int64_t[]){2, 3}, NULL), &calls, count_plain}, bad;
#define REFUSED_WITH(change, fragment) \
  bad = good, bad.dl_tensor.change;    \
  REFUSED(gpulua_from_dlpack(stream, &bad, &array), fragment)
  REFUSED_WITH(dtype = ((DLDataType){kDLFloat, 8, 1}), "no type");
  REFUSED_WITH(dtype.code = kDLComplex, "no type");
  REFUSED_WITH(dtype.lanes = 4, "no type");
  REFUSED_WITH(device.device_type = kDLROCM, "neither");
  REFUSED_WITH(strides = ((int64_t[]){INT64_MIN, 1}), "span");
  REFUSED_WITH(shape = ((int64_t[]){INT64_MAX, 4}), "limit");
  REFUSED_WITH(shape = ((int64_t[]){-2, -3}), "negative");
  REFUSED_WITH(shape = NULL, "NULL");
  REFUSED_WITH(ndim = -1, "dimensions");
  REFUSED_WITH(ndim = 65, "dimensions");
  REFUSED_WITH(data = NULL, "NULL");
  REFUSED_WITH(byte_offset = 1, "aligned");
  VersionedTensor future = {{2, 0}, &calls, count_versioned, 0, good.dl_tensor};
  REFUSED(gpulua_from_dlpack_versioned(stream, &future, &array), "DLPack 2");
  REFUSED(gpulua_from_dlpack(stream, NULL, &array), "NULL");
  REFUSED(gpulua_from_dlpack_versioned(stream, NULL, &array), "NULL");
  REFUSED(gpulua_to_dlpack(stream, NULL, &(DLManagedTensor *){0}), "NULL");
  assert_int_equal(calls, 0);
  deallocate(memory);
}

TEST(a_read_only_tensor_stays_so) {
  int32_t *memory = counting(3);
  int calls = 0;
  gpulua_array *array;
  DLTensor elements = tensor_of(memory, 1, (int64_t[]){3}, NULL);
  VersionedTensor in = {{1, 1}, &calls, count_versioned, DLPACK_FLAG_BITMASK_READ_ONLY, elements}, *out;
  OK(gpulua_from_dlpack_versioned(stream, &in, &array));
  set_global("x", array);
  run_failing("x:assign(0)", "read-only");
  REFUSED(gpulua_to_dlpack(stream, array, &(DLManagedTensor *){0}), "read-only");
  OK(gpulua_to_dlpack_versioned(stream, array, &out));
  gpulua_drop(array);
  close_state();
  assert_true(out->flags == DLPACK_FLAG_BITMASK_READ_ONLY && out->dl_tensor.data == memory && calls == 0);
  out->deleter(out);
  assert_int_equal(calls, 1);
  deallocate(memory);
}

TEST(a_result_goes_out_and_comes_back) {
  run("x = gpu.array{true, false, false}; view = x:reverse()");
  gpulua_array *array = get_global("view");
  DLManagedTensor *tensor;
  OK(gpulua_to_dlpack(stream, array, &tensor));
  gpulua_drop(array);
  const DLTensor *t = &tensor->dl_tensor;
  assert_true(t->ndim == 1 && t->shape[0] == 3 && t->strides[0] == -1 && t->dtype.code == 6 && t->dtype.bits == 8);
  OK(gpulua_from_dlpack(stream, tensor, &array));
  set_global("back", array);
  gpulua_drop(array);
  run("assert(back[3] and not x[3]); back[1] = true; assert(x[3])");
}

TEST(a_deleted_tensors_block_waits_for_the_consumers_work) {
  run("x = gpu.array({1, 2, 3}, 'i32')");
  gpulua_array *array = get_global("x");
  DLManagedTensor *tensor;
  OK(gpulua_to_dlpack(stream, array, &tensor));
  gpulua_drop(array);
  run("x:free()");
  delay_stream();
  queue_fill(tensor->dl_tensor.data, 0, 3 * sizeof(int32_t));
  tensor->deleter(tensor);
  run("y = gpu.array({4, 5, 6}, 'i32')");
  sync_stream();
  run("same(y, {4, 5, 6})");
}

MAIN_ON_EACH_DEVICE(HOST_TEST(tensors_come_in_with_their_shapes_and_strides),
                    HOST_TEST(a_tensor_that_repeats_elements_is_read_only),
                    HOST_TEST(a_view_of_halves_goes_out_with_its_strides),
                    HOST_TEST(unsupported_tensors_stay_the_callers), HOST_TEST(a_read_only_tensor_stays_so),
                    HOST_TEST(a_result_goes_out_and_comes_back),
                    HOST_TEST(a_deleted_tensors_block_waits_for_the_consumers_work))
