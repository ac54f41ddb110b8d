// fast_float and Dragonbox, for C. Nothing here may need the C++ library at run time.
#include "io/floats.h"

// The headers add to these, which keeps their tables from meeting those of a host that links the static library.
inline namespace {
namespace fast_float {}
namespace jkj {}
} // namespace

#include <dragonbox/dragonbox.h>
#include <fast_float/fast_float.h>

double nearest_float(const char *text, const char *end) {
  double value = 0;
  fast_float::from_chars(text + (*text == '+'), end, value);
  return value;
}

Decimal shortest_decimal(double value) {
  auto decimal = jkj::dragonbox::to_decimal(value);
  return {decimal.significand, decimal.exponent};
}
