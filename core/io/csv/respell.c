#include "io/csv/respell.h"

#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

#include "io/utf8.h"

__attribute__((format(printf, 2, 3))) static bool spell(Respelling *plain, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(plain->text, sizeof plain->text, format, arguments);
  va_end(arguments);
  plain->cell = (Cell){.text = plain->text, .length = (uint32_t)length};
  return (size_t)length < sizeof plain->text;
}

// With a decimal point, or a comma that cannot be a thousands mark.
static bool scan_mark(String mark, LocalNumber *local) {
  const char *end = mark.text + mark.length;
  return scan_number(mark.text, end, &local->number) ||
         (memchr(mark.text, ',', mark.length) && scan_local_number(mark.text, end, ',', local) &&
          local->number.exponent != -3);
}

static bool equals_mark(Labels marks, const Number *number) {
  LocalNumber mark;
  for (int32_t code = 1; code <= marks.count; code++) {
    // Long integers that differ may round to one f64.
    if (scan_mark(labels_at(marks, code), &mark) && number_value(&mark.number) == number_value(number) &&
        (!number->whole || !mark.number.whole || number->digits == mark.number.digits))
      return true;
  }
  return false;
}

Forms mark_forms(Labels marks, const Cell *cell) {
  if (marks.count == 0) return 0;
  Cell value = cell_trimmed(cell);
  const char *end = value.text + value.length;
  LocalNumber local;
  // Only a point before three digits can be a thousands mark.
  if (scan_number(value.text, end, &local.number) && local.number.exponent != -3)
    return equals_mark(marks, &local.number) ? FORM_GAP : 0;
  if (labels_find(marks, (String){value.text, value.length})) return FORM_GAP;
  if (scan_date(value.text, end, false, &(Date){0})) return 0;
  Forms forms = 0;
  bool may_be_value = false;
  for (Reading reading = READING_POINT; reading <= READING_COMMA; reading++) {
    if (!cell_number(&value, reading, &local)) continue;
    if (equals_mark(marks, &local.number))
      forms |= in_reading(reading, NOT_I64 | NOT_U64);
    else
      may_be_value = true;
  }
  return forms && !may_be_value ? FORM_GAP : forms;
}

// ---- Amounts ----

static bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

// The size of the space at the front, or 0.
static size_t space_size(const char *at, const char *end) {
  static const char *const spaces[] = {" ", "\u00A0", "\u2009", "\u202F"};
  for (size_t i = 0; i < sizeof spaces / sizeof *spaces; i++)
    if (starts_with(at, end - at, spaces[i])) return strlen(spaces[i]);
  return 0;
}

// The size of a currency at the front, such as $, R$ or CHF, or 0. Other words would make numbers of Q1 or <5.
static size_t currency_size(const char *at, const char *end) {
  size_t letters = 0;
  while (at + letters < end && is_capital(at[letters])) letters++;
  uint32_t code = 0;
  size_t size = at + letters < end ? utf8_decode(at + letters, end - at - letters, &code) : 0;
  bool is_sign = code == '$' || code == '%' || (code >= 0xA2 && code <= 0xA5) || (code >= 0x20A0 && code <= 0x20CF) ||
                 code == 0xE3F || code == 0xFFE5;
  if (is_sign && letters <= 3) return letters + size;
  return letters == 3 ? 3 : 2 * starts_with(at, end - at, "kr");
}

static const char *pass_sign(const char *at, const char *end) {
  return at + (at < end && strchr("+-(", *at) ? 1 : 3 * starts_with(at, end - at, "\u2212"));
}

// Digits and their marks, and perhaps an exponent.
static const char *pass_number(const char *at, const char *end) {
  for (const char *next = at; next < end; next++) {
    bool is_power = (*next | ' ') == 'e' && next == at && next + 1 < end;
    if (is_power)
      next = skip_sign(next + 1);
    else if (*next == '.' || *next == ',' || *next == '\'')
      next++;
    else
      next += starts_with(next, end - next, "\u2019") ? 3 : space_size(next, end);
    if (next >= end || !is_digit(*next)) break;
    at = next + 1;
  }
  return at;
}

// It may end in a power, as m2 does. Other digits would be a second number, as in 5h30.
static bool is_unit(const char *start, const char *end) {
  for (const char *at = start; at < end; at++) {
    bool is_power = is_digit(*at) && at > start && at == end - 1 && (is_letter(at[-1]) || strchr("^-", at[-1]));
    if (!is_power && !is_letter(*at) && !(*at & 0x80) && !strchr(at == start ? "$%" : "$%/*^-. ", *at)) return false;
  }
  return true;
}

bool respell_amount(const Cell *cell, Respelling *plain) {
  const char *end = cell->text + cell->length, *sign_end = pass_sign(cell->text, end), *unit = sign_end;
  size_t size = currency_size(unit, end);
  const char *number = unit + size;
  while (space_size(number, end)) number += space_size(number, end);
  bool is_closed = number < end && end[-1] == ')' && (*cell->text == '(' || *number == '(');
  end -= is_closed;
  const char *digits = pass_sign(number, end), *number_end = pass_number(digits, end);
  if (size > 0) {
    number_end = end;
  } else {
    for (unit = number_end; space_size(unit, end);) unit += space_size(unit, end);
    size = end - unit;
    if (size == 0 || !is_unit(unit, end)) return false;
  }
  if (size >= sizeof plain->unit.text ||
      !spell(plain, "%.*s%.*s%s", (int)(sign_end - cell->text), cell->text, (int)(number_end - number), number,
             is_closed ? ")" : "") ||
      !(cell_forms(&plain->cell) & (FORM_NUMBER | FORM_ADDRESS)))
    return false;
  memcpy(plain->unit.text, unit, size);
  plain->unit.text[size] = '\0';
  return true;
}

// ---- Dates ----

static int count_digits(const char *at, const char *end) {
  int count = 0;
  while (at + count < end && is_digit(at[count])) count++;
  return count;
}

// ISO 8601 without its dashes and colons.
static bool respell_compact_date(const char *day, const char *end, Respelling *plain) {
  const char *time = day + 8 + (day + 8 < end && strchr("T _", day[8]));
  int digits = count_digits(time, end);
  if (digits != 4 && digits != 6)
    return spell(plain, "%.4s-%.2s-%.2s%.*s", day, day + 4, day + 6, (int)(end - day - 8), day + 8);
  return spell(plain, "%.4s-%.2s-%.2s %.2s:%.2s%s%.*s", day, day + 4, day + 6, time, time + 2, digits == 6 ? ":" : "",
               (int)(end - time - 4), time + 4);
}

bool respell_date(const Cell *cell, Respelling *plain) {
  const char *at = cell->text, *end = at + cell->length, *fields[3];
  if (count_digits(at, end) >= 8) return *at != '0' && respell_compact_date(at, end, plain);
  int digits[3];
  for (int i = 0; i < 3; i++) {
    at += i > 0 && at < end && *at == ' ';
    fields[i] = at;
    at += digits[i] = count_digits(at, end);
    bool has_dot = at < end && *at == '.';
    if (digits[i] == 0 || (!has_dot && i < 2)) return false;
    at += has_dot;
  }
  char mark = digits[0] == 4 ? '-' : '.';
  return spell(plain, "%.*s%c%.*s%c%.*s%.*s", digits[0], fields[0], mark, digits[1], fields[1], mark, digits[2],
               fields[2], (int)(end - at), at);
}

enum { MAX_FORMAT_BYTES = 100 };

// The % of the first field with one of those letters, or NULL. Flags, a width and a modifier may come between, as in
// %-d.
static const char *find_field(const char *format, const char *letters) {
  for (const char *field; (field = strchr(format, '%')); format++) {
    format = field + 1 + strspn(field + 1, "_-^#0123456789EO");
    if (!*format) break;
    if (strchr(letters, *format)) return field;
  }
  return NULL;
}

Status check_date_format(const char *format) {
  Excerpt shown = excerpt(format, strlen(format));
  if (strlen(format) >= MAX_FORMAT_BYTES || !find_field(format, "YyFDcxs"))
    return FAIL(STATUS_INVALID,
                "'%s' in the option 'formats' must be a short form with a year, such as \"%%d.%%m.%%y\"", shown.text);
  // Without its partner, a field gives a wrong time and no error: 1 PM as 01:00, or %M for the month as January.
  static const char *const pairs[][3] = {{"p", "Ilr", "%I for the hour"},
                                         {"Il", "p", "%p for AM or PM"},
                                         {"de", "mbBh", "%m or %b for the month"},
                                         {"M", "HIkl", "%H for the hour; the month is %m"},
                                         {"S", "MR", "%M for the minute"}};
  for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
    const char *field = find_field(format, pairs[i][0]);
    if (field && !find_field(format, pairs[i][1]))
      return FAIL(STATUS_INVALID, "'%s' in the option 'formats' has %%%c, and so needs %s", shown.text,
                  *strpbrk(field, pairs[i][0]), pairs[i][2]);
  }
  const char *ignored = find_field(format, "GgUVWZ");
  if (!ignored) return STATUS_OK;
  return FAIL(STATUS_INVALID, "'%s' in the option 'formats' has %%%c, but weeks and the names of zones cannot be read",
              shown.text, *strpbrk(ignored, "GgUVWZ"));
}

static char *parse_time(const char *text, const char *format, struct tm *time) {
  *time = (struct tm){.tm_mday = 1};
  locale_t before = uselocale(c_locale());
  char *rest = strptime(text, format, time);
  uselocale(before);
  return rest;
}

bool respell_by_format(const Cell *cell, const char *format, Respelling *plain) {
  char text[sizeof plain->text], without_fraction[MAX_FORMAT_BYTES];
  if (cell->length >= sizeof text) return false;
  memcpy(text, cell->text, cell->length);
  text[cell->length] = '\0';
  struct tm time;
  Cell fraction = {.text = "0", .length = 1};
  const char *field = find_field(format, "f");
  // strptime lacks %f, so it is cut out of both the format and the text.
  if (field) {
    (void)snprintf(without_fraction, sizeof without_fraction, "%.*s", (int)(field - format), format);
    char *digits = parse_time(text, without_fraction, &time);
    if (!digits) return false;
    fraction = (Cell){.text = cell->text + (digits - text), .length = count_digits(digits, text + cell->length)};
    memmove(digits, digits + fraction.length, strlen(digits + fraction.length) + 1);
    (void)snprintf(without_fraction, sizeof without_fraction, "%.*s%s", (int)(field - format), format,
                   strchr(field, 'f') + 1);
  }
  const char *rest = parse_time(text, field ? without_fraction : format, &time);
  long minutes = labs(time.tm_gmtoff) / 60;
  char offset[sizeof "+0123456789012345678:00"] = "";
  if (find_field(format, "zs"))
    (void)snprintf(offset, sizeof offset, "%c%02ld:%02ld", time.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
  // %Y would take 24 for the year 24.
  if (!rest || *rest || time.tm_year < 1000 - 1900) return false;
  // A day starts even where a zone's clocks skip midnight.
  if (!find_field(format, "HIklMSfTRrXcsz"))
    return spell(plain, "%ld-%02d-%02d", time.tm_year + 1900L, time.tm_mon + 1, time.tm_mday);
  return spell(plain, "%ld-%02d-%02d %02d:%02d:%02d.%.*s%s", time.tm_year + 1900L, time.tm_mon + 1, time.tm_mday,
               time.tm_hour, time.tm_min, time.tm_sec, (int)fraction.length, fraction.text, offset);
}
