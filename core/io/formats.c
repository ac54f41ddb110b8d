#include "io/formats.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "io/input.h"

static bool ends_in(const char *path, const char *ending) {
  return strlen(path) >= strlen(ending) && strcasecmp(path + strlen(path) - strlen(ending), ending) == 0;
}

Format format_of_name(const char *path) {
  if (ends_in(path, ".npy") || ends_in(path, ".npy.gz")) return FORMAT_NPY;
  return ends_in(path, ".csv") || ends_in(path, ".csv.gz") ? FORMAT_CSV : FORMAT_UNKNOWN;
}

bool is_npy_file(const char *path) {
  if (format_of_name(path) == FORMAT_NPY) return true;
  struct stat about;
  if (strcmp(path, "-") == 0 || stat(path, &about) != 0 || !S_ISREG(about.st_mode)) return false;
  Input input;
  char start[sizeof "\x93NUMPY"] = "";
  size_t got;
  bool is_read = !input_open(path, NULL, &input) && !input_read(&input, start, sizeof start - 1, &got);
  input_close(&input);
  return is_read && strcmp(start, "\x93NUMPY") == 0;
}
