#include "io/npy.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "base/measures.h"
#include "io/date.h"
#include "io/utf8.h"

// ---- The header of NumPy's .npy format, versions 1 to 3 ----

enum { MAX_HEADER_BYTES = 1 << 20, MAX_CHARACTERS = 1 << 20, MAGIC_BYTES = 6, DATA_ALIGNMENT = 64, GROWTH_DIGITS = 21 };
static const char magic[] = "\x93NUMPY";
static const char kind_letters[] = {
    [CATEGORY_BOOL] = 'b', [CATEGORY_SIGNED] = 'i', [CATEGORY_UNSIGNED] = 'u', [CATEGORY_FLOAT] = 'f'};

// The header is a Python dictionary: {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }

static bool take(const char **at, const char *token) {
  *at += strspn(*at, " \t\r\n");
  if (strncmp(*at, token, strlen(token)) != 0) return false;
  *at += strlen(token);
  return true;
}

// Python 2 wrote a u before a Unicode string.
static bool take_string(const char **at, Excerpt *string) {
  if (!take(at, "'") && !take(at, "\"") && !take(at, "u'")) return false;
  const char *end = strchr(*at, (*at)[-1]);
  if (!end) return false;
  *string = excerpt(*at, end - *at);
  *at = end + 1;
  return true;
}

static Status malformed(const char *at) {
  return FAIL(STATUS_INVALID, "the header is malformed near '%s'", excerpt(at, strlen(at)).text);
}

// NumPy writes a kind and a size, but the format allows any of its names for a type. Those whose size depends on the
// writer's platform, such as 'l' and 'int', are left out.
static const char *kind_and_size(const char *name) {
  static const char *const aliases[][3] = {{"b1", "?", "bool"},    {"i1", "b", "int8"},    {"i2", "h", "int16"},
                                           {"i4", "i", "int32"},   {"i8", "q", "int64"},   {"u1", "B", "uint8"},
                                           {"u2", "H", "uint16"},  {"u4", "I", "uint32"},  {"u8", "Q", "uint64"},
                                           {"f4", "f", "float32"}, {"f8", "d", "float64"}, {"f8", "double", "float"},
                                           {"f2", "e", "float16"}};
  for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++)
    if (strcmp(name, aliases[i][1]) == 0 || strcmp(name, aliases[i][2]) == 0) return aliases[i][0];
  return name;
}

// The first four are ours, in the order of their decimals.
static const struct {
  const char *name;
  int8_t decimals;
  int32_t seconds;
} units[] = {{"[s]", 0, 0},  {"[ms]", 3, 0},   {"[us]", 6, 0},    {"[ns]", 9, 0},
             {"[m]", 0, 60}, {"[h]", 0, 3600}, {"[D]", 0, 86400}, {"[W]", 0, 604800}};

static Status parse_unit(const char *unit, const char *type, NpyHeader *header) {
  for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
    if (strcmp(unit, units[i].name) != 0) continue;
    header->dtype = DTYPE_I64;
    header->kind = (Kind){.name = KIND_DATE, .decimals = units[i].decimals};
    header->tick_seconds = units[i].seconds;
    return STATUS_OK;
  }
  return FAIL(STATUS_INVALID, "its type '%s' is not supported; the unit of dates must be W, D, h, m, s, ms, us or ns",
              type);
}

static Status parse_width(const char *code, NpyHeader *header) {
  char *end;
  long width = strtol(code + 1, &end, 10);
  if (*end || width < 1 || width > MAX_CHARACTERS)
    return FAIL(STATUS_INVALID, "its type '%s' is not supported; text must be 1 to 2^20 characters wide", code);
  header->dtype = DTYPE_I32;
  header->kind.name = KIND_TEXT;
  header->character_bytes = code[0] == 'U' ? 4 : 1;
  header->item_bytes = (int)width * header->character_bytes;
  return STATUS_OK;
}

static Status parse_type(const char **at, NpyHeader *header) {
  if (take(at, "[")) return FAIL(STATUS_INVALID, "structured arrays are not supported; save each field on its own");
  Excerpt name;
  if (!take_string(at, &name)) return malformed(*at);
  header->big_endian = name.text[0] == '>';
  const char *code = kind_and_size(name.text + (strspn(name.text, "<>|=") > 0));
  if (code[0] == 'O') return FAIL(STATUS_INVALID, "it holds pickled Python objects, which are never loaded");
  if (take(&code, "M8") || take(&code, "datetime64")) return parse_unit(code, name.text, header);
  if (code[0] == 'U' || code[0] == 'S') return parse_width(code, header);
  const char *letter = memchr(kind_letters, code[0], sizeof kind_letters);
  header->dtype =
      letter && strlen(code) == 2 ? dtype_of_category((Category)(letter - kind_letters), code[1] - '0') : DTYPE_NONE;
  if (header->dtype) return STATUS_OK;
  return FAIL(STATUS_INVALID,
              "its type '%s' is not supported; only bool, integers of a stated size, float16, float32, float64, "
              "datetime64 and strings are",
              name.text);
}

static Status parse_order(const char **at, NpyHeader *header) {
  header->column_major = take(at, "True");
  return header->column_major || take(at, "False") ? STATUS_OK : malformed(*at);
}

static Status too_large(void) { return FAIL(STATUS_INVALID, "its shape is too large; the limit is 2^48 elements"); }

static Status parse_shape(const char **at, NpyHeader *header) {
  Shape *shape = &header->shape;
  if (!take(at, "(")) return malformed(*at);
  for (bool more = true; !take(at, ")"); more = take(at, ",")) {
    if (!more || **at < '0' || **at > '9') return malformed(*at);
    if (shape->rank == MAX_RANK) return FAIL(STATUS_INVALID, "it has more than %d dimensions", MAX_RANK);
    char *end;
    int64_t extent = strtoll(*at, &end, 10);
    if (extent > MAX_LENGTH) return too_large();
    shape->extents[shape->rank++] = extent;
    *at = end + (*end == 'L'); // as Python 2 wrote long integers
  }
  return shape_length(shape) > MAX_LENGTH ? too_large() : STATUS_OK;
}

static Status parse_dictionary(const char *at, const char *end, NpyHeader *header) {
  enum { KEYS = 3 };
  static const char *const keys[KEYS] = {"descr", "fortran_order", "shape"};
  static Status (*const parsers[KEYS])(const char **, NpyHeader *) = {parse_type, parse_order, parse_shape};
  bool seen[KEYS] = {false};
  if (!take(&at, "{")) return malformed(at);
  for (bool more = true; !take(&at, "}"); more = take(&at, ",")) {
    Excerpt name;
    if (!more || !take_string(&at, &name) || !take(&at, ":")) return malformed(at);
    int key = 0;
    while (key < KEYS && strcmp(name.text, keys[key]) != 0) key++;
    if (key == KEYS || seen[key]) return FAIL(STATUS_INVALID, "the header has an extra key '%s'", name.text);
    seen[key] = true;
    TRY(parsers[key](&at, header));
  }
  for (int key = 0; key < KEYS; key++)
    if (!seen[key]) return FAIL(STATUS_INVALID, "the header lacks '%s'", keys[key]);
  if (!header->item_bytes) header->item_bytes = dtype_size(header->dtype);
  if (shape_length(&header->shape) > MAX_LENGTH * 8 / header->item_bytes) return too_large();
  // Data here would mean that the header's size is wrong, and so is where the data starts.
  at += strspn(at, " \t\r\n");
  return at == end ? STATUS_OK : malformed(at);
}

static Status read_exactly(Input *input, void *bytes, size_t count) {
  size_t got;
  TRY(input_read(input, bytes, count, &got));
  return got == count ? STATUS_OK : FAIL(STATUS_INVALID, "%s: the file is truncated within its header", input->name);
}

static Status read_dictionary_size(Input *input, uint32_t *size) {
  unsigned char start[MAGIC_BYTES] = {0}, version[2];
  size_t got;
  TRY(input_read(input, start, sizeof start, &got));
  if (memcmp(start, "PK", 2) == 0)
    return FAIL(STATUS_INVALID, "%s: this is a zip archive; gpu.load reads .npz from a plain file", input->name);
  if (start[0] == 0x80) return FAIL(STATUS_INVALID, "%s: this is a Python pickle, which is never loaded", input->name);
  if (memcmp(start, magic, MAGIC_BYTES) != 0) return FAIL(STATUS_INVALID, "%s: not a .npy file", input->name);
  TRY(read_exactly(input, version, sizeof version));
  if (version[0] < 1 || version[0] > 3 || version[1] != 0)
    return FAIL(STATUS_INVALID, "%s: .npy version %d.%d is not supported", input->name, version[0], version[1]);
  *size = 0;
  TRY(read_exactly(input, size, version[0] == 1 ? sizeof(uint16_t) : sizeof(uint32_t)));
  if (*size <= MAX_HEADER_BYTES) return STATUS_OK;
  return FAIL(STATUS_INVALID, "%s: the header claims %" PRIu32 " bytes; the limit is 1 MiB", input->name, *size);
}

// Leaves the input at the first element.
static Status npy_read_header(Input *input, NpyHeader *header) {
  *header = (NpyHeader){0};
  uint32_t size;
  TRY(read_dictionary_size(input, &size));
  char *dictionary = calloc(size + 1, 1);
  if (!dictionary) return FAIL_HOST_MEMORY();
  Status status = read_exactly(input, dictionary, size);
  if (!status && parse_dictionary(dictionary, dictionary + size, header))
    status = FAIL(STATUS_INVALID, "%s: %s", input->name, status_message());
  free(dictionary);
  return status;
}

// Of text, each element takes so many characters.
static Status spell_header(const NpyArray *array, int characters, Text *text) {
  if (array->dtype == DTYPE_BF16) return FAIL(STATUS_INVALID, "NumPy has no bf16; x:cast \"f32\" keeps every value");
  // Version 1, which every reader knows, has room for any shape. The dots make way for the dictionary's size.
  enum { SIZE_AT = MAGIC_BYTES + 2, DICTIONARY_AT = SIZE_AT + 2 };
  const Shape *shape = &array->shape;
  bool is_date = array->kind.name == KIND_DATE;
  int letter = characters ? 'U' : is_date ? 'M' : kind_letters[dtype_category(array->dtype)];
  text_printf(text, "%s%c%c..{'descr': '%c%c%d%s', 'fortran_order': False, 'shape': (", magic, 1, 0,
              dtype_size(array->dtype) == 1 ? '|' : '<', letter, characters ? characters : dtype_size(array->dtype),
              is_date ? units[array->kind.decimals / 3].name : "");
  for (int axis = 0; axis < shape->rank; axis++)
    text_printf(text, "%s%" PRId64, axis ? ", " : "", shape->extents[axis]);
  text_printf(text, "%s), }", shape->rank == 1 ? "," : "");
  // As in NumPy, the header keeps its size however the first dimension grows.
  if (shape->rank > 0) text_printf(text, "%*s", GROWTH_DIGITS - snprintf(NULL, 0, "%" PRId64, shape->extents[0]), "");
  text_printf(text, "%*s", (int)(DATA_ALIGNMENT + 1 - (text->length + 1) % DATA_ALIGNMENT), "\n");
  if (text->failed) return FAIL_HOST_MEMORY();
  memcpy(text->data + SIZE_AT, &(uint16_t){text->length - DICTIONARY_AT}, sizeof(uint16_t));
  return STATUS_OK;
}

static Status npy_write_header(Output *output, const NpyArray *array) {
  assert(array->kind.name != KIND_TEXT);
  Text text = {0};
  Status status = spell_header(array, 0, &text);
  if (!status) status = output_write(output, text.data, text.length);
  text_free(&text);
  return status;
}

// ---- The elements ----

static void swap_bytes(unsigned char *elements, int64_t length, int size) {
  for (unsigned char *element = elements; element < elements + length * size; element += size)
    for (int low = 0, high = size - 1; low < high; low++, high--) {
      unsigned char byte = element[low];
      element[low] = element[high];
      element[high] = byte;
    }
}

// Counts through the indices with the last one fastest, while in the source the first one is.
static void copy_to_row_order(const Shape *shape, int size, const char *source, char *target) {
  int64_t index[MAX_RANK] = {0}, stride[MAX_RANK] = {0}, offset = 0;
  for (int axis = 0; axis < shape->rank; axis++)
    stride[axis] = axis ? stride[axis - 1] * shape->extents[axis - 1] : size;
  for (int64_t left = shape_length(shape); left > 0; left--, target += size) {
    memcpy(target, source + offset, size);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
      offset += stride[axis];
      if (++index[axis] < shape->extents[axis]) break;
      offset -= index[axis] * stride[axis];
      index[axis] = 0;
    }
  }
}

// Without dimensions, the one element counts as a row.
static int64_t row_count(const Shape *shape) { return shape->rank ? shape->extents[0] : 1; }

static int64_t byte_count(const NpyArray *array) { return shape_length(&array->shape) * dtype_size(array->dtype); }

static int64_t data_bytes(const NpyHeader *header) { return shape_length(&header->shape) * header->item_bytes; }

static Status truncated(const NpyReader *reader, int64_t found) {
  return FAIL(STATUS_INVALID,
              "%s: the file is truncated: its shape needs %" PRId64 " bytes of data, but it has %" PRId64,
              reader->input.name, data_bytes(&reader->header), found);
}

static Status resize(const NpyReader *reader, int64_t bytes, void **memory) {
  void *resized = resize_memory(*memory, bytes ? bytes : 1);
  if (!resized)
    return FAIL(STATUS_OUT_OF_MEMORY, "%s: out of host memory for its %" PRId64 " bytes", reader->input.name, bytes);
  *memory = resized;
  return STATUS_OK;
}

Status npy_open(const char *path, Interrupt interrupt, NpyReader *reader) {
  *reader = (NpyReader){0};
  TRY(input_open(path, interrupt, &reader->input));
  return npy_start(reader);
}

Status npy_start(NpyReader *reader) {
  input_start_progress(&reader->input);
  TRY(npy_read_header(&reader->input, &reader->header));
  int64_t left = input_left(&reader->input);
  if (left >= 0 && left < data_bytes(&reader->header)) return truncated(reader, left);
  reader->piece.kind = reader->header.kind;
  reader->rows_left = row_count(&reader->header.shape);
  return STATUS_OK;
}

static Status read_bytes(NpyReader *reader, char *bytes, int64_t count) {
  size_t got;
  TRY(input_read(&reader->input, bytes, count, &got));
  reader->offset += (int64_t)got;
  return (int64_t)got < count ? truncated(reader, reader->offset) : STATUS_OK;
}

// Where the size is unknown, memory grows with what comes, so that a header cannot claim more than the data backs.
static Status read_adjacent(NpyReader *reader, int64_t bytes) {
  int64_t done = 0, step = input_left(&reader->input) < 0 ? 1 << 20 : bytes;
  do {
    if (step > bytes - done) step = bytes - done;
    TRY(resize(reader, done + step, &reader->piece.elements));
    TRY(read_bytes(reader, (char *)reader->piece.elements + done, step));
    step = done += step;
  } while (done < bytes);
  return STATUS_OK;
}

// In column order, some of the rows are a stretch of each column.
static Status read_stretches(NpyReader *reader, int64_t bytes) {
  if (input_left(&reader->input) < 0)
    return FAIL(STATUS_INVALID,
                "%s: an array in Fortran order cannot be read in pieces from a pipe or a compressed file",
                reader->input.name);
  TRY(resize(reader, bytes, &reader->piece.elements));
  int64_t size = reader->header.item_bytes, rows = row_count(&reader->header.shape);
  int64_t stretch = row_count(&reader->piece.shape) * size, offset = (rows - reader->rows_left) * size;
  for (int64_t done = 0; done < bytes; done += stretch, offset += rows * size) {
    TRY(input_skip(&reader->input, offset - reader->offset));
    reader->offset = offset;
    TRY(read_bytes(reader, (char *)reader->piece.elements + done, stretch));
  }
  return STATUS_OK;
}

static Status convert_dates(NpyReader *reader) {
  int64_t *ticks = reader->piece.elements, factor = reader->header.tick_seconds;
  for (int64_t i = 0, count = shape_length(&reader->piece.shape); i < count; i++) {
    if (ticks[i] == DATE_GAP)
      reader->piece.kind.gaps = true;
    else if (factor && __builtin_mul_overflow(ticks[i], factor, &ticks[i]))
      return FAIL(STATUS_INVALID, "%s: a date is too far from 1970 for i64 to hold its seconds", reader->input.name);
  }
  return STATUS_OK;
}

// In place, since UTF-8 is never longer. Gives the length, or -1 if a character is none of Unicode's.
static int64_t narrow_characters(char *item, int64_t bytes) {
  int64_t length = 0;
  for (int64_t at = 0; at < bytes; at += 4) {
    uint32_t code;
    memcpy(&code, item + at, sizeof code);
    if (code > 0x10FFFF || code >> 11 == 0xD800 >> 11) return -1;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    item[length++] = (char)(more ? 0xFF80 >> more | code >> 6 * more : code);
    while (more--) item[length++] = (char)(0x80 | (code >> 6 * more & 0x3F));
  }
  return length;
}

static Status intern_items(NpyReader *reader, int32_t *codes) {
  NpyArray *piece = &reader->piece;
  int size = reader->header.item_bytes;
  for (int64_t i = 0, count = shape_length(&piece->shape); i < count; i++) {
    TRY(check_interrupt(reader->input.interrupt));
    char *item = (char *)piece->elements + i * size;
    int64_t length = reader->header.character_bytes == 1 ? size : narrow_characters(item, size);
    if (length < 0) return FAIL(STATUS_INVALID, "%s: a string has a character that Unicode lacks", reader->input.name);
    while (length > 0 && !item[length - 1]) length--;
    TRY(labels_intern(&piece->kind.labels, (String){item, length}, &codes[i]));
  }
  return STATUS_OK;
}

static Status read_piece(NpyReader *reader, int64_t most_rows) {
  const NpyHeader *header = &reader->header;
  NpyArray *piece = &reader->piece;
  int64_t rows = lesser(most_rows, reader->rows_left);
  *piece = (NpyArray){header->dtype, piece->kind, header->shape, piece->elements};
  piece->shape.extents[0] = rows;
  if (rows == 0 && piece->shape.rank == 0) piece->shape.rank = 1;
  int64_t length = shape_length(&piece->shape), bytes = length * header->item_bytes;
  TRY(check_memory(reader->input.name, (double)bytes));
  bool is_transposed = header->column_major && header->shape.rank > 1 && bytes > 0;
  TRY(is_transposed && rows < row_count(&header->shape) ? read_stretches(reader, bytes) : read_adjacent(reader, bytes));
  reader->rows_left -= rows;
  if (reader->rows_left == 0) TRY(input_verify(&reader->input));

  int size = header->character_bytes ? header->character_bytes : header->item_bytes;
  if (header->big_endian) swap_bytes(piece->elements, bytes / size, size);
  if (is_transposed) {
    void *in_rows = NULL;
    TRY(resize(reader, bytes, &in_rows));
    copy_to_row_order(&piece->shape, header->item_bytes, piece->elements, in_rows);
    free(piece->elements);
    piece->elements = in_rows;
  }
  if (piece->kind.name != KIND_TEXT) return piece->kind.name == KIND_DATE ? convert_dates(reader) : STATUS_OK;
  void *codes = NULL;
  TRY(resize(reader, byte_count(piece), &codes));
  Status status = intern_items(reader, codes);
  free(piece->elements);
  piece->elements = codes;
  return status;
}

Status npy_read(NpyReader *reader, int64_t most_rows) {
  Status status = read_piece(reader, most_rows);
  progress_end(&reader->input.progress);
  return status;
}

Status npy_skip(NpyReader *reader, int64_t rows) {
  assert(rows <= reader->rows_left);
  if (reader->header.kind.name == KIND_TEXT)
    return FAIL(STATUS_INVALID, "%s: text cannot be read in parts", reader->input.name);
  if (rows == 0) return STATUS_OK;
  if (input_left(&reader->input) < 0)
    return FAIL(STATUS_INVALID, "%s: only a plain file can be read in parts, not a pipe or a compressed one",
                reader->input.name);
  const NpyHeader *header = &reader->header;
  int64_t bytes = shape_length(&header->shape) / row_count(&header->shape) * rows * header->item_bytes;
  reader->rows_left -= rows;
  reader->offset += bytes;
  return input_skip(&reader->input, bytes);
}

void npy_close(NpyReader *reader) {
  input_close(&reader->input);
  labels_release(reader->piece.kind.labels);
  free(reader->piece.elements);
  *reader = (NpyReader){0};
}

// ---- Writing ----

// Counts the characters of an element, and stores them unless `item` is NULL.
static Status widen_label(const NpyArray *array, int64_t index, uint32_t *item, int *count) {
  String label = labels_at(array->kind.labels, ((const int32_t *)array->elements)[index]);
  uint32_t code = 1;
  size_t size = 1;
  *count = 0;
  for (size_t at = 0; at < label.length && size && *count <= MAX_CHARACTERS; at += size, ++*count)
    size = utf8_decode(label.text + at, label.length - at, item ? item + *count : &code);
  if (size && code && *count <= MAX_CHARACTERS) return STATUS_OK;
  return FAIL(STATUS_INVALID, "NumPy's strings are UTF-8 of up to 2^20 characters, the last not zero, unlike '%s'",
              excerpt(label.text, label.length).text);
}

Status npy_spell(const NpyArray *array, Text *start, String *rest) {
  *rest = (String){array->elements, array->kind.name == KIND_TEXT ? 0 : byte_count(array)};
  if (array->kind.name != KIND_TEXT) return spell_header(array, 0, start);
  int64_t length = shape_length(&array->shape);
  int width = 1, count;
  for (int64_t i = 0; i < length; i++) {
    TRY(widen_label(array, i, NULL, &count));
    if (count > width) width = count;
  }
  if ((size_t)length > host_memory_bytes() / 8 / width)
    return FAIL(STATUS_INVALID, "NumPy pads all strings to the longest, of %d characters, and memory cannot hold that",
                width);
  TRY(spell_header(array, width, start));
  uint32_t *items = (uint32_t *)text_extend(start, length * width * sizeof *items);
  if (!items) return FAIL_HOST_MEMORY();
  memset(items, 0, length * width * sizeof *items);
  for (int64_t i = 0; i < length; i++) TRY(widen_label(array, i, items + i * width, &count));
  return STATUS_OK;
}

Status npy_save(const char *path, Interrupt interrupt, const NpyArray *array) {
  Text start = {0};
  String rest;
  Output output = {0};
  Status status = npy_spell(array, &start, &rest);
  if (!status) status = output_open(path, interrupt, &output);
  if (!status) status = output_write(&output, start.data, start.length);
  if (!status) status = output_write(&output, rest.text, rest.length);
  if (!status) status = output_publish(&output);
  output_close(&output);
  text_free(&start);
  return status;
}

Status npy_writer_open(const char *path, Interrupt interrupt, const NpyArray *first, NpyWriter *writer) {
  *writer = (NpyWriter){.array = {first->dtype, first->kind, first->shape, NULL}};
  TRY(output_open(path, interrupt, &writer->output));
  return npy_write_header(&writer->output, first);
}

static Status write_in_file_unit(NpyWriter *writer, const NpyArray *piece) {
  static const char *const unit_names[] = {"seconds", "milliseconds", "microseconds", "nanoseconds"};
  for (int64_t i = 0, count = shape_length(&piece->shape); i < count; i++) {
    int64_t ticks;
    int decimals;
    if (!date_element(piece->dtype, piece->kind, piece->elements, i, &ticks, &decimals) ||
        !date_rescale(&ticks, decimals, writer->array.kind.decimals))
      return FAIL(STATUS_INVALID,
                  "cannot write %s: the first part made its unit %s, which cannot hold element %" PRId64
                  " of a later part",
                  writer->output.name, unit_names[writer->array.kind.decimals / 3], i + 1);
    TRY(output_write(&writer->output, &ticks, sizeof ticks));
  }
  return STATUS_OK;
}

Status npy_write(NpyWriter *writer, const NpyArray *piece) {
  Kind kind = writer->array.kind;
  writer->rows += row_count(&piece->shape);
  if (piece->kind.name == kind.name && piece->kind.decimals == kind.decimals) {
    assert(piece->dtype == writer->array.dtype);
    return output_write(&writer->output, piece->elements, byte_count(piece));
  }
  if (kind.name == KIND_DATE) return write_in_file_unit(writer, piece);
  return FAIL(STATUS_INVALID, "cannot write %s: a part has dates, but the first had numbers", writer->output.name);
}

Status npy_writer_publish(NpyWriter *writer) {
  Output *output = &writer->output;
  Shape *shape = &writer->array.shape;
  if (writer->rows != row_count(shape)) {
    if (!output_can_rewind(output) || shape->rank == 0)
      return FAIL(STATUS_INVALID, "cannot write %s: only a plain file with a dimension can grow", output->name);
    shape->extents[0] = writer->rows;
    TRY(output_seek(output, 0));
    TRY(npy_write_header(output, &writer->array));
  }
  return output_publish(output);
}

void npy_writer_close(NpyWriter *writer) { output_close(&writer->output); }
