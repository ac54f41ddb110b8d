#include "io/csv/source.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/number.h"
#include "io/utf8.h"

#define NAME_ENCODING "; name its encoding with the option 'encoding', such as "

typedef struct {
  char *at;
  size_t length;
} Block;

static Status refuse_other_formats(const Input *input, Block block) {
  static const char packed[] = "this is compressed by a program other than gzip or zstd; unpack it first";
  static const struct {
    const char *signature, *problem;
  } others[] = {
      {"PK\x03\x04", "this is a zip archive or a workbook; export it as CSV, or read a .npz file with gpu.load"},
      {"\xD0\xCF\x11\xE0", "this is a workbook; export it as CSV"},
      {"\x93NUMPY", "this is a .npy file; read it with gpu.load"},
      {"PAR1\x15", "this is a Parquet file; read it with gpu.read_parquet"},
      {"\3757zXZ", packed},
      {"BZh91AY", packed},
  };
  for (size_t i = 0; i < sizeof others / sizeof *others; i++)
    if (starts_with(block.at, block.length, others[i].signature))
      return FAIL(STATUS_INVALID, "%s: %s", input->name, others[i].problem);
  return STATUS_OK;
}

static void stop_converting(Decoder *decoder) {
  if (decoder->converter) iconv_close(decoder->converter);
  decoder->converter = NULL;
}

static Status start_converting(Decoder *decoder, const char *encoding) {
  if (strcasecmp_l(encoding, "UTF-8", c_locale()) == 0) return STATUS_OK;
  // To iconv, a name of mere punctuation is the locale's encoding, and a suffix such as //IGNORE lets it lose text.
  bool is_plain = isalnum_l((unsigned char)*encoding, c_locale()) && !strchr(encoding, '/');
  iconv_t converter = is_plain ? iconv_open("UTF-8", encoding) : (iconv_t)-1;
  if (converter == (iconv_t)-1)
    return FAIL(STATUS_INVALID, "the option 'encoding' needs a name that `iconv -l` lists, and '%s' is none",
                excerpt(encoding, strlen(encoding)).text);
  decoder->converter = converter;
  return STATUS_OK;
}

static Status take_byte_order_mark(Decoder *decoder, Block *block) {
  static const struct {
    const char *bytes;
    size_t length;
    const char *encoding;
  } marks[] = {{"\xEF\xBB\xBF", 3, "UTF-8"}, {"\xFF\xFE\0\0", 4, "UTF-32LE"}, {"\0\0\xFE\xFF", 4, "UTF-32BE"},
               {"\xFF\xFE", 2, "UTF-16LE"},  {"\xFE\xFF", 2, "UTF-16BE"},     {"\x84\x31\x95\x33", 4, "GB18030"}};
  for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
    if (block->length < marks[i].length || memcmp(block->at, marks[i].bytes, marks[i].length) != 0) continue;
    *block = (Block){block->at + marks[i].length, block->length - marks[i].length};
    decoder->marked = marks[i].encoding;
    stop_converting(decoder);
    return start_converting(decoder, decoder->marked);
  }
  return STATUS_OK;
}

// Each of these two moves the block past what it used, and returns the length of the text.
static size_t copy(Decoder *decoder, Block *block, char *text) {
  size_t length = utf8_length(block->at, block->length);
  // The last few bytes may be a character that goes on in the next block.
  if (block->length - length >= (decoder->ended ? 1 : UTF8_MAX_BYTES))
    decoder->problem = "the text is not UTF-8" NAME_ENCODING "\"windows-1252\"";
  memcpy(text, block->at, length);
  block->at += length;
  return length;
}

// At the end, a call without input gives up a letter that was waiting for its accent.
static size_t convert(Decoder *decoder, Block *block, char *text) {
  size_t room = DECODER_OUTPUT_BYTES;
  char *end = text;
  bool is_whole = iconv(decoder->converter, &block->at, &block->length, &end, &room) != (size_t)-1 &&
                  (!decoder->ended || iconv(decoder->converter, NULL, NULL, &end, &room) != (size_t)-1);
  if (!is_whole && errno == E2BIG) decoder->ended = false;
  bool is_damaged = !is_whole && errno != E2BIG && (errno != EINVAL || decoder->ended);
  // glibc lets codes beyond Unicode through.
  size_t length = utf8_length(text, end - text);
  if (is_damaged || text + length < end)
    decoder->problem = "the text is damaged or truncated, or is not in the encoding that the option 'encoding' names";
  return length;
}

// `text` has room for DECODER_OUTPUT_BYTES.
static Status decoder_read(Decoder *decoder, Input *input, char *text, size_t *length) {
  if (!decoder->bytes) decoder->bytes = malloc(DECODER_INPUT_BYTES);
  if (!decoder->bytes) return FAIL_HOST_MEMORY();
  size_t got;
  TRY(input_read(input, decoder->bytes + decoder->held, DECODER_INPUT_BYTES - decoder->held, &got));
  Block block = {decoder->bytes, decoder->held + got};
  const char *end = block.at + block.length;
  decoder->ended = block.length < DECODER_INPUT_BYTES;

  if (!decoder->has_begun) {
    TRY(refuse_other_formats(input, block));
    TRY(take_byte_order_mark(decoder, &block));
  }
  decoder->has_begun = true;
  *length = decoder->converter ? convert(decoder, &block, text) : copy(decoder, &block, text);
  decoder->held = end - block.at;
  memmove(decoder->bytes, block.at, decoder->held);

  const char *zero = memchr(text, 0, *length);
  if (zero) {
    *length = zero - text;
    decoder->problem = "there is a zero byte, so this is no text, or has wider characters" NAME_ENCODING "\"UTF-16LE\"";
  }
  return STATUS_OK;
}

// For so many more bytes, a block, and the line feeds after it. If memory must grow, it is for `expected` more.
static Status make_room(CsvSource *source, size_t bytes, size_t expected) {
  Records *records = &source->records;
  size_t length = records->end - source->kept, read = records->at - source->kept;
  size_t needed = length + bytes + DECODER_OUTPUT_BYTES + CSV_END_BYTES;
  size_t capacity = needed + (expected ? expected : length / 2);
  TRY(check_memory(source->input.name, (double)needed));
  if (source->kept != source->memory) memmove(source->memory, source->kept, length);
  char *memory = needed > source->capacity ? resize_memory(source->memory, capacity) : NULL;
  if (memory) {
    source->memory = memory;
    source->capacity = capacity;
  }
  source->kept = source->memory;
  records->at = source->memory + read;
  records->end = source->memory + length;
  if (needed <= source->capacity) return STATUS_OK;
  return FAIL(STATUS_OUT_OF_MEMORY, "%s: out of host memory for its text", source->input.name);
}

static char *text_end(const CsvSource *source) { return source->memory + (source->records.end - source->memory); }

static void add_text(CsvSource *source, size_t length) {
  source->records.end += length;
  memset(text_end(source), '\n', CSV_END_BYTES);
}

static Status refuse_text(const CsvSource *source) {
  Records rest = source->records;
  while (records_skip_line(&rest)) continue;
  int64_t line = rest.line + (rest.at < rest.end && rest.end[-1] == '\r');
  if (source->decoder.marked)
    return FAIL(STATUS_INVALID,
                "%s, line %" PRId64
                ": the text is damaged or truncated, or is not the %s that its byte-order mark names as its encoding",
                source->input.name, line, source->decoder.marked);
  return FAIL(STATUS_INVALID, "%s, line %" PRId64 ": %s", source->input.name, line, source->decoder.problem);
}

static bool can_read(const CsvSource *source) { return !source->records.is_final && !source->decoder.problem; }

// A problem waits until the text after it is needed, so that errors come in the order of the file.
static Status read_block(CsvSource *source) {
  enum { UNCHECKED_BYTES = 64 << 20 };
  if (source->line_bytes && source->records.end - source->kept > UNCHECKED_BYTES) {
    TRY(input_check_unpacked(&source->input, source->line_bytes));
    source->line_bytes = 0;
  }
  TRY(make_room(source, 0, 0));
  size_t length;
  TRY(decoder_read(&source->decoder, &source->input, text_end(source), &length));
  add_text(source, length);
  source->records.is_final = source->decoder.ended && !source->decoder.problem;
  return STATUS_OK;
}

enum { MOST_STRETCHES = 64, STRETCH_BYTES = 8 * DECODER_INPUT_BYTES };

typedef struct {
  int descriptor;
  int64_t position;
  char *text;
  size_t size;
  Block sound[MOST_STRETCHES]; // the whole characters of each stretch, up to the first that is not text
} Stretches;

static Status read_stretch(void *data, int k) {
  Stretches *all = data;
  size_t start = k * (size_t)STRETCH_BYTES;
  size_t size = lesser((int64_t)(all->size - start), STRETCH_BYTES);
  char *at = all->text + start;
  bool is_whole = pread(all->descriptor, at, size, all->position + (off_t)start) == (ssize_t)size;
  if (!is_whole) memset(at, 0, size);
  Block block = {at, strnlen(at, size)};
  while (block.length > 0 && (*block.at & 0xC0) == 0x80) block = (Block){block.at + 1, block.length - 1};
  all->sound[k] = (Block){block.at, utf8_length(block.at, block.length)};
  return STATUS_OK;
}

// Takes a plain file's text for as long as it is sound, and leaves any trouble for read_block to find.
static Status read_stretches(CsvSource *source, Sharer share, size_t size) {
  Input *input = &source->input;
  int64_t held = (int64_t)source->decoder.held;
  Stretches all = {fileno(input->file), input->size - input_left(input) - held, text_end(source), .size = size};
  int count = (int)count_pieces((int64_t)size, STRETCH_BYTES);
  TRY(share_parts(share, count, read_stretch, &all));
  char *at = all.text;
  for (int k = 0; k < count; k++) {
    at += utf8_length(at, strnlen(at, all.sound[k].at - at));
    if (at < all.sound[k].at) break;
    at += all.sound[k].length;
  }
  add_text(source, at - all.text);
  source->decoder.held = 0;
  return input_skip(input, at - all.text - held);
}

Status csv_source_fill(CsvSource *source, Sharer share, int64_t bytes, int64_t expected) {
  const Records *records = &source->records;
  int64_t left = input_left(&source->input), size = lesser(bytes - (records->end - records->at), left);
  if (size >= DECODER_INPUT_BYTES && !source->decoder.converter && can_read(source)) {
    size = lesser(size, (int64_t)MOST_STRETCHES * STRETCH_BYTES);
    TRY(make_room(source, size, lesser(expected, left)));
    TRY(read_stretches(source, share, size));
  }
  while (can_read(source) && records->end - records->at < bytes) TRY(read_block(source));
  return STATUS_OK;
}

Status csv_source_open(const char *path, const char *encoding, Interrupt interrupt, CsvSource *source) {
  *source = (CsvSource){.memory = malloc(1), .line_bytes = sizeof(int64_t)};
  if (!source->memory) return FAIL_HOST_MEMORY();
  source->kept = source->memory;
  source->records = (Records){.at = source->memory, .end = source->memory, .line = 1};
  if (encoding) TRY(start_converting(&source->decoder, encoding));
  TRY(input_open(path, interrupt, &source->input));
  input_start_progress(&source->input);
  TRY(read_block(source));
  return source->decoder.problem ? refuse_text(source) : STATUS_OK;
}

// Doubles what is unread, so that a record of many blocks is not split again after each.
Status csv_source_extend(CsvSource *source) {
  if (source->is_borrowed) return STATUS_INVALID;
  if (source->decoder.problem) return refuse_text(source);
  return csv_source_fill(source, NULL, 2 * (source->records.end - source->records.at) + 1, 0);
}

Status csv_source_peek(CsvSource *source, ptrdiff_t *offset, Record *record) {
  for (;;) {
    Records ahead = csv_source_at(source, (Place){.offset = *offset, .line = 1});
    ahead.keeps_gaps = false;
    ahead.gaps_until = 0;
    if (records_next(&ahead, record) && (!record->problem || records_skip_line(&ahead))) {
      *offset = ahead.at - source->kept;
      return STATUS_OK;
    }
    record->count = 0;
    if (ahead.is_final) return STATUS_OK;
    TRY(csv_source_extend(source));
  }
}

Status csv_source_skip_lines(CsvSource *source, int64_t count) {
  Records *records = &source->records;
  while (count > 0) {
    if (records_skip_line(records)) {
      count--;
      continue;
    }
    if (records->is_final) break;
    source->kept = records->at;
    TRY(csv_source_extend(source));
  }
  return STATUS_OK;
}

Records csv_source_at(const CsvSource *source, Place place) {
  Records records = source->records;
  records.at = source->kept + place.offset;
  records.line = place.line;
  return records;
}

void csv_source_close(CsvSource *source) {
  input_close(&source->input);
  stop_converting(&source->decoder);
  free(source->decoder.bytes);
  free(source->memory);
  *source = (CsvSource){0};
}
