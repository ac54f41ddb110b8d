#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "io/spelling.h"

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

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static const char *skip_sign(const char *at, const char *end) { return at + (at < end && (*at == '-' || *at == '+')); }

static inline const char *append_digits(const char *at, uint64_t *digits, bool *overflowed) {
  uint64_t value = *digits;
  for (; is_digit(*at); at++) {
    unsigned digit = *at - '0';
    if (value >= UINT64_MAX / 10 && (value > UINT64_MAX / 10 || digit > UINT64_MAX % 10)) *overflowed = true;
    value = 10 * value + digit;
  }
  *digits = value;
  return at;
}

bool scan_number(const char *text, const char *end, Number *number) {
  const char *first = skip_sign(text, end);
  *number = (Number){.text = text, .negative = *text == '-'};
  const char *at = append_digits(first, &number->digits, &number->incomplete);
  int64_t whole_digits = at - first;
  number->zero_padded = whole_digits > 1 && *first == '0';
  number->whole = at == end && whole_digits > 0;
  if (*at == '.') {
    const char *fraction = at + 1;
    at = append_digits(fraction, &number->digits, &number->incomplete);
    number->exponent = fraction - at;
  }
  if (whole_digits == 0 && number->exponent == 0) {
    number->incomplete = true;
    return spells(first, end, "nan") || spells(first, end, "inf") || spells(first, end, "infinity");
  }
  if (*at == 'e' || *at == 'E') {
    const char *power = skip_sign(at + 1, end);
    uint64_t size = 0;
    bool huge = false;
    at = append_digits(power, &size, &huge);
    if (at == power) return false;
    if (huge || size > INT32_MAX) size = INT32_MAX;
    number->exponent += power[-1] == '-' ? -(int64_t)size : (int64_t)size;
  }
  return at == end;
}

double number_value(const Number *number) {
  // Where f64 holds both the digits and the power of ten exactly, one operation rounds correctly (Clinger, 1990).
  static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                  1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  size_t power = llabs(number->exponent);
  if (number->incomplete || number->digits > UINT64_C(1) << 53 || power >= sizeof powers / sizeof *powers)
    return strtod_l(number->text, NULL, c_locale());
  double digits = (double)number->digits, size = number->exponent < 0 ? digits / powers[power] : digits * powers[power];
  return number->negative ? -size : size;
}

bool number_overflows(const Number *number) {
  // Twenty digits times 1e280 are in range; a word has no digits.
  bool may_overflow = number->exponent > 280 || (number->incomplete && number->digits > 0);
  return may_overflow && isinf(number_value(number));
}

// Narrows to what is inside a sign: an ordinary one, a typesetter's minus, or an accountant's (5) or 5-.
static const char *skip_any_sign(const char *text, const char **end) {
  static const char minus[] = "\xE2\x88\x92";
  size_t length = *end - text;
  if (length > strlen(minus) && memcmp(text, minus, strlen(minus)) == 0) return text + strlen(minus);
  if (length < 2 || (*end)[-1] != (*text == '(' ? ')' : '-')) return skip_sign(text, *end);
  --*end;
  return text + (*text == '(');
}

bool resembles_number(const char *text, const char *end) {
  const char *at = skip_any_sign(text, &end), *group = at;
  while (is_digit(*at)) at++;
  if (at == group) return false;
  bool may_group = at - group <= 3;
  char thousands_mark = *at;
  for (int marks = 0; at < end; marks++) {
    char mark = *at++;
    for (group = at; is_digit(*at);) at++;
    bool thousands = may_group && at - group == 3 && mark == thousands_mark && strchr(",.' ", mark);
    bool decimal = at == end && at > group && (mark == ',' || mark == '.') && (marks == 0 || mark != thousands_mark);
    if (!thousands && !decimal) return false;
  }
  return true;
}
