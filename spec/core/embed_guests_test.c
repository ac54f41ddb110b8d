// Scripts that a host does not trust: budgets, confinement and interrupts. And the host's allocator.
#include <dlfcn.h>
#include <malloc.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "embed_host.h"

#define OPTIONS(...) (&(gpulua_open_options){sizeof(gpulua_open_options), __VA_ARGS__})

#define MIB ((size_t)1 << 20)

static const char helpers[] =
    "MIB = 1 << 20\n"
    "function take(mib) return gpu.frombytes(('\\0'):rep(1024):rep(mib * 1024 // 1), 'u8') end\n"
    "function fails(fragment, f, ...)\n"
    "  local ok, message = pcall(f, ...)\n"
    "  assert(not ok and message:find(fragment, 1, true), tostring(message))\n"
    "end";

static void reopen(const gpulua_open_options *options) {
  close_state();
  open_state(options);
  run(helpers);
}

// ---- Budgets ----

TEST(a_budget_limits_arrays_and_collects_first) {
  reopen(OPTIONS(.limit_bytes = 4 * MIB));
  run("collectgarbage 'stop'; for _ = 1, 4 do take(3) end\n"
      "local kept = take(3); fails('limit_bytes', take, 2); kept:free(); take(2)");
}

TEST(a_budget_limits_what_is_kept_on_the_host) {
  reopen(OPTIONS(.limit_bytes = 2 * MIB));
  run("local long, texts = ('x'):rep(512):rep(512), {}\n"
      "for i = 1, 12 do texts[i] = long .. i end\n"
      "fails('limit_bytes', gpu.array, texts)\n"
      "fails('limit_bytes', function() local t = gpu.array{'a'}; for _, s in ipairs(texts) do t[1] = s end end)\n"
      "fails('limit_bytes', function() local c = gpu.channel(); for _, s in ipairs(texts) do c:send(s) end end)\n"
      "fails('limit_bytes', function() local t = {}; for i = 1, 5000 do t[i] = gpu.range(1, i) end end)\n"
      "fails('not enough memory', function() gpu.spawn(function() return #('x'):rep(1024):rep(3072) end):join() end)\n"
      "fails('limit_bytes', gpu.record, function() local x = gpu.zeros(2); for _ = 1, 1000 do x:scan{out = x} end "
      "end)\n"
      "local x, frames = gpu.zeros(2), {}\n"
      "fails('limit_bytes', function() for i = 1, 16 do frames[i] = gpu.record(function() x[1] = i end) end end)\n"
      "frames = nil\n"
      "local failed = {}\n"
      "while #failed < 12 and pcall(function() failed[#failed + 1] = gpu.spawn(error, long) end) do\n"
      "  pcall(failed[#failed].join, failed[#failed])\n"
      "end\n"
      "fails('limit_bytes', take, 1.5); failed = nil\n"
      "take(1.9)");
}

static int push_malloc_bytes(lua_State *caller) {
  struct mallinfo2 heap = mallinfo2();
  lua_pushinteger(caller, (lua_Integer)heap.uordblks + (lua_Integer)heap.hblkhd);
  return 1;
}

// By malloc's own count, less Lua's heap. A channel that holds itself must not keep `x` when the state closes.
TEST(whatever_a_script_hoards_stays_near_its_budget) {
  static const char *const hoards[] = {
      "return gpu.channel()",
      "local c = gpu.channel(); c:send(c, x)",
      "return gpu.groups(gpu.zeros(0))",
      "return gpu.groups{x, x, x, x, x, x, x, x}",
      "return gpu.record(function() end)",
      "return gpu.record(function() x:gather(x, {out = x}) end)",
      "local task = gpu.spawn(function() end); task:join(); return task",
      "return gpu.array{'a'}",
      "return gpu.array{1}",
      "local y = gpu.array{1}; y[1] = y:gather(y)[1]; return y",
      "return x:reshape{2, 2}:transpose()",
      "local y = x; for _ = 1, 25 do y = y + i end; return y",
      "local y = x; for _ = 1, 25 do y = y:reverse():copy() end; return y",
      "return x:map(load('return function(v) ' .. ('v = v * 3 + ' .. i .. ';'):rep(50) .. 'return v end')())",
      "local y = gpu.range(1, 1 << 30); local _ = y[1]; return y",
  };
  if (device != GPULUA_CPU) skip();
  for (size_t k = 0; k < sizeof hoards / sizeof *hoards; k++) {
    reopen(OPTIONS(.limit_bytes = MIB, .confined = 1));
    lua_register(L, "malloc_bytes", push_malloc_bytes);
    lua_pushstring(L, hoards[k]);
    lua_setglobal(L, "hoard");
    run("x = gpu.array{1, 2, 3, 4}\n"
        "local make, kept = load('local i = ...;' .. hoard), {}\n"
        "local function taken() collectgarbage(); return malloc_bytes() - 1024 * collectgarbage 'count' end\n"
        "local before = taken()\n"
        "local ok, message = pcall(function() for i = 1, 20000 do kept[i] = make(i) end end)\n"
        "assert(not ok and message:find 'memory' and taken() - before < 2 * MIB, hoard)");
  }
}

TEST(the_compilers_cache_leaves_most_of_a_budget_free) {
  if (device != GPULUA_CPU) skip();
  reopen(OPTIONS(.limit_bytes = MIB));
  run("local x = gpu.array{1, 2}\n"
      "for i = 1, 200 do x:map(load('return function(v) ' .. ('v = v * 3 + ' .. i .. ';'):rep(100) .. 'return v "
      "end')()) end\n"
      "take(0.75)");
}

TEST(a_recording_collects_garbage_for_its_steps) {
  reopen(OPTIONS(.limit_bytes = 2 * MIB));
  run("collectgarbage 'stop'; local x = gpu.zeros(1, 'i64'):eval(); take(1.75)\n"
      "gpu.record(function() for i = 1, 100 do x[1] = i end end)(); same(x, {100})");
}

TEST(memory_stays_charged_until_any_thread_frees_it) {
  reopen(OPTIONS(.limit_bytes = 8 * MIB));
  run("x = gpu.spawn(function() return require 'gpulua'.frombytes(('\\0'):rep(1024):rep(2048), 'u8') end):join()\n"
      "fails('limit_bytes', take, 7)");
  gpulua_array *array = get_global("x");
  run("x:free(); fails('limit_bytes', take, 7)");
  gpulua_drop(array);
  run("y = take(7)");
  // It also outlives the state, and costs the next nothing.
  array = get_global("y");
  reopen(OPTIONS(.limit_bytes = 2 * MIB));
  set_global("y", array);
  gpulua_drop(array);
  run("take(1); y:free(); fails('limit_bytes', take, 3)");
}

TEST(a_script_pays_for_the_old_values_that_it_keeps_from_the_host) {
  int32_t *memory = counting(MIB / 4);
  reopen(OPTIONS(.limit_bytes = 4 * MIB));
  lend("x", describe(memory, MIB / 4), NULL, NULL);
  gpulua_array *x = get_global("x");
  for (int frame = 0; frame < 12; frame++) {
    // The first eight leave only garbage.
    run(frame < 8 ? "local _ = x + 1" : "history = history or {}; history[#history + 1] = x + 1");
    OK(gpulua_acquire(stream, x, GPULUA_READ_WRITE, NULL));
    OK(gpulua_release(stream, x));
  }
  run("fails('limit_bytes', function() return x + 1 end); history = nil; take(3)");
  gpulua_drop(x);
  close_state();
  deallocate(memory);
}

TEST(max_tasks_counts_the_tasks_of_tasks) {
  reopen(OPTIONS(.max_tasks = 3));
  run("local function nest(n) return n == 1 and 1 or 1 + require 'gpulua'.spawn(nest, n - 1):join() end\n"
      "fails('max_tasks', function() gpu.spawn(nest, 4):join() end)\n"
      "assert(gpu.spawn(nest, 3):join() == 3)");
}

// ---- Confinement ----

TEST(a_confined_state_and_its_tasks_lack_what_others_would_notice) {
  REFUSED(gpulua_open(L, OPTIONS(.limit_bytes = MIB)), "already open");
  REFUSED(gpulua_open(L, OPTIONS(.interruptible = 1)), "already open");
  REFUSED(gpulua_interrupt(L), "interruptible");
  REFUSED(gpulua_clear_interrupt(L), "interruptible");
  reopen(OPTIONS(.confined = 1));
  run("function check(depth)\n"
      "  local gpu = require 'gpulua'\n"
      "  for _, name in ipairs{'load', 'writer', 'kernel', 'new_stream'} do assert(not rawget(gpu, name), name) end\n"
      "  assert(gpu.pool.stats and not gpu.pool.configure and not gpu.pool.trim)\n"
      "  fails('confines', function() gpu.new_stream() end)\n"
      "  local most = gpu.range(1, (1 << 32) - 1)\n"
      "  fails('2^32', gpu.range, 1, 1 << 32); fails('2^32', gpu.concat, most, {1}); fails('2^32', gpu.zeros, 1 << "
      "46)\n"
      "  fails('2^32', function() return most:reshape{-1, 1} * gpu.array{{1, 2}} end)\n"
      "  if depth > 0 then gpu.spawn(check, depth - 1):join() end\n"
      "end\n"
      "check(2)");
}

// ---- Interrupts ----

static sem_t begun;

static void wait_at(void *gate) {
  while (sem_wait(gate)) continue;
}

static int begin(lua_State *caller) {
  (void)caller;
  sem_post(&begun);
  return 0;
}

static void *interrupt_once_begun(void *target) {
  wait_at(&begun);
  usleep(5000);
  OK(gpulua_interrupt(target));
  return NULL;
}

static pthread_t start_watchdog(lua_State *target) {
  pthread_t watchdog;
  lua_register(target, "begin", begin);
  OK(sem_init(&begun, 0, 0));
  OK(pthread_create(&watchdog, NULL, interrupt_once_begun, target));
  return watchdog;
}

static void run_interrupted(const char *source) {
  pthread_t watchdog = start_watchdog(L);
  run_failing(source, "interrupted!");
  pthread_join(watchdog, NULL);
  run("for _ = 1, 5000 do end; same(gpu.array{1, 2}, {1, 2})");
}

TEST(an_interrupt_ends_any_script_and_leaves_the_state_usable) {
  reopen(OPTIONS(.interruptible = 1));
  run("function spin() while true do end end");
  run_interrupted("begin(); spin()");
  run_interrupted("begin(); while true do pcall(spin) end");
  run_interrupted("begin(); while true do xpcall(gpu.sync, debug.traceback) end");
  run_interrupted("begin(); coroutine.wrap(function() while true do pcall(coroutine.wrap(spin)) end end)()");
  run_interrupted("begin(); local c = gpu.channel(); while true do pcall(c.receive, c, 1000) end");
  run_interrupted("task = gpu.spawn(function() while true do pcall(spin) end end); begin(); task:join()");
  run("fails('cancelled', task.join, task); assert(gpu.spawn(function() return 1 end):join() == 1)");
  run_interrupted("local function endless(v) while v > 0 do v = v + 1 end return v end\n"
                  "gpu.array{-1.0}:map(endless):eval(); begin(); return gpu.array{1.0}:map(endless)[1]");
  run_interrupted("gpu.record(function() begin(); spin() end)");
  run_interrupted("local x = gpu.array{1.0}\n"
                  "local function endless(v) while v > 0 do v = v + 1 end return v end\n"
                  "local frame <close> = gpu.record(function() x:map(endless, {out = x}) end)\n"
                  "begin(); frame(); gpu.sync()");
  run_interrupted("local x = gpu.array{1.0}\n"
                  "local function endless(v) while v > 0 do v = v + 1 end return v end\n"
                  "kept = gpu.record(function() x:map(endless, {out = x}) end)\n"
                  "begin(); for _ = 1, 100 do kept() end; gpu.sync()");
}

TEST(an_interrupt_ends_replays_that_no_script_waits_for) {
  reopen(OPTIONS(.interruptible = 1));
  run("x = gpu.array{1.0}\n"
      "local function endless(v) while v > 0 do v = v + 1 end return v end\n"
      "frame = gpu.record(function() x:map(endless, {out = x}) end)");
  gpulua_array *x = get_global("x");
  for (int in_task = 0; in_task < 2; in_task++) {
    pthread_t watchdog = start_watchdog(L);
    run(in_task ? "local task = gpu.spawn(function(f) f() end, frame); repeat until task:status() == 'done'; begin()"
                : "frame(); begin()");
    OK(gpulua_acquire(stream, x, GPULUA_READ, NULL));
    sync_stream();
    OK(gpulua_release(stream, x));
    pthread_join(watchdog, NULL);
    OK(gpulua_clear_interrupt(L));
    run("fails('a replay was interrupted', frame); same(x, {1.0})");
  }
  gpulua_drop(x);
}

TEST(a_replays_fault_is_not_raised_in_another_state_on_its_stream) {
  reopen(NULL);
  run("x = gpu.array{5}; frame = gpu.record(function() x:gather(x, {out = x}) end); frame()");
  lua_State *first = L;
  open_state(NULL);
  run("same(gpu.array{1, 2}:scan(), {1, 3}); gpu.sync()");
  close_state();
  L = first;
  run("fails('index 5', gpu.sync)");
}

TEST(an_interrupt_waits_for_a_script_unless_it_is_cleared) {
  reopen(OPTIONS(.interruptible = 1));
  OK(gpulua_interrupt(L));
  run_failing("while true do end", "interrupted!");
  OK(gpulua_clear_interrupt(L));
  OK(gpulua_interrupt(L));
  OK(gpulua_clear_interrupt(L));
  run("for _ = 1, 5000 do end; return coroutine.create(function() while true do end end)");
  int count;
  OK(gpulua_interrupt(L));
  assert_int_equal(lua_resume(lua_tothread(L, -1), L, 0, &count), LUA_ERRRUN);
  REFUSED(gpulua_interrupt(lua_tothread(L, -1)), "main thread");
}

TEST(an_interrupt_ends_a_wait_for_the_hosts_stream) {
#if GPULUA_HAS_CUDA
  if (device == GPULUA_CPU) skip();
  sem_t gate;
  reopen(OPTIONS(.interruptible = 1));
  OK(gpulua_attach_stream(stream, device));
  run("x = gpu.array{1, 2}; x:eval(); gpu.sync()");
  OK(sem_init(&gate, 0, 0));
  OK(cuLaunchHostFunc(stream, wait_at, &gate));
  pthread_t watchdog = start_watchdog(L);
  run_failing("begin(); gpu.sync()", "interrupted!");
  pthread_join(watchdog, NULL);
  sem_post(&gate);
  run("same(x, {1, 2}); gpu.sync()");
  OK(gpulua_detach_stream(device));
#else
  skip();
#endif
}

static int lines, other_events;

static void count_lines(lua_State *caller, lua_Debug *event) {
  (void)caller;
  ++*(event->event == LUA_HOOKLINE ? &lines : &other_events);
}

TEST(the_hosts_own_hook_goes_on) {
  reopen(OPTIONS(.interruptible = 1));
  lua_sethook(L, count_lines, LUA_MASKLINE, 0);
  OK(gpulua_open(L, OPTIONS(.interruptible = 1)));
  run_interrupted("begin(); while true do pcall(pcall, error) end");
  lines = 0;
  run("local a = 1\nlocal b = 2\nlocal c = 3");
  assert_true(lines == 3 && other_events == 0);
}

// ---- Eight states, one of which misbehaves ----

enum { GUESTS = 8 };

static const char decent_script[] =
    "local n, rounds = 200 + ..., 0\n"
    "repeat\n"
    "  local ballast = take(0.25)\n"
    "  local task = gpu.spawn(function(x) return x:scan()[#x] end, gpu.range(1, n))\n"
    "  assert(task:join() == n * (n + 1) // 2 and gpu.array{'a', 'b', 'a'}.labels[2] == 'b')\n"
    "  ballast:free()\n"
    "  rounds = rounds + 1\n"
    "until rounds >= 2 and is_over()";

static const char unruly_script[] =
    "local hoard, idle = {}, gpu.channel()\n"
    "fails('max_tasks', function() while true do gpu.spawn(function() idle:receive(1000) end) end end)\n"
    "fails('limit_bytes', function() while true do hoard[#hoard + 1] = take(1) end end)\n"
    "assert(#hoard > 2 and #hoard < 8)\n"
    "begin()\n"
    "while true do pcall(take, 2); pcall(gpu.spawn, print); pcall(function() while true do end end) end";

static atomic_bool unruly_has_ended;

static int is_over(lua_State *caller) {
  lua_pushboolean(caller, unruly_has_ended);
  return 1;
}

static void must_run(lua_State *own, const char *source, int argument) {
  OK(luaL_loadstring(own, source));
  lua_pushinteger(own, argument);
  if (lua_pcall(own, 1, 0, 0) == LUA_OK) return;
  (void)fprintf(stderr, "%s\n", lua_tostring(own, -1));
  abort();
}

static void *be_guest(void *data) {
  int number = *(int *)data;
  lua_State *own = luaL_newstate();
  luaL_openlibs(own);
  OK(gpulua_open(own, OPTIONS(.limit_bytes = 8 * MIB, .max_tasks = 2, .confined = 1)));
  lua_setglobal(own, "gpu");
  lua_register(own, "is_over", is_over);
  must_run(own, device == GPULUA_CPU ? "gpu.device 'cpu'" : "gpu.device 'cuda:0'", 0);
  must_run(own, helpers, 0);
  if (number == 0) {
    pthread_t watchdog = start_watchdog(own);
    OK(!luaL_dostring(own, unruly_script));
    OK(strcmp(lua_tostring(own, -1), "interrupted!") != 0 && fputs(lua_tostring(own, -1), stderr) != EOF);
    pthread_join(watchdog, NULL);
    unruly_has_ended = true;
    // Its tasks need a moment to end.
    must_run(own, "repeat until pcall(function() gpu.spawn(os.clock):join() end)", 0);
  }
  must_run(own, decent_script, number);
  lua_close(own);
  return NULL;
}

TEST(one_unruly_guest_leaves_seven_undisturbed) {
  pthread_t threads[GUESTS];
  int numbers[GUESTS];
  unruly_has_ended = false;
  for (int k = 0; k < GUESTS; k++) {
    numbers[k] = k;
    OK(pthread_create(&threads[k], NULL, be_guest, &numbers[k]));
  }
  for (int k = 0; k < GUESTS; k++) pthread_join(threads[k], NULL);
}

// ---- The host's allocator ----

typedef struct {
  atomic_size_t bytes;
  size_t most_bytes, misalignment;
} Heap;

// The emulator has no allocation in stream order.
static void *allocate_in_order(size_t bytes) {
#if GPULUA_HAS_CUDA
  CUresult (*in_order)(CUdeviceptr *, size_t, CUstream) = dlsym(RTLD_DEFAULT, "cuMemAllocAsync");
  CUdeviceptr address;
  if (device != GPULUA_CPU) {
    OK(cuCtxPushCurrent(primary));
    OK(in_order ? in_order(&address, bytes, copier) : cuMemAlloc(&address, bytes));
    OK(cuStreamSynchronize(copier));
    OK(cuCtxPopCurrent(NULL));
    return (void *)(uintptr_t)address;
  }
#endif
  return aligned_alloc(256, (bytes + 255) / 256 * 256);
}

static void free_in_order(void *memory) {
#if GPULUA_HAS_CUDA
  CUresult (*in_order)(CUdeviceptr, CUstream) = dlsym(RTLD_DEFAULT, "cuMemFreeAsync");
  if (device != GPULUA_CPU) {
    OK(cuCtxPushCurrent(primary));
    OK(in_order ? in_order((CUdeviceptr)memory, copier) : cuMemFree((CUdeviceptr)memory));
    OK(cuCtxPopCurrent(NULL));
    return;
  }
#endif
  free(memory);
}

static void *allocate_counted(void *context, size_t bytes) {
  Heap *heap = context;
  if (heap->bytes + bytes > heap->most_bytes) return NULL;
  heap->bytes += bytes;
  return (char *)allocate_in_order(bytes + heap->misalignment) + heap->misalignment;
}

static void free_counted(void *context, void *memory, size_t bytes) {
  Heap *heap = context;
  heap->bytes -= bytes;
  free_in_order((char *)memory - heap->misalignment);
}

TEST(the_pool_takes_from_the_hosts_allocator_and_gives_all_back) {
  Heap heap = {.most_bytes = 4 * MIB, .misalignment = 8};
  gpulua_allocator allocator = GPULUA_ALLOCATOR_DEFAULTS;
  REFUSED(gpulua_set_allocator(device, &allocator), "both");
  REFUSED(gpulua_set_allocator(device, &(gpulua_allocator){0}), "size");
  allocator = (gpulua_allocator){sizeof allocator, allocate_counted, free_counted, &heap};
  OK(gpulua_set_allocator(device, &allocator));
  run(helpers);
  run("fails('not aligned', take, 1)");
  heap.misalignment = 0;
  run("take(2); x = take(3); fails(\"host's allocator\", take, 2); assert(gpu.range(1, 1000):scan()[1000] == 500500)");
  assert_true(heap.bytes >= 3 * MIB);
  REFUSED(gpulua_set_allocator(device, NULL), "cannot change");
  reopen(NULL);
  OK(gpulua_set_allocator(device, NULL));
  run("x = take(5)");
  assert_int_equal(heap.bytes, 0);
}

MAIN_ON_EACH_DEVICE(HOST_TEST(a_budget_limits_arrays_and_collects_first),
                    HOST_TEST(a_budget_limits_what_is_kept_on_the_host),
                    HOST_TEST(whatever_a_script_hoards_stays_near_its_budget),
                    HOST_TEST(the_compilers_cache_leaves_most_of_a_budget_free),
                    HOST_TEST(a_recording_collects_garbage_for_its_steps),
                    HOST_TEST(memory_stays_charged_until_any_thread_frees_it),
                    HOST_TEST(a_script_pays_for_the_old_values_that_it_keeps_from_the_host),
                    HOST_TEST(max_tasks_counts_the_tasks_of_tasks),
                    HOST_TEST(a_confined_state_and_its_tasks_lack_what_others_would_notice),
                    HOST_TEST(an_interrupt_ends_any_script_and_leaves_the_state_usable),
                    HOST_TEST(an_interrupt_ends_replays_that_no_script_waits_for),
                    HOST_TEST(a_replays_fault_is_not_raised_in_another_state_on_its_stream),
                    HOST_TEST(an_interrupt_waits_for_a_script_unless_it_is_cleared),
                    HOST_TEST(an_interrupt_ends_a_wait_for_the_hosts_stream), HOST_TEST(the_hosts_own_hook_goes_on),
                    HOST_TEST(one_unruly_guest_leaves_seven_undisturbed),
                    HOST_TEST(the_pool_takes_from_the_hosts_allocator_and_gives_all_back))
