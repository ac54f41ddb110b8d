// The CSV reader: it never crashes, threads change nothing, and pieces give what the whole file does, unless one of the
// two is refused.
#include "io/csv/reader.h"

#include <string.h>

#include "../core/csv_transcript.h"
#include "target.h"

// A zero leaves an option to be detected.
typedef struct {
  uint8_t dialect, layout, type, packed, rows;
} Choices;

static CsvOptions options_of(Choices choices, TypeChoice *type) {
  static const char *const names[] = {"a", "b", "c"}, *const marks[] = {"-9", "x"};
  static const char *const types[] = {"text", "date", "bool", "i8", "u16", "i64", "u64", "f32", "f64"};
  *type = (TypeChoice){names[choices.type / 16 % 3], csv_type_named(types[choices.type % 16 % 9]), NULL};
  if (choices.type % 16 == 10) type->format = "%d.%m.%y %S.%f";
  return (CsvOptions){.separator = "\0,;\t "[choices.dialect % 5],
                      .decimal = "\0.,"[choices.dialect / 5 % 3],
                      .day_first = (Choice)(choices.dialect / 15 % 3),
                      .header = (Choice)(choices.layout % 3),
                      .skip = choices.layout / 3 % 3,
                      .names = {choices.layout / 9 % 2 ? names : NULL, 3},
                      .columns = {choices.layout / 18 % 2 ? names + 1 : NULL, 2},
                      .encoding = choices.packed == 2 ? "SHIFT_JIS" : NULL,
                      .gaps = {marks, choices.dialect / 45 % 3},
                      .short_rows = choices.layout / 36 % 2 ? CHOICE_YES : CHOICE_DETECT,
                      .blank_rows = (Choice)(choices.layout / 72 % 3),
                      .skip_after_header = choices.rows / 8 % 3,
                      .skip_last = choices.rows / 24 % 3,
                      .types = type,
                      .type_count = choices.type > 0};
}

static bool agrees(const CsvReader *piece, const CsvReader *whole, int64_t done) {
  REQUIRE(piece->kept_count == whole->kept_count && done + piece->rows <= whole->rows);
  for (int i = 0; i < whole->kept_count; i++) {
    const CsvColumn *a = &piece->columns[piece->kept[i]], *b = &whole->columns[whole->kept[i]];
    // The first piece fixes the type, and text takes any later cell.
    if (a->type.content == CONTENT_TEXT && b->type.content != CONTENT_TEXT) continue;
    size_t size = dtype_size(b->type.dtype);
    // Dates chosen as f64 are numbers in a piece of only gaps, and where no unit holds them.
    if ((b->chosen.dtype == DTYPE_F64 || b->has_no_unit) && a->kind.name != b->kind.name) continue;
    if (a->type.dtype != b->type.dtype || a->kind.name != b->kind.name) return false;
    if (a->kind.name == KIND_DATE) REQUIRE(a->kind.decimals <= b->kind.decimals && a->kind.gaps <= b->kind.gaps);
    for (int64_t row = 0; row < piece->rows; row++) {
      int64_t bits = 0;
      memcpy(&bits, (const char *)a->elements + row * size, size);
      if (a->kind.name == KIND_DATE) REQUIRE(date_rescale(&bits, a->kind.decimals, b->kind.decimals));
      if (memcmp(&bits, (const char *)b->elements + (done + row) * size, size) != 0) return false;
    }
  }
  return true;
}

// `whole` is NULL if the whole file was refused.
static void read_in_pieces(const char *path, const CsvOptions *options, int64_t rows, const CsvReader *whole) {
  CsvReader reader;
  REQUIRE(accepted(csv_open(path, options, &reader)));
  bool is_read, is_same = true;
  int64_t done = 0;
  for (; (is_read = accepted(csv_read(&reader, rows))) && reader.rows > 0; done += reader.rows)
    if (whole) is_same &= agrees(&reader, whole, done);
  if (whole && is_read) REQUIRE(is_same && done == whole->rows);
  csv_close(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Choices choices;
  if (size < sizeof choices) return 0;
  memcpy(&choices, data, sizeof choices);
  data += sizeof choices;
  size -= sizeof choices;
  TypeChoice type;
  CsvOptions options = options_of(choices, &type);
  const char *path = file_of(data, size, choices.packed == 1);
  CsvReader whole;
  if (accepted(csv_open(path, &options, &whole))) {
    bool is_read = accepted(csv_read(&whole, INT64_MAX));
    read_in_pieces(path, &options, 1 + choices.rows % 8, is_read ? &whole : NULL);
  }
  csv_close(&whole);
  bool is_read;
  int64_t rows = choices.rows / 72 % 2 ? 3 + choices.rows % 8 * 4 : INT64_MAX;
  // Threads would blur the coverage that guides the fuzzer, so most inputs only change the order of the work.
  REQUIRE(reads_alike(path, options, rows, 4 + choices.packed / 4, size % 16 ? 0 : 2, &is_read));
  return 0;
}
