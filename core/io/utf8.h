// UTF-8, whatever the host's locale.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base/text.h"

enum { UTF8_MAX_BYTES = 4 };

// The size of the first character of the text, or 0 if it is malformed.
size_t utf8_decode(const char *text, size_t length, uint32_t *code);
// The bytes before the first malformed character.
size_t utf8_length(const char *text, size_t length);
static inline bool is_all_utf8(String string) { return utf8_length(string.text, string.length) == string.length; }

// Whether a terminal might obey it instead of showing it: C0, DEL, C1, and those that break a line or turn it round.
static inline bool is_control(uint32_t code) {
  return code < ' ' || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

// The first character of text that is not empty, fit for a terminal. The bytes of a control code, and one that is not
// UTF-8, are spelled as in Lua's strings: \027. With `keeps_layout`, newlines and tabs stay.
typedef struct {
  size_t size; // of what it stands for
  char text[UTF8_MAX_BYTES * 4 + 1];
} Escaped;
Escaped escape_character(const char *text, size_t length, bool keeps_layout);
// Escapes all of the text, and keeps its layout.
void print_safely(FILE *file, const char *text);

// The start of some bytes from a file, safe to show in a message.
typedef struct {
  char text[48];
} Excerpt;
Excerpt excerpt(const char *text, size_t length);
