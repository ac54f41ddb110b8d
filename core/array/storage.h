// What an array and its views share: a recipe until it is stored, and a buffer from then on.
#pragma once

#include <pthread.h>

#include "array/array.h"
#include "array/evaluate.h"
#include "expr/builder.h"

typedef struct {
  atomic_int references;
  Device *device;
  Dtype type;
  int64_t length;
  atomic_bool shared;
  atomic_bool exposed; // a host knows the address, so the buffer stays, and no write waits in a page

  // Guards the rest. A read holds it only to take the recipe; a write holds it until its work is queued, which is
  // what makes each call atomic. Several are taken in the order of their addresses.
  pthread_mutex_t lock;
  Expr *recipe; // a result made for this storage alone, or NULL
  Buffer *buffer;
  struct Pages *pages;
} Storage;

struct Array {
  atomic_int references;
  Storage *storage;
  int64_t first, step, length;
  bool read_only;
};

// Of a recipe or else a buffer, to which it takes its own reference.
Status array_create(Device *device, Dtype type, int64_t length, Expr *recipe, Buffer *buffer, Array **array);
// The whole of an exposed buffer, in the storage that it has, or else in a new one.
Status array_of_exposed(Device *device, Buffer *buffer, Dtype type, Array **array);
Status array_check_writable(const Array *array);

// All under the storage's lock.
// It has a buffer, and no write waits in its pages.
Status storage_expose(Storage *storage);
// Takes over the buffer of a recipe that has been stored.
void storage_settle(Storage *storage);
Status storage_materialise(Storage *storage, Evaluator *evaluator);
// Takes over the reference.
void storage_replace(Storage *storage, Buffer *buffer);
Expr *storage_read(Storage *storage, Builder *b, int64_t first, int64_t step, int64_t length);
// The storage has a buffer.
Region array_region(const Array *array);
