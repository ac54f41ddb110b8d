// An entry is the file gpulua-DIGEST.kernel: a checksum, then the image. Its modification time is its last use.
#include "base/list.h"
#include "cuda/jit/image.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define PREFIX "gpulua-"
#define SUFFIX ".kernel"
#define TEMPORARY_SUFFIX ".XXXXXX"
// Grows by a byte for each page written, so its length bounds the folder's size without a scan. Appends from many
// processes add up with no lock.
#define TALLY PREFIX "tally"

enum { DIGEST_DIGITS = 32, NAME_BYTES = 64, PAGE_BYTES = 4096, MAX_IMAGE_BYTES = 64 << 20 };
// Neither follows a link nor waits on a pipe that has an entry's name.
enum { OPEN_SAFELY = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK };

static KernelDisk default_disk = {.limit_bytes = 1 << 30};

static void find_default_folder(void) {
  static char folder[PATH_MAX];
  const char *own = secure_getenv("GPULUA_CACHE_DIR"), *xdg = secure_getenv("XDG_CACHE_HOME");
  const char *home = secure_getenv("HOME");
  int length = -1;
  if (own && *own)
    length = snprintf(folder, sizeof folder, "%s", own);
  else if (xdg && *xdg == '/')
    length = snprintf(folder, sizeof folder, "%s/gpulua", xdg);
  else if (home && *home)
    length = snprintf(folder, sizeof folder, "%s/.cache/gpulua", home);
  if (length > 0 && length < PATH_MAX) default_disk.folder = folder;
}

const KernelDisk *kernel_disk_default(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_default_folder);
  return &default_disk;
}

static bool entry_path(const KernelDisk *disk, KernelDigest digest, const char *ending, char path[PATH_MAX]) {
  return disk->folder && snprintf(path, PATH_MAX, "%s/" PREFIX "%016" PRIx64 "%016" PRIx64 SUFFIX "%s", disk->folder,
                                  digest.high, digest.low, ending) < PATH_MAX;
}

// Seeded, so that an entry under another's name counts as damaged.
static uint64_t checksum_of(KernelDigest digest, KernelImage image) {
  return XXH3_64bits_withSeed(image.data, image.bytes, digest.low);
}

static bool read_entry(int file, KernelDigest digest, KernelImage *image) {
  uint64_t checksum;
  struct stat facts;
  // An entry is code, so one that another user left is not run.
  if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode) || (facts.st_uid != geteuid() && facts.st_uid != 0) ||
      facts.st_size <= (off_t)sizeof checksum || facts.st_size > MAX_IMAGE_BYTES)
    return false;
  image->bytes = facts.st_size - sizeof checksum;
  image->data = malloc(image->bytes);
  struct iovec parts[] = {{&checksum, sizeof checksum}, {image->data, image->bytes}};
  if (image->data && readv(file, parts, 2) == facts.st_size && checksum == checksum_of(digest, *image)) return true;
  free(image->data);
  return false;
}

bool kernel_disk_read(const KernelDisk *disk, KernelDigest digest, KernelImage *image) {
  char path[PATH_MAX];
  int file = entry_path(disk, digest, "", path) ? open(path, O_RDONLY | OPEN_SAFELY) : -1;
  if (file < 0) return false;
  bool found = read_entry(file, digest, image);
  if (found) futimens(file, NULL);
  close(file);
  return found;
}

// ---- Keeping within the limit ----

typedef struct {
  char name[NAME_BYTES];
  int64_t last_use, pages;
} Entry;

static int64_t pages_of(uint64_t bytes) { return (bytes + PAGE_BYTES - 1) / PAGE_BYTES; }

// An entry, or the temporary file of one that a killed process left.
static bool is_ours(const char *name) {
  if (strncmp(name, PREFIX, strlen(PREFIX)) != 0) return false;
  name += strlen(PREFIX);
  if (strspn(name, "0123456789abcdef") != DIGEST_DIGITS) return false;
  name += DIGEST_DIGITS;
  return strcmp(name, SUFFIX) == 0 ||
         (strncmp(name, SUFFIX ".", strlen(SUFFIX ".")) == 0 && strlen(name) == strlen(SUFFIX TEMPORARY_SUFFIX));
}

typedef LIST(Entry) Entries;

static Entries list_entries(DIR *folder) {
  Entries entries = {0};
  struct stat facts;
  for (struct dirent *file; (file = readdir(folder));) {
    if (!is_ours(file->d_name) || fstatat(dirfd(folder), file->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(facts.st_mode))
      continue;
    if (!LIST_MAKE_ROOM(&entries)) break;
    Entry *entry = &entries.items[entries.count++];
    memcpy(entry->name, file->d_name, strlen(file->d_name) + 1);
    entry->last_use = facts.st_mtim.tv_sec * INT64_C(1000000) + facts.st_mtim.tv_nsec / 1000;
    entry->pages = pages_of(facts.st_size);
  }
  return entries;
}

static int newest_first(const void *left, const void *right) {
  int64_t a = ((const Entry *)left)->last_use, b = ((const Entry *)right)->last_use;
  return (a < b) - (a > b);
}

// Keeps the newest entries that fit in `room` pages, and returns the pages that remain.
static int64_t trim(DIR *folder, int64_t room) {
  Entries entries = list_entries(folder);
  if (entries.count) qsort(entries.items, entries.count, sizeof(Entry), newest_first);
  int64_t seen = 0, kept = 0;
  for (int i = 0; i < entries.count; i++) {
    seen += entries.items[i].pages;
    if (seen <= room || unlinkat(dirfd(folder), entries.items[i].name, 0) != 0) kept += entries.items[i].pages;
  }
  free(entries.items);
  return kept;
}

static bool add_to_tally(DIR *folder, int tally, int64_t pages, int64_t limit) {
  static const char zeros[MAX_IMAGE_BYTES / PAGE_BYTES];
  if (write(tally, zeros, pages) != pages) return false;
  off_t total = lseek(tally, 0, SEEK_CUR);
  // A tally that was empty is new, and knows nothing of entries that are already there.
  if (total > pages && total <= limit) return true;
  // Down to three quarters, so that the next scan is far off.
  int64_t kept = trim(folder, limit * 3 / 4 - pages);
  off_t added_meanwhile = lseek(tally, 0, SEEK_END) - total;
  return ftruncate(tally, kept + pages + (added_meanwhile > 0 ? added_meanwhile : 0)) == 0;
}

static bool reserve(const KernelDisk *disk, uint64_t bytes) {
  int64_t pages = pages_of(bytes), limit = disk->limit_bytes / PAGE_BYTES;
  DIR *folder = bytes <= MAX_IMAGE_BYTES && pages <= limit ? opendir(disk->folder) : NULL;
  if (!folder) return false;
  int tally = openat(dirfd(folder), TALLY, O_WRONLY | O_APPEND | O_CREAT | OPEN_SAFELY, 0600);
  bool reserved = tally >= 0 && add_to_tally(folder, tally, pages, limit);
  if (tally >= 0) close(tally);
  closedir(folder);
  return reserved;
}

// ---- Writing ----

static void make_folders_above(char *path) {
  for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
    *slash = 0;
    mkdir(path, 0700);
    *slash = '/';
  }
}

void kernel_disk_write(const KernelDisk *disk, KernelDigest digest, KernelImage image) {
  char path[PATH_MAX], temporary[PATH_MAX];
  if (!entry_path(disk, digest, "", path) || !entry_path(disk, digest, TEMPORARY_SUFFIX, temporary)) return;
  uint64_t checksum = checksum_of(digest, image);
  ssize_t bytes = sizeof checksum + image.bytes;
  make_folders_above(path);
  int file = reserve(disk, bytes) ? mkostemp(temporary, O_CLOEXEC) : -1;
  if (file < 0) return;
  struct iovec parts[] = {{&checksum, sizeof checksum}, {image.data, image.bytes}};
  bool written = writev(file, parts, 2) == bytes;
  // There is no fsync: the checksum catches what a crash leaves.
  if (close(file) != 0 || !written || rename(temporary, path) != 0) unlink(temporary);
}
