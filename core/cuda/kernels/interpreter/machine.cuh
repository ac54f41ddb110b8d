// Running commands for one element. Shared memory holds the Interpretation, the registers and the saved elements.
#pragma once

#include "arguments.h"
#include "cells.cuh"
#include "commands.h"
#include "loops.cuh"

#define GIVEN (*(const Interpretation *)shared_memory())
#define THREADS ((int)blockDim.x)
#define WARPS (THREADS / 32)
#define TILE (THREADS * GIVEN.run)

// Those of all the columns of a table, side by side.
DEVICE u32 *block_losses(void) { return &((Interpretation *)shared_memory())->losses; }

// Adjacent registers of one thread, as a byte of shared memory. Those of the block's other threads lie between them.
typedef u32 Registers;

DEVICE u64 *register_at(Registers registers, int number) {
  return (u64 *)(shared_memory() + (registers + number * THREADS * 8));
}

DEVICE Registers registers_of(int thread) { return sizeof GIVEN + 8 * thread; }

DEVICE Registers state_of(int thread, int state) {
  return registers_of(thread) + (GIVEN.registers + state * GIVEN.width) * THREADS * 8;
}

DEVICE Registers my(int state) { return state_of(threadIdx.x, state); }

// Bit 0 says that a segment starts in the state's stretch, and the others count the elements that are kept.
DEVICE u64 *flags_of(Registers state) { return register_at(state, GIVEN.width - 1); }

DEVICE char *saved_elements(int word) { return (char *)shared_memory() + state_of(0, GIVEN.states) + 8 * word; }

// ---- Values ----

enum {
  OP_NONE,
#define OPERATOR(id, ...) OP_##id,
#include "operators.def"
#undef OPERATOR
};

#define NONE 0
enum { ARITHMETIC, DIVISION, REAL, BITWISE, SHIFT, COMPARISON, SAME };

DEVICE u64 extend_bits(u64 bits, Type type) {
  int spare = 64 - 8 * type.size;
  return type.category == AS_SIGNED ? (u64)((i64)(bits << spare) >> spare) : bits << spare >> spare;
}

// Integers of every size are computed in 64 bits, and cut afterwards.
DEVICE u64 apply_to_bools(int op, u64 a, u64 b) {
#define OPERATOR(id, name, operands, typing, cost, of_bools, ...) \
  case OP_##id: return of_bools;
  switch (op) {
#include "operators.def"
#undef OPERATOR
  }
  return 0;
}

DEVICE u64 apply_to_signed(int op, i64 a, i64 b, u32 BITS) {
  typedef u64 U;
#define OPERATOR(id, name, operands, typing, cost, of_bools, of_signed, ...) \
  case OP_##id: return (u64)(of_signed);
  switch (op) {
#include "operators.def"
#undef OPERATOR
  }
  return 0;
}

DEVICE u64 apply_to_unsigned(int op, u64 a, u64 b, u32 BITS) {
  typedef u64 U;
#define OPERATOR(id, name, operands, typing, cost, of_bools, of_signed, of_unsigned, of_floats) \
  case OP_##id: return of_unsigned;
  switch (op) {
#include "operators.def"
#undef OPERATOR
  }
  return 0;
}

#define OPERATOR(id, name, operands, typing, cost, of_bools, of_signed, of_unsigned, of_floats) \
  case OP_##id: return typing == COMPARISON ? (of_floats) != 0 : TO_BITS(of_floats);

DEVICE u64 apply_to_f32(int op, f32 a, f32 b) {
  typedef f32 T;
  enum { BITS = 32 };
#define TO_BITS f32_to_bits
  switch (op) {
#include "operators.def"
  }
#undef TO_BITS
  return 0;
}

DEVICE u64 apply_to_f64(int op, f64 a, f64 b) {
  typedef f64 T;
  enum { BITS = 64 };
#define TO_BITS f64_to_bits
  switch (op) {
#include "operators.def"
  }
#undef TO_BITS
  return 0;
}
#undef OPERATOR

APART u64 apply(int op, Type type, u64 a, u64 b) {
  if (type.category == AS_BOOL) return apply_to_bools(op, a, b);
  if (type.category == AS_SIGNED) return apply_to_signed(op, (i64)a, (i64)b, 8 * type.size);
  if (type.category == AS_UNSIGNED) return apply_to_unsigned(op, a, b, 8 * type.size);
  if (type.size == 4) return apply_to_f32(op, f32_from_bits(a), f32_from_bits(b));
  return apply_to_f64(op, f64_from_bits(a), f64_from_bits(b));
}

DEVICE f64 real_of(u64 bits, Type type) { return type.size == 4 ? (f64)f32_from_bits(bits) : f64_from_bits(bits); }

DEVICE f32 sticky_of(u64 a, Type type) {
  if (type.category == AS_FLOAT) return type.size == 4 ? f32_from_bits(a) : sticky_f64(f64_from_bits(a));
  return type.category == AS_SIGNED ? sticky_i64((i64)a) : sticky_u64(a);
}

DEVICE u64 convert(u64 a, Type from, Type to) {
  if (from.category >= AS_F16) return f32_to_bits(from.category == AS_F16 ? f16_value((u32)a) : bf16_value((u32)a));
  if (to.category >= AS_F16) return to.category == AS_F16 ? f16_of(sticky_of(a, from)) : bf16_of(sticky_of(a, from));
  if (from.category == AS_SIGNED) return to.size == 4 ? f32_to_bits((f32)(i64)a) : f64_to_bits((f64)(i64)a);
  if (from.category != AS_FLOAT) return to.size == 4 ? f32_to_bits((f32)a) : f64_to_bits((f64)a);
  f64 real = real_of(a, from);
  if (to.category == AS_FLOAT) return to.size == 4 ? f32_to_bits((f32)real) : f64_to_bits(real);
  u64 ones = ~0ULL >> (64 - 8 * to.size);
  i64 highest = (i64)(ones >> 1);
  return to.category == AS_SIGNED ? (u64)SATURATE(i64, real, ~highest, highest) : SATURATE(u64, real, 0, ones);
}

// ---- Memory ----

DEVICE char *element_of(const Place *place, i64 index) { return place->data + index * place->stride; }

DEVICE u64 load(const Place *place, i64 index, int size) {
  return index >= place->begin && index < place->end ? read_element(element_of(place, index), size) : 0;
}

// Other tiles may have overwritten the elements around this one, and so those come from the edges.
DEVICE void save(const Command *command, const Place *place, i64 first) {
  int size = command->type.size, before = command->a, around = before + command->b;
  for (int at = threadIdx.x; at < TILE + around; at += THREADS) {
    i64 position = first + at - before, edge = first / TILE * around + (at < before ? at : at - TILE);
    bool is_edge =
        place->edges && (at < before || at >= before + TILE) && position >= place->begin && position < place->end;
    write_element(saved_elements(command->slot) + at * size, size,
                  is_edge ? read_element(place->edges + edge * size, size) : load(place, position, size));
  }
}

DEVICE u64 load_saved(int word, i64 at, int size) { return read_element(saved_elements(word) + at * size, size); }

typedef const Command *Update;
DEVICE u64 update(Update how, u64 old, u64 value) {
  return apply(how->op, how->type, extend_bits(old, how->type), value);
}
#include "update.cuh"

// Swapping is slow where many want one slot.
#define TRY_NATIVE(T, U)                                                \
  if (command->op == OP_ADD) return (void)atomicAdd((U *)to, (U)value); \
  if (command->op == OP_MIN) return (void)atomicMin((T *)to, (T)value); \
  if (command->op == OP_MAX) return (void)atomicMax((T *)to, (T)value); \
  if (command->op == OP_AND) return (void)atomicAnd((U *)to, (U)value); \
  if (command->op == OP_OR) return (void)atomicOr((U *)to, (U)value);   \
  if (command->op == OP_XOR) return (void)atomicXor((U *)to, (U)value);

APART void update_element(const Command *command, char *to, u64 value) {
  Type type = command->type;
  if (type.category == AS_SIGNED && type.size == 4) {
    TRY_NATIVE(i32, u32)
  }
  if (type.category == AS_SIGNED && type.size == 8) {
    TRY_NATIVE(i64, u64)
  }
  if (type.category == AS_UNSIGNED && type.size == 4) {
    TRY_NATIVE(u32, u32)
  }
  if (type.category == AS_UNSIGNED && type.size == 8) {
    TRY_NATIVE(u64, u64)
  }
  update_by_swapping(command, to, type.size, value);
}

APART void add_to_cell(const Command *command, char *cells, u32 slot, u64 value, f64 factor) {
  Wide total = {command->op == COUNT ? 1 : value, 0};
  if (command->op == WIDE) {
    f64 real = real_of(value, command->type);
    total = wide_of(real * factor);
    u32 losses = losses_of(real, factor);
    if (losses) atomicOr(block_losses(), losses << LOSS_FLAGS * command->slot);
  }
  add_to_output(cells, slot, command->op, command->type.size, total);
}

// Or NO_SLOT, for a position past all the rows that were dealt.
DEVICE u32 slot_in_table(const Place *place, u32 position, u32 slot) {
  const u32 *ends = (const u32 *)place->data;
  u32 windows = (u32)place->end, window = 0;
  for (u32 step = 1U << (31 - __clz(windows)); step; step /= 2)
    if (window + step <= windows && ends[window + step - 1] <= position) window += step;
  return window < windows ? (window << GIVEN.launch.window_bits) + slot : NO_SLOT;
}

// ---- Commands ----

DEVICE u64 operand(Registers registers, int which) {
  return which < 0 ? GIVEN.constants[~which] : *register_at(registers, which);
}

DEVICE Command read_command(const Command *from) {
  union {
    u32 words[4];
    Command command;
  } both;
  static_assert(sizeof both.words == sizeof both.command, "a command is read in one piece");
  read_piece(both.words, from, sizeof both);
  return both.command;
}

// A routine reads all of the states that it is given before it writes the result, which so may be one of them.
APART void execute(Routine routine, Registers earlier, Registers later, Registers result) {
  enum { ROUNDS_BETWEEN_LOOKS = 8 };
  Rounds rounds = {};
  Registers registers = registers_of(threadIdx.x);
  const Command *commands = (const Command *)GIVEN.places;
  i64 position = (i64)*register_at(registers, POSITION_REGISTER);
  ROLLED
  for (int at = routine.first; at < routine.end; at++) {
    const Command command = read_command(commands + at);
    const Place *place = GIVEN.places + command.place;
    int size = command.type.size;
    u64 value = operand(registers, command.a), b = operand(registers, command.b);
    switch (command.action) {
    case DO_APPLY: value = apply(command.op, command.from, value, b); break;
    case DO_CONVERT: value = convert(value, command.from, command.type); break;
    case DO_SELECT: value = value ? b : operand(registers, command.c); break;
    case DO_LOAD: value = load(place, position + command.lag, size); break;
    case DO_LOAD_OLD: value = load_saved(command.slot, (position & (TILE - 1)) + command.lag, size); break;
    case DO_FETCH: value = b ? read_element(element_of(place, (i64)value), size) : 0; break;
    case DO_EARLIER: value = *register_at(earlier, command.slot); break;
    case DO_LATER: value = *register_at(later, command.slot); break;
    case DO_DRAW: value = b ? atomicAdd((u32 *)place->data + (value >> GIVEN.launch.window_bits), 1) : 0; break;
    case DO_SLOT: value = slot_in_table(place, (u32)position, (u32)value); break;
    case DO_PUT: *register_at(result, command.slot) = value; continue;
    case DO_FLAG: *flags_of(result) = value | b << 1; continue;
    case DO_CHECK:
      if (value)
        report_at_once(GIVEN.launch.control, GIVEN.launch.outcome, command.slot, (i64)b, operand(registers, command.c));
      continue;
    case DO_LEAVE:
      if (!rounds.left && !rounds.are_stopped) rounds = start_rounds(ROUNDS_BETWEEN_LOOKS);
      if (value && --rounds.left <= 0)
        value = may_go_on(&GIVEN.launch, &rounds, ROUNDS_BETWEEN_LOOKS, command.slot, STOP_IF_INTERPRETED);
      if (!value) at += command.c;
      continue;
    case DO_JUMP: at += command.c; continue;
    case DO_WRITE:
      if (b) write_element(element_of(place, (i64)value), size, operand(registers, command.c));
      continue;
    case DO_UPDATE:
      if (b) update_element(commands + at, element_of(place, (i64)value), operand(registers, command.c));
      continue;
    case DO_TOTAL:
      if (b && value != NO_SLOT)
        add_to_cell(commands + at, place->data, (u32)value, operand(registers, command.c),
                    f64_from_bits(operand(registers, command.to)));
      continue;
    }
    *register_at(registers, command.to) = extend_bits(value, command.type);
  }
}

DEVICE void execute_at(Routine routine, i64 position, Registers scanned, Registers result) {
  *register_at(registers_of(threadIdx.x), POSITION_REGISTER) = (u64)position;
  execute(routine, scanned, scanned, result);
}

// Before a tile that reads the neighbours of what it overwrites. All threads call it.
DEVICE void save_tile(i64 first) {
  for (int at = GIVEN.save.first; at < GIVEN.save.end; at++) {
    const Command *command = (const Command *)GIVEN.places + at;
    __syncthreads();
    save(command, GIVEN.places + command->place, first);
    __syncthreads();
  }
}

APART void copy_state(Registers to, Registers from) {
  for (int k = 0; k < GIVEN.width; k++) *register_at(to, k) = *register_at(from, k);
}
