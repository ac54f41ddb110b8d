// All that reading a CSV file gives, as bytes, to compare one way of dividing the work with another.
#pragma once

#include <pthread.h>

#include "io/csv/reader.h"

enum { MOST_THREADS = 7 };
static int thread_count = 1;

typedef struct {
  pthread_t thread;
  void (*work)(void *data, int worker);
  void *data;
  int worker;
} Helper;

static inline void *help(void *data) {
  const Helper *helper = data;
  helper->work(helper->data, helper->worker);
  return NULL;
}

// Even so, the caller may well do all the work. Without threads, a second worker therefore goes first.
static inline void share_with_threads(int wanted, void (*work)(void *data, int worker), void *data) {
  Helper helpers[MOST_THREADS];
  int count = (int)lesser(wanted, thread_count);
  if (thread_count == 0) work(data, 1);
  for (int k = 1; k < count; k++) {
    helpers[k] = (Helper){.work = work, .data = data, .worker = k};
    if (pthread_create(&helpers[k].thread, NULL, help, &helpers[k])) abort();
  }
  work(data, 0);
  for (int k = 1; k < count; k++) pthread_join(helpers[k].thread, NULL);
}

// Returns whether the file was read to its end.
static inline bool transcribe(const char *path, const CsvOptions *options, int64_t rows, Text *text) {
  CsvReader reader;
  Status status = csv_open(path, options, &reader);
  while (!status && !(status = csv_read(&reader, rows)) && reader.rows > 0)
    for (int i = 0; i < reader.kept_count; i++) {
      const CsvColumn *column = &reader.columns[reader.kept[i]];
      Kind kind = column->kind;
      text_printf(text, "%s %d %d %d %d %d\n", column->name, column->type.dtype, kind.name, kind.decimals, kind.gaps,
                  kind.labels.count);
      size_t bytes = reader.rows * dtype_size(column->type.dtype);
      memcpy(text_extend(text, bytes), column->elements, bytes);
      for (int64_t row = 0; kind.name == KIND_TEXT && row < reader.rows; row++)
        text_printf(text, "%s\n", labels_at(kind.labels, ((const int32_t *)column->elements)[row]).text);
    }
  text_printf(text, "%s\n", status ? status_message() : "the end");
  csv_close(&reader);
  return !status;
}

// Whether short blocks on so many threads give what one block does.
static inline bool reads_alike(const char *path, CsvOptions options, int64_t rows, int block_bytes, int threads,
                               bool *is_read) {
  Text plain = {0}, shared = {0};
  options.block_bytes = INT32_MAX;
  *is_read = transcribe(path, &options, rows, &plain);
  options.block_bytes = block_bytes;
  options.share = share_with_threads;
  thread_count = threads;
  transcribe(path, &options, rows, &shared);
  bool is_alike = plain.length == shared.length && memcmp(plain.data, shared.data, plain.length) == 0;
  text_free(&plain);
  text_free(&shared);
  return is_alike;
}
