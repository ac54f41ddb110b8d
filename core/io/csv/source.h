// A window on a CSV file's text. It grows as records are asked for, and holds them until `kept` moves on.
#pragma once

#include <iconv.h>
#include <stddef.h>

#include "base/threads.h"
#include "io/csv/records.h"
#include "io/file/input.h"

// The fuzzer's build makes blocks small, so that short inputs span several.
#ifndef DECODER_INPUT_BYTES
#define DECODER_INPUT_BYTES (1 << 18)
#endif
enum { DECODER_OUTPUT_BYTES = 3 * DECODER_INPUT_BYTES };

// To UTF-8 without zero bytes, block by block.
typedef struct {
  iconv_t converter; // NULL for UTF-8, which is only checked
  bool has_begun;
  const char *marked; // the encoding that a byte-order mark named, or NULL
  char *bytes;
  size_t held; // bytes of a character that the last block cut in two
  bool ended;
  const char *problem; // with what follows the text that was given last
} Decoder;

typedef struct {
  Input input;
  Decoder decoder;
  char *memory;
  size_t capacity;
  Records records;    // what has not been read yet
  const char *kept;   // where the text that is still needed starts
  int64_t line_bytes; // the memory for each line's cells, if all lines will be held and that is still to be checked
  bool is_borrowed;   // it is a copy, which cannot be extended
} CsvSource;

// Where a row starts. It is counted from `kept`, since the text moves.
typedef struct {
  ptrdiff_t offset;
  int64_t line, row;
} Place;

// The encoding is a name for iconv, or NULL for UTF-8; a byte-order mark overrules it. Call csv_source_close whether or
// not this succeeds.
Status csv_source_open(const char *path, const char *encoding, Interrupt interrupt, CsvSource *source);
// Reads more text, unless it is final. This moves the text, so cells and copies of `records` become invalid.
Status csv_source_extend(CsvSource *source);
// Likewise, until so many bytes are unread or there is no more sound text. `expected` is how many are likely to follow.
Status csv_source_fill(CsvSource *source, Sharer share, int64_t bytes, int64_t expected);
// Looks ahead: gets the row at that offset from `kept`, and moves the offset past it. It passes blank lines, and a
// malformed row is one line with a problem. The count is 0 at the end of the file. This too may move the text.
Status csv_source_peek(CsvSource *source, ptrdiff_t *offset, Record *record);
Status csv_source_skip_lines(CsvSource *source, int64_t count);

// The records from there on, once more.
Records csv_source_at(const CsvSource *source, Place place);

void csv_source_close(CsvSource *source);
