// The format is that of ldump.c and lopcodes.h, which all releases of Lua 5.4 share.
#include "task/globals.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(LUA_VERSION_NUM == 504, "the bytecode is that of Lua 5.4");

// Signature, version, format, check bytes, three sizes, two sample numbers and the number of upvalues.
enum { HEADER_BYTES = 4 + 1 + 1 + 6 + 3 + sizeof(lua_Integer) + sizeof(lua_Number) + 1 };
enum { LOADK = 3, LOADKX = 4, GETUPVAL = 9, GETTABUP = 11 };
enum { INTEGER_CONSTANT = LUA_TNUMBER, FLOAT_CONSTANT = LUA_TNUMBER | 1 << 4, TYPE_BITS = 15 };
enum { UPVALUE_BYTES = 3, NO_UPVALUE = -1 };

typedef struct {
  lua_State *L;
  const unsigned char *at;
  int names; // the stack index of the list
} Reader;

// Seven bits to a byte, the highest first; the last byte has its top bit set.
static size_t read_size(Reader *r) {
  size_t size = 0;
  do size = size << 7 | (*r->at & 0x7F);
  while (!(*r->at++ & 0x80));
  return size;
}

static const unsigned char *skip(Reader *r, size_t bytes) {
  r->at += bytes;
  return r->at - bytes;
}

// Returns its length.
static size_t skip_string(Reader *r) {
  size_t size = read_size(r), length = size ? size - 1 : 0;
  skip(r, length);
  return length;
}

// Pushes a table of those that are strings, by their index.
static void push_constants(Reader *r) {
  lua_newtable(r->L);
  for (size_t i = 0, count = read_size(r); i < count; i++) {
    int type = *r->at++;
    if (type == INTEGER_CONSTANT) skip(r, sizeof(lua_Integer));
    if (type == FLOAT_CONSTANT) skip(r, sizeof(lua_Number));
    if ((type & TYPE_BITS) != LUA_TSTRING) continue;
    size_t length = skip_string(r);
    lua_pushlstring(r->L, (const char *)r->at - length, length);
    lua_rawseti(r->L, -2, (lua_Integer)i);
  }
}

static uint32_t instruction(const unsigned char *code, size_t index) {
  uint32_t word;
  memcpy(&word, code + index * sizeof word, sizeof word);
  return word;
}

static int opcode(uint32_t word) { return word & 0x7F; }

// The constant by which the instruction indexes the upvalue, or -1. Code ends in a return, so each of these has a next.
static lua_Integer key_constant(const unsigned char *code, size_t index, int upvalue) {
  uint32_t word = instruction(code, index);
  if ((int)(word >> 16 & 0xFF) != upvalue) return -1;
  if (opcode(word) == GETTABUP) return word >> 24;
  if (opcode(word) != GETUPVAL) return -1;
  // A long name, or one past the first 256 constants, goes through registers.
  uint32_t next = instruction(code, index + 1);
  if (opcode(next) == LOADK) return next >> 15;
  if (opcode(next) == LOADKX) return instruction(code, index + 2) >> 7;
  return -1;
}

static void skip_debug_information(Reader *r) {
  skip(r, read_size(r));
  for (size_t numbers = 2 * read_size(r); numbers > 0; numbers--) read_size(r);
  for (size_t locals = read_size(r); locals > 0; locals--) skip_string(r), read_size(r), read_size(r);
  for (size_t upvalues = read_size(r); upvalues > 0; upvalues--) skip_string(r);
}

// The index of a nested function's upvalue that is its parent's upvalue `outer`.
static int inherited_upvalue(const unsigned char *upvalues, size_t count, int outer) {
  for (size_t i = 0; i < count; i++, upvalues += UPVALUE_BYTES) {
    bool is_parents_local = upvalues[0];
    if (!is_parents_local && upvalues[1] == outer) return (int)i;
  }
  return NO_UPVALUE;
}

// For a nested function, `upvalue` is its parent's.
static void read_function(Reader *r, int upvalue, bool nested) {
  lua_State *L = r->L;
  skip_string(r), read_size(r), read_size(r); // its source, first line and last line
  skip(r, 3);                                 // its parameters and registers
  size_t code_length = read_size(r);
  const unsigned char *code = skip(r, code_length * sizeof(uint32_t));
  push_constants(r);
  size_t upvalue_count = read_size(r);
  const unsigned char *upvalues = skip(r, upvalue_count * UPVALUE_BYTES);
  if (nested) upvalue = inherited_upvalue(upvalues, upvalue_count, upvalue);

  for (size_t i = 0; i < code_length; i++) {
    if (lua_rawgeti(L, -1, key_constant(code, i, upvalue)) == LUA_TSTRING)
      lua_rawseti(L, r->names, (lua_Integer)lua_rawlen(L, r->names) + 1);
    else
      lua_pop(L, 1);
  }
  lua_pop(L, 1);
  for (size_t functions = read_size(r); functions > 0; functions--) read_function(r, upvalue, true);
  skip_debug_information(r);
}

void push_global_names(lua_State *L, const char *bytecode, int upvalue) {
  lua_newtable(L);
  Reader reader = {.L = L, .at = (const unsigned char *)bytecode + HEADER_BYTES, .names = lua_gettop(L)};
  read_function(&reader, upvalue, false);
}
