#include "io/utf8.h"

#include <assert.h>
#include <string.h>

size_t utf8_decode(const char *text, size_t length, uint32_t *code) {
  static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
  const unsigned char *bytes = (const unsigned char *)text;
  assert(length > 0);
  *code = bytes[0];
  if (*code < 0x80) return 1;
  size_t size = *code >= 0xF0 ? 4 : *code >= 0xE0 ? 3 : 2;
  if (*code < 0xC0 || *code >= 0xF8 || size > length) return 0;
  *code &= 0x7FU >> size;
  for (size_t i = 1; i < size; i++) {
    if ((bytes[i] & 0xC0) != 0x80) return 0;
    *code = *code << 6 | (bytes[i] & 0x3FU);
  }
  bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;
  return *code < least[size] || *code > 0x10FFFF || surrogate ? 0 : size;
}

size_t utf8_length(const char *text, size_t length) {
  for (size_t at = 0, size;; at += size) {
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
      memcpy(&word, text + at, sizeof word);
      if (word & UINT64_C(0x8080808080808080)) break;
    }
    while (at < length && !(text[at] & 0x80)) at++;
    uint32_t code;
    size = at < length ? utf8_decode(text + at, length - at, &code) : 0;
    if (size == 0) return at;
  }
}

Escaped escape_character(const char *text, size_t length, bool keeps_layout) {
  uint32_t code;
  size_t size = utf8_decode(text, length, &code);
  Escaped shown = {.size = size ? size : 1};
  if (size > 0 && (!is_control(code) || (keeps_layout && (code == '\n' || code == '\t'))))
    memcpy(shown.text, text, size);
  else
    for (size_t i = 0; i < shown.size; i++) (void)snprintf(shown.text + 4 * i, 5, "\\%03u", (unsigned char)text[i]);
  return shown;
}

void print_safely(FILE *file, const char *text) {
  for (const char *end = text + strlen(text); text < end;) {
    Escaped shown = escape_character(text, end - text, true);
    (void)fputs(shown.text, file);
    text += shown.size;
  }
}

Excerpt excerpt(const char *text, size_t length) {
  Excerpt shown = {{0}};
  size_t at = 0;
  while (at < length && at + UTF8_MAX_BYTES + sizeof "..." <= sizeof shown.text) {
    uint32_t code;
    size_t size = utf8_decode(text + at, length - at, &code);
    if (size == 0 || is_control(code)) {
      shown.text[at++] = '?';
    } else {
      memcpy(shown.text + at, text + at, size);
      at += size;
    }
  }
  if (at < length) memcpy(shown.text + at, "...", sizeof "...");
  return shown;
}
