// Awkward CSV files give the same columns and the same errors, however they are divided among threads.
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

#include "csv_transcript.h"

static char path[] = "/tmp/gpulua-threads-XXXXXX";
static unsigned seed;

static int below(int count) { return rand_r(&seed) % count; }
#define ONE_OF(...) ((const char *[]){__VA_ARGS__}[below(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))])

enum { INTEGERS, DECIMALS, WORDS, QUOTED, STAMPS, DAYS, BOOLEANS, AMOUNTS, KINDS };

static void put_cell(FILE *file, int kind) {
  int n = below(1000);
  const char *form = (const char *[]){
      "%d",
      ONE_OF("%d.5", "-%d.25", "%de-2", ""),
      ONE_OF("w%d", "caf\u00E9", "a", "b c"),
      ONE_OF("\"x\n%d,y\"", "\"\"\"%d\"\"\"", "\"\n\n\"", "\"'=%d\"", "\"\r\n1,2\n3,4\n\"", "5\" pipe", "plain"),
      ONE_OF("2021-03-04 05:06:07", "1969-12-31T23:59:58Z", "2024-02-29 12:00:00"),
      ONE_OF("03/04/2021", "12/31/2021", "01/01/2000"),
      ONE_OF("true", "FALSE"),
      "$%d",
  }[kind];
  (void)fprintf(file, form, n);
}

static const char *odd_cell(void) {
  return ONE_OF("", "", "NA", "\"\"", "-0", "1.5", "007", "word", "-", "9007199254740993", "18446744073709551615",
                "1.234", "2021-03-04 05:06:07.25", "2021-03-04 05:06:07.123456789", "1500-01-01", "31/12/2021",
                "2021-02-30", "5 kg", "\" 5\"", "a", "b", "\"open", "\"x\"y", "Total");
}

static void write_awkward_file(CsvOptions *options) {
  FILE *file = fopen(path, "wbe");
  assert_non_null(file);
  int width = 1 + below(4), rows = 20 + below(200), kinds[5] = {0}, rarity = 30 << below(6);
  char separator = below(4) ? ',' : ';';
  const char *line_end = ONE_OF("\n", "\n", "\r\n", "\r", "\n\n", "\r\r\n");
  for (int i = 0; i < width; i++) kinds[i] = below(below(2) ? 2 : i == 0 ? KINDS : AMOUNTS);
  for (int row = -1; row < rows; row++) {
    bool is_header = row < 0 || below(8 * rarity) == 0;
    int cells = row < 0 || below(4 * rarity) ? width : 1 + below(width + 1);
    if (row > 0 && below(rarity) == 0)
      (void)fprintf(file, "%s%s", ONE_OF("", " ", separator == ',' ? ",," : ";"), line_end);
    for (int i = 0; i < cells; i++) {
      if (i > 0) (void)fputc(separator, file);
      if (is_header)
        (void)fputc('a' + i, file);
      else if (below(rarity) == 0)
        (void)fputs(odd_cell(), file);
      else
        put_cell(file, kinds[i]);
    }
    (void)fputs(line_end, file);
  }
  if (below(4) == 0) (void)fputs(ONE_OF("Total", "Source: us", "Mean,5", "\n\n", "7"), file);
  assert_int_equal(fclose(file), 0);

  static const TypeChoice amounts = {"a", {CONTENT_NUMBERS, DTYPE_F32}, NULL};
  *options = (CsvOptions){.header = below(2) ? CHOICE_YES : CHOICE_DETECT,
                          .short_rows = below(2) ? CHOICE_YES : CHOICE_DETECT,
                          .blank_rows = (Choice)(below(2) * below(3)),
                          .skip_last = below(4) ? 0 : 1 + below(3),
                          .types = &amounts,
                          .type_count = kinds[0] == AMOUNTS};
  static const char *const first[] = {"a"}, *const marks[] = {"-", "7"};
  if (below(8) == 0) options->columns = (NameList){first, 1};
  if (below(8) == 0) options->gaps = (NameList){marks, 2};
}

static void awkward_files_read_alike(void **state) {
  (void)state;
  int files = getenv("SPEC_FULL") ? 20000 : 400, read = 0;
  for (int k = 0; k < files; k++) {
    seed = k;
    CsvOptions options;
    write_awkward_file(&options);
    int threads = (int[]){0, 1, 2, MOST_THREADS}[k % 4];
    bool is_read;
    if (!reads_alike(path, options, below(3) ? INT64_MAX : 30 + below(60), 16 + below(100), threads, &is_read))
      fail_msg("file %d differs, and the last message was: %s", k, status_message());
    read += is_read;
  }
  assert_in_range(read, files / 4, 3 * files / 4);
}

static void a_total_above_notes_is_found_in_any_block(void **state) {
  (void)state;
  FILE *file = fopen(path, "wbe");
  assert_non_null(file);
  for (int row = 0; row <= 130; row++)
    (void)fputs(row == 0 ? "a,b\n" : row <= 100 ? "x,1\n" : row == 101 ? "Total,100\n" : "made by us,\n", file);
  assert_int_equal(fclose(file), 0);
  for (int block_bytes = 20; block_bytes < 40; block_bytes++) {
    bool is_read;
    assert_true(reads_alike(path, (CsvOptions){0}, INT64_MAX, block_bytes, 0, &is_read));
    assert_false(is_read);
    assert_non_null(strstr(status_message(), "skip_last = 30"));
  }
}

static Status fail_from_part_five(void *done, int part) {
  ((bool *)done)[part] = true;
  return part < 5 ? STATUS_OK : FAIL(STATUS_INVALID, "part %d", part);
}

static void the_first_part_that_fails_gives_the_error(void **state) {
  (void)state;
  for (thread_count = 0; thread_count <= MOST_THREADS; thread_count++) {
    bool done[100] = {0};
    assert_int_equal(share_parts(share_with_threads, 100, fail_from_part_five, done), STATUS_INVALID);
    assert_string_equal(status_message(), "part 5");
    assert_null(memchr(done, false, 5));
    assert_false(done[99]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(awkward_files_read_alike),
      cmocka_unit_test(a_total_above_notes_is_found_in_any_block),
      cmocka_unit_test(the_first_part_that_fails_gives_the_error),
  };
  if (close(mkstemp(path)) != 0) return EXIT_FAILURE;
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  return unlink(path) != 0 || failures;
}
