#include "io/input.h"

#include <string.h>
#include <sys/stat.h>

#include "io/utf8.h"

Status input_open(const char *path, Input *input) {
  if (strcmp(path, "-") == 0) {
    *input = (Input){stdin, "standard input", -1};
    return STATUS_OK;
  }
  *input = (Input){fopen(path, "rbe"), path, -1};
  if (!input->file) return FAIL(STATUS_SYSTEM, "cannot open %s: %m", path);
  struct stat about;
  // The files under /proc claim to be empty.
  if (fstat(fileno(input->file), &about) == 0 && S_ISREG(about.st_mode) && about.st_size > 0)
    input->left = about.st_size;
  return STATUS_OK;
}

Status input_read(Input *input, void *bytes, size_t wanted, size_t *got) {
  *got = fread(bytes, 1, wanted, input->file);
  if (*got < wanted && ferror(input->file)) return FAIL(STATUS_SYSTEM, "cannot read %s: %m", input->name);
  input->left -= (int64_t)*got;
  return STATUS_OK;
}

void input_close(Input *input) {
  if (input->file && input->file != stdin) (void)fclose(input->file);
  input->file = NULL;
}

Excerpt excerpt(const char *text, size_t length) {
  Excerpt shown = {{0}};
  size_t at = 0;
  while (at < length && at + UTF8_MAX_BYTES + sizeof "..." <= sizeof shown.text) {
    uint32_t code;
    size_t size = utf8_decode(text + at, length - at, &code);
    if (size == 0 || code < ' ' || (code >= 0x7F && code < 0xA0)) {
      shown.text[at++] = '?';
    } else {
      memcpy(shown.text + at, text + at, size);
      at += size;
    }
  }
  if (at < length) memcpy(shown.text + at, "...", sizeof "...");
  return shown;
}
