#include "io/csv_source.h"

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "io/input.h"

enum { FIRST_BLOCK_BYTES = 1 << 16 };

static bool starts_with(const char *text, size_t length, const char *prefix) {
  return length >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

static Status check_encoding(const char *name, const char *bytes, size_t length) {
  static const struct {
    const char *signature, *problem;
  } others[] = {
      {"\x1F\x8B", "gzip is not supported yet; unpack the file, or pipe it through zcat and read \"-\""},
      {"\xFF\xFE", "UTF-16 is not supported yet; save the file as UTF-8"},
      {"\xFE\xFF", "UTF-16 is not supported yet; save the file as UTF-8"},
      {"PK\x03\x04", "this is a zip archive or a workbook; export it as CSV"},
      {"\x93NUMPY", "this is a .npy file; read it with gpu.load"},
  };
  for (size_t i = 0; i < sizeof others / sizeof *others; i++)
    if (starts_with(bytes, length, others[i].signature)) return FAIL(STATUS_INVALID, "%s: %s", name, others[i].problem);
  if (!memchr(bytes, 0, length)) return STATUS_OK;
  return FAIL(STATUS_INVALID, "%s: zero bytes show that this is binary, or UTF-16, which is not supported yet", name);
}

// The first block is checked on its own, so that a huge file of the wrong kind is refused at once.
static Status read_text(Input *input, CsvSource *source) {
  size_t length = 0;
  for (size_t wanted = FIRST_BLOCK_BYTES;; wanted = input->left >= 0 ? (size_t)input->left + 1 : length) {
    char *memory = realloc(source->memory, length + wanted);
    if (!memory) return FAIL(STATUS_OUT_OF_MEMORY, "%s: out of host memory for its text", input->name);
    source->memory = memory;
    size_t got;
    TRY(input_read(input, memory + length, wanted, &got));
    if (length == 0) TRY(check_encoding(input->name, memory, got));
    length += got;
    if (got < wanted) break;
  }
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  source->memory[length] = '\n';
  source->start = source->memory + (starts_with(source->memory, length, byte_order_mark) ? strlen(byte_order_mark) : 0);
  source->end = source->memory + length;
  return STATUS_OK;
}

// The separator is the candidate that the first line with any text has most of, outside quotes.
static Status find_separator(CsvSource *source) {
  static const struct {
    char separator;
    const char *name;
  } others[] = {{';', "semicolons"}, {'\t', "tabs"}, {'|', "bars"}};
  const char *at = source->start;
  size_t line = 1;
  for (; at < source->end && strchr(" \r\n", *at); at++) line += *at == '\n';
  if (starts_with(at + (*at == '"'), source->end - at - (*at == '"'), "sep="))
    return FAIL(STATUS_INVALID, "%s, line %zu: a 'sep=' line is not supported yet; remove it", source->name, line);
  size_t counts[UCHAR_MAX + 1] = {0};
  for (bool quoted = false; at < source->end && (quoted || (*at != '\n' && *at != '\r')); at++) {
    quoted ^= *at == '"';
    counts[(unsigned char)*at] += !quoted;
  }
  for (size_t i = 0; i < sizeof others / sizeof *others; i++)
    if (counts[(unsigned char)others[i].separator] > counts[','])
      return FAIL(STATUS_INVALID, "%s, line %zu: %s as separators are not supported yet; only commas are", source->name,
                  line, others[i].name);
  source->separator = ',';
  return STATUS_OK;
}

Status csv_source_read(const char *path, CsvSource *source) {
  *source = (CsvSource){0};
  Input input;
  TRY(input_open(path, &input));
  source->name = input.name;
  Status status = read_text(&input, source);
  input_close(&input);
  return status ? status : find_separator(source);
}

void csv_source_free(CsvSource *source) {
  free(source->memory);
  *source = (CsvSource){0};
}
