// Dates as ticks, from and to files. The expected ticks are NumPy's.
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "io/csv/reader.h"
#include "io/csv/writer.h"
#include "io/npy.h"

#define assert_ok(call) \
  if (call) fail_msg("%s", status_message())
#define assert_ticks(got, ...) assert_memory_equal(got, ((int64_t[]){__VA_ARGS__}), sizeof((int64_t[]){__VA_ARGS__}))
#define DATES(unit) ((Kind){.name = KIND_DATE, .decimals = (unit)})

static char path[] = "/tmp/gpulua-dates-XXXXXX";

static int create_file(void **state) {
  (void)state;
  return close(mkstemp(path));
}

static int remove_file(void **state) {
  (void)state;
  return unlink(path);
}

static void write_file(const void *bytes, size_t count) {
  FILE *file = fopen(path, "wbe");
  assert_non_null(file);
  assert_int_equal(fwrite(bytes, 1, count, file), count);
  assert_int_equal(fclose(file), 0);
}

static const char *file_text(void) {
  static char text[1024];
  FILE *file = fopen(path, "rbe");
  assert_non_null(file);
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  assert_int_equal(fclose(file), 0);
  return text;
}

static void assert_refused(Status status, const char *words, const char *more_words) {
  assert_int_equal(status, STATUS_INVALID);
  if (!strstr(status_message(), words) || !strstr(status_message(), more_words)) fail_msg("%s", status_message());
}

static void assert_dates(Kind kind, int decimals, bool gaps) {
  assert_int_equal(kind.name, KIND_DATE);
  assert_int_equal(kind.decimals, decimals);
  assert_int_equal(kind.gaps, gaps);
}

// Of one column, named d. The type may be NULL.
static const CsvColumn *open_csv(const char *text, const char *type, CsvReader *reader) {
  write_file(text, strlen(text));
  TypeChoice choice = {"d", csv_type_named(type ? type : ""), NULL};
  assert_ok(csv_open(path, &(CsvOptions){.types = &choice, .type_count = type != NULL}, reader));
  return reader->columns;
}

static CsvPart part_of(Dtype dtype, Kind kind, const void *elements) {
  return (CsvPart){{"d", 1}, dtype, kind, elements};
}

// Each part has two rows.
static Status write_csv(const CsvPart *parts, int count) {
  CsvWriter writer;
  Status status = csv_writer_open(path, NULL, parts, 1, &writer);
  for (int i = 0; i < count && !status; i++) status = csv_write(&writer, &parts[i], 2);
  if (!status) status = csv_writer_publish(&writer);
  csv_writer_close(&writer);
  return status;
}

static void stamps_are_read_and_written_exactly(void **state) {
  (void)state;
  static const struct {
    const char *text;
    int decimals;
    int64_t ticks[2];
  } cases[] = {
      {"\"d\"\n0001-01-01\n9999-12-31\n", 0, {-62135596800, 253402214400}},
      {"\"d\"\n1969-12-31 23:59:59.25\nNaN\n", 3, {-750, DATE_GAP}},
      {"\"d\"\n9999-12-31 23:59:59.999999\n0001-01-01 00:00:00\n", 6, {253402300799999999, -62135596800000000}},
      {"\"d\"\n2024-01-02 09:30:00.000000001\n2024-01-02 09:30:00.000000002\n",
       9,
       {1704187800000000001, 1704187800000000002}},
      {"\"d\"\n1677-09-21 00:12:43.145224193\n2262-04-11 23:47:16.854775807\n", 9, {-INT64_MAX, INT64_MAX}},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    CsvReader reader;
    const CsvColumn *d = open_csv(cases[i].text, NULL, &reader);
    assert_ok(csv_read(&reader, INT64_MAX));
    assert_dates(d->kind, cases[i].decimals, cases[i].ticks[1] == DATE_GAP);
    assert_memory_equal(d->elements, cases[i].ticks, sizeof cases[i].ticks);
    CsvPart part = part_of(d->type.dtype, d->kind, d->elements);
    assert_ok(write_csv(&part, 1));
    assert_string_equal(file_text(), cases[i].text);
    csv_close(&reader);
  }
}

static void a_column_that_no_unit_holds_is_refused_or_rounded(void **state) {
  (void)state;
  static const struct {
    const char *text;
    double seconds;
  } cases[] = {{"d\n1970-01-01\n1970-01-01 00:00:00.0000000001\n", 1e-10},
               {"d\n1970-01-01\n1970-01-01 00:00:01.00000000000000000001\n", 1},
               {"d\n1970-01-01 00:00:00.000000001\n9999-12-31\n", 253402214400},
               {"d\n1970-01-01\n2262-04-11 23:47:16.854775808\n", 9223372036.854775808},
               {"d\n1970-01-01\n1677-09-21 00:12:43.145224192\n", -9223372036.854775808}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    CsvReader reader;
    open_csv(cases[i].text, i % 2 ? "date" : NULL, &reader);
    assert_refused(csv_read(&reader, INT64_MAX), "line 3, column 1", "'types'");
    csv_close(&reader);
    const CsvColumn *d = open_csv(cases[i].text, "f64", &reader);
    assert_ok(csv_read(&reader, INT64_MAX));
    assert_true(d->kind.name == KIND_NUMBER && d->type.dtype == DTYPE_F64);
    assert_true(((const double *)d->elements)[1] == cases[i].seconds);
    csv_close(&reader);
  }
}

static void later_pieces_only_widen_the_kind(void **state) {
  (void)state;
  static const char text[] = "d\n1970-01-02 00:00:00.000000000000\n1970-01-01 00:00:00.5\nNA\n1970-01-02\n";
  static const int64_t ticks[] = {86400, 500, DATE_GAP, 86400000};
  for (int is_f64 = 0; is_f64 <= 1; is_f64++) {
    CsvReader reader;
    const CsvColumn *d = open_csv(text, is_f64 ? "f64" : NULL, &reader);
    for (int i = 0; i < 4; i++) {
      assert_ok(csv_read(&reader, 1));
      assert_dates(d->kind, i ? 3 : 0, is_f64 || i >= 2);
      assert_ticks(d->elements, ticks[i]);
    }
    csv_close(&reader);
  }
}

static void a_csv_column_stays_dates_or_numbers(void **state) {
  (void)state;
  CsvPart days = part_of(DTYPE_I64, DATES(0), (int64_t[]){0, 86400});
  CsvPart seconds = part_of(DTYPE_F64, (Kind){0}, (double[]){1640944800.123456, -0.1});
  CsvPart gaps = part_of(DTYPE_F64, (Kind){0}, (double[]){NAN, NAN});
  assert_ok(write_csv((CsvPart[]){gaps, days, seconds}, 3));
  assert_string_equal(file_text(),
                      "\"d\"\nNaN\nNaN\n1970-01-01\n1970-01-02\n2021-12-31 10:00:00.123456\n1969-12-31 23:59:59.9\n");
  assert_refused(write_csv((CsvPart[]){seconds, days}, 2), "position 3 of column 'd'", "numbers");
  static const int64_t outside[] = {-62135596801, 253402300800, INT64_MAX, -INT64_MAX};
  for (size_t i = 0; i < sizeof outside / sizeof *outside; i++) {
    CsvPart part = part_of(DTYPE_I64, DATES(0), (int64_t[]){0, outside[i]});
    assert_refused(write_csv(&part, 1), "position 2 of column 'd'", "years 1 to 9999");
  }
}

static Status read_two(const char *first, const char *second, int64_t *ticks, Kind *kind) {
  return dates_read((String[]){{first, strlen(first)}, {second, strlen(second)}}, 2, NULL, ticks, kind);
}

static void strings_are_read_as_one_column(void **state) {
  (void)state;
  int64_t ticks[2];
  Kind kind;
  assert_ok(read_two("02/01/1970", "13/01/1970 00:00:00.5", ticks, &kind));
  assert_dates(kind, 3, false);
  assert_ticks(ticks, 86400000, 1036800500);
  assert_ok(read_two("", " 1970-02 ", ticks, &kind));
  assert_dates(kind, 0, true);
  assert_ticks(ticks, DATE_GAP, 2678400);
  assert_ok(read_two("19700102", "1970.01.03.", ticks, &kind));
  assert_ticks(ticks, 86400, 172800);
  static const char *const refused[][2] = {{"02/01/1970", "day or the month first"},
                                           {"2021-02-30", "does not exist"},
                                           {"soon; or not", "as a date"},
                                           {"1640908", "as a date"},
                                           {"21-12-01", "year first or last"},
                                           {"1970-01-01 00:00:00.0000000001", "beyond nanoseconds"}};
  for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
    assert_refused(read_two("NA", refused[i][0], ticks, &kind), refused[i][0], refused[i][1]);
    assert_null(strstr(status_message(), "option"));
  }
  assert_int_equal(dates_read(&(String){"2021-12-31 10:00\0", 17}, 1, NULL, ticks, &kind), STATUS_INVALID);
}

static void spellings_show_the_digits_asked_for(void **state) {
  (void)state;
  char text[SPELLING_BYTES];
  assert_int_equal(spell_date(-1, 9, 6, true, text), 26);
  assert_string_equal(text, "1969-12-31 23:59:59.999999");
  spell_date(1500, 3, 6, true, text);
  assert_string_equal(text, "1970-01-01 00:00:01.500000");
  spell_date(-62167219200, 0, 0, false, text);
  assert_string_equal(text, "0000-01-01");
  assert_int_equal(spell_date(-62167219201, 0, 0, false, text), 0);
  assert_int_equal(spell_date(DATE_GAP, 9, 0, false, text), 0);
}

static Status load_two(const char *type, int64_t first, int64_t second, NpyReader *reader) {
  char file[128 + 2 * sizeof first] = "\x93NUMPY\1\0\x76";
  memset(file + 10, ' ', 118);
  file[10 + snprintf(file + 10, 118, "{'descr': '%s', 'fortran_order': False, 'shape': (2,)}", type)] = ' ';
  memcpy(file + 128, (int64_t[]){first, second}, 2 * sizeof first);
  write_file(file, sizeof file);
  TRY(npy_open(path, NULL, reader));
  return npy_read(reader, INT64_MAX);
}

static void datetime64_is_read_in_fixed_units(void **state) {
  (void)state;
  static const struct {
    const char *type;
    int decimals;
    int64_t tick;
  } cases[] = {{"<M8[W]", 0, 604800},    {"<M8[D]", 0, 86400}, {"<M8[h]", 0, 3600},
               {"<M8[m]", 0, 60},        {"<M8[s]", 0, 1},     {"<M8[ms]", 3, 1},
               {"datetime64[us]", 6, 1}, {"<M8[ns]", 9, 1},    {">M8[ns]", 9, INT64_C(1) << 56}};
  NpyReader reader;
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    int64_t second = i % 2 ? DATE_GAP : 0;
    assert_ok(load_two(cases[i].type, 3, second, &reader));
    assert_dates(reader.piece.kind, cases[i].decimals, i % 2);
    assert_ticks(reader.piece.elements, 3 * cases[i].tick, second);
    npy_close(&reader);
  }
  static const char *const others[] = {"<M8", "<M8[M]", "<M8[Y]", "<M8[ps]", "<M8[10s]", "<m8[s]"};
  for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
    assert_refused(load_two(others[i], 0, 0, &reader), others[i], "not supported");
    npy_close(&reader);
  }
  assert_refused(load_two("<M8[D]", 0, INT64_MAX / 86400 + 1, &reader), path, "too far");
  npy_close(&reader);
}

static Status save_two(Kind first, int64_t first_value, Kind second, int64_t second_value) {
  NpyArray parts[] = {{DTYPE_I64, first, {1, {1}}, &first_value}, {DTYPE_I64, second, {1, {1}}, &second_value}};
  NpyWriter writer;
  Status status = npy_writer_open(path, NULL, parts, &writer);
  for (int i = 0; i < 2 && !status; i++) status = npy_write(&writer, &parts[i]);
  if (!status) status = npy_writer_publish(&writer);
  npy_writer_close(&writer);
  return status;
}

static void later_parts_take_the_unit_of_the_first(void **state) {
  (void)state;
  const struct {
    Kind kind;
    int64_t value, milliseconds;
  } cases[] = {{DATES(0), -2, -2000}, {DATES(9), -2000000, -2}, {DATES(9), DATE_GAP, DATE_GAP}, {{0}, 7, 7000}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    assert_ok(save_two(DATES(3), 1, cases[i].kind, cases[i].value));
    const char *file = file_text();
    assert_non_null(strstr(file + 10, "{'descr': '<M8[ms]', 'fortran_order': False, 'shape': (2,), }"));
    assert_ticks(file + 128, 1, cases[i].milliseconds);
  }
  assert_refused(save_two(DATES(3), 1, DATES(6), 1), "milliseconds", "element 1");
  assert_refused(save_two(DATES(9), 1, DATES(0), 253402214400), "nanoseconds", "element 1");
  assert_refused(save_two((Kind){0}, 1, DATES(0), 1), "dates", "numbers");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(stamps_are_read_and_written_exactly),
      cmocka_unit_test(a_column_that_no_unit_holds_is_refused_or_rounded),
      cmocka_unit_test(later_pieces_only_widen_the_kind),
      cmocka_unit_test(a_csv_column_stays_dates_or_numbers),
      cmocka_unit_test(strings_are_read_as_one_column),
      cmocka_unit_test(spellings_show_the_digits_asked_for),
      cmocka_unit_test(datetime64_is_read_in_fixed_units),
      cmocka_unit_test(later_parts_take_the_unit_of_the_first),
  };
  return cmocka_run_group_tests(tests, create_file, remove_file);
}
