#include "io/number.h"

#include <pthread.h>
#include <stdlib.h>

// For "C", the C libraries of Linux hand out a static object, so this neither fails nor needs freeing.
static locale_t the_c_locale;
static void find_c_locale(void) { the_c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

locale_t c_locale(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_c_locale);
  return the_c_locale;
}

bool spells(const char *text, const char *end, const char *word) {
  size_t length = end - text;
  return length == strlen(word) && strncasecmp_l(text, word, length, c_locale()) == 0;
}

// Of digits with perhaps a point among them.
static bool digits_overflow(const char *at, const char *end) {
  for (uint64_t value = 0; at < end; at++)
    if (*at != '.' && (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *at - '0', &value)))
      return true;
  return false;
}

static bool scan_exponent(const char *at, const char *end, Number *number) {
  if (*at != 'e' && *at != 'E') return false;
  number->whole = false;
  const char *power = skip_sign(at + 1);
  uint64_t size = 0;
  at = append_digits(power, &size);
  if (digits_overflow(power, at) || size > INT32_MAX) size = INT32_MAX;
  number->exponent += power[-1] == '-' ? -(int64_t)size : (int64_t)size;
  return at > power && at == end;
}

bool scan_number(const char *text, const char *end, Number *number) {
  if (text == end) return false;
  const char *first = skip_sign(text);
  *number = (Number){text, end, .negative = *text == '-'};
  const char *point = append_digits(first, &number->digits), *at = point;
  number->has_point = *point == '.';
  if (number->has_point) at = append_digits(point + 1, &number->digits);
  number->is_word = at == first + number->has_point;
  number->incomplete = number->is_word || (at - first > DIGITS_THAT_FIT && digits_overflow(first, at));
  if (number->is_word) return spells(first, end, "nan") || spells(first, end, "inf") || spells(first, end, "infinity");
  number->exponent = point + number->has_point - at;
  number->whole = !number->has_point;
  number->zero_padded = point - first > 1 && *first == '0';
  return at == end || scan_exponent(at, end, number);
}

const double powers_of_ten[MAX_EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

// Numbers as people write them are spelled again as programs do.

static bool take(const char **at, const char *end, const char *token) {
  if (!starts_with(*at, end - *at, token)) return false;
  *at += strlen(token);
  return true;
}

// Narrows the text to what is inside its sign, and returns whether that is negative.
static bool take_sign(const char **at, const char **end, bool *odd) {
  *odd = *end - *at > 1 && (*end)[-1] == (**at == '(' ? ')' : '-');
  if (*odd) {
    take(at, --*end, "(");
    return true;
  }
  return !take(at, *end, "+") && (take(at, *end, "-") || take(at, *end, "\u2212"));
}

static const char *find_thousands_mark(const char *at, const char *end, char decimal) {
  const char *const marks[] = {decimal == '.' ? "," : ".", " ", "'", "\u00A0", "\u2009", "\u202F", "\u2019"};
  for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
    if (take(&at, end, marks[i])) return marks[i];
  return NULL;
}

static size_t copy_digits(const char **at, const char *end, char **plain) {
  const char *first = *at;
  while (*at < end && is_digit(**at)) *(*plain)++ = *(*at)++;
  return *at - first;
}

// Groups have three digits, or in India two, before a last one of three.
static bool copy_whole_part(const char **at, const char *end, char decimal, char **plain) {
  bool starts_with_zero = **at == '0';
  size_t first = copy_digits(at, end, plain), last = 0, inner = 0;
  const char *mark = find_thousands_mark(*at, end, decimal);
  if (!mark) return true;
  for (; take(at, end, mark); last = copy_digits(at, end, plain)) {
    if (*at == end || !is_digit(**at) || (inner && last != inner)) return false;
    inner = last;
  }
  if (starts_with_zero || first == 0 || last != 3) return false;
  return inner == 2 ? first <= 2 && *mark == ',' : first <= 3 && (inner == 0 || inner == 3);
}

bool scan_local_number(const char *text, const char *end, char decimal, LocalNumber *local) {
  if (end - text + 2 > (ptrdiff_t)sizeof local->plain) return false;
  char *plain = local->plain;
  if (take_sign(&text, &end, &local->odd_sign)) *plain++ = '-';
  if (text == end || (!is_digit(*text) && *text != decimal) || !copy_whole_part(&text, end, decimal, &plain))
    return false;
  if (text < end && *text == decimal) {
    *plain++ = '.';
    text++;
    // "5," and ",5" are more likely parts of a list.
    if (decimal == ',' && (text == end || plain == local->plain + 1)) return false;
  } else if (text < end && *text == '.') {
    return false;
  }
  while (text < end) *plain++ = *text++;
  *plain = '\0';
  return scan_number(local->plain, plain, &local->number);
}

char *spell_digits(uint64_t digits, char *text) {
  char *end = text + 1;
  for (uint64_t rest = digits; rest >= 10; rest /= 10) end++;
  for (char *at = end; at > text; digits /= 10) *--at = (char)('0' + digits % 10);
  return end;
}

// In the layout of %.15g, or of %.16g or %.17g where it takes so many digits.
size_t spell_float(double value, char text[SPELLING_BYTES]) {
  if (isnan(value)) return stpcpy(text, "NaN") - text;
  char *at = text;
  if (signbit(value)) *at++ = '-';
  if (value == 0 || isinf(value)) return stpcpy(at, value == 0 ? "0.0" : "inf") - text;
  Decimal decimal = shortest_decimal(value);
  char digits[SPELLING_BYTES];
  int count = (int)(spell_digits(decimal.digits, digits) - digits), power = count + decimal.exponent - 1;
  bool is_plain = power >= -4 && (power < 15 || power < count);
  int whole = is_plain ? power + 1 : 1, end = is_plain && count <= whole ? whole + 1 : count;
  for (int place = whole > 0 ? 0 : whole - 1; place < end; place++) {
    if (place == whole) *at++ = '.';
    *at++ = (char)(place >= 0 && place < count ? digits[place] : '0');
  }
  if (is_plain) return at - text;
  at = stpcpy(at, power <= -10 ? "e-" : power < 0 ? "e-0" : "e+");
  return spell_digits(abs(power), at) - text;
}
