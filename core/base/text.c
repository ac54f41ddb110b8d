#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool reserve(Text *text, size_t more) {
  if (text->length + more <= text->capacity) return true;
  size_t capacity = 2 * (text->length + more);
  char *data = realloc(text->data, capacity);
  if (!data) return false;
  text->data = data;
  text->capacity = capacity;
  return true;
}

void text_printf(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  text->failed = text->failed || length < 0 || !reserve(text, (size_t)length + 1);
  if (text->failed) return;
  va_start(arguments, format);
  text->length += (size_t)vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
  va_end(arguments);
}

void text_free(Text *text) {
  free(text->data);
  *text = (Text){0};
}

// Integers alone are printed, so that the locale has no say.
SpelledBytes spell_bytes(double bytes) {
  static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++) bytes /= 1024;
  SpelledBytes spelled;
  unsigned long tenths = (unsigned long)(bytes * 10 + 0.5);
  if (unit == 0)
    (void)snprintf(spelled.text, sizeof spelled.text, "%lu %s", tenths / 10, units[unit]);
  else
    (void)snprintf(spelled.text, sizeof spelled.text, "%lu.%lu %s", tenths / 10, tenths % 10, units[unit]);
  return spelled;
}
