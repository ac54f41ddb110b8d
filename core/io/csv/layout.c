// Finds the table in the file, from a sample of its first rows: the separator, then the header. Where the sample can be
// read in two ways, that is an error.
#include "io/csv/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/utf8.h"

// Up to so many rows of words under a header are taken for units, if the next rows have only values under them.
enum { MOST_UNIT_ROWS = 4, ROWS_COMPARED = 32, SAMPLE_ROWS = 256 };

typedef struct {
  Records place;
  int64_t line;
  int cells;  // 0 if the row is malformed
  int filled; // the cells that are not empty
  int extent; // up to the last of those
  bool starts_empty, after_blank, is_comment;
} SampleRow;

// Rows with the same number of cells, and the most that any of them has filled and reached.
typedef struct {
  int first, length, cells, filled, extent;
} Run;

// What the cells under a name are.
typedef struct {
  Forms forms;
  int values;
  bool has_year, has_quoted_value;
} Below;

typedef struct {
  CsvReader *reader; // whose record is overwritten
  SampleRow rows[SAMPLE_ROWS];
  int count;
  Run run;                      // the longest
  Below below[CSV_MAX_COLUMNS]; // of the row that was judged last
} Sample;

static SampleRow describe(Records place, const Record *record) {
  const Cell *first = record->cells;
  SampleRow row = {.place = place, .line = first->line, .after_blank = first->line > place.line};
  row.is_comment = !first->quoted && (first->text[0] == '#' || strncmp(first->text, "//", 2) == 0);
  if (record->problem) return row;
  row.cells = record->count;
  row.starts_empty = first->length == 0;
  for (int i = 0; i < record->count; i++)
    if (record->cells[i].length > 0) {
      row.filled++;
      row.extent = i + 1;
    }
  return row;
}

// Rows of several cells come before rows of one, which may be any number of titles. Comments belong to no run.
static Run find_longest_run(const Sample *sample) {
  Run best = {0};
  for (int end = 0; end < sample->count;) {
    const SampleRow *row = &sample->rows[end];
    Run run = {.first = end, .cells = row->cells};
    for (; end < sample->count && sample->rows[end].cells == run.cells; end++, run.length++) {
      if (sample->rows[end].filled > run.filled) run.filled = sample->rows[end].filled;
      if (sample->rows[end].extent > run.extent) run.extent = sample->rows[end].extent;
    }
    bool is_preamble = row->is_comment && sample->rows[end - 1].is_comment && end < sample->count;
    bool is_better = (run.cells > 1) == (best.cells > 1) ? run.length >= best.length : run.cells > 1;
    if (is_better && !is_preamble && run.cells > 0) best = run;
  }
  return best;
}

static void sample_take(Sample *sample) {
  Records records = sample->reader->source.records;
  Record *record = &sample->reader->record;
  sample->count = 0;
  for (Records place = records; sample->count < SAMPLE_ROWS && records_next(&records, record); place = records) {
    sample->rows[sample->count++] = describe(place, record);
    if (record->problem && !records_skip_line(&records)) break;
  }
  if (records.is_final && sample->count < SAMPLE_ROWS && sample->count > 0)
    sample->count -= (int)lesser(sample->reader->skip_last, sample->count - 1);
  sample->run = find_longest_run(sample);
}

// Splits a row once more, into the reader's record.
static const Record *sample_row(const Sample *sample, int row) {
  Records place = sample->rows[row].place;
  Record *record = &sample->reader->record;
  if (!records_next(&place, record) || record->problem) record->count = 0;
  return record;
}

// The separator.

static const struct {
  char separator;
  const char *name;
} candidates[] = {{',', "commas"}, {';', "semicolons"}, {'\t', "tabs"}, {'|', "bars"}};
enum { CANDIDATES = sizeof candidates / sizeof *candidates };

bool can_separate(char separator) {
  return separator && strchr("\t !#$%&*,/:;<=>?@\\^_`|~\x01\x1C\x1D\x1E\x1F", separator);
}

// Whether all the separators of the row stand between digits, as decimal commas and thousands marks do.
static bool splits_only_digits(const Sample *sample, int row) {
  const Record *record = sample_row(sample, row);
  for (int i = 1; i < record->count; i++) {
    const char *after = record->cells[i].text;
    if (record->cells[i].quoted || after[-1] != ',' || !is_digit(after[0]) || record->cells[i - 1].length == 0 ||
        !is_digit(after[-2]))
      return false;
  }
  return true;
}

// Whether the tabs only ever stand next to another separator.
static bool only_pads(const Sample *sample) {
  for (int row = sample->run.first; row < sample->run.first + sample->run.length; row++) {
    const Record *record = sample_row(sample, row);
    const Cell *before = NULL;
    for (const Cell *cell = record->cells; cell < record->cells + record->count; cell++) {
      if (cell->length == 0) continue;
      if (before && (before->quoted || !strchr(",;|", before->text[before->length - 1])) &&
          (cell->quoted || !strchr(",;|", *cell->text)))
        return false;
      before = cell;
    }
  }
  return true;
}

typedef struct {
  int score;       // 0 if it does not split the sample
  bool from_top;   // the first two rows fit the table
  bool breaks_top; // the first row is malformed, so what seem to be rows may be lines within its quotes
  int64_t line;
} Fit;

// A row more in the run outweighs a tie-break: that commas between digits yield. Commas that are between digits in the
// header too, and a separator that only ends rows, yield to any other.
static Fit measure(const Sample *sample, bool has_decimal_comma) {
  if (sample->run.cells < 2) return (Fit){0};
  int last = sample->run.first + sample->run.length - 1, split = 0;
  for (int i = 0; i < sample->count; i++) split += sample->rows[i].cells > 1;
  bool is_stray = sample->rows[0].cells < 2 && 2 * split <= sample->count &&
                  (sample->run.length < 2 || (sample->run.length < 8 && last < sample->count - 1));
  char separator = sample->rows[0].place.separator;
  if (is_stray || (separator == '\t' && only_pads(sample))) return (Fit){0};
  Fit fit = {.score = 1, .breaks_top = sample->rows[0].cells == 0, .line = sample->rows[sample->run.first].line};
  if (separator == ',' && splits_only_digits(sample, sample->run.first)) {
    if (has_decimal_comma) fit.score = 0;
  } else if (sample->run.extent > 1) {
    fit.score = 2 * sample->run.length + !(separator == ',' && splits_only_digits(sample, last));
    fit.from_top =
        sample->count > 1 && sample->rows[0].cells == sample->run.cells && sample->rows[1].cells == sample->run.cells;
  }
  return fit;
}

static Status detect(Sample *sample, bool has_decimal_comma) {
  Records *records = &sample->reader->source.records;
  Fit fits[CANDIDATES];
  bool any_from_top = false;
  for (int i = 0; i < CANDIDATES; i++) {
    records->separator = candidates[i].separator;
    sample_take(sample);
    fits[i] = measure(sample, has_decimal_comma);
    any_from_top |= fits[i].from_top;
  }
  int best = 0;
  for (int i = 0; i < CANDIDATES; i++) {
    if (any_from_top && fits[i].breaks_top) fits[i] = (Fit){0};
    if (fits[i].score > fits[best].score) best = i;
  }
  records->separator = fits[best].score == 0 && has_decimal_comma ? ';' : candidates[best].separator;
  for (int i = 0; i < CANDIDATES; i++)
    if (i != best && fits[i].score > 1 &&
        (fits[i].score == fits[best].score || (fits[i].from_top && !fits[best].from_top)))
      return CSV_REFUSE(sample->reader, fits[best].line, 0,
                        "both %s and %s split the rows; say which with the option 'sep'", candidates[best].name,
                        candidates[i].name);
  return STATUS_OK;
}

// In a single column, spaces that seem to mark thousands could separate cells, if the name and every number has one.
static Status check_spaces(const Sample *sample) {
  int64_t line = 0;
  for (int row = sample->count - 1; row >= 0; row--) {
    const Record *record = sample_row(sample, row);
    const Cell *cell = record->cells;
    if (record->count != 1 || cell->quoted || !memchr(cell->text, ' ', cell->length)) return STATUS_OK;
    if (!(cell_forms(cell) & FORM_NUMBER)) break;
    line = cell->line;
  }
  if (!line) return STATUS_OK;
  return CSV_REFUSE(sample->reader, line, 0,
                    "spaces may separate cells or mark thousands; pass the option "
                    "sep = \" \", or sep = \";\" for a single column");
}

// Once a spreadsheet has saved it again, the line is padded like any other row. Returns zero if there is none.
static char take_sep_line(Records *records) {
  Records line = *records;
  while (is_line_end(*line.at) && records_skip_line(&line)) continue;
  const char *at = line.at;
  if (line.end - at < 5 || !spells(at, at + 4, "sep=") || !can_separate(at[4])) return '\0';
  char separator = at[4];
  for (at += 5; *at == separator || *at == ' ';) at++;
  if (!is_line_end(*at) || !records_skip_line(&line)) return '\0';
  *records = line;
  return separator;
}

// Whether the text so far has a few whole lines, or is as long as the sample needs to be.
static bool is_enough(Records records) {
  enum { LEAST_LINES = 8, MOST_BYTES = 4 << 20 };
  if (records.is_final || records.end - records.at >= MOST_BYTES) return true;
  int lines = 0;
  for (const char *start = records.at; lines < LEAST_LINES && records_skip_line(&records); start = records.at)
    lines += !is_line_end(*start);
  return lines == LEAST_LINES;
}

// Sets the source's separator, to the chosen one unless that is zero, passes a `sep=` line, and takes the sample.
static Status find_separator(Sample *sample, char chosen, bool has_decimal_comma) {
  CsvSource *source = &sample->reader->source;
  while (!is_enough(source->records)) TRY(csv_source_extend(source));
  char declared = take_sep_line(&source->records);
  for (;;) {
    source->records.separator = chosen ? chosen : declared;
    if (!source->records.separator) TRY(detect(sample, has_decimal_comma));
    sample_take(sample);
    if (sample->count > 1 || source->records.is_final || (sample->count == 1 && sample->rows[0].cells == 0))
      return chosen || declared ? STATUS_OK : check_spaces(sample);
    TRY(csv_source_extend(source));
  }
}

// The writer's form.

// With nothing between its cells but commas, and a line feed after them.
static bool is_tight(const char *at, const Record *record) {
  for (const Cell *cell = record->cells; cell < record->cells + record->count; cell++) {
    if (cell->text != at + cell->quoted) return false;
    at = cell->text + cell->length + cell->quoted;
    if (*at++ != (cell == record->cells + record->count - 1 ? '\n' : ',')) return false;
  }
  return true;
}

typedef struct {
  bool is_quoted, name_is_value;
  Forms forms;
} Written;

// Text is quoted, and guarded if it looks like a formula. Values are bare.
static bool is_written(const Cell *cell, int row, Written *column) {
  if (row == 1) column->is_quoted = cell->quoted;
  if (cell->quoted && looks_like_formula(cell)) return false;
  if (row == 0) {
    column->name_is_value = looks_like_value(cell);
    return cell->quoted;
  }
  if (cell->quoted != column->is_quoted) return false;
  Forms forms = cell_forms(cell);
  column->forms |= forms;
  return cell->quoted ? !column->name_is_value
                      : forms & ANY_VALUE || (cell->length == 3 && memcmp(cell->text, "NaN", 3) == 0);
}

// Whether the first rows are, byte for byte, what csv_writer could have written. Then the first is the header, guards
// come off, and any text is data. In other files an apostrophe belongs to its text. A guard among them leaves no doubt.
static Status find_writers_form(CsvReader *reader) {
  const CsvSource *source = &reader->source;
  Record *scratch = &reader->record;
  Records records = source->records;
  records.separator = ',';
  reader->is_own = *records.at == '"' && !source->decoder.marked && !source->decoder.converter;
  Records first = records;
  if (!reader->is_own || !records_next(&first, scratch)) return STATUS_OK;
  int width = scratch->count, row = 0;
  Written *columns = calloc(width, sizeof *columns);
  if (!columns) return FAIL_HOST_MEMORY();
  for (const char *at = records.at; reader->is_own && row < SAMPLE_ROWS && records_next(&records, scratch);
       at = records.at, row++) {
    reader->is_own = !scratch->problem && scratch->count == width && is_tight(at, scratch);
    for (int i = 0; reader->is_own && i < width; i++) {
      const Cell *cell = &scratch->cells[i];
      reader->is_own = is_written(cell, row, &columns[i]) && (row > 0 || i == 0 || cell->length > 0);
      reader->shows_guard |= guard_length(cell) > 0;
    }
  }
  // Text that is all values would have been guarded.
  for (int i = 0; i < width && records.is_final && row < SAMPLE_ROWS; i++)
    if (columns[i].is_quoted && columns[i].forms & ANY_VALUE && !(columns[i].forms & ANY_TEXT)) reader->is_own = false;
  free(columns);
  return STATUS_OK;
}

// The header.

// How a row compares with those under it.
typedef struct {
  int names;     // words that stand over nothing but values
  int like_data; // a cell that is a value like those under it, or -1
  bool has_value;
} Verdict;

static Forms forms_of(const Sample *sample, const Cell *cell) {
  return mark_forms(sample->reader->gaps, cell) == FORM_GAP ? FORM_GAP : cell_forms(cell);
}

// Whether it is a word, and stands over nothing but values.
static bool is_name(const Sample *sample, const Cell *cell, const Below *below) {
  return below->forms & ANY_VALUE && !(below->forms & FORM_TEXT) && forms_of(sample, cell) == FORM_TEXT &&
         !is_digit(*cell->text);
}

static bool is_year(const Cell *cell) {
  Number number;
  return cell->length == 4 && scan_number(cell->text, cell->text + 4, &number) && number.whole &&
         number.digits >= 1800 && number.digits <= 2200;
}

// Returns whether there are any rows.
static bool survey_below(Sample *sample, int row, int width) {
  for (int i = 0; i < width; i++) sample->below[i] = (Below){0};
  for (int next = row + 1; next < sample->count && next <= row + ROWS_COMPARED; next++) {
    const Record *record = sample_row(sample, next);
    for (int i = 0; i < width && i < record->count; i++) {
      const Cell *cell = &record->cells[i];
      Forms forms = forms_of(sample, cell);
      sample->below[i].forms |= forms;
      sample->below[i].values += (forms & ANY_VALUE) != 0;
      sample->below[i].has_year |= is_year(cell);
      sample->below[i].has_quoted_value |= cell->quoted && forms & ANY_VALUE;
    }
  }
  return row + 1 < sample->count;
}

// A value can be a name too: a date over numbers, a year beside a word, or one in quotes that those under it lack.
static Verdict judge_row(Sample *sample, int row) {
  bool has_rows = survey_below(sample, row, sample->rows[row].cells), has_word = false, all_quoted = true;
  const Record *record = sample_row(sample, row);
  for (int i = 0; i < record->count; i++) {
    has_word |= cell_forms(&record->cells[i]) == FORM_TEXT;
    all_quoted &= record->cells[i].quoted;
  }
  Verdict verdict = {.like_data = -1};
  for (int i = record->count - 1; i >= 0; i--) {
    const Cell *cell = &record->cells[i];
    const Below *below = &sample->below[i];
    Forms forms = forms_of(sample, cell);
    verdict.names += is_name(sample, cell, below);
    if (!(forms & ANY_VALUE)) continue;
    verdict.has_value = true;
    bool stands_out = (all_quoted && !below->has_quoted_value) || (has_word && is_year(cell) && !below->has_year);
    if (!stands_out && (!has_rows || forms & below->forms & ANY_VALUE)) verdict.like_data = i;
  }
  return verdict;
}

// R and pandas write their row labels first, without a name.
static bool is_full(const Sample *sample, int row) {
  const SampleRow *it = &sample->rows[row];
  return it->filled > 0 && it->filled + it->starts_empty >= sample->run.filled;
}

// A title, a remark, a setting with its value, or the names of groups of columns.
static bool may_be_title(const Sample *sample, int row) {
  const SampleRow *it = &sample->rows[row];
  return it->is_comment || (!is_full(sample, row) && (it->filled <= 2 || 2 * it->filled <= sample->run.filled));
}

// Without values under it to tell by, the row must be set apart from those before it.
static bool is_header_after_titles(Sample *sample, int row) {
  if (row == sample->count || !is_full(sample, row)) return false;
  bool are_single = true, are_narrow = true;
  for (int i = 0; i < row; i++) {
    const SampleRow *title = &sample->rows[i];
    are_single &= title->is_comment || (title->filled <= 1 && (title->cells > 1 || sample->run.cells > 2));
    are_narrow &= !is_full(sample, i);
  }
  Verdict verdict = judge_row(sample, row);
  return verdict.like_data < 0 && (verdict.names > 0 || (are_narrow && (are_single || sample->rows[row].after_blank)));
}

// The names themselves may be written as a comment, as NumPy does.
static int pass_titles(Sample *sample) {
  int row = 0;
  while (row < sample->count && may_be_title(sample, row)) row++;
  if (row > 0 && is_header_after_titles(sample, row)) return row;
  bool last_is_header = row > 1 && sample->rows[row - 1].is_comment && is_header_after_titles(sample, row - 1);
  return last_is_header ? row - 1 : 0;
}

// Such as #1 or #fff, where a remark would go on with a space or another mark.
static bool starts_with_tag(const Record *record) {
  return record->cells[0].length > 1 && !strchr(" \t#/", record->cells[0].text[1]);
}

// If the names start like a comment, the first rows of data may do so too.
static Status check_titles(Sample *sample, int header) {
  const SampleRow *names = NULL;
  for (int row = 0; row <= header; row++) {
    const SampleRow *it = &sample->rows[row];
    if (names && it->is_comment && it->cells == sample->run.cells &&
        (judge_row(sample, row).like_data >= 0 || starts_with_tag(sample_row(sample, row))))
      return CSV_REFUSE(sample->reader, it->line, 0,
                        "the row may be a comment or data; the option skip = %" PRId64
                        " drops the comments, and skip = %" PRId64 " with header = true takes it as data",
                        sample->rows[header].line - 1, names->line - 1);
    if (it->is_comment && is_full(sample, row)) names = it;
  }
  return STATUS_OK;
}

static Status check_header(Sample *sample, int header) {
  Verdict verdict = judge_row(sample, header);
  if (verdict.like_data < 0 || verdict.names > 0) return STATUS_OK;
  const Cell *cell = &sample_row(sample, header)->cells[verdict.like_data];
  return CSV_REFUSE(sample->reader, cell->line, verdict.like_data,
                    "'%s' looks like data; pass the option header = false if the file has no names, or "
                    "header = true if these are they",
                    excerpt(cell->text, cell->length).text);
}

// As where settings are as wide as the table, and a blank row parts them from it.
static Status check_second_header(Sample *sample, int header, int first) {
  for (int row = first; row < sample->count && row <= header + ROWS_COMPARED; row++) {
    const SampleRow *it = &sample->rows[row];
    // In a single column, programs write a blank row as "".
    bool is_apart = it->after_blank || (it->cells == 1 && it[-1].filled == 0);
    if (it->cells != sample->rows[header].cells || !is_apart) continue;
    Verdict verdict = judge_row(sample, row);
    if (verdict.has_value || verdict.names == 0) continue;
    return CSV_REFUSE(sample->reader, it->line, 0,
                      "the row looks like a second header, or like units; the option skip = %" PRId64
                      " starts there, skip_after_header = %d drops it, and header = true takes it as data",
                      it->line - 1, row - header);
  }
  return STATUS_OK;
}

static int count_digits(const Cell *cell) {
  int count = 0;
  for (uint32_t i = 0; i < cell->length; i++) count += is_digit(cell->text[i]);
  return count;
}

// The rows from `first` on that have no value, if there are only a few, and their words stand over values.
static Status check_units(Sample *sample, int header, int first) {
  int end = first, width = sample->rows[header].cells, names = 0, values = 0, last = 0;
  Cell word = {0};
  while (end < sample->count && end <= first + MOST_UNIT_ROWS && !judge_row(sample, end).has_value) end++;
  if (end == first || end > first + MOST_UNIT_ROWS || !survey_below(sample, end - 1, width)) return STATUS_OK;
  for (int row = first; row < end; row++) {
    const Record *record = sample_row(sample, row);
    for (int i = 0; i < width && i < record->count; i++) {
      if (!is_name(sample, &record->cells[i], &sample->below[i])) continue;
      last = row;
      word = record->cells[i];
      names += sample->below[i].values > 0;
      // On its own, "about 85" is more likely an untidy value than a unit.
      if (count_digits(&record->cells[i]) < 2) values += sample->below[i].values;
      sample->below[i].values = 0;
    }
  }
  if (names < 2 && values < (width == 1 ? 1 : 2)) return STATUS_OK;
  return CSV_REFUSE(sample->reader, sample->rows[first].line, 0,
                    "'%s' looks like a unit, or like a second header; the option skip_after_header = %d "
                    "drops such rows, skip = %" PRId64
                    " starts at the last, perhaps with 'names', and header = true takes them as data",
                    excerpt(word.text, word.length).text, last - header, sample->rows[last].line - 1);
}

// Gives the row that holds the names; those before it are titles. Refuses units under it.
static Status find_header(Sample *sample, int64_t skip_after_header, int *header) {
  *header = pass_titles(sample);
  int first = *header + 1 + (int)lesser(skip_after_header, SAMPLE_ROWS);
  TRY(check_titles(sample, *header));
  TRY(check_header(sample, *header));
  TRY(check_second_header(sample, *header, first));
  return check_units(sample, *header, first);
}

// Rows, or the header, may end in separators that the other lacks.
static int row_width(const Sample *sample, int names, int cells) {
  Run run = sample->run;
  if (run.cells > cells) return run.extent <= names && run.length > sample->count / 2 ? run.cells : cells;
  return run.cells >= names ? run.cells : cells;
}

static Status pass_header(Sample *sample, const CsvOptions *options, int *width) {
  CsvReader *reader = sample->reader;
  NameList names = options->names;
  if (sample->count == 0 && !(options->header == CHOICE_NO && names.list))
    return FAIL(STATUS_INVALID, "%s: the file is empty%s", reader->source.input.name,
                options->skip ? " after the lines that the option 'skip' drops" : "");
  int header = 0;
  if (options->header == CHOICE_DETECT && !reader->is_own)
    TRY(find_header(sample, options->skip_after_header, &header));
  if (options->header != CHOICE_NO) {
    reader->source.records = sample->rows[header].place;
    TRY(csv_next_record(reader));
  }
  if (names.list)
    *width = row_width(sample, names.count, names.count);
  else if (options->header != CHOICE_NO)
    *width = row_width(sample, sample->rows[header].extent, reader->record.count);
  else
    *width = sample->rows[0].cells ? sample->rows[0].cells : 1;
  return STATUS_OK;
}

Status find_table(CsvReader *reader, const CsvOptions *options, int *width) {
  TRY(find_writers_form(reader));
  TRY(csv_source_skip_lines(&reader->source, options->skip));
  char separator = options->separator;
  if (!separator && reader->is_own && !options->decimal) separator = ',';
  Sample *sample = malloc(sizeof *sample);
  if (!sample) return FAIL_HOST_MEMORY();
  sample->reader = reader;
  Status status = find_separator(sample, separator, options->decimal == ',');
  if (!status) status = pass_header(sample, options, width);
  free(sample);
  return status;
}
