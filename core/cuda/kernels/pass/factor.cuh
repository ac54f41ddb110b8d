// Quick ways for the scan of a product or a recurrence (AFFINE), which is bound by the time of its joins. They spare
// what combine() spends on taking floats apart. The source defines T and BITS, and names the columns FACTOR and
// EXPONENT; a recurrence's value is c0. The interpreter includes this once for each type.

DEVICE bool is_finite(T a) { return fabs(a) < OF_TOP_WORD((2U * BIAS + 1) << FIELD); }

// The product of 32 factors that have been through here is in range.
DEVICE Columns normalize(Columns columns) {
  columns.EXPONENT += EXPONENT_OF(columns.FACTOR);
  columns.FACTOR = SIGNIFICAND_OF(columns.FACTOR);
  return columns;
}

// With one element, as a loop would. Overflow shows at the end, but underflow may not.
DEVICE Columns combine_plainly(Columns earlier, Columns element, bool *underflows) {
  Columns both = element;
  both.FACTOR = earlier.FACTOR * element.FACTOR;
  if (AFFINE) both.c0 = element.FACTOR * earlier.c0 + element.c0;
  *underflows |= (int)(fabs(both.FACTOR) <= OF_TOP_WORD(1U << FIELD)) & (earlier.FACTOR != 0) & (element.FACTOR != 0);
  return both;
}

// Of two states that come from at most 16 normalized ones each. A factor too small for a float is taken as larger
// than it is: if the earlier value still adds nothing, that made no difference.
DEVICE Columns combine_normalized(Columns earlier, Columns later, bool *fails) {
  enum { LEAST = ORIGIN - BIAS + 27, GREATEST = ORIGIN + BIAS + 1 };
  Columns both = later;
  both.FACTOR = earlier.FACTOR * later.FACTOR;
  both.EXPONENT = earlier.EXPONENT + later.EXPONENT;
  if (!AFFINE) return both;
  int power = (int)TOP_WORD(later.EXPONENT + OF_TOP_WORD(ORIGIN)), kept = power < LEAST ? LEAST : power;
  kept = kept > GREATEST ? GREATEST : kept;
  both.c0 = later.FACTOR * OF_TOP_WORD((unsigned)(kept - ORIGIN + BIAS) << FIELD) * earlier.c0 + later.c0;
  *fails = (int)!is_finite(both.c0) | ((power < LEAST) & (both.c0 != later.c0));
  return both;
}
