// Splits CSV text into records of cells, as RFC 4180 does, with any line ends. The text is left as it is, so that it
// can be split again.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/integers.h"
#include "base/text.h"

// The fuzzer's build lowers this, since each reader allocates for it.
#ifndef CSV_MAX_COLUMNS
#define CSV_MAX_COLUMNS 65536
#endif
enum { CSV_MAX_CELL_BYTES = 1 << 20, CSV_END_BYTES = 16 };

// Without its quotes, and without the spaces around it.
typedef struct {
  const char *text;
  int64_t line; // where it starts, from 1
  uint32_t length;
  bool quoted; // so quotes within it are doubled
} Cell;

static inline Cell cell_of(String text) { return (Cell){.text = text.text, .length = (uint32_t)text.length}; }
static inline bool cell_is_blank(const Cell *cell) { return cell->length == 0 && !cell->quoted; }

typedef struct {
  Cell *cells; // of CSV_RECORD_BYTES
  int count;
  const char *problem; // with the last of the cells
} Record;
#define CSV_RECORD_BYTES ((CSV_MAX_COLUMNS + 1) * sizeof(Cell))

// A place in the text. A copy of it reads the same records again.
typedef struct {
  const char *at, *end; // CSV_END_BYTES line feeds follow, at `end`
  int64_t line;
  char separator;
  bool is_final;         // no more text will come
  bool keeps_gaps;       // blank lines before a record are empty cells, as in a table of one column
  bool keeps_separators; // a row of nothing but separators is not blank
  int64_t gaps_until;    // the line of the record after the latest such lines
  // Of the blank rows passed since these were cleared: whether one had no separator, and the first line that had.
  bool passed_empty_line;
  int64_t passed_separators;
} Records;

// Gets the next record that is not blank, or the next gap, or returns false if the text holds no further whole one. A
// record with a problem is not passed.
bool records_next(Records *records, Record *record);
// Passes one line, whatever its quotes. Returns false if the text holds no further whole one.
bool records_skip_line(Records *records);

static inline bool is_line_end(char c) { return c == '\n' || c == '\r'; }

// From its first byte. A carriage return that ends the text may yet be followed by a line feed. Python's csv module
// doubles the carriage return when it writes to a text file on Windows.
static inline bool records_pass_line_end(Records *records) {
  const char *at = records->at;
  if (*at == '\r') at += at[1] == '\n' ? 1 : 2 * (at[1] == '\r' && at[2] == '\n');
  if (at == records->end && !records->is_final) return false;
  records->at = at + (at < records->end);
  records->line++;
  return true;
}

static inline bool is_padding(char c, char separator) { return (c == ' ' || c == '\t') && c != separator; }

// Many bytes at a time, since a loop over cells of varying length mostly mispredicts its end.
static inline const char *find_cell_end(const char *at, char separator) {
  typedef char Bytes __attribute__((vector_size(CSV_END_BYTES)));
  typedef uint64_t Words __attribute__((vector_size(CSV_END_BYTES)));
  for (Bytes bytes;; at += sizeof bytes) {
    memcpy(&bytes, at, sizeof bytes);
    Words found = (Words)((bytes == separator) | (bytes == '\n') | (bytes == '\r'));
    if (found[0]) return at + __builtin_ctzll(found[0]) / 8;
    if (found[1]) return at + 8 + __builtin_ctzll(found[1]) / 8;
  }
}

// From just after the opening quote to the closing one, or to the end if there is none.
static inline const char *find_closing_quote(Records *records, const char *at) {
  for (; at < records->end; at++) {
    if (*at == '"' && *++at != '"') return at - 1;
    records->line += *at == '\n' || (*at == '\r' && at[1] != '\n');
  }
  return at;
}

// Stops at the separator or line end after the cell. Returns what is wrong with the cell, or NULL.
static inline const char *split_cell(Records *records, Cell *cell) {
  char separator = records->separator;
  const char *at = records->at, *end;
  while (is_padding(*at, separator)) at++;
  *cell = (Cell){.text = at, .line = records->line, .quoted = *at == '"'};
  if (cell->quoted) {
    at = end = find_closing_quote(records, ++cell->text);
    if (end - cell->text > CSV_MAX_CELL_BYTES) return "the quote that opens this cell is not closed within 1 MiB";
    if (end == records->end && records->is_final) return "the quote that opens this cell is never closed";
    for (at += end < records->end; is_padding(*at, separator);) at++;
    if (*at != separator && !is_line_end(*at))
      return "text follows the closing quote; a quote within quotes is doubled, and the option 'sep' sets the "
             "separator";
  } else {
    at = find_cell_end(at, separator);
    for (end = at; end > cell->text && is_padding(end[-1], separator);) end--;
    if (end - cell->text > CSV_MAX_CELL_BYTES) return "the cell is longer than the limit of 1 MiB";
  }
  cell->length = (uint32_t)(end - cell->text);
  records->at = at;
  return NULL;
}
