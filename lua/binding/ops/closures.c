// Scripts' functions as the core's closures, and `map`. Also "compiler.native": what the compiler cannot do in Lua, or
// could only with the debug library.
#include <assert.h>
#include <string.h>

#include "binding/ops/options.h"
#include "binding/parts.h"
#include "binding/runtime/embedded_lua.h"

static void release_function(void *function) { function_release(function); }
static const ObjectType function_type = {.name = "compiled function", .release = release_function};

// upvalue(fn, index)
static int upvalue(lua_State *L) { return lua_getupvalue(L, 1, (int)lua_tointeger(L, 2)) != NULL; }

// file(fn) is the name that Lua's own errors would give.
static int file(lua_State *L) {
  lua_Debug info;
  lua_getinfo(L, ">S", &info);
  lua_pushstring(L, info.short_src);
  return 1;
}

static int is_c_function(lua_State *L) {
  lua_pushboolean(L, lua_iscfunction(L, 1));
  return 1;
}

// array_type(value) is a dtype, "text", "freed", or nil for anything but an array.
static int array_type(lua_State *L) {
  Context c = enter(L, 1);
  const Handle *x = to_handle(&c, 1);
  lua_pushstring(L, !x                                  ? NULL
                    : !x->array                         ? "freed"
                    : array_kind(x->array) == KIND_TEXT ? "text"
                                                        : dtype_name(array_dtype(x->array)));
  return 1;
}

static Operator operator_named(const char *name) {
  Operator op = OP_COUNT - 1;
  while (op != OP_NONE && strcmp(operator_table[op].name, name) != 0) op--;
  return op;
}

// From the list {code, type, what, a, b, c} on top of the stack.
static Instruction read_instruction(Context *c) {
  static const char *const codes[] = {[CODE_ARGUMENT] = "argument", [CODE_CAPTURE] = "capture",
                                      [CODE_LITERAL] = "literal",   [CODE_APPLY] = "apply",
                                      [CODE_CAST] = "cast",         [CODE_SELECT] = "select",
                                      [CODE_ELEMENT] = "element",   [CODE_CHECK] = "check",
                                      [CODE_CARRIED] = "carried",   [CODE_LOOP] = "loop",
                                      [CODE_NEXT] = "next",         [CODE_REPEAT] = "repeat",
                                      [CODE_FINAL] = "final",       NULL};
  enum { CODE = 1, TYPE, WHAT, A, B, C };
  lua_State *L = c->L;
  int list = lua_gettop(L);
  for (int field = CODE; field <= C; field++) lua_rawgeti(L, list, field);
  Instruction in = {.code = (Code)luaL_checkoption(L, list + CODE, NULL, codes),
                    .type = optional_dtype(c, list + TYPE),
                    .a = (int)luaL_optinteger(L, list + A, NO_INSTRUCTION),
                    .b = (int)luaL_optinteger(L, list + B, NO_INSTRUCTION),
                    .c = (int)luaL_optinteger(L, list + C, NO_INSTRUCTION)};
  if (in.code == CODE_LITERAL)
    check_status(c, scalar_to_bits(check_scalar(c, list + WHAT, "a literal"), in.type, &in.literal));
  else if (in.code == CODE_APPLY)
    in.slot = (int)operator_named(lua_tostring(L, list + WHAT));
  else
    in.slot = (int)lua_tointeger(L, list + WHAT);
  lua_settop(L, list);
  return in;
}

// create(instructions, results, messages) gives the core's function.
static int create(lua_State *L) {
  Context c = enter(L, 3);
  FunctionCode code = {
      .count = (int)lua_rawlen(L, 1), .result_count = (int)lua_rawlen(L, 2), .message_count = (int)lua_rawlen(L, 3)};
  Instruction *instructions = push_scratch(&c, (size_t)code.count * sizeof *instructions);
  const char **messages = (const char **)push_scratch(&c, (size_t)code.message_count * sizeof *messages);
  for (int i = 0; i < code.count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 1, i + 1);
    instructions[i] = read_instruction(&c);
  }
  for (int i = 0; i < code.result_count && i < MAX_RESULTS; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 2, i + 1);
    code.results[i] = (int)lua_tointeger(L, -1);
  }
  luaL_checkstack(L, code.message_count + LUA_MINSTACK, NULL); // where they stay, which keeps the pointers valid
  for (int i = 0; i < code.message_count; i++) {
    lua_rawgeti(L, 3, i + 1);
    messages[i] = lua_tostring(L, -1);
  }
  code.instructions = instructions;
  code.messages = messages;
  Object *object = push_object(L, &function_type);
  RUN(&c, function_create(&code, (ScalarFunction **)&object->pointer));
  return 1;
}

static int open_native(lua_State *L) {
  static const Function functions[] = {
      {"upvalue", upvalue, 0},       {"file", file, 0},     {"is_c_function", is_c_function, 0},
      {"array_type", array_type, 0}, {"create", create, 0}, {0}};
  lua_newtable(L);
  add_functions(L, functions);
  set_count_field(L, "MAX_RESULTS", MAX_RESULTS);
  set_count_field(L, "MAX_INSTRUCTIONS", MAX_INSTRUCTIONS);
  set_count_field(L, "MAX_LOOP_DEPTH", MAX_LOOP_DEPTH);
  set_count_field(L, "MAX_MESSAGES", MAX_MESSAGES);
  set_count_field(L, "MAX_CAPTURES", MAX_CAPTURES);
  set_count_field(L, "MAX_CAPTURED_ARRAYS", MAX_CAPTURED_ARRAYS);
  set_count_field(L, "BUDGET_INSTRUCTIONS", budget_limit(find_state(L)->budget) / sizeof(Instruction));
  return 1;
}

static Dtype operand_dtype(Context *c, int index) {
  return to_handle(c, index) ? array_dtype(check_handle(c, index, "an operand")->array)
                             : scalar_dtype(check_scalar(c, index, "an operand"));
}

static char *append_item(char *end, const char *name) { return stpcpy(stpcpy(end, name), ","); }

// As in "map i32,float, f32,,": the text is the cache's key, so a warm call makes no table.
static void push_signature(Context *c, const Signature *signature) {
  char text[(MAX_ARGUMENTS + MAX_RESULTS + 1) * sizeof "integer,"];
  char *end = stpcpy(stpcpy(text, signature->use), " ");
  for (int index = signature->first; index < signature->first + signature->count; index++) {
    const char *scalar = lua_isinteger(c->L, index) ? "integer" : "float";
    end = append_item(end, lua_type(c->L, index) == LUA_TNUMBER ? scalar : dtype_name(operand_dtype(c, index)));
  }
  end = stpcpy(end, " ");
  for (int k = 0; signature->results && k < MAX_RESULTS; k++)
    end = append_item(end, signature->results[k] ? dtype_name(signature->results[k]) : "");
  lua_pushstring(c->L, text);
}

Closure push_closure(Context *c, int index, const Signature *signature) {
  lua_State *L = c->L;
  if (!lua_isfunction(L, index)) return (Closure){0};
  luaL_checkstack(L, MAX_CAPTURED_ARRAYS + MAX_RESULTS + LUA_MINSTACK, NULL);
  require_embedded(L, "compiler.cache");
  lua_pushvalue(L, index);
  push_signature(c, signature);
  lua_call(L, 2, 2);
  if (lua_isnil(L, -2)) raise_error(c, "%s", lua_tostring(L, -1));

  int list = lua_gettop(L);
  Closure closure = {.function = to_object(L, list - 1)->pointer, .capture_count = (int)lua_rawlen(L, list)};
  Operand *captures = lua_newuserdatauv(L, (size_t)closure.capture_count * sizeof *captures, 0);
  for (int i = 0; i < closure.capture_count; i++) {
    lua_rawgeti(L, list, i + 1);
    captures[i] = check_operand(c, lua_gettop(L), "a captured value");
    if (!captures[i].array) lua_pop(L, 1);
  }
  closure.captures = captures;
  return closure;
}

// ---- map ----

static bool is_empty(Context *c, int index) {
  const Handle *array = to_handle(c, index);
  return array ? array->length == 0 : lua_istable(c->L, index) && lua_rawlen(c->L, index) == 0;
}

// Whether the last argument, a table with no elements, can be the list for a parameter beside other empty operands.
static bool is_empty_operand(Context *c, int last) {
  lua_Debug function;
  lua_pushvalue(c->L, 1);
  lua_getinfo(c->L, ">u", &function);
  bool beside_empty = false;
  for (int index = 2; index < last; index++) beside_empty = beside_empty || is_empty(c, index);
  return is_empty_table(c->L, last) && beside_empty && function.nparams >= last - 1;
}

// The last argument is the options unless it is a list that stands for an array.
static bool ends_with_options(Context *c) {
  int last = lua_gettop(c->L);
  return last > 2 &&
         (lua_isnil(c->L, last) || (lua_istable(c->L, last) && is_empty(c, last) && !is_empty_operand(c, last)));
}

// map(fn, a, b, ... [, opts]), or map(x, fn [, opts]).
static int map(lua_State *L) {
  enum { DTYPE, OUT };
  static const char *const names[] = {"dtype", "out", NULL};
  Context c = enter(L, ANY_ARGUMENTS);
  if (!lua_isfunction(L, 1)) {
    c = enter(L, 3);
    if (!lua_isfunction(L, 2)) raise_expected(&c, to_handle(&c, 1) || lua_istable(L, 1) ? 2 : 1, "fn", "a function");
    lua_pushvalue(L, 2);
    lua_insert(L, 1);
    lua_remove(L, 3);
  } else if (!ends_with_options(&c)) {
    lua_pushnil(L);
  }
  int count = lua_gettop(L) - 2, at = read_options(&c, count + 2, names);
  if (count > MAX_ARGUMENTS) raise_error(&c, "it takes at most %d operands, not %d", MAX_ARGUMENTS, count);
  Entries dtype = push_entries(&c, at + DTYPE, "dtype", true), out = push_entries(&c, at + OUT, "out", true);
  Dtype types[MAX_RESULTS] = {0};
  Array *targets[MAX_RESULTS] = {0}, *results[MAX_RESULTS] = {0};
  read_types(&c, dtype, types);
  read_targets(&c, out, targets);

  Operand operands[MAX_ARGUMENTS];
  bool has_array = false;
  int peer = 2;
  while (peer <= count && !to_handle(&c, peer)) peer++;
  for (int i = 0; i < count; i++) {
    pair_values(&c, i + 2, peer);
    operands[i] = check_operand(&c, i + 2, "an operand");
    has_array = has_array || operands[i].array;
  }
  if (!has_array) raise_error(&c, "at least one operand must be an array");
  Closure closure = push_closure(&c, 1, &(Signature){"map", 2, count, types});
  assert(closure.function);
  int result_count = closure.function->code.result_count;
  expect_entries(&c, dtype, result_count);
  expect_entries(&c, out, result_count);
  PUSH_RESULTS(&c, out, result_count, results, array_map(&c.call, &closure, operands, targets, results));
  return result_count;
}

void open_closures(lua_State *L) {
  preload_embedded(L, "compiler.native", open_native);
  add_methods(L, (const Function[]){{"map", map, 0}, {0}});
}
