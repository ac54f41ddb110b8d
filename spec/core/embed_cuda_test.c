// A host's CUDA streams, contexts and pointers.
#include <dlfcn.h>
#include <semaphore.h>

#include "embed/dlpack_versions.h"
#include "embed_host.h"

// The emulator's fibres switch stacks behind a sanitizer's back.
#if SANITIZED
#define RUNS_KERNELS() skip()
#else
#define RUNS_KERNELS() (void)0
#endif

static bool is_emulated(void) { return dlsym(RTLD_DEFAULT, "emulator_count_objects"); }

static uint64_t identity_of(CUstream handle) {
  uint64_t identity;
  OK(gpulua_stream_identity(handle, GPULUA_CURRENT_DEVICE, &identity));
  return identity;
}

static uint64_t scripts_identity(void) {
  run("return gpu.stream().id");
  uint64_t identity = (uint64_t)lua_tointeger(L, -1);
  lua_pop(L, 1);
  return identity;
}

static void wait_at(void *gate) {
  while (sem_wait(gate)) continue;
}

// After the first turn, which compiles, the stream stands at a gate: any wait for it would never end.
static void take_turns_on(CUstream handle) {
  RUNS_KERNELS();
  enum { LENGTH = 1000, TURNS = 4 };
  int32_t *memory = counting(LENGTH);
  uint64_t own = scripts_identity();
  sem_t gate;
  OK(sem_init(&gate, 0, 0));
  OK(gpulua_attach_stream(handle, device));
  assert_int_equal(scripts_identity(), identity_of(handle));
  lend("x", describe(memory, LENGTH), NULL, NULL);
  gpulua_array *x = get_global("x");
  for (int turn = 1; turn <= TURNS; turn++) {
    OK(gpulua_acquire(handle, x, GPULUA_READ_WRITE, NULL));
    OK(cuMemsetD8Async((CUdeviceptr)memory, 0, sizeof *memory, handle));
    OK(gpulua_release(handle, x));
    run("x:map(function(v) return v + 1 end, {out = x}):scan('max', {out = x})");
    if (turn == 1) OK(cuLaunchHostFunc(handle, wait_at, &gate));
  }
  OK(gpulua_detach_stream(device));
  assert_int_equal(scripts_identity(), own);
  sem_post(&gate);
  run("assert(x[1] == 1 and x[2] == 6 and x[1000] == 1004)");
  gpulua_drop(x);
  close_state();
  deallocate(memory);
}

TEST(turns_on_the_hosts_stream_never_wait) { take_turns_on(stream); }
TEST(turns_on_the_legacy_stream_never_wait) { take_turns_on(NULL); }
TEST(turns_on_the_per_thread_stream_never_wait) { take_turns_on(CU_STREAM_PER_THREAD); }

// Lets the next kernel start, and only a millisecond later adds 1 to its thread's element.
static const char late_kernel[] = ".version 7.8\n.target sm_90\n.address_size 64\n"
                                  ".visible .entry late(.param .u64 memory) {\n"
                                  "  .reg .pred p; .reg .u32 r<2>; .reg .u64 a<4>;\n"
                                  "  griddepcontrol.wait; griddepcontrol.launch_dependents;\n"
                                  "  mov.u64 a0, %globaltimer; add.u64 a0, a0, 1000000;\n"
                                  "spin: mov.u64 a1, %globaltimer; setp.lt.u64 p, a1, a0; @p bra spin;\n"
                                  "  ld.param.u64 a2, [memory]; mov.u32 r0, %tid.x; mad.wide.u32 a3, r0, 4, a2;\n"
                                  "  ld.volatile.u32 r1, [a3]; add.u32 r1, r1, 1; st.u32 [a3], r1; ret;\n"
                                  "}\n";

TEST(kernels_that_start_early_still_see_each_others_results) {
  enum { LENGTH = 256, TURNS = 10 };
  int major;
  OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  if (is_emulated() || major < 9) skip();
  CUmodule module;
  CUfunction late;
  OK(cuModuleLoadData(&module, late_kernel));
  OK(cuModuleGetFunction(&late, module, "late"));
  int32_t *memory = counting(LENGTH);
  OK(gpulua_attach_stream(stream, device));
  lend("x", describe(memory, LENGTH), NULL, NULL);
  gpulua_array *x = get_global("x");
  CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                             .value.programmaticStreamSerializationAllowed = 1};
  for (unsigned turn = 0; turn < TURNS; turn++) {
    CUlaunchConfig config = {1, 1, 1, LENGTH, 1, 1, 0, stream, &early, turn / 2 % 2};
    OK(gpulua_acquire(stream, x, GPULUA_READ_WRITE, NULL));
    OK(cuLaunchKernelEx(&config, late, (void *[]){(void *)&memory}, NULL));
    OK(gpulua_release(stream, x));
    run(turn % 2 ? "x:assign(x + x)" : "(x + x):scan('max', {out = x})");
  }
  OK(gpulua_detach_stream(device));
  run("for i, value in ipairs(x:totable()) do assert(value == 1024 * i + 2046, value) end");
  gpulua_drop(x);
  close_state();
  deallocate(memory);
  OK(cuModuleUnload(module));
}

TEST(a_detached_stream_may_be_destroyed_with_work_queued) {
  CUstream brief = new_stream();
  uint64_t identity = identity_of(brief);
  int32_t *memory = counting(3);
  lend("x", describe(memory, 3), NULL, NULL);
  OK(gpulua_attach_stream(brief, device));
  REFUSED(gpulua_attach_stream(stream, device), "already");
  run("s = gpu.stream(); assert(x[1] == 1)");
  run_failing("gpu.spawn(function() s:sync() end):join()", "not attached");
  OK(cuLaunchHostFunc(brief, pause_briefly, NULL));
  run("x[2] = 7");
  OK(gpulua_detach_stream(device));
  REFUSED(gpulua_detach_stream(device), "no stream attached");
  OK(cuStreamDestroy(brief));

  CUstream next = new_stream();
  assert_int_not_equal(identity_of(next), identity);
  run("same(x, {1, 7, 3})");
  run_failing("s:sync()", "not attached");
  run_failing("s:idle()", "not attached");
  run_failing("gpu.stream():wait(s)", "not attached");
  run_failing("local _ <close> = gpu.use(s); gpu.array{1}", "not attached");
  OK(cuStreamDestroy(next));
  close_state();
  deallocate(memory);
}

// It ends with the stream attached and its work queued.
static void *write_on_own_default_stream(void *identity) {
  OK(cuCtxSetCurrent(primary));
  OK(gpulua_attach_stream(CU_STREAM_PER_THREAD, device));
  *(uint64_t *)identity = identity_of(CU_STREAM_PER_THREAD);
  OK(cuLaunchHostFunc(CU_STREAM_PER_THREAD, pause_briefly, NULL));
  OK(luaL_dostring(L, "x[1] = x[1] * 10"));
  return NULL;
}

TEST(the_per_thread_handle_is_another_stream_on_each_thread) {
  int32_t *memory = counting(2);
  uint64_t identities[2];
  lend("x", describe(memory, 2), NULL, NULL);
  for (int k = 0; k < 2; k++) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, write_on_own_default_stream, &identities[k]));
    pthread_join(thread, NULL);
  }
  assert_int_not_equal(identities[0], identities[1]);
  run("same(x, {100, 2})");
  close_state();
  deallocate(memory);
}

TEST(a_capturing_stream_is_refused_and_its_capture_survives) {
  int32_t *memory = counting(4);
  gpulua_memory other = describe(memory + 2, 2);
  gpulua_array *refused;
  lend("x", describe(memory, 2), NULL, NULL);
  gpulua_array *x = get_global("x");
  CUgraph graph;
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  REFUSED(gpulua_attach_stream(stream, device), "capturing");
  REFUSED(gpulua_wrap(stream, &other, NULL, NULL, &refused), "capturing");
  REFUSED(gpulua_acquire(stream, x, GPULUA_READ, NULL), "capturing");
  REFUSED(gpulua_release(stream, x), "capturing");
  REFUSED(gpulua_to_dlpack(stream, x, &(struct DLManagedTensor *){0}), "capturing");
  REFUSED(gpulua_stream_identity(stream, device, &(uint64_t){0}), "capturing");
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphDestroy(graph));

  OK(gpulua_attach_stream(stream, device));
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  run_failing("x:assign(0)", "capturing");
  run_failing("gpu.sync()", "capturing");
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphDestroy(graph));
  run("same(x, {1, 2})");
  OK(gpulua_detach_stream(device));
  gpulua_drop(x);
  close_state();
  deallocate(memory);
}

TEST(replays_and_their_parameters_never_wait) {
  RUNS_KERNELS();
  sem_t gate;
  OK(sem_init(&gate, 0, 0));
  OK(gpulua_attach_stream(stream, device));
  run("x, step, map = gpu.array {1, 2, 3}, gpu.full({}, 0), gpu.array {3, 2, 1}"
      "frame = gpu.record(function() x:assign(x:gather(map) + step) end) frame() gpu.sync()");
  OK(cuLaunchHostFunc(stream, wait_at, &gate));
  run("for turn = 1, 3 do step[1] = turn; frame() end");
  sem_post(&gate);
  run("same(x, {7, 8, 9})");
  gpulua_array *x = get_global("x");
  OK(gpulua_acquire(stream, x, GPULUA_READ, NULL));
  run_failing("frame()", "the host has acquired");
  OK(gpulua_release(stream, x));
  gpulua_drop(x);
  OK(gpulua_detach_stream(device));
}

static void launch_around(CUgraphExec graph, gpulua_array *array) {
  OK(gpulua_acquire(stream, array, GPULUA_READ_WRITE, NULL));
  OK(cuGraphLaunch(graph, stream));
  OK(gpulua_release(stream, array));
}

TEST(the_collector_and_tasks_do_not_spoil_the_hosts_capture) {
  RUNS_KERNELS();
  CUgraph graph;
  OK(gpulua_attach_stream(stream, device));
  run("local x = gpu.array{1, 2}; old = gpu.record(function() x:scan{out = x} end); old()");
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  run("old = nil; collectgarbage()");
  run("assert(gpu.spawn(function() return require 'gpulua'.range(1, 3000):scan():eval():max() end):join() == 4501500)");
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphDestroy(graph));
  OK(gpulua_detach_stream(device));
}

TEST(a_frame_joins_the_hosts_capture) {
  RUNS_KERNELS();
  int32_t *memory = counting(3);
  CUgraph graph;
  CUgraphExec executable;
  OK(gpulua_attach_stream(stream, device));
  lend("x", describe(memory, 3), NULL, NULL);
  run("before, table_ = x + 0, gpu.range(1, 12, 'i32') * 2;"
      "frame = gpu.record(function() table_:gather(x:scan() + 1, {out = x}) end)");
  gpulua_array *x = get_global("x");
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(cuMemsetD8Async((CUdeviceptr)memory, 0, sizeof *memory, stream));
  run("frame()");
  run_failing("x:assign(0)", "capturing");
  run_failing("gpu.record(function() x:assign(0) end)", "capturing");
  run_failing("frame:free()", "capturing");
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  run("frame = nil; collectgarbage(); same(x, {1, 2, 3})");
  launch_around(executable, x);
  run("same(x, {2, 6, 12}) same(before, {1, 2, 3})");
  launch_around(executable, x);
  run_failing("gpu.sync()", "index 19 at position 3");
  run("same(x, {0, 6, 12})");
  OK(cuGraphExecDestroy(executable));
  OK(cuGraphDestroy(graph));
  OK(gpulua_detach_stream(device));
  gpulua_drop(x);
  close_state();
  deallocate(memory);
}

// The emulator has a second device instead of contexts of the host's own.
static CUcontext foreign_context(void) {
  CUcontext context;
  CUresult (*create)(CUcontext *, unsigned, CUdevice) = (__typeof__(create))dlsym(RTLD_DEFAULT, "cuCtxCreate_v2");
  OK(create ? create(&context, 0, device) : cuDevicePrimaryCtxRetain(&context, 1));
  // Creating a context pushes it, and setting none pops only one.
  if (create) OK(cuCtxSetCurrent(NULL));
  OK(cuCtxSetCurrent(context));
  return context;
}

TEST(memory_and_streams_of_another_place_are_refused) {
  int32_t on_host[4], *on_gpu = counting(4), *pinned;
  gpulua_array *array;
  OK(cuMemHostAlloc((void **)&pinned, sizeof on_host, 0));
  (void)foreign_context();
  gpulua_memory host = describe(on_host, 4), locked = describe(pinned, 4), foreign = describe(allocate(16), 4);
  CUstream foreign_stream = new_stream();
  OK(cuCtxSetCurrent(primary));
  gpulua_memory good = describe(on_gpu, 4), too_long = describe(on_gpu, INT64_C(1) << 45), as_cpu = good;
  as_cpu.device = GPULUA_CPU;
  REFUSED(gpulua_wrap(stream, &host, NULL, NULL, &array), "not on cuda:0");
  REFUSED(gpulua_wrap(stream, &locked, NULL, NULL, &array), "not on cuda:0");
  REFUSED(gpulua_wrap(stream, &too_long, NULL, NULL, &array), "not on cuda:0");
  REFUSED(gpulua_wrap(stream, &foreign, NULL, NULL, &array), "cuda:0");
  REFUSED(gpulua_wrap(stream, &as_cpu, NULL, NULL, &array), "not on cpu");
  REFUSED(gpulua_wrap(foreign_stream, &good, NULL, NULL, &array), "primary context");
  REFUSED(gpulua_attach_stream(foreign_stream, device), "primary context");
  REFUSED((gpulua_attach_stream)(NULL, device), "two meanings");
  REFUSED(gpulua_attach_stream(stream, GPULUA_CPU), "CPU");
  REFUSED(gpulua_stream_identity(stream, device, NULL), "NULL");
  OK(cuCtxSetCurrent(NULL));
  gpulua_status without_context = gpulua_wrap(stream, &as_cpu, NULL, NULL, &array);
  OK(cuCtxSetCurrent(primary));
  REFUSED(without_context, "not on cpu");
  deallocate(on_gpu);
}

TEST(a_stack_of_contexts_is_left_as_it_was) {
  CUcontext foreign = foreign_context(), popped;
  OK(cuCtxSetCurrent(primary));
  OK(cuCtxPushCurrent(foreign));
  run("same(gpu.array {1, 2, 3}, {1, 2, 3})");
  OK(cuCtxPopCurrent(&popped));
  assert_ptr_equal(popped, foreign);
  OK(cuCtxPopCurrent(&popped));
  assert_ptr_equal(popped, primary);
  run("same(gpu.array {1, 2, 3}, {1, 2, 3})");
  assert_int_equal(cuCtxPopCurrent(&popped), CUDA_ERROR_INVALID_CONTEXT);
  OK(cuCtxSetCurrent(primary));
}

TEST(pinned_memory_is_read_before_a_move_returns) {
  int32_t *pinned;
  OK(cuMemHostAlloc((void **)&pinned, sizeof *pinned, 0));
  *pinned = 5;
  gpulua_memory description = describe(pinned, 1);
  description.device = GPULUA_CPU;
  lend("x", description, NULL, NULL);
  OK(gpulua_attach_stream(stream, device));
  delay_stream();
  run("y = x:to 'cuda:0'; x[1] = 6; same(y, {5})");
  OK(gpulua_detach_stream(device));
}

TEST(managed_memory_is_on_one_device_at_a_time) {
  int32_t *memory;
  gpulua_array *refused;
  OK(cuMemAllocManaged((CUdeviceptr *)&memory, sizeof *memory, CU_MEM_ATTACH_GLOBAL));
  *memory = 5;
  gpulua_memory on_gpu = describe(memory, 1), on_cpu = on_gpu;
  on_cpu.device = GPULUA_CPU;
  lend("x", on_gpu, NULL, NULL);
  REFUSED(gpulua_wrap(stream, &on_cpu, NULL, NULL, &refused), "on cuda:0");
  run("x[1] = x[1] + 1; x:free()");
  lend("x", on_cpu, NULL, NULL);
  run("assert(x.device == 'cpu' and x[1] == 6); x:free()");
  deallocate(memory);
}

TEST(managed_memory_is_not_for_the_cpu_where_it_would_crash) {
  CUcontext other;
  int32_t *memory;
  gpulua_array *refused;
  int is_concurrent = 1;
  if (cuDeviceGetAttribute(&is_concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1) || is_concurrent) skip();
  OK(cuDevicePrimaryCtxRetain(&other, 1));
  OK(cuCtxPushCurrent(other));
  OK(cuMemAllocManaged((CUdeviceptr *)&memory, sizeof *memory, CU_MEM_ATTACH_GLOBAL));
  gpulua_memory on_cpu = describe(memory, 1);
  on_cpu.device = GPULUA_CPU;
  REFUSED(gpulua_wrap(stream, &on_cpu, NULL, NULL, &refused), "wrap it for the GPU");
  deallocate(memory);
  OK(cuCtxPopCurrent(NULL));
}

static void expect_context(CUcontext expected) {
  CUcontext current;
  OK(cuCtxGetCurrent(&current));
  assert_ptr_equal(current, expected);
}

static void lend_managed(CUstream on, void *memory, const char *script) {
  gpulua_array *array;
  DLManagedTensor tensor = {.dl_tensor = {memory, {kDLCUDAManaged, 0}, 0, {kDLInt, 32, 1}, NULL, NULL, 0}};
  OK(gpulua_from_dlpack(on, &tensor, &array));
  set_global("x", array);
  gpulua_drop(array);
  run(script);
  run("assert(x[1] == 5); x:free()");
}

TEST(a_managed_tensor_goes_to_the_gpu_of_its_stream) {
  CUcontext other;
  int32_t *memory;
  if (cuDevicePrimaryCtxRetain(&other, 1)) skip();
  OK(cuMemAllocManaged((CUdeviceptr *)&memory, sizeof *memory, CU_MEM_ATTACH_GLOBAL));
  *memory = 5;
  OK(cuCtxPushCurrent(other));
  CUstream second = new_stream();
  lend_managed(stream, memory, "assert(x.device == 'cuda:0')");
  lend_managed(CU_STREAM_LEGACY, memory, "assert(x.device == 'cuda:1')");
  expect_context(other);
  OK(cuCtxPopCurrent(NULL));
  lend_managed(second, memory, "assert(x.device == 'cuda:1')");
  expect_context(primary);
  OK(cuStreamDestroy(second));
  deallocate(memory);
}

TEST(the_current_context_stays_as_it_was) {
  RUNS_KERNELS();
  int32_t *memory = counting(3);
  CUcontext contexts[] = {NULL, foreign_context(), primary};
  for (int k = 0; k < 3; k++) {
    OK(cuCtxSetCurrent(contexts[k]));
    expect_context(contexts[k]);
    lend("x", describe(memory, 3), NULL, NULL);
    expect_context(contexts[k]);
    OK(gpulua_attach_stream(stream, device));
    run("x:assign(x + x)");
    OK(gpulua_detach_stream(device));
    expect_context(contexts[k]);
    gpulua_array *x = get_global("x");
    OK(gpulua_acquire(stream, x, GPULUA_READ, NULL));
    OK(gpulua_release(stream, x));
    run("x:free()");
    gpulua_drop(x);
    expect_context(contexts[k]);
  }
  assert_int_equal(element(memory, 2), 24);
  deallocate(memory);
}

int main(void) {
  const struct CMUnitTest tests[] = {HOST_TEST(turns_on_the_hosts_stream_never_wait),
                                     HOST_TEST(turns_on_the_legacy_stream_never_wait),
                                     HOST_TEST(turns_on_the_per_thread_stream_never_wait),
                                     HOST_TEST(kernels_that_start_early_still_see_each_others_results),
                                     HOST_TEST(a_detached_stream_may_be_destroyed_with_work_queued),
                                     HOST_TEST(the_per_thread_handle_is_another_stream_on_each_thread),
                                     HOST_TEST(a_capturing_stream_is_refused_and_its_capture_survives),
                                     HOST_TEST(replays_and_their_parameters_never_wait),
                                     HOST_TEST(the_collector_and_tasks_do_not_spoil_the_hosts_capture),
                                     HOST_TEST(a_frame_joins_the_hosts_capture),
                                     HOST_TEST(a_stack_of_contexts_is_left_as_it_was),
                                     HOST_TEST(pinned_memory_is_read_before_a_move_returns),
                                     HOST_TEST(managed_memory_is_on_one_device_at_a_time),
                                     HOST_TEST(managed_memory_is_not_for_the_cpu_where_it_would_crash),
                                     HOST_TEST(a_managed_tensor_goes_to_the_gpu_of_its_stream),
                                     HOST_TEST(the_current_context_stays_as_it_was),
                                     HOST_TEST(memory_and_streams_of_another_place_are_refused)};
  start_gpu();
  return cmocka_run_group_tests(tests, NULL, NULL);
}
