// Numbers as people write them are spelled again as programs do.
#include <string.h>

#include "io/spelling.h"

static bool take(const char **at, const char *end, const char *token) {
  size_t length = strlen(token);
  if ((size_t)(end - *at) < length || memcmp(*at, token, length) != 0) return false;
  *at += length;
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
