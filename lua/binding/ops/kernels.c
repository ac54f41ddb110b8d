// gpu.kernel, and the launch of one.
#include <string.h>

#include "binding/parts.h"
#include "binding/runtime/arguments.h"
#include "ops/kernel.h"

static const ObjectType kernel_type = {"kernel", kernel_retain_definition, kernel_release_definition};

static KernelParameter check_parameter(Context *c, int index) {
  const char *text = check_string(c, index, "an entry of 'args'");
  bool is_written = strncmp(text, "out ", 4) == 0;
  const char *type = is_written ? text + 4 : text, *end = type + strcspn(type, " []");
  bool is_array = strcmp(end, "[]") == 0;
  if (!is_array && (is_written || *end))
    raise_expected(c, index, "an entry of 'args'", "like 'f32', 'f32[]' or 'out f32[]'");
  lua_pushlstring(c->L, type, (size_t)(end - type));
  return (KernelParameter){is_written ? PARAMETER_WRITTEN
                           : is_array ? PARAMETER_READ
                                      : PARAMETER_SCALAR,
                           check_dtype(c, lua_gettop(c->L))};
}

static int new_kernel(lua_State *L) {
  enum { SOURCE, NAME, ARGS };
  Context c = enter(L, 1);
  int at = read_options(&c, 1, (const char *const[]){"source", "name", "args", NULL});
  UserKernel user = {.source = check_string(&c, at + SOURCE, "'source'")};
  user.name = check_string(&c, at + NAME, "'name'");
  int64_t count = check_list(&c, at + ARGS, "'args'", "a list of types");
  if (count > MAX_KERNEL_PARAMETERS) raise_error(&c, "'args' has more than %d entries", MAX_KERNEL_PARAMETERS);
  for (int top = lua_gettop(L); user.count < count; user.count++, lua_settop(L, top)) {
    lua_rawgeti(L, at + ARGS, user.count + 1);
    user.parameters[user.count] = check_parameter(&c, top + 1);
  }
  current_device(&c);
  Object *object = push_object(L, &kernel_type);
  RUN(&c, kernel_define(&c.call, &user, (UserKernel **)&object->pointer));
  return 1;
}

static void check_extents(Context *c, int index, const char *what, int64_t extents[3]) {
  extents[0] = extents[1] = extents[2] = 1;
  if (lua_type(c->L, index) == LUA_TNUMBER) {
    extents[0] = check_count(c, index, what);
    return;
  }
  int64_t count = check_list(c, index, what, "an integer or a list of 1 to 3");
  if (count < 1 || count > 3) raise_expected(c, index, what, "an integer or a list of 1 to 3");
  for (int k = 0; k < count; k++, lua_pop(c->L, 1)) {
    lua_rawgeti(c->L, index, k + 1);
    extents[k] = check_count(c, lua_gettop(c->L), what);
  }
}

static Operand check_argument(Context *c, int index, int number, KernelParameter parameter) {
  char what[] = "argument 00";
  char *digit = what + sizeof what - 3;
  if (number >= 10) *digit++ = (char)('0' + number / 10);
  digit[0] = (char)('0' + number % 10);
  digit[1] = '\0';
  if (parameter.use == PARAMETER_SCALAR) return (Operand){.scalar = check_scalar(c, index, what)};
  if (parameter.use == PARAMETER_WRITTEN) return (Operand){.array = check_handle(c, index, what)->array};
  return (Operand){.array = check_array_as(c, index, what, parameter.type)->array};
}

static int launch(lua_State *L) {
  enum { GRID, BLOCK, SHARED, FIRST_ARGUMENT = 3 };
  Context c = enter(L, ANY_ARGUMENTS);
  const UserKernel *user = check_object(&c, 1, &kernel_type, "the receiver");
  if (!lua_istable(L, 2)) raise_expected(&c, 2, "the first argument", "a table with 'grid' and 'block'");
  int count = lua_gettop(L) - FIRST_ARGUMENT + 1;
  if (count != user->count)
    raise_error(&c, "%s takes %d argument%s after the table, and got %d", user->name, user->count,
                user->count == 1 ? "" : "s", count);
  int at = read_options(&c, 2, (const char *const[]){"grid", "block", "shared", NULL});
  KernelGrid grid = {.shared_bytes = given(&c, at + SHARED) ? check_count(&c, at + SHARED, "'shared'") : 0};
  check_extents(&c, at + GRID, "'grid'", grid.grid);
  check_extents(&c, at + BLOCK, "'block'", grid.block);
  current_device(&c);
  Operand arguments[MAX_KERNEL_PARAMETERS];
  for (int k = 0; k < count; k++) arguments[k] = check_argument(&c, FIRST_ARGUMENT + k, k + 1, user->parameters[k]);
  RUN(&c, kernel_run(&c.call, user, &grid, arguments));
  return 0;
}

static int describe(lua_State *L) {
  Context c = enter(L, 1);
  const UserKernel *user = check_object(&c, 1, &kernel_type, "the receiver");
  lua_pushfstring(L, "kernel %s", user->name);
  return 1;
}

void open_kernels(lua_State *L) {
  define_type(L, &kernel_type, NULL,
              (const Function[]){{"kernel.__call", launch, 0}, {"kernel.__tostring", describe, 0}, {0}});
  add_functions(L, (const Function[]){{"kernel", new_kernel, 0}, {0}});
}
