#include "io/npz.h"

#include <string.h>

#include "base/library.h"
#include "base/measures.h"
#include "io/utf8.h"

// ---- What is used of zip.h ----

typedef struct {
  uint64_t valid;
  const char *name;
  uint64_t index, size, packed_size, rest[3];
} ZipStat;

typedef int64_t ZipCallback(void *state, void *data, uint64_t length, int command);

#define ZIP_FUNCTIONS(X)                                                   \
  X(void *, open, const char *, int, int *)                                \
  X(void *, open_from_source, void *, int, void *)                         \
  X(int, close, void *)                                                    \
  X(void, discard, void *)                                                 \
  X(const char *, strerror, void *)                                        \
  X(int64_t, get_num_entries, void *, uint32_t)                            \
  X(int, stat_index, void *, uint64_t, uint32_t, ZipStat *)                \
  X(void *, fopen_index, void *, uint64_t, uint32_t)                       \
  X(int64_t, fread, void *, void *, uint64_t)                              \
  X(int, fclose, void *)                                                   \
  X(const char *, file_strerror, void *)                                   \
  X(void *, source_function_create, ZipCallback *, void *, void *)         \
  X(void *, source_buffer_fragment, void *, const String *, uint64_t, int) \
  X(void, source_free, void *)                                             \
  X(int64_t, file_add, void *, const char *, void *, uint32_t)             \
  X(int, file_set_dostime, void *, uint64_t, uint16_t, uint16_t, uint32_t) \
  X(int, set_file_compression, void *, uint64_t, int32_t, uint32_t)
enum { ZIP_CHECKCONS = 4, ZIP_TRUNCATE = 8, ZIP_RDONLY = 16, ZIP_UTF_8 = 2048, ZIP_STORE = 0, ZIP_DEFLATE = 8 };
enum { ZIP_ER_WRITE = 6, ZIP_ER_MEMORY = 14 };
enum {
  SOURCE_ERROR = 4,
  SOURCE_WRITE = 11,
  SOURCE_SEEK_WRITE,
  SOURCE_TELL_WRITE,
  SOURCE_SUPPORTS,
  SOURCE_COMMANDS = 16
};

static struct { ZIP_FUNCTIONS(LIBRARY_POINTER) } zip;
static Library libzip = {"GPULUA_LIBZIP",
                         {"libzip.so.5", "libzip.so.4"},
                         ".npz needs libzip",
                         "Debian's libzip-dev",
                         "zip_",
                         (const char *const[]){ZIP_FUNCTIONS(LIBRARY_NAME) NULL},
                         .functions = &zip};

// ---- Reading ----

static Status damaged(const char *name, const char *cause) {
  return FAIL(STATUS_INVALID, "%s: the archive cannot be read: %s", name, cause);
}

// The sizes are added up first, since members may share their packed bytes.
static Status open_archive(NpzReader *reader, int64_t file_bytes) {
  if (file_bytes < 0)
    return FAIL(STATUS_INVALID, "%s: a .npz file cannot be a pipe, compressed or empty", reader->path);
  int error = 0;
  if (!(reader->archive = zip.open(reader->path, ZIP_RDONLY | ZIP_CHECKCONS, &error)))
    return error == ZIP_ER_MEMORY ? FAIL_HOST_MEMORY() : damaged(reader->path, "it is truncated or damaged");
  reader->count = zip.get_num_entries(reader->archive, 0);
  double total = 0;
  for (int64_t i = 0; i < reader->count; i++) {
    ZipStat about;
    if (zip.stat_index(reader->archive, i, 0, &about) != 0) return damaged(reader->path, zip.strerror(reader->archive));
    total += (double)about.size;
  }
  if (total <= (double)host_memory_bytes()) return STATUS_OK;
  return FAIL(STATUS_INVALID, "%s: it unpacks to %s, more than the machine's memory", reader->path,
              spell_bytes(total).text);
}

Status npz_open(const char *path, Interrupt interrupt, NpzReader *reader) {
  *reader = (NpzReader){path, .interrupt = interrupt};
  TRY(library_load(&libzip, path));
  TRY(input_open(path, interrupt, &reader->npy.input));
  return open_archive(reader, input_left(&reader->npy.input));
}

static Status read_member(Input *input, void *bytes, size_t wanted, size_t *count) {
  int64_t got = zip.fread(input->member, bytes, wanted);
  if (got < 0) return damaged(input->name, zip.file_strerror(input->member));
  *count = (size_t)got;
  return input->position + got > input->size ? damaged(input->name, "it is longer than stated") : STATUS_OK;
}

static void close_member(NpzReader *reader) {
  npy_close(&reader->npy);
  if (reader->file) (void)zip.fclose(reader->file);
  reader->file = NULL;
  text_free(&reader->place);
}

Status npz_read(NpzReader *reader) {
  close_member(reader);
  ZipStat about;
  if (zip.stat_index(reader->archive, reader->next, 0, &about) != 0)
    return damaged(reader->path, zip.strerror(reader->archive));
  size_t length = strlen(about.name);
  reader->name = (String){about.name, length - (length >= 4 && strcmp(about.name + length - 4, ".npy") == 0 ? 4 : 0)};
  text_printf(&reader->place, "%s, member '%s'", reader->path, excerpt(about.name, reader->name.length).text);
  if (reader->place.failed) return FAIL_HOST_MEMORY();
  if (!(reader->file = zip.fopen_index(reader->archive, reader->next++, 0)))
    return damaged(reader->place.data, zip.strerror(reader->archive));
  reader->npy.input = (Input){.name = reader->place.data,
                              .size = (int64_t)about.size,
                              .member = reader->file,
                              .read_member = read_member,
                              .interrupt = reader->interrupt};
  TRY(npy_start(&reader->npy));
  return npy_read(&reader->npy, INT64_MAX);
}

void npz_close(NpzReader *reader) {
  close_member(reader);
  if (reader->archive) zip.discard(reader->archive);
  *reader = (NpzReader){0};
}

// ---- Writing ----

typedef struct {
  Output output;
  int64_t position;
  Status status; // the first failure
} Sink;

// To libzip this is an empty file, in which it seeks only from the start.
static int64_t serve_sink(void *state, void *data, uint64_t length, int command) {
  Sink *sink = state;
  switch (command) {
  case SOURCE_SUPPORTS: return (1 << SOURCE_COMMANDS) - 1;
  case SOURCE_ERROR: memcpy(data, (int[]){ZIP_ER_WRITE, 0}, 2 * sizeof(int)); return 2 * sizeof(int);
  case SOURCE_TELL_WRITE: return sink->position;
  case SOURCE_SEEK_WRITE:
    sink->position = *(const int64_t *)data;
    if (!sink->status) sink->status = output_seek(&sink->output, sink->position);
    return sink->status ? -1 : 0;
  case SOURCE_WRITE:
    sink->position += (int64_t)length;
    if (!sink->status) sink->status = output_write(&sink->output, data, length);
    return sink->status ? -1 : (int64_t)length;
  default: return 0;
  }
}

// `start` must outlive the archive. A fixed date makes the bytes the same on every run.
static Status add_member(void *archive, const NpzMember *member, bool compressed, Text *start) {
  enum { NEW_YEAR_1980 = 1 << 5 | 1, LEVEL = 6 };
  String rest;
  TRY(npy_spell(&member->array, start, &rest));
  size_t length = start->length;
  text_printf(start, "%s.npy", member->name);
  if (start->failed) return FAIL_HOST_MEMORY();
  void *source = zip.source_buffer_fragment(archive, (String[]){{start->data, length}, rest}, rest.length ? 2 : 1, 0);
  int64_t index = source ? zip.file_add(archive, start->data + length, source, ZIP_UTF_8) : -1;
  if (index < 0) zip.source_free(source);
  if (index >= 0 && zip.file_set_dostime(archive, index, 0, NEW_YEAR_1980, 0) == 0 &&
      zip.set_file_compression(archive, index, compressed ? ZIP_DEFLATE : ZIP_STORE, compressed ? LEVEL : 0) == 0)
    return STATUS_OK;
  return FAIL(STATUS_INVALID, "its name must be UTF-8, and no other's (%s)", zip.strerror(archive));
}

static Status write_archive(Sink *sink, const NpzMember *members, int count, bool compressed, Text *starts) {
  const char *path = sink->output.name;
  if (!output_can_rewind(&sink->output))
    return FAIL(STATUS_INVALID, "cannot write %s: a .npz file cannot be compressed or a pipe", path);
  void *source = zip.source_function_create(serve_sink, sink, NULL);
  void *archive = source ? zip.open_from_source(source, ZIP_TRUNCATE, NULL) : NULL;
  if (!archive) zip.source_free(source);
  Status status = archive ? STATUS_OK : FAIL_HOST_MEMORY();
  for (int i = 0; i < count && !status; i++)
    if ((status = add_member(archive, &members[i], compressed, &starts[i])))
      status_describe("cannot write %s, member '%s': %s", path, excerpt(members[i].name, strlen(members[i].name)).text,
                      status_message());
  if (!status && zip.close(archive) != 0)
    status = sink->status ? sink->status : FAIL(STATUS_SYSTEM, "cannot write %s: %s", path, zip.strerror(archive));
  if (status && archive) zip.discard(archive);
  return status ? status : output_publish(&sink->output);
}

Status npz_write(const char *path, Interrupt interrupt, const NpzMember *members, int count, bool compressed) {
  TRY(library_load(&libzip, path));
  Sink sink = {0};
  Text *starts = calloc(count, sizeof *starts);
  Status status = starts ? output_open(path, interrupt, &sink.output) : FAIL_HOST_MEMORY();
  if (!status) status = write_archive(&sink, members, count, compressed, starts);
  output_close(&sink.output);
  for (int i = 0; starts && i < count; i++) text_free(&starts[i]);
  free(starts);
  return status;
}
