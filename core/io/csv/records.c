#include "io/csv/records.h"

#include <assert.h>

// Stops at the line end, or at a problem. Returns whether the record is blank.
static inline bool split_record(Records *records, Record *record) {
  bool blank = true;
  int count = 0;
  const char *problem;
  for (;; records->at++) {
    Cell *cell = &record->cells[count++];
    problem = split_cell(records, cell);
    if (count > CSV_MAX_COLUMNS) problem = "there are more columns than the limit of 65536";
    blank = blank && cell_is_blank(cell);
    if (problem || *records->at != records->separator) break;
  }
  record->count = count;
  record->problem = problem;
  return blank;
}

bool records_next(Records *records, Record *record) {
  assert(records->at <= records->end && records->end[CSV_END_BYTES - 1] == '\n');
  for (Records place = *records; place.at < place.end;) {
    int64_t line = place.line;
    bool blank = split_record(&place, record);
    if (record->problem) return true;
    if (!records_pass_line_end(&place)) return false;
    if (blank && record->count == 1) place.passed_empty_line = true;
    if (blank && record->count > 1) {
      blank = !place.keeps_separators;
      if (blank && !place.passed_separators) place.passed_separators = line;
    }
    // Only a record after them shows that blank lines are gaps, and not the end of the file.
    if (records->keeps_gaps && !blank && line > records->line) {
      records->gaps_until = line;
      place = *records;
      continue;
    }
    bool is_wanted = !blank || line < records->gaps_until;
    if (blank) record->count = 1;
    if (is_wanted || !records->keeps_gaps) *records = place;
    if (is_wanted) return true;
  }
  return false;
}

bool records_skip_line(Records *records) {
  Records place = *records;
  place.at = find_cell_end(place.at, '\n');
  if (records->at == records->end || !records_pass_line_end(&place)) return false;
  *records = place;
  return true;
}
