#include "io/csv_records.h"

#include <inttypes.h>

static bool is_line_end(char c) { return c == '\n' || c == '\r'; }
static bool is_padding(char c, char separator) { return (c == ' ' || c == '\t') && c != separator; }

// From just after the opening quote to the closing one, or to the end if there is none.
static const char *find_closing_quote(Records *records, const char *at) {
  for (; at < records->source->end; at++) {
    if (*at == '"' && *++at != '"') return at - 1;
    records->line += *at == '\n' || (*at == '\r' && at[1] != '\n');
  }
  return at;
}

// Stops at the separator or line end after the cell. Returns what is wrong with the cell, or NULL.
static const char *split_cell(Records *records, Cell *cell) {
  char separator = records->source->separator;
  const char *at = records->at, *end;
  while (is_padding(*at, separator)) at++;
  *cell = (Cell){.text = at, .line = records->line, .quoted = *at == '"'};
  if (cell->quoted) {
    end = find_closing_quote(records, ++cell->text);
    if (end == records->source->end) return "the quote that opens this cell is never closed";
    for (at = end + 1; is_padding(*at, separator);) at++;
    if (*at != separator && !is_line_end(*at))
      return "text follows the closing quote; a quote within quotes is doubled";
  } else {
    while (*at != separator && !is_line_end(*at)) at++;
    for (end = at; end > cell->text && is_padding(end[-1], separator);) end--;
  }
  if (end - cell->text > CSV_MAX_CELL_BYTES) return "the cell is longer than the limit of 1 MiB";
  cell->length = (uint32_t)(end - cell->text);
  records->at = at;
  return NULL;
}

Status records_next(Records *records, Cell *cells, int *count) {
  const CsvSource *source = records->source;
  while (records->at < source->end) {
    bool blank = true;
    int found = 0;
    do {
      if (found == CSV_MAX_COLUMNS)
        return FAIL(STATUS_INVALID, "%s, line %" PRId64 ": there are more columns than the limit of %d", source->name,
                    records->line, CSV_MAX_COLUMNS);
      Cell *cell = &cells[found++];
      const char *problem = split_cell(records, cell);
      if (problem)
        return FAIL(STATUS_INVALID, "%s, line %" PRId64 ", column %d: %s", source->name, cell->line, found, problem);
      blank = blank && cell->length == 0 && !cell->quoted;
    } while (*records->at++ == source->separator);
    records->at += records->at[-1] == '\r' && *records->at == '\n';
    records->line++;
    if (!blank) {
      *count = found;
      return STATUS_OK;
    }
  }
  *count = 0;
  return STATUS_OK;
}
