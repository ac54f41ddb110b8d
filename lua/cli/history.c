#include "cli/history.h"

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINES = 1000 };

// The XDG specification has relative paths ignored.
static bool find_path(char path[PATH_MAX]) {
  const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
  bool has_state = state && state[0] == '/';
  if (!has_state && (!home || home[0] != '/')) return false;
  int length =
      snprintf(path, PATH_MAX, "%s%s/gpulua/history", has_state ? state : home, has_state ? "" : "/.local/state");
  return length < PATH_MAX;
}

static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    (void)mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

History *history_open(void) {
  History *lines = history_init();
  if (!lines) return NULL;
  HistEvent event;
  char path[PATH_MAX];
  history(lines, &event, H_SETSIZE, MAX_LINES);
  history(lines, &event, H_SETUNIQUE, 1);
  if (find_path(path)) history(lines, &event, H_LOAD, path);
  return lines;
}

static void replace_file(History *lines, char *path) {
  char temporary[PATH_MAX + 8];
  (void)snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
  make_folders(path);
  int descriptor = mkstemp(temporary);
  if (descriptor < 0) return;
  FILE *file = fdopen(descriptor, "w");
  HistEvent event;
  bool written = file && history(lines, &event, H_SAVE_FP, file) >= 0 && !ferror(file);
  bool closed = (file ? fclose(file) : close(descriptor)) == 0;
  if (!written || !closed || rename(temporary, path) != 0) (void)unlink(temporary);
}

// The file is read again, so that runs side by side keep each other's lines.
void history_add(History *lines, const char *line) {
  HistEvent event;
  char path[PATH_MAX];
  history(lines, &event, H_ENTER, line);
  History *kept = find_path(path) ? history_open() : NULL;
  if (!kept) return;
  history(kept, &event, H_ENTER, line);
  replace_file(kept, path);
  history_end(kept);
}
