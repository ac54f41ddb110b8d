// UTF-8, whatever the host's locale.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { UTF8_MAX_BYTES = 4 };

// The size of the first character of text that is not empty, or 0 if it is malformed.
size_t utf8_decode(const char *text, size_t length, uint32_t *code);
// Well formed, and without a zero byte.
bool utf8_is_text(const char *text, size_t length);
