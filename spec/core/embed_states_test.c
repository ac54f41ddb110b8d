// The functions that take a Lua state, and a state that moves between threads.
#include "../host/starving.h"
#include "embed_host.h"

TEST(bad_arguments_give_a_status_and_leave_the_stack) {
  gpulua_array *array;
  run("local freed = gpu.array{1}; freed:free(); return 5, freed, gpu.array{'a'}, gpu.array{1}:gather{2}");
  REFUSED(gpulua_get(L, 1, &array), "must be an array");
  REFUSED(gpulua_get(L, 2, &array), "freed");
  REFUSED(gpulua_get(L, 3, &array), "text");
  REFUSED(gpulua_get(L, -1, &array), "gather");
  REFUSED(gpulua_get(L, 0, &array), "no index");
  REFUSED(gpulua_get(L, 5, &array), "no index");
  REFUSED(gpulua_get(L, -5, &array), "no index");
  REFUSED(gpulua_get(NULL, 1, &array), "NULL");
  assert_null(array);
  REFUSED(gpulua_get(L, 1, NULL), "NULL");
  REFUSED(gpulua_push(L, NULL), "NULL");
  REFUSED(gpulua_open(NULL, NULL), "NULL");
  REFUSED(gpulua_open(L, &(gpulua_open_options){0}), "size");
  REFUSED(gpulua_open(L, &(gpulua_open_options){sizeof(gpulua_open_options), .without_files = 1}), "already open");
  assert_int_equal(lua_gettop(L), 4);

  run("local co = coroutine.create(coroutine.yield); coroutine.resume(co); return co");
  REFUSED(gpulua_open(lua_tothread(L, -1), NULL), "suspended");
}

// An error that escaped would abort, since these states have no protected call.
TEST(each_allocation_may_fail) {
  int32_t *memory = counting(4);
  int calls = 0, failures = 0;
  gpulua_memory description = describe(memory, 4);
  gpulua_array *array, *got = NULL;
  OK(gpulua_wrap(stream, &description, count_call, &calls, &array));
  for (int allowed = 0; !got; allowed++) {
    allocations_left = -1;
    lua_State *hungry = lua_newstate(allocate_until_starved, NULL);
    allocations_left = allowed;
    gpulua_status status = gpulua_open(hungry, NULL);
    int pushed = !status;
    if (!status) pushed += !(status = gpulua_push(hungry, array));
    if (!status) status = gpulua_get(hungry, -1, &got);
    assert_int_equal(status, got ? GPULUA_OK : GPULUA_OUT_OF_MEMORY);
    assert_int_equal(lua_gettop(hungry), pushed);
    failures += status != GPULUA_OK;
    allocations_left = -1;
    OK(gpulua_push(hungry, array));
    lua_close(hungry);
  }
  gpulua_drop(got);
  gpulua_drop(array);
  assert_true(failures > 100 && calls == 1);
  deallocate(memory);
}

TEST(a_state_without_files_has_tasks_without_files) {
  close_state();
  open_state(&(gpulua_open_options){sizeof(gpulua_open_options), .without_files = 1});
  run("function check(depth)\n"
      "  local gpu = require 'gpulua'\n"
      "  for _, name in ipairs{'load', 'save', 'read_csv', 'write_csv', 'chunks', 'writer',\n"
      "                        'read_parquet', 'write_parquet'} do\n"
      "    assert(rawget(gpu, name) == nil and not pcall(function() return assert(gpu.array{1}[name]) end), name)\n"
      "  end\n"
      "  local ok, message = pcall(gpu.plot, gpu.array{1, 2}, {file = '/dev/null/chart.svg'})\n"
      "  assert(not ok and message:find 'does not let scripts use files', message)\n"
      "  if depth > 0 then gpu.spawn(check, depth - 1):join() end\n"
      "end\n"
      "gpu.device 'cpu'; check(2)");
}

typedef struct {
  lua_State *coroutine;
  lua_Integer identity, of_thread;
} Turn;

static void *take_turn(void *data) {
  Turn *turn = data;
  int count;
  OK(lua_resume(turn->coroutine, NULL, 0, &count) != LUA_YIELD);
  turn->identity = lua_tointeger(turn->coroutine, -1);
  lua_pop(turn->coroutine, count);
  OK(luaL_dostring(L, "return gpu.stream().id"));
  turn->of_thread = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return NULL;
}

// Each thread ends with its work still queued.
TEST(a_coroutine_uses_the_stream_of_the_thread_that_resumes_it) {
  enum { TURNS = 6 };
  int64_t length = device == GPULUA_CPU ? SLOW_LENGTH / 2 : 1000;
  int32_t *memory = counting(length);
  lend("x", describe(memory, length), NULL, NULL);
  run("return coroutine.create(function() while true do x:assign(x + x); coroutine.yield(gpu.stream().id) end end)");
  Turn turns[TURNS];
  for (int k = 0; k < TURNS; k++) {
    pthread_t thread;
    turns[k].coroutine = lua_tothread(L, -1);
    OK(pthread_create(&thread, NULL, take_turn, &turns[k]));
    pthread_join(thread, NULL);
    assert_int_equal(turns[k].identity, turns[k].of_thread);
    for (int earlier = 0; earlier < k; earlier++) assert_int_not_equal(turns[k].identity, turns[earlier].identity);
  }
  run("for i, value in ipairs(x:totable()) do assert(value == 64 * i) end");
  close_state();
  deallocate(memory);
}

MAIN_ON_EACH_DEVICE(HOST_TEST(bad_arguments_give_a_status_and_leave_the_stack), HOST_TEST(each_allocation_may_fail),
                    HOST_TEST(a_state_without_files_has_tasks_without_files),
                    HOST_TEST(a_coroutine_uses_the_stream_of_the_thread_that_resumes_it))
