// Scalar functions from scripts: typed, and verified before any pass sees them. Branches have become predicates, so
// everything is computed, and only checks, reads of arrays and further rounds of a loop are guarded.
#pragma once

#include "base/operator.h"

enum {
  MAX_INSTRUCTIONS = 10240, // room for 4,096 operations with their literals and casts
  MAX_ARGUMENTS = 17,       // two states of a scan, and a mask
  MAX_RESULTS = 8,
  MAX_CAPTURES = 64,        // of which
  MAX_CAPTURED_ARRAYS = 16, // are arrays
  MAX_MESSAGES = 256,
  MAX_LOOP_DEPTH = 16,
  NO_INSTRUCTION = -1,
};

typedef enum {
  CODE_ARGUMENT, // number `slot`. A function starts with all its arguments in order, used or not
  CODE_CAPTURE,  // the scalar captures[slot], given anew at each call
  CODE_LITERAL,  // part of the kernel's source
  CODE_APPLY,    // the operator `slot` on a, and on b, of one type that it accepts as it is. It never faults
  CODE_CAST,     // a, as in x:cast()
  CODE_SELECT,   // a ? b : c
  CODE_ELEMENT,  // element a (i64, from 1) of the array captures[slot], if b (bool, or none) holds and there is one;
                 // otherwise unspecified. It never faults
  CODE_CHECK,    // if a (bool): a fault with messages[slot], whose "{}" stands for b (i64 or f64, or none). No value
  // A loop is these in their order, with its body between CODE_LOOP and CODE_NEXT. The body runs at least once, and has
  // no checks. From outside, only a CODE_FINAL reads what comes before the CODE_REPEAT.
  CODE_CARRIED, // a in the first round
  CODE_LOOP,    // ends at instruction `slot`. A bool of no meaning
  CODE_NEXT,    // a, which the carried value b is in the next round
  CODE_REPEAT,  // the loop b goes round again if a (bool). A bool: it was abandoned, and the pass will fail
  CODE_FINAL,   // a in the last round of the loop that b repeats
} Code;

// Operands are earlier instructions, or NO_INSTRUCTION.
typedef struct {
  Code code;
  Dtype type; // of the value; DTYPE_NONE for a check
  int slot, a, b, c;
  Bits literal;
} Instruction;

typedef struct {
  const Instruction *instructions;
  int count;
  int results[MAX_RESULTS], result_count;
  const char *const *messages; // each starts with the function's own "file:line: "
  int message_count;
} FunctionCode;

// Shared by the recipes that call it. Its code never changes.
typedef struct ScalarFunction {
  _Atomic int references;
  FunctionCode code;
  int argument_count, weight;
  bool loops, can_fault;       // a loop can, by being abandoned
  _Atomic uint64_t tried_with; // a digest of the captured scalars with which it last seemed associative, or 0
} ScalarFunction;

// Verifies and copies the code.
Status function_create(const FunctionCode *code, ScalarFunction **function);
ScalarFunction *function_retain(ScalarFunction *function);
// Takes NULL.
void function_release(ScalarFunction *function);

static inline Dtype function_argument_type(const ScalarFunction *function, int argument) {
  return function->code.instructions[argument].type;
}

static inline Dtype function_result_type(const ScalarFunction *function, int result) {
  return function->code.instructions[function->code.results[result]].type;
}
