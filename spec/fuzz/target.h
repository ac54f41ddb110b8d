// What the libFuzzer targets share. Each input starts with a few bytes of choices, and the rest becomes a file.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "base/status.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) require(condition, #condition)

static inline void require(bool holds, const char *condition) {
  if (holds) return;
  (void)fprintf(stderr, "failed: %s\nlast message: %s\n", condition, status_message());
  abort();
}

// Whether a call succeeded. A refusal must not carry the file's control codes to a terminal.
static inline bool accepted(Status status) {
  for (const char *at = status ? status_message() : ""; *at; at++) REQUIRE((unsigned char)*at >= ' ' && *at != 0x7F);
  REQUIRE(status == STATUS_OK || status == STATUS_INVALID);
  return status == STATUS_OK;
}

// The path of a file in memory that holds the bytes until the next call.
static inline const char *file_of(const void *bytes, size_t size, bool packed) {
  static char path[sizeof "/proc/self/fd/2147483647"];
  if (!*path) (void)snprintf(path, sizeof path, "/proc/self/fd/%d", memfd_create("input", MFD_CLOEXEC));
  gzFile file = gzopen(path, packed ? "wb1" : "wbT");
  REQUIRE(file && gzfwrite(bytes, 1, size, file) == size && gzclose(file) == Z_OK);
  return path;
}
