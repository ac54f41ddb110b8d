// Reading and writing single elements, through pages on the host.
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "array/frame.h"
#include "array/kinds.h"
#include "base/budget.h"
#include "memory/tape.h"

enum { PAGE_BYTES = 32 << 10, MAX_PAGES = 1024, HINTS = 1021 };

typedef struct {
  int64_t first, length;
  int dirty_begin, dirty_end; // in elements; equal when clean
  char bytes[];
} Page;

// Any page may take any slot, and the oldest gives way. A hint remembers where a page was last found.
typedef struct Pages {
  int slot_count, next_slot, dirty_count;
  struct {
    Page *page;
    int hint;
  } slots[];
} Pages;

static int64_t page_length(const Storage *storage) { return PAGE_BYTES / dtype_size(storage->type); }

static int64_t length_of_page(const Storage *storage, int64_t first) {
  return storage->length - first < page_length(storage) ? storage->length - first : page_length(storage);
}

static Status flush_page(Storage *storage, Evaluator *evaluator, Page *page) {
  if (!page || page->dirty_begin == page->dirty_end) return STATUS_OK;
  size_t size = (size_t)dtype_size(storage->type), begin = (size_t)page->dirty_begin * size;
  // These writes came before any recording.
  Stream *stream = stream_is_tape(evaluator->stream) ? tape_home(evaluator->stream) : evaluator->stream;
  TRY(buffer_upload(storage->buffer, (size_t)page->first * size + begin, page->bytes + begin,
                    (size_t)page->dirty_end * size - begin, stream));
  page->dirty_begin = page->dirty_end = 0;
  storage->pages->dirty_count--;
  return STATUS_OK;
}

Status pages_flush(Storage *storage, Evaluator *evaluator) {
  Pages *pages = storage->pages;
  for (int k = 0; pages && pages->dirty_count; k++) TRY(flush_page(storage, evaluator, pages->slots[k].page));
  return STATUS_OK;
}

void pages_drop(Storage *storage) {
  for (int k = 0; storage->pages && k < storage->pages->slot_count; k++) budget_free(storage->pages->slots[k].page);
  free(storage->pages);
  storage->pages = NULL;
}

static Status load_page(Storage *storage, Call *call, int64_t first, Page **slot) {
  Evaluator evaluator;
  TRY(evaluator_start(&evaluator, call, storage->device));
  TRY(flush_page(storage, &evaluator, *slot));
  int64_t length = length_of_page(storage, first);
  size_t bytes = (size_t)length * (size_t)dtype_size(storage->type);
  Page *page = budget_malloc(sizeof *page + bytes);
  if (!page) return STATUS_OUT_OF_MEMORY;
  *page = (Page){.first = first, .length = length};
  Builder builder = {0};
  Expr *elements = storage_read(storage, &builder, first, 1, length);
  Status status = builder.status ? builder.status : evaluate_to_host(&evaluator, elements, page->bytes);
  builder_finish(&builder);
  if (status) {
    budget_free(page);
    return status;
  }
  if (!*slot) call->allocated_bytes += bytes;
  budget_free(*slot);
  *slot = page;
  return STATUS_OK;
}

static bool slot_holds(const Pages *pages, int slot, int64_t first) {
  return pages->slots[slot].page && pages->slots[slot].page->first == first;
}

static Status find_slot(Storage *storage, Call *call, int64_t first, int *found) {
  Pages *pages = storage->pages;
  int slot = 0;
  while (slot < pages->slot_count && !slot_holds(pages, slot, first)) slot++;
  if (slot == pages->slot_count) {
    slot = pages->next_slot;
    TRY(load_page(storage, call, first, &pages->slots[slot].page));
    pages->next_slot = slot + 1 < pages->slot_count ? slot + 1 : 0;
  }
  *found = slot;
  return STATUS_OK;
}

static Status find_page(Storage *storage, Call *call, int64_t element, Page **page) {
  int64_t number = element * dtype_size(storage->type) / PAGE_BYTES, first = number * page_length(storage);
  if (!storage->pages) {
    int64_t all = (storage->length - 1) / page_length(storage) + 1;
    int count = all < MAX_PAGES ? (int)all : MAX_PAGES;
    storage->pages = calloc(1, sizeof(Pages) + (size_t)count * sizeof *storage->pages->slots);
    if (!storage->pages) return FAIL_HOST_MEMORY();
    storage->pages->slot_count = count;
  }
  // The prime keeps pages apart whose distance is a power of two.
  Pages *pages = storage->pages;
  int *hint = &pages->slots[number % HINTS].hint;
  if (!slot_holds(pages, *hint, first)) TRY(find_slot(storage, call, first, hint));
  *page = pages->slots[*hint].page;
  assert(*page);
  return STATUS_OK;
}

Scalar value_of(Dtype type, Kind kind, Bits bits) {
  if (kind.name == KIND_TEXT) return scalar_string(labels_at(kind.labels, (int32_t)bits));
  return kind_dtype(kind, type) == type ? scalar_from_bits(type, bits)
                                        : scalar_float(date_seconds((int64_t)bits, kind.decimals));
}

static Status read_element(Storage *storage, Call *call, int64_t element, Bits *bits) {
  size_t size = (size_t)dtype_size(storage->type);
  Ramp ramp = storage->recipe ? storage->recipe->ramp : (Ramp){0};
  // A script may ask anew for an array's labels at each step of a loop, and they lie on a ramp.
  if (ramp.known && storage->kind.name == KIND_TEXT) {
    *bits = (Bits)(ramp.first + element * ramp.step);
    return STATUS_OK;
  }
  Page *page;
  if (call->recording) return tape_refuse_wait();
  if (storage->maker) return storage_expect_values(storage);
  TRY(find_page(storage, call, element, &page));
  memcpy(bits, page->bytes + (size_t)(element - page->first) * size, size);
  return STATUS_OK;
}

Status array_get(Call *call, Array *array, int64_t index, Element *element) {
  Storage *storage = array->storage;
  Bits bits = 0;
  pthread_mutex_lock(&storage->lock);
  Status status = read_element(storage, call, array_element(array, index), &bits);
  if (!status) *element = element_of(storage->type, storage->kind, bits);
  pthread_mutex_unlock(&storage->lock);
  return status;
}

// All that can fail happens here, so that it is the assignment that fails, and not some later use.
static Status open_for_writing(Storage *storage, Call *call, Page *page) {
  Evaluator evaluator;
  TRY(evaluator_start(&evaluator, call, storage->device));
  TRY(storage_materialise(storage, &evaluator));
  TRY(write_make_way(&evaluator, (Region){storage->buffer, storage->type, page->first, 1, 0, page->length}));
  storage->pages->dirty_count++;
  return STATUS_OK;
}

static Status set_element(Storage *storage, Call *call, int64_t element, Bits bits) {
  Page *page;
  TRY(find_page(storage, call, element, &page));
  bool was_clean = page->dirty_begin == page->dirty_end;
  if (was_clean) TRY(open_for_writing(storage, call, page));
  int at = (int)(element - page->first);
  size_t size = (size_t)dtype_size(storage->type);
  memcpy(page->bytes + (size_t)at * size, &bits, size);
  if (was_clean || at < page->dirty_begin) page->dirty_begin = at;
  if (at >= page->dirty_end) page->dirty_end = at + 1;
  return STATUS_OK;
}

// The host may look at any time after the last array is gone, and may own the elements between the array's.
static Status write_through(Storage *storage, Call *call, int64_t element, Bits bits) {
  Evaluator evaluator;
  Page *page = NULL;
  size_t size = (size_t)dtype_size(storage->type);
  int64_t first = element - element % page_length(storage);
  TRY(evaluator_start(&evaluator, call, storage->device));
  TRY(storage_materialise(storage, &evaluator));
  if (storage->pages) TRY(find_page(storage, call, element, &page));
  TRY(write_make_way(&evaluator,
                     (Region){storage->buffer, storage->type, first, 1, 0, length_of_page(storage, first)}));
  TRY(buffer_upload(storage->buffer, (size_t)element * size, &bits, size, evaluator.stream));
  if (page) memcpy(page->bytes + (size_t)(element - first) * size, &bits, size);
  return STATUS_OK;
}

static Status write_element(Array *array, Call *call, int64_t index, Bits bits) {
  Storage *storage = array->storage;
  if (storage->maker) return storage_expect_values(storage);
  storage_forget_facts(storage);
  // Fetching a page would be a wait between two replays.
  bool is_parameter = storage->frames && !storage->pages && storage->length <= page_length(storage);
  return (storage->exposed || is_parameter ? write_through : set_element)(storage, call, array_element(array, index),
                                                                          bits);
}

static Status set_by_pass(Call *call, Array *array, int64_t index, Scalar value) {
  Operation o;
  Array *element;
  TRY(array_check_writable(array));
  TRY(storage_view(array->storage, array_element(array, index), 1, 1, NULL, NULL, &element));
  operation_start(&o, call, element);
  o.length = 1;
  Status status = operation_open(&o);
  if (!status) {
    operation_write(&o, &(Term){.scalar = value});
    status = operation_close(&o);
  }
  array_release(element);
  return status;
}

// Its kind may have to change first. Unlike an operation, this leaves earlier writes in their pages.
static Status set_date_or_text(Call *call, Array *array, int64_t index, Scalar value) {
  Operation o;
  Bits bits = 0;
  operation_start(&o, call, array);
  o.keeps_pages = true;
  TRY(operation_open(&o));
  evaluate_constant(kinds_admit(&o, 0, (Term){.scalar = value}, false), &bits);
  if (!o.builder.status) o.builder.status = write_element(array, call, index, bits);
  return operation_close(&o);
}

Status array_set(Call *call, Array *array, int64_t index, Scalar value) {
  Storage *storage = array->storage;
  Bits bits;
  if (call->recording) return set_by_pass(call, array, index, value);
  if (array_kind(array) != KIND_NUMBER) return set_date_or_text(call, array, index, value);
  TRY(array_check_writable(array));
  TRY(scalar_to_bits(value, storage->type, &bits));
  pthread_mutex_lock(&storage->lock);
  Status status = write_element(array, call, index, bits);
  pthread_mutex_unlock(&storage->lock);
  return status;
}
