// A growing string. Running out of memory is remembered, so that a writer checks once, at the end.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  char *data; // ends in a zero byte; NULL while empty
  size_t length, capacity;
  bool failed;
} Text;

void text_printf(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_free(Text *text);

// For people: "800 bytes", "7.6 MiB".
typedef struct {
  char text[32];
} SpelledBytes;
SpelledBytes spell_bytes(double bytes);
