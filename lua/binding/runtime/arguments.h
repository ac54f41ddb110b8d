// Strict checks of arguments and options. Indices are absolute; `what` names the value in errors, as in "the mask".
#pragma once

#include "binding/runtime/handle.h"
#include "binding/runtime/spelling.h"
#include "ops/ops.h"

static inline bool given(Context *c, int index) { return !lua_isnoneornil(c->L, index); }

// "`what` must be `expected`, not ..." with the value at that index.
_Noreturn void raise_expected(Context *c, int index, const char *what, const char *expected);

// Takes a whole float too.
int64_t check_integer(Context *c, int index, const char *what);
// An integer that is not negative.
int64_t check_count(Context *c, int index, const char *what);
Scalar check_number(Context *c, int index, const char *what);
// A number or a boolean.
Scalar check_scalar(Context *c, int index, const char *what);
// One of those, or a string.
Scalar check_value(Context *c, int index, const char *what);
// Refuses a string with a zero byte, which C would cut short.
const char *check_string(Context *c, int index, const char *what);
// The string's position among the names, which end with NULL. `kind` is a noun, as in "unknown operator".
int check_choice(Context *c, int index, const char *kind, const char *const names[]);
Dtype check_dtype(Context *c, int index);

// Of a table, whatever their keys.
int64_t count_entries(lua_State *L, int index);
bool is_empty_table(lua_State *L, int index);
// Gives its length. It refuses other keys, such as options that were put inside it.
int64_t check_list(Context *c, int index, const char *what, const char *expected);
// A list of at most that many lengths. If `length` is given they hold so many elements, and one may be -1.
void check_shape(Context *c, int index, int most_axes, const int64_t *length, Shape *shape);

// For nil, these give false, DTYPE_NONE and SCALAR_NONE.
bool optional_flag(Context *c, int index, const char *what);
Dtype optional_dtype(Context *c, int index);
Scalar optional_integer(Context *c, int index, const char *what);
Scalar optional_value(Context *c, int index, const char *what);

// Replaces the list at that index by an array, and returns it. Without a type, the values decide.
Handle *convert_list(Context *c, int index, Device *device, Dtype type);
// Replaces a list of rows, or of lists of those and so on, by one of their elements. Any other list has a rank of 1.
void flatten_rows(Context *c, int index, Shape *shape);

// For two arguments whose values meet: a list of integers beside a u64 array becomes one too, of bit patterns, a
// list of floats beside f32 or a half is rounded to that, and a list of strings beside dates becomes dates.
void pair_values(Context *c, int a, int b);
// Makes any list dates, if the other argument is.
void pair_dates(Context *c, int list, int other);

// An array that is read. A list is replaced, on the stack, by an array on the device of the call's other arrays.
Array *check_array(Context *c, int index, const char *what);
// Likewise, but a list of numbers takes that type, if there is one.
Handle *check_array_as(Context *c, int index, const char *what, Dtype type);
Array *check_mask(Context *c, int index, const char *what);
// An array, a list or a value.
Operand check_operand(Context *c, int index, const char *what);

// Checks the table (or nil) at that index, and pushes the value of each of the names, which end with NULL. Returns the
// stack index of the first. Read options before array arguments, so that lists find the device of arrays among them.
int read_options(Context *c, int index, const char *const names[]);
// Of options that can have nothing else.
Scalar read_axis(Context *c, int index);
