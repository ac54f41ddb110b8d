#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "io/leftovers.h"

// Bytes are gathered in the first half of the buffer, and packed into the second.
enum { BLOCK_BYTES = 1 << 16 };

static Status cannot_write(const Output *output) { return FAIL(STATUS_SYSTEM, "cannot write %s: %m", output->name); }

// The file is made beside the target, since a rename cannot leave its file system.
static int folder_length(const Output *output) {
  const char *slash = strrchr(output->target, '/');
  return slash ? (int)(slash + 1 - output->target) : 0;
}

typedef struct {
  char text[sizeof "/proc/self/fd/-2147483648"];
} Handle;

static Handle handle_of(int descriptor) {
  Handle handle;
  (void)snprintf(handle.text, sizeof handle.text, "/proc/self/fd/%d", descriptor);
  return handle;
}

// A file without a name is gone once the process is. Not every file system has such files, and only /proc can name one.
static bool create_nameless(Output *output) {
  Text folder = {0};
  text_printf(&folder, "%.*s.", folder_length(output), output->target);
  int descriptor = folder.failed ? -1 : open(folder.data, O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
  text_free(&folder);
  if (descriptor < 0) return false;
  if (access(handle_of(descriptor).text, F_OK) == 0) output->file = fdopen(descriptor, "wb");
  if (!output->file) (void)close(descriptor);
  return output->file;
}

// Names the file, or creates it if there is none yet.
static bool take_name(Output *output, const char *name) {
  if (output->file)
    return linkat(AT_FDCWD, handle_of(fileno(output->file)).text, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
  output->file = fopen(name, "wbxe");
  return output->file;
}

// Unlike mkstemp, this honours the umask.
static Status take_temporary_name(Output *output) {
  static atomic_uint serial;
  for (;;) {
    Text name = {0};
    text_printf(&name, "%.*s.gpulua-%d-%u", folder_length(output), output->target, (int)getpid(),
                atomic_fetch_add(&serial, 1));
    if (name.failed) return FAIL_HOST_MEMORY();
    if (take_name(output, name.data)) {
      output->temporary = name.data;
      return leftovers_note(output->temporary);
    }
    Status status = errno == EEXIST ? STATUS_OK : cannot_write(output);
    text_free(&name);
    TRY(status);
  }
}

// Standard output may be a file that holds more than this, so it is never replaced.
static bool is_standard_output(const char *path) {
  return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/fd/1") == 0;
}

static Status open_file(const char *path, Output *output) {
  if (is_standard_output(path)) {
    output->file = stdout;
    output->name = "standard output";
    return STATUS_OK;
  }
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    output->file = fopen(path, "wbe");
    return output->file ? STATUS_OK : cannot_write(output);
  }
  // A rename would ignore the old file's permissions, and replace a link instead of what it leads to.
  if (exists && access(path, W_OK) != 0) return cannot_write(output);
  output->target = exists ? realpath(path, NULL) : strdup(path);
  if (!output->target) return cannot_write(output);
  if (!create_nameless(output)) TRY(take_temporary_name(output));
  // Some file systems have no permissions to set.
  if (exists) (void)fchmod(fileno(output->file), old.st_mode & ACCESSPERMS);
  return STATUS_OK;
}

Status output_open(const char *path, Interrupt interrupt, Output *output) {
  *output = (Output){.name = path, .buffer = malloc(2 * BLOCK_BYTES), .interrupt = interrupt};
  if (!output->buffer) return FAIL_HOST_MEMORY();
  TRY(open_file(path, output));
  output->is_terminal = isatty(fileno(output->file));
  const char *extension = strrchr(path, '.');
  if (!extension || strcmp(extension, ".gz") != 0) return STATUS_OK;
  enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, MEMORY_LEVEL = 8 };
  output->packer = calloc(1, sizeof *output->packer);
  if (!output->packer || deflateInit2(output->packer, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                                      Z_DEFAULT_STRATEGY) != Z_OK)
    return FAIL_HOST_MEMORY();
  return STATUS_OK;
}

Status output_try(const char *path) {
  struct stat old;
  if (stat(path, &old) == 0 && S_ISFIFO(old.st_mode)) return STATUS_OK;
  Output output;
  Status status = output_open(path, NULL, &output);
  output_close(&output);
  return status;
}

static Status write_file(Output *output, const unsigned char *bytes, size_t count) {
  return fwrite(bytes, 1, count, output->file) == count ? STATUS_OK : cannot_write(output);
}

static Status write_block(Output *output, bool is_last) {
  TRY(check_interrupt(output->interrupt));
  size_t count = output->buffered;
  output->buffered = 0;
  z_stream *packer = output->packer;
  if (!packer) return write_file(output, output->buffer, count);
  packer->next_in = output->buffer;
  packer->avail_in = (uInt)count;
  do {
    packer->next_out = output->buffer + BLOCK_BYTES;
    packer->avail_out = BLOCK_BYTES;
    // It can only fail for a stream that is misused.
    (void)deflate(packer, is_last ? Z_FINISH : Z_NO_FLUSH);
    TRY(write_file(output, output->buffer + BLOCK_BYTES, BLOCK_BYTES - packer->avail_out));
  } while (packer->avail_out == 0);
  return STATUS_OK;
}

// Long stretches gain nothing by being gathered.
static Status write_directly(Output *output, const unsigned char *bytes, size_t count) {
  enum { STEP_BYTES = 1 << 20 };
  TRY(write_block(output, false));
  for (size_t done = 0; done < count; done += STEP_BYTES) {
    TRY(check_interrupt(output->interrupt));
    TRY(write_file(output, bytes + done, count - done < STEP_BYTES ? count - done : STEP_BYTES));
  }
  // The disk can start now on what output_publish will wait for, and any failure shows there.
  if (output->target) (void)sync_file_range(fileno(output->file), 0, 0, SYNC_FILE_RANGE_WRITE);
  return STATUS_OK;
}

Status output_write(Output *output, const void *bytes, size_t count) {
  if (count > BLOCK_BYTES && !output->packer) return write_directly(output, bytes, count);
  for (size_t done = 0, step; done < count; done += step) {
    if (output->buffered == BLOCK_BYTES) TRY(write_block(output, false));
    step = count - done < BLOCK_BYTES - output->buffered ? count - done : BLOCK_BYTES - output->buffered;
    memcpy(output->buffer + output->buffered, (const char *)bytes + done, step);
    output->buffered += step;
  }
  return STATUS_OK;
}

bool output_can_rewind(const Output *output) { return output->target && !output->packer; }

Status output_rewind(Output *output) {
  TRY(write_block(output, false));
  return fseeko(output->file, 0, SEEK_SET) == 0 ? STATUS_OK : cannot_write(output);
}

Status output_take_name(Output *output) { return output->temporary ? STATUS_OK : take_temporary_name(output); }

Status output_publish(Output *output) {
  TRY(write_block(output, true));
  if (fflush(output->file) != 0) return cannot_write(output);
  if (!output->target) return STATUS_OK;
  if (fsync(fileno(output->file)) != 0) return cannot_write(output);
  TRY(output_take_name(output));
  if (rename(output->temporary, output->target) != 0) return cannot_write(output);
  leftovers_forget(output->temporary);
  free(output->temporary);
  output->temporary = NULL;
  return STATUS_OK;
}

void output_close(Output *output) {
  if (output->packer) (void)deflateEnd(output->packer);
  free(output->packer);
  free(output->buffer);
  if (output->file && output->file != stdout) (void)fclose(output->file);
  if (output->temporary) (void)unlink(output->temporary);
  leftovers_forget(output->temporary);
  free(output->temporary);
  free(output->target);
  *output = (Output){0};
}
