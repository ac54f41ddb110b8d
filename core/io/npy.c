#include "io/npy.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/date.h"
#include "io/utf8.h"

// ---- The header of NumPy's .npy format, versions 1 to 3 ----

enum { MAX_HEADER_BYTES = 1 << 20, MAGIC_BYTES = 6, DATA_ALIGNMENT = 64, GROWTH_DIGITS = 21 };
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

static Status parse_type(const char **at, NpyHeader *header) {
  if (take(at, "[")) return FAIL(STATUS_INVALID, "structured arrays are not supported; save each field on its own");
  Excerpt name;
  if (!take_string(at, &name)) return malformed(*at);
  header->big_endian = name.text[0] == '>';
  const char *code = kind_and_size(name.text + (strspn(name.text, "<>|=") > 0));
  if (code[0] == 'O') return FAIL(STATUS_INVALID, "it holds pickled Python objects, which are never loaded");
  if (take(&code, "M8") || take(&code, "datetime64")) return parse_unit(code, name.text, header);
  const char *letter = memchr(kind_letters, code[0], sizeof kind_letters);
  header->dtype =
      letter && strlen(code) == 2 ? dtype_of_category((Category)(letter - kind_letters), code[1] - '0') : DTYPE_NONE;
  if (header->dtype) return STATUS_OK;
  return FAIL(STATUS_INVALID,
              "its type '%s' is not supported; only bool, integers of a stated size, float16, float32, float64 and "
              "datetime64 are",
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
    return FAIL(STATUS_INVALID, "%s: this is a zip archive, such as .npz; unzip it to get .npy files", input->name);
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

// Ignores the elements.
static Status npy_write_header(Output *output, const NpyArray *array) {
  assert(array->kind.name == KIND_NUMBER || (array->kind.name == KIND_DATE && array->dtype == DTYPE_I64));
  // Version 1, which every reader knows, has room for any shape. The dots make way for the dictionary's size.
  enum { SIZE_AT = MAGIC_BYTES + 2, DICTIONARY_AT = SIZE_AT + 2 };
  const Shape *shape = &array->shape;
  bool is_date = array->kind.name == KIND_DATE;
  Text text = {0};
  text_printf(&text, "%s%c%c..{'descr': '%c%c%d%s', 'fortran_order': False, 'shape': (", magic, 1, 0,
              dtype_size(array->dtype) == 1 ? '|' : '<', is_date ? 'M' : kind_letters[dtype_category(array->dtype)],
              dtype_size(array->dtype), is_date ? units[array->kind.decimals / 3].name : "");
  for (int axis = 0; axis < shape->rank; axis++)
    text_printf(&text, "%s%" PRId64, axis ? ", " : "", shape->extents[axis]);
  text_printf(&text, "%s), }", shape->rank == 1 ? "," : "");
  // As in NumPy, the header keeps its size however the first dimension grows.
  if (shape->rank > 0) text_printf(&text, "%*s", GROWTH_DIGITS - snprintf(NULL, 0, "%" PRId64, shape->extents[0]), "");
  text_printf(&text, "%*s", (int)(DATA_ALIGNMENT + 1 - (text.length + 1) % DATA_ALIGNMENT), "\n");
  Status status = text.failed ? FAIL_HOST_MEMORY() : STATUS_OK;
  if (!status) {
    uint16_t size = (uint16_t)(text.length - DICTIONARY_AT);
    memcpy(text.data + SIZE_AT, &size, sizeof size);
    status = output_write(output, text.data, text.length);
  }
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

static Status truncated(const NpyReader *reader, int64_t found) {
  return FAIL(STATUS_INVALID,
              "%s: the file is truncated: its shape needs %" PRId64 " bytes of data, but it has %" PRId64,
              reader->input.name, reader->input.announced, found);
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
  input_start_progress(&reader->input);
  TRY(npy_read_header(&reader->input, &reader->header));
  int64_t left = input_left(&reader->input);
  reader->input.announced = shape_length(&reader->header.shape) * dtype_size(reader->header.dtype);
  if (left >= 0 && left < reader->input.announced) return truncated(reader, left);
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
    return FAIL(STATUS_INVALID, "%s: an array in Fortran order cannot be read in pieces from a pipe or a packed file",
                reader->input.name);
  TRY(resize(reader, bytes, &reader->piece.elements));
  int64_t size = dtype_size(reader->header.dtype), rows = row_count(&reader->header.shape);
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

static Status read_piece(NpyReader *reader, int64_t most_rows) {
  const NpyHeader *header = &reader->header;
  NpyArray *piece = &reader->piece;
  int64_t rows = most_rows < reader->rows_left ? most_rows : reader->rows_left;
  *piece = (NpyArray){header->dtype, piece->kind, header->shape, piece->elements};
  piece->shape.extents[0] = rows;
  if (rows == 0 && piece->shape.rank == 0) piece->shape.rank = 1;
  int64_t bytes = byte_count(piece);
  bool is_transposed = header->column_major && header->shape.rank > 1 && bytes > 0;
  TRY(is_transposed && rows < row_count(&header->shape) ? read_stretches(reader, bytes) : read_adjacent(reader, bytes));
  reader->rows_left -= rows;
  if (reader->rows_left == 0) TRY(input_verify(&reader->input));

  if (header->big_endian) swap_bytes(piece->elements, shape_length(&piece->shape), dtype_size(piece->dtype));
  if (piece->kind.name == KIND_DATE) TRY(convert_dates(reader));
  if (!is_transposed) return STATUS_OK;
  void *in_rows = NULL;
  TRY(resize(reader, bytes, &in_rows));
  copy_to_row_order(&piece->shape, dtype_size(piece->dtype), piece->elements, in_rows);
  free(piece->elements);
  piece->elements = in_rows;
  return STATUS_OK;
}

Status npy_read(NpyReader *reader, int64_t most_rows) {
  Status status = read_piece(reader, most_rows);
  progress_end(&reader->input.progress);
  return status;
}

Status npy_skip(NpyReader *reader, int64_t rows) {
  assert(rows <= reader->rows_left);
  if (rows == 0) return STATUS_OK;
  if (input_left(&reader->input) < 0)
    return FAIL(STATUS_INVALID, "%s: only a plain file can be read in parts, not a pipe or a packed one",
                reader->input.name);
  const NpyHeader *header = &reader->header;
  int64_t bytes = shape_length(&header->shape) / row_count(&header->shape) * rows * dtype_size(header->dtype);
  reader->rows_left -= rows;
  reader->offset += bytes;
  return input_skip(&reader->input, bytes);
}

void npy_close(NpyReader *reader) {
  input_close(&reader->input);
  free(reader->piece.elements);
  *reader = (NpyReader){0};
}

Status npy_writer_open(const char *path, Interrupt interrupt, const NpyArray *first, NpyWriter *writer) {
  *writer = (NpyWriter){.array = {first->dtype, first->kind, first->shape, NULL}};
  if (first->dtype == DTYPE_BF16) return FAIL(STATUS_INVALID, "NumPy has no bf16; x:cast \"f32\" keeps every value");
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
    TRY(output_rewind(output));
    TRY(npy_write_header(output, &writer->array));
  }
  return output_publish(output);
}

void npy_writer_close(NpyWriter *writer) { output_close(&writer->output); }
