#include "io/parquet/duckdb.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/utf8.h"

struct DuckFunctions duckdb;
static Library libduckdb = {"GPULUA_LIBDUCKDB",
                            {"libduckdb.so"},
                            "Parquet needs libduckdb",
                            "conda-forge's libduckdb or the C library from duckdb.org",
                            "duckdb_",
                            (const char *const[]){DUCKDB_FUNCTIONS(LIBRARY_NAME) NULL},
                            .functions = &duckdb};

const struct DuckType duck_types[DTYPE_F16] = {
    [DTYPE_NONE] = {"VARCHAR", 17}, [DTYPE_BOOL] = {"BOOLEAN", 1},  [DTYPE_I8] = {"TINYINT", 2},
    [DTYPE_I16] = {"SMALLINT", 3},  [DTYPE_I32] = {"INTEGER", 4},   [DTYPE_I64] = {"BIGINT", 5},
    [DTYPE_U8] = {"UTINYINT", 6},   [DTYPE_U16] = {"USMALLINT", 7}, [DTYPE_U32] = {"UINTEGER", 8},
    [DTYPE_U64] = {"UBIGINT", 9},   [DTYPE_F32] = {"FLOAT", 10},    [DTYPE_F64] = {"DOUBLE", 11}};

static pthread_rwlock_t users = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Duck) open_ducks;
static atomic_bool is_exiting;
static _Atomic pid_t process;      // a child of fork has none of the threads
static _Thread_local bool is_user; // a signal's handler may exit from within the work

static void stop_for_exit(void) {
  if (getpid() != process || is_user) return;
  is_exiting = true;
  pthread_rwlock_wrlock(&users);
  while (!LIST_EMPTY(&open_ducks)) duck_close(LIST_FIRST(&open_ducks));
  pthread_rwlock_unlock(&users);
}

static Status check_exit(void) { return is_exiting ? FAIL(STATUS_SYSTEM, "the process is exiting") : STATUS_OK; }

void duck_enter(void) {
  is_user = true;
  pthread_rwlock_rdlock(&users);
}

Status duck_leave(Status status) {
  pthread_rwlock_unlock(&users);
  is_user = false;
  TRY(check_exit());
  return status;
}

// Its first line, without the path that means nothing to the user, and without control codes from the file.
static Status complain(const Duck *duck, const char *message) {
  Text shown = {0};
  for (const char *at = message ? message : "", *end = at + strcspn(at, "\n"); at < end && shown.length < 400;) {
    bool is_path = strncmp(at, duck->path, strlen(duck->path)) == 0;
    Escaped next = escape_character(at, end - at, false);
    text_printf(&shown, "%s", is_path ? duck->name : next.text);
    at += is_path ? strlen(duck->path) : next.size;
  }
  status_describe("%s: %s", duck->name, shown.data && !shown.failed ? shown.data : "out of host memory");
  text_free(&shown);
  return STATUS_INVALID;
}

Status duck_open(const char *name, int descriptor, const Interrupt *interrupt, int threads, Duck *duck) {
  *duck = (Duck){name, .interrupt = interrupt};
  TRY(check_exit());
  (void)snprintf(duck->path, sizeof duck->path, "/proc/self/fd/%d", descriptor);
  char count[sizeof "-2147483648"];
  (void)snprintf(count, sizeof count, "%d", threads);
  // Extensions would come from the network, and spilled rows would go to the current folder.
  const char *const settings[][2] = {{"autoinstall_known_extensions", "false"},
                                     {"autoload_known_extensions", "false"},
                                     {"temp_directory", ""},
                                     {"enable_external_file_cache", "false"},
                                     {"threads", count}};
  // Its threads inherit the mask, and the host's handlers must run on the host's threads.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  Status status = library_load(&libduckdb, name);
  // Handlers run last first, so this one comes before the library's.
  if (!status && atomic_compare_exchange_strong(&process, &(pid_t){0}, getpid())) (void)atexit(stop_for_exit);
  void *config = NULL;
  bool failed = status || duckdb.create_config(&config);
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
    failed = failed || duckdb.set_config(config, settings[i][0], settings[i][1]);
  failed = failed || duckdb.open_ext(NULL, &duck->database, config, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  TRY(status);
  duckdb.destroy_config(&config);
  pthread_mutex_lock(&list_lock);
  if (duck->database) LIST_INSERT_HEAD(&open_ducks, duck, link);
  pthread_mutex_unlock(&list_lock);
  if (!failed && !duckdb.connect(duck->database, &duck->connection)) return STATUS_OK;
  return FAIL(STATUS_SYSTEM, "%s: libduckdb does not start; it needs memory, threads and version 1.3 or later", name);
}

void duck_quote(Duck *duck, char mark, const char *text) {
  text_printf(&duck->sql, "%c", mark);
  for (; *text; text++) text_printf(&duck->sql, *text == mark ? "%1$c%1$c" : "%c", *text);
  text_printf(&duck->sql, "%c", mark);
}

// This thread takes its share of the work, in short steps.
static Status execute(Duck *duck, void *pending) {
  enum { READY, FAILED = 2, BUSY_ELSEWHERE, PAUSE_MICROSECONDS = 100 };
  for (int state; (state = duckdb.pending_execute_task(pending)) != READY;) {
    if (state == FAILED) return complain(duck, duckdb.pending_error(pending));
    TRY(check_interrupt(*duck->interrupt));
    TRY(check_exit());
    if (state == BUSY_ELSEWHERE) (void)usleep(PAUSE_MICROSECONDS);
  }
  return duckdb.execute_pending(pending, &duck->result) ? complain(duck, duckdb.result_error(&duck->result))
                                                        : STATUS_OK;
}

Status duck_query(Duck *duck) {
  if (duck->sql.failed) return FAIL_HOST_MEMORY();
  duckdb.destroy_data_chunk(&duck->chunk);
  duckdb.destroy_result(&duck->result);
  void *statement = NULL, *pending = NULL;
  Status status;
  if (duckdb.prepare(duck->connection, duck->sql.data, &statement))
    status = complain(duck, duckdb.prepare_error(statement));
  else if (duckdb.pending_prepared_streaming(statement, &pending))
    status = complain(duck, duckdb.pending_error(pending));
  else
    status = execute(duck, pending);
  duckdb.destroy_pending(&pending);
  duckdb.destroy_prepare(&statement);
  duck->sql.length = duck->row = duck->rows = 0;
  return status ? status : duck_advance(duck, 0);
}

Status duck_advance(Duck *duck, int64_t rows) {
  if ((duck->row += rows) < duck->rows) return STATUS_OK;
  TRY(check_interrupt(*duck->interrupt));
  TRY(check_exit());
  duckdb.destroy_data_chunk(&duck->chunk);
  duck->chunk = duckdb.fetch_chunk(duck->result);
  duck->row = 0;
  duck->rows = duck->chunk ? (int64_t)duckdb.data_chunk_get_size(duck->chunk) : 0;
  const char *error = duckdb.result_error(&duck->result);
  return error ? complain(duck, error) : STATUS_OK;
}

const void *duck_values(const Duck *duck, int column, int size) {
  void *vector = duckdb.data_chunk_get_vector(duck->chunk, column);
  const uint64_t *is_valid = duckdb.vector_get_validity(vector);
  for (int64_t row = duck->row; is_valid && row < duck->rows; row++)
    if (!(is_valid[row / 64] >> row % 64 & 1)) return NULL;
  return (const char *)duckdb.vector_get_data(vector) + duck->row * size;
}

void duck_close(Duck *duck) {
  if (duck->database) {
    duckdb.interrupt(duck->connection);
    duckdb.destroy_data_chunk(&duck->chunk);
    duckdb.destroy_result(&duck->result);
    duckdb.disconnect(&duck->connection);
    duckdb.close(&duck->database);
    pthread_mutex_lock(&list_lock);
    LIST_REMOVE(duck, link);
    pthread_mutex_unlock(&list_lock);
  }
  text_free(&duck->sql);
  *duck = (Duck){0};
}
