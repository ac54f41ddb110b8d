#include "io/file/output.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/integers.h"
#include "base/text.h"
#include "io/file/input.h"

// ---- Temporary files. Functions that fail return false, and set errno ----

// The files that have a name, which an exit must remove.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, TemporaryFile) named;
static _Atomic pid_t process; // the files are not those of a child of fork

// Last of all, since exit handlers and other destructors may still publish some.
__attribute__((destructor(101))) void remove_temporary_files(void) {
  if (getpid() != process) return;
  pthread_mutex_lock(&lock);
  for (const TemporaryFile *file = LIST_FIRST(&named); file; file = LIST_NEXT(file, link)) (void)unlink(file->name);
  pthread_mutex_unlock(&lock);
}

static void remember_name(TemporaryFile *file, char *path) {
  pthread_mutex_lock(&lock);
  if (!process) process = getpid();
  file->name = path;
  LIST_INSERT_HEAD(&named, file, link);
  pthread_mutex_unlock(&lock);
}

static void forget_name(TemporaryFile *file) {
  if (!file->name) return;
  pthread_mutex_lock(&lock);
  LIST_REMOVE(file, link);
  pthread_mutex_unlock(&lock);
  free(file->name);
  file->name = NULL;
}

// The path of a name in the target's folder, or NULL. The file is made there, since a rename cannot leave a file
// system.
static char *beside_target(const TemporaryFile *file, const char *name) {
  const char *slash = *name == '/' ? NULL : strrchr(file->target, '/');
  Text path = {0};
  text_printf(&path, "%.*s%s", slash ? (int)(slash + 1 - file->target) : 0, file->target, name);
  if (!path.failed) return path.data;
  text_free(&path);
  errno = ENOMEM;
  return NULL;
}

// A rename would replace a link instead of what it leads to, and realpath cannot follow one to a file still to be made.
static bool follow_dangling_links(TemporaryFile *file) {
  enum { MOST_LINKS = 40 };
  for (int links = 0; links <= MOST_LINKS; links++) {
    char name[PATH_MAX] = "";
    if (readlink(file->target, name, sizeof name - 1) < 0) return errno == ENOENT || errno == EINVAL;
    char *next = beside_target(file, name);
    if (!next) return false;
    free(file->target);
    file->target = next;
  }
  errno = ELOOP;
  return false;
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
static bool create_nameless(TemporaryFile *file, mode_t mode) {
  char *folder = beside_target(file, ".");
  int descriptor = folder ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode) : -1;
  free(folder);
  if (descriptor < 0) return false;
  if (access(handle_of(descriptor).text, F_OK) == 0)
    file->descriptor = descriptor;
  else
    (void)close(descriptor);
  return file->descriptor >= 0;
}

// Names the file, or creates it if there is none yet.
static bool take_name(TemporaryFile *file, const char *name, mode_t mode) {
  if (file->descriptor >= 0)
    return linkat(AT_FDCWD, handle_of(file->descriptor).text, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
  file->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  return file->descriptor >= 0;
}

// Unlike mkstemp, this honours the umask.
static bool take_unused_name(TemporaryFile *file, mode_t mode) {
  static atomic_uint serial;
  do {
    char name[sizeof ".gpulua--2147483648-4294967295"];
    (void)snprintf(name, sizeof name, ".gpulua-%d-%u", (int)getpid(), atomic_fetch_add(&serial, 1));
    char *path = beside_target(file, name);
    if (path && take_name(file, path, mode)) {
      remember_name(file, path);
      return true;
    }
    int error = errno;
    free(path);
    errno = error;
  } while (errno == EEXIST || errno == EINTR);
  return false;
}

// `old` describes the file at the path, or is NULL. Call temporary_close whether or not this succeeds.
static bool temporary_open(const char *path, const struct stat *old, TemporaryFile *file) {
  *file = (TemporaryFile){.descriptor = -1};
  // A rename would ignore the old file's permissions.
  if (old && access(path, W_OK) != 0) return false;
  file->target = old ? realpath(path, NULL) : strdup(path);
  if (!file->target || (!old && !follow_dangling_links(file))) return false;
  // It is never open to more people than the old file, even for a moment.
  mode_t mode = old ? S_IRUSR | S_IWUSR : DEFFILEMODE;
  if (!create_nameless(file, mode) && !take_unused_name(file, mode)) return false;
  if (!old) return true;
  // Only root may give a file away, and some file systems have neither owners nor permissions.
  if (fchown(file->descriptor, old->st_uid, old->st_gid) != 0) (void)!fchown(file->descriptor, -1, old->st_gid);
  (void)fchmod(file->descriptor, old->st_mode & ACCESSPERMS);
  return true;
}

// From a.csv.gz to a.partial.csv.gz, a.partial-2.csv.gz and so on. An empty file holds the name until the rename.
static bool reserve_target_aside(TemporaryFile *file) {
  enum { MOST_STEM_BYTES = 160, MOST_ENDING_BYTES = 64 }; // within NAME_MAX
  const char *slash = strrchr(file->target, '/'), *base = slash ? slash + 1 : file->target;
  int stem = 1 + (int)strcspn(base + 1, ".");
  for (unsigned attempt = 1;; attempt++) {
    char name[NAME_MAX + 1], number[sizeof "-4294967295"] = "";
    if (attempt > 1) (void)snprintf(number, sizeof number, "-%u", attempt);
    (void)snprintf(name, sizeof name, "%.*s.partial%s%.*s", stem < MOST_STEM_BYTES ? stem : MOST_STEM_BYTES, base,
                   number, MOST_ENDING_BYTES, base + stem);
    char *path = beside_target(file, name);
    int descriptor = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR) : -1;
    if (descriptor >= 0) {
      (void)close(descriptor);
      free(file->target);
      file->target = path;
      return true;
    }
    int error = errno;
    free(path);
    errno = error;
    if (errno != EEXIST && errno != EINTR) return false;
  }
}

static bool temporary_publish(TemporaryFile *file) {
  // Some file systems cannot sync, and some report a failed write only when the file is closed.
  if (TEMP_FAILURE_RETRY(fsync(file->descriptor)) != 0 && errno != EINVAL) return false;
  if (!file->name && !take_unused_name(file, 0)) return false;
  int descriptor = file->descriptor;
  file->descriptor = -1;
  if (close(descriptor) != 0 && errno != EINTR) return false;
  if (file->is_set_aside && !reserve_target_aside(file)) return false;
  if (rename(file->name, file->target) != 0) return false;
  forget_name(file);
  return true;
}

// Discards what was not published.
static void temporary_close(TemporaryFile *file) {
  if (!file->target) return;
  if (file->descriptor >= 0) (void)close(file->descriptor);
  if (file->name) (void)unlink(file->name);
  forget_name(file);
  free(file->target);
  *file = (TemporaryFile){0};
}

// ---- Outputs ----

// Bytes are gathered in the first half of the buffer, and packed into the second.
enum { BLOCK_BYTES = 1 << 16 };

static Status cannot_write(const Output *output) { return FAIL(STATUS_SYSTEM, "cannot write %s: %m", output->name); }

// The descriptor that the path stands for, or -1. Its file may hold more than this output, so it is never replaced.
static int descriptor_named(const char *path) {
  if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) return STDOUT_FILENO;
  if (strcmp(path, "/dev/stderr") == 0) return STDERR_FILENO;
  static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/", NULL};
  for (const char *const *folder = folders; *folder; folder++) {
    if (strncmp(path, *folder, strlen(*folder)) != 0) continue;
    char *end;
    const char *digits = path + strlen(*folder);
    long number = strtol(digits, &end, 10);
    if (end > digits && !*end && number >= 0 && number <= INT_MAX) return (int)number;
  }
  return -1;
}

static Status open_directly(const char *path, Output *output) {
  while ((output->descriptor = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC)) < 0) {
    if (errno != EINTR) return cannot_write(output);
    TRY(check_interrupt(output->interrupt));
  }
  output->opened_itself = true;
  return STATUS_OK;
}

static Status open_file(const char *path, Output *output) {
  output->descriptor = descriptor_named(path);
  if (output->descriptor == STDOUT_FILENO) output->name = "standard output";
  if (output->descriptor >= 0) return STATUS_OK;
  if (!*path) return FAIL(STATUS_INVALID, "the path is empty");
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (!exists && errno != ENOENT) return cannot_write(output);
  if (exists && !S_ISREG(old.st_mode)) return open_directly(path, output);
  if (!temporary_open(path, exists ? &old : NULL, &output->temporary)) return cannot_write(output);
  output->descriptor = output->temporary.descriptor;
  return STATUS_OK;
}

Status output_open(const char *path, Interrupt interrupt, Output *output) {
  *output = (Output){.name = path, .buffer = malloc(2 * BLOCK_BYTES), .interrupt = interrupt};
  if (!output->buffer) return FAIL_HOST_MEMORY();
  TRY(open_file(path, output));
  output->is_terminal = isatty(output->descriptor);
  Packing packing = packing_of_name(path);
  return packing ? codec_open(packing, true, path, &output->packer) : STATUS_OK;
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
  // What the script has printed comes first.
  if (output->descriptor == STDOUT_FILENO && fflush(stdout) != 0) return cannot_write(output);
  enum { STEP_BYTES = 1 << 20 };
  for (size_t done = 0; done < count;) {
    TRY(check_interrupt(output->interrupt));
    ssize_t step = write(output->descriptor, bytes + done, lesser(count - done, STEP_BYTES));
    if (step < 0 && errno != EINTR) return cannot_write(output);
    if (step > 0) done += step;
  }
  return STATUS_OK;
}

static Status write_block(Output *output, bool is_last) {
  TRY(check_interrupt(output->interrupt));
  size_t count = output->buffered;
  output->buffered = 0;
  if (!output->packer) return write_file(output, output->buffer, count);
  Span gathered = {output->buffer, .size = count};
  for (bool has_ended = false; gathered.used < count || (is_last && !has_ended);) {
    Span packed = {output->buffer + BLOCK_BYTES, .size = BLOCK_BYTES};
    TRY(codec_pack(output->packer, &gathered, &packed, is_last, &has_ended));
    TRY(write_file(output, packed.bytes, packed.used));
  }
  return STATUS_OK;
}

// Long stretches gain nothing by being gathered.
static Status write_directly(Output *output, const unsigned char *bytes, size_t count) {
  TRY(write_block(output, false));
  TRY(write_file(output, bytes, count));
  // The disk can start now on what output_publish will wait for, and any failure shows there.
  if (output_is_file(output)) (void)sync_file_range(output->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
  return STATUS_OK;
}

Status output_write(Output *output, const void *bytes, size_t count) {
  if (count > BLOCK_BYTES && !output->packer) return write_directly(output, bytes, count);
  for (size_t done = 0, step; done < count; done += step) {
    if (output->buffered == BLOCK_BYTES) TRY(write_block(output, false));
    step = lesser(count - done, BLOCK_BYTES - output->buffered);
    memcpy(output->buffer + output->buffered, (const char *)bytes + done, step);
    output->buffered += step;
  }
  return STATUS_OK;
}

Status output_flush(Output *output) { return write_block(output, false); }

bool output_can_rewind(const Output *output) { return output_is_file(output) && !output->packer; }

Status output_seek(Output *output, int64_t offset) {
  assert(output_can_rewind(output));
  TRY(write_block(output, false));
  return lseek(output->descriptor, offset, SEEK_SET) == offset ? STATUS_OK : cannot_write(output);
}

Status output_take_name(Output *output) {
  return output->temporary.name || take_unused_name(&output->temporary, 0) ? STATUS_OK : cannot_write(output);
}

Status output_publish(Output *output) {
  TRY(write_block(output, true));
  return !output_is_file(output) || temporary_publish(&output->temporary) ? STATUS_OK : cannot_write(output);
}

void output_close(Output *output) {
  codec_close(output->packer);
  free(output->buffer);
  if (output->opened_itself) (void)close(output->descriptor);
  temporary_close(&output->temporary);
  *output = (Output){0};
}
