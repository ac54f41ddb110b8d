#include "io/output.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static Status cannot_write(const Output *output) { return FAIL(STATUS_SYSTEM, "cannot write %s: %m", output->name); }

// Beside the target, since a rename cannot leave its file system. Unlike mkstemp, this honours the umask.
static Status create_temporary(Output *output) {
  static atomic_uint serial;
  const char *slash = strrchr(output->target, '/');
  int folder = slash ? (int)(slash + 1 - output->target) : 0;
  for (;;) {
    Text name = {0};
    text_printf(&name, "%.*s.gpulua-%d-%u", folder, output->target, (int)getpid(), atomic_fetch_add(&serial, 1));
    if (name.failed) return FAIL_HOST_MEMORY();
    output->file = fopen(name.data, "wbxe");
    if (output->file) {
      output->temporary = name.data;
      return STATUS_OK;
    }
    Status status = errno == EEXIST ? STATUS_OK : cannot_write(output);
    text_free(&name);
    TRY(status);
  }
}

Status output_open(const char *path, Output *output) {
  *output = (Output){.name = path};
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
  TRY(create_temporary(output));
  // Some file systems have no permissions to set.
  if (exists) (void)fchmod(fileno(output->file), old.st_mode & ACCESSPERMS);
  return STATUS_OK;
}

Status output_write(Output *output, const void *bytes, size_t count) {
  return count == 0 || fwrite(bytes, 1, count, output->file) == count ? STATUS_OK : cannot_write(output);
}

Status output_publish(Output *output) {
  if (fflush(output->file) != 0) return cannot_write(output);
  if (!output->temporary) return STATUS_OK;
  if (fsync(fileno(output->file)) != 0 || rename(output->temporary, output->target) != 0) return cannot_write(output);
  free(output->temporary);
  output->temporary = NULL;
  return STATUS_OK;
}

void output_close(Output *output) {
  if (output->file) (void)fclose(output->file);
  if (output->temporary) (void)unlink(output->temporary);
  free(output->temporary);
  free(output->target);
  *output = (Output){0};
}
