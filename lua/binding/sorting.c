// Sorting by one key that is not text.
#include <inttypes.h>

#include "array/sort.h"
#include "binding/arguments.h"
#include "binding/parts.h"

enum { VALUES, POSITIONS };

// A sort learns the size of its keys from a pass over the values, which for a recipe that no memory holds would take
// hours. Two copies of one-byte keys are the least that it needs.
static void check_room(Context *c, const Handle *x) {
  uint64_t least = 2 * (uint64_t)x->length;
  if (least > x->device->memory_bytes)
    raise_error(c, "out of memory on %s: sorting %" PRId64 " elements takes %" PRIu64 " bytes or more, and it has %zu",
                x->device->name, x->length, least, x->device->memory_bytes);
}

static int sort(lua_State *L) {
  static const char *const names[] = {"descending", NULL};
  Context c = enter(L, 2);
  bool descending = optional_flag(&c, read_options(&c, 2, names), "descending");
  bool positions = function_variant(L) == POSITIONS;
  const Handle *x = check_array(&c, 1, "the input");
  check_room(&c, x);
  PUSH_ARRAY(&c, (positions ? array_argsort : array_sort)(&c.call, x->array, descending, &c.result));
  return 1;
}

void open_sorting(lua_State *L) {
  static const Function methods[] = {{"sort", sort, VALUES}, {"argsort", sort, POSITIONS}, {0}};
  add_methods(L, methods);
}
