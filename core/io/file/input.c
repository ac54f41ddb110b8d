#include "io/file/input.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/integers.h"
#include "base/measures.h"
#include "base/text.h"

// Small enough for the progress bar to move, and for an interrupt to be noticed.
enum { FILE_STEP_BYTES = 1 << 20, PACKED_BYTES = 1 << 16 };

typedef struct Unpacker {
  Packing packing;
  Codec *codec;
  bool in_frame; // a file may hold several, one after another
  Span left;     // of `packed`
  unsigned char packed[PACKED_BYTES];
} Unpacker;

static Status cannot_read(const Input *input) { return FAIL(STATUS_SYSTEM, "cannot read %s: %m", input->name); }

static bool is_ready_soon(FILE *file) {
  enum { MOMENT_MILLISECONDS = 20 };
  return poll(&(struct pollfd){.fd = fileno(file), .events = POLLIN}, 1, MOMENT_MILLISECONDS) > 0;
}

// Takes what a pipe has, or waits a moment: a thread that waited in fread could not be interrupted. Only a read that
// cannot block finds what stdio has buffered. A terminal shares its flags with the output, so they must stay.
static size_t read_ready(FILE *file, unsigned char *bytes, size_t wanted) {
  int descriptor = fileno(file);
  if (isatty(descriptor)) return is_ready_soon(file) ? fread(bytes, 1, 1, file) : 0;
  flockfile(file);
  int flags = fcntl(descriptor, F_GETFL);
  (void)fcntl(descriptor, F_SETFL, flags | O_NONBLOCK);
  size_t count = fread(bytes, 1, wanted, file);
  int error = errno;
  (void)fcntl(descriptor, F_SETFL, flags);
  funlockfile(file);
  if (ferror(file) && error == EAGAIN) (void)is_ready_soon(file);
  errno = error;
  return count;
}

static Status read_step(Input *input, unsigned char *bytes, size_t wanted, size_t *count) {
  if (input->member) return input->read_member(input, bytes, wanted, count);
  *count = input->size < 0 ? read_ready(input->file, bytes, wanted) : fread(bytes, 1, wanted, input->file);
  if (!ferror(input->file)) return STATUS_OK;
  if (errno != EINTR && errno != EAGAIN) return cannot_read(input);
  clearerr(input->file);
  return STATUS_OK;
}

static Status read_file(Input *input, unsigned char *bytes, size_t wanted, size_t *got) {
  *got = lesser(wanted, input->peeked_count);
  if (*got) memcpy(bytes, input->peeked, *got);
  input->peeked_count -= *got;
  if (*got) memmove(input->peeked, input->peeked + *got, input->peeked_count);
  for (size_t count = 1; *got < wanted && (input->member ? count > 0 : !feof(input->file));) {
    TRY(check_interrupt(input->interrupt));
    TRY(read_step(input, bytes + *got, lesser(wanted - *got, FILE_STEP_BYTES), &count));
    *got += count;
    input->position += (int64_t)count;
    progress_show(&input->progress, "reading", input->position, input->size);
  }
  return STATUS_OK;
}

// The system would promise more than it has, and kill the process later.
Status check_memory(const char *name, double bytes) {
  double limit = (double)host_memory_bytes();
  if (bytes <= limit - limit / 16) return STATUS_OK;
  return FAIL(STATUS_INVALID, "%s: it needs more than the machine's memory of %s; gpu.chunks reads a file in pieces",
              name, spell_bytes(limit).text);
}

static Status read_packed(Input *input, unsigned char *bytes, size_t wanted, size_t *got) {
  Unpacker *unpacker = input->unpacker;
  Span *left = &unpacker->left;
  for (*got = 0; *got < wanted;) {
    TRY(check_interrupt(input->interrupt));
    if (left->used == left->size) {
      *left = (Span){.bytes = unpacker->packed};
      TRY(read_file(input, left->bytes, PACKED_BYTES, &left->size));
      if (left->size == 0 && !unpacker->in_frame) break;
    }
    // Tapes and some archivers pad the end with zeros.
    if (!unpacker->in_frame && left->bytes[left->used] == 0) {
      left->used++;
      continue;
    }
    Span room = {bytes + *got, .size = lesser(wanted - *got, FILE_STEP_BYTES)};
    bool ends_frame;
    TRY(codec_unpack(unpacker->codec, left, &room, &ends_frame));
    unpacker->in_frame = !ends_frame;
    if (left->size == 0 && room.used == 0 && !ends_frame)
      return FAIL(STATUS_INVALID, "%s: the %s data is truncated", input->name, packing_name(unpacker->packing));
    *got += room.used;
  }
  return STATUS_OK;
}

Status input_open(const char *path, Interrupt interrupt, Input *input) {
  *input = (Input){.file = stdin, .name = "standard input", .size = -1, .interrupt = interrupt};
  if (strcmp(path, "-") == 0) {
    // A terminal gives more after an end of file.
    clearerr(stdin);
  } else {
    input->name = path;
    while (!(input->file = fopen(path, "rbe"))) {
      if (errno != EINTR) return FAIL(STATUS_SYSTEM, "cannot open %s: %m", path);
      TRY(check_interrupt(interrupt));
    }
    struct stat about;
    // The files under /proc claim to be empty.
    if (fstat(fileno(input->file), &about) == 0 && S_ISREG(about.st_mode) && about.st_size > 0)
      input->size = about.st_size;
  }
  size_t count;
  TRY(read_file(input, input->peeked, sizeof input->peeked, &count));
  input->peeked_count = count;
  Packing packing = packing_of_bytes(input->peeked);
  if (!packing) return STATUS_OK;
  if (!(input->unpacker = calloc(1, sizeof *input->unpacker))) return FAIL_HOST_MEMORY();
  input->unpacker->packing = packing;
  return codec_open(packing, false, input->name, &input->unpacker->codec);
}

Status input_read(Input *input, void *bytes, size_t wanted, size_t *got) {
  return input->unpacker ? read_packed(input, bytes, wanted, got) : read_file(input, bytes, wanted, got);
}

int64_t input_left(const Input *input) {
  return input->size < 0 || input->unpacker ? -1 : input->size - input->position + (int64_t)input->peeked_count;
}

Status input_skip(Input *input, int64_t bytes) {
  assert(input_left(input) >= 0);
  if (bytes == 0) return STATUS_OK;
  input->position += bytes - (int64_t)input->peeked_count;
  input->peeked_count = 0;
  return fseeko(input->file, input->position, SEEK_SET) == 0 ? STATUS_OK : cannot_read(input);
}

enum { PASSED_BYTES = 1 << 14 };

Status input_verify(Input *input) {
  char ignored[PASSED_BYTES];
  for (size_t got = sizeof ignored, total = 0; (input->unpacker || input->member) && got == sizeof ignored;) {
    TRY(input_read(input, ignored, sizeof ignored, &got));
    if ((total += got) > host_memory_bytes())
      return FAIL(STATUS_INVALID, "%s: what follows its data unpacks to more than the machine's memory", input->name);
  }
  return STATUS_OK;
}

// It stops once the rest would fit at the rate so far, which for most files is at once.
static Status measure(Input *input, int64_t line_bytes) {
  enum { SAMPLE_BYTES = 4 << 20 };
  char text[PASSED_BYTES] = "";
  double needed = 0;
  for (size_t got, total = 0; input->unpacker; total += got) {
    TRY(input_read(input, text, sizeof text, &got));
    if (got < sizeof text) break;
    uint16_t lines = 0;
    for (size_t i = 0; i < sizeof text; i++) lines += text[i] == '\n';
    TRY(check_memory(input->name, needed += (double)(sizeof text + lines * line_bytes)));
    int64_t used = input->position - (int64_t)(input->unpacker->left.size - input->unpacker->left.used);
    if (total > SAMPLE_BYTES && needed / (double)used * (double)input->size < (double)host_memory_bytes() / 2) break;
  }
  return STATUS_OK;
}

Status input_check_unpacked(const Input *input, int64_t line_bytes) {
  if (!input->unpacker || input->size < 0) return STATUS_OK;
  Input again;
  Status status = input_open(input->name, input->interrupt, &again);
  if (!status) status = measure(&again, line_bytes);
  input_close(&again);
  return status;
}

void input_start_progress(Input *input) {
  if (input->member || !isatty(fileno(input->file))) progress_start(&input->progress, input->name);
}

void input_close(Input *input) {
  progress_end(&input->progress);
  if (input->unpacker) codec_close(input->unpacker->codec);
  free(input->unpacker);
  if (input->file && input->file != stdin) (void)fclose(input->file);
  *input = (Input){0};
}

// ---- Formats ----

// Takes the ending off the length.
static bool take_ending(const char *path, size_t *length, const char *ending) {
  size_t size = strlen(ending);
  if (*length < size || strncasecmp(path + *length - size, ending, size) != 0) return false;
  *length -= size;
  return true;
}

static Packing take_packing(const char *path, size_t *length) {
  if (take_ending(path, length, ".gz")) return PACKING_GZIP;
  return take_ending(path, length, ".zst") ? PACKING_ZSTD : PACKING_NONE;
}

Packing packing_of_name(const char *path) { return take_packing(path, &(size_t){strlen(path)}); }

static const struct {
  const char *ending, *signature;
} formats[FORMAT_COUNT] = {[FORMAT_NPY] = {".npy", "\x93NUMPY"},
                           [FORMAT_CSV] = {".csv", NULL},
                           [FORMAT_NPZ] = {".npz", "PK\x03\x04"},
                           [FORMAT_PARQUET] = {".parquet", "PAR1\x15"}};

Format format_of_name(const char *path) {
  size_t length = strlen(path);
  (void)take_packing(path, &length);
  Format format = FORMAT_COUNT - 1;
  while (format && !take_ending(path, &length, formats[format].ending)) format--;
  return format;
}

Status detect_format(const char *path, Format *format) {
  *format = format_of_name(path);
  if (strcmp(path, "-") == 0) return STATUS_OK;
  struct stat about;
  if (stat(path, &about) != 0) return FAIL(STATUS_SYSTEM, "cannot open %s: %m", path);
  if (!S_ISREG(about.st_mode)) return STATUS_OK;
  Input input;
  char start[sizeof "\x93NUMPY"] = "";
  size_t got;
  Status status = input_open(path, NULL, &input);
  if (!status) status = input_read(&input, start, sizeof start - 1, &got);
  input_close(&input);
  for (Format known = 0; known < FORMAT_COUNT; known++)
    if (formats[known].signature && strstr(start, formats[known].signature) == start) *format = known;
  return status;
}
