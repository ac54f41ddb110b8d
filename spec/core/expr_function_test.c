// The verifier's rules for loops.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "expr/function.h"

enum { NO = NO_INSTRUCTION };
enum { GIVEN, CARRIED, LOOP, DOUBLED, SMALL, NEXT, REPEAT, FINAL, SUM, COUNT };

// repeat v = v + v until not (given < v); return v + given
static const Instruction sound[COUNT] = {
    [GIVEN] = {CODE_ARGUMENT, DTYPE_I64, 0, NO, NO, NO, 0},
    [CARRIED] = {CODE_CARRIED, DTYPE_I64, 0, GIVEN, NO, NO, 0},
    [LOOP] = {CODE_LOOP, DTYPE_BOOL, REPEAT, NO, NO, NO, 0},
    [DOUBLED] = {CODE_APPLY, DTYPE_I64, OP_ADD, CARRIED, CARRIED, NO, 0},
    [SMALL] = {CODE_APPLY, DTYPE_BOOL, OP_LT, GIVEN, DOUBLED, NO, 0},
    [NEXT] = {CODE_NEXT, DTYPE_I64, 0, DOUBLED, CARRIED, NO, 0},
    [REPEAT] = {CODE_REPEAT, DTYPE_BOOL, 0, SMALL, LOOP, NO, 0},
    [FINAL] = {CODE_FINAL, DTYPE_I64, 0, DOUBLED, REPEAT, NO, 0},
    [SUM] = {CODE_APPLY, DTYPE_I64, OP_ADD, FINAL, GIVEN, NO, 0},
};

static bool passes_with(int at, Instruction instead, int result) {
  Instruction all[COUNT];
  memcpy(all, sound, sizeof all);
  all[at] = instead;
  ScalarFunction *function = NULL;
  Status status = function_create(&(FunctionCode){all, COUNT, {result}, 1, (const char *[]){"no"}, 1}, &function);
  function_release(function);
  return status == STATUS_OK;
}

static void a_loop_is_read_only_through_its_final_values(void **state) {
  (void)state;
  assert_true(passes_with(SUM, sound[SUM], SUM));
  assert_false(passes_with(SUM, sound[SUM], DOUBLED));
  assert_false(passes_with(SUM, (Instruction){CODE_APPLY, DTYPE_I64, OP_ADD, CARRIED, GIVEN, NO, 0}, SUM));
  assert_false(passes_with(FINAL, (Instruction){CODE_FINAL, DTYPE_I64, 0, GIVEN, REPEAT, NO, 0}, SUM));
}

static void a_loop_has_its_parts_in_order(void **state) {
  (void)state;
  const Instruction flag = {CODE_LITERAL, DTYPE_BOOL, 0, NO, NO, NO, 0};
  assert_true(passes_with(NEXT, flag, SUM));
  assert_false(passes_with(LOOP, flag, SUM));
  assert_false(passes_with(LOOP, (Instruction){CODE_LOOP, DTYPE_BOOL, SUM, NO, NO, NO, 0}, SUM));
  assert_false(passes_with(NEXT, (Instruction){CODE_CHECK, DTYPE_NONE, 0, SMALL, NO, NO, 0}, SUM));
  assert_false(passes_with(DOUBLED, (Instruction){CODE_NEXT, DTYPE_I64, 0, GIVEN, CARRIED, NO, 0}, SUM));
  assert_false(passes_with(SUM, (Instruction){CODE_LOOP, DTYPE_BOOL, SUM, NO, NO, NO, 0}, FINAL));
  assert_false(passes_with(SUM, sound[CARRIED], FINAL));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_loop_is_read_only_through_its_final_values),
      cmocka_unit_test(a_loop_has_its_parts_in_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
