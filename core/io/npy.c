#include "io/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void swap_bytes(unsigned char *elements, int64_t length, int size) {
  for (unsigned char *element = elements; element < elements + length * size; element += size)
    for (int low = 0, high = size - 1; low < high; low++, high--) {
      unsigned char byte = element[low];
      element[low] = element[high];
      element[high] = byte;
    }
}

// Counts through the indices with the last one fastest, while in the source the first one is.
static void copy_to_row_order(const Shape *shape, int size, const char *source, char *target) {
  int64_t index[MAX_RANK] = {0}, stride[MAX_RANK] = {0}, offset = 0;
  for (int axis = 0; axis < shape->rank; axis++)
    stride[axis] = axis ? stride[axis - 1] * shape->extents[axis - 1] : size;
  for (int64_t left = shape_length(shape); left > 0; left--, target += size) {
    memcpy(target, source + offset, size);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
      offset += stride[axis];
      if (++index[axis] < shape->extents[axis]) break;
      offset -= index[axis] * stride[axis];
      index[axis] = 0;
    }
  }
}

static Status truncated(const Input *input, int64_t bytes, int64_t found) {
  return FAIL(STATUS_INVALID,
              "%s: the file is truncated: its shape needs %" PRId64 " bytes of data, but it has %" PRId64, input->name,
              bytes, found);
}

static Status allocate(const Input *input, int64_t bytes, void **memory) {
  *memory = malloc(bytes ? bytes : 1);
  if (*memory) return STATUS_OK;
  return FAIL(STATUS_OUT_OF_MEMORY, "%s: out of host memory for its %" PRId64 " bytes", input->name, bytes);
}

static Status read_array(Input *input, NpyArray *array) {
  NpyHeader header;
  TRY(npy_read_header(input, &header));
  *array = (NpyArray){.dtype = header.dtype, .shape = header.shape};
  int size = dtype_size(header.dtype);
  int64_t length = shape_length(&header.shape), bytes = length * size;
  // Before allocating, so that a header cannot claim memory that the file does not back.
  if (input->left >= 0 && input->left < bytes) return truncated(input, bytes, input->left);
  TRY(allocate(input, bytes, &array->elements));
  size_t got;
  TRY(input_read(input, array->elements, bytes, &got));
  if ((int64_t)got < bytes) return truncated(input, bytes, (int64_t)got);

  if (header.big_endian) swap_bytes(array->elements, length, size);
  if (header.column_major && header.shape.rank > 1 && length > 0) {
    void *rows;
    TRY(allocate(input, bytes, &rows));
    copy_to_row_order(&header.shape, size, array->elements, rows);
    free(array->elements);
    array->elements = rows;
  }
  return STATUS_OK;
}

Status npy_load(const char *path, NpyArray *array) {
  *array = (NpyArray){0};
  Input input;
  TRY(input_open(path, &input));
  Status status = read_array(&input, array);
  input_close(&input);
  return status;
}

void npy_free(NpyArray *array) {
  free(array->elements);
  array->elements = NULL;
}

Status npy_save(const char *path, const NpyArray *array) {
  Output output;
  Status status = output_open(path, &output);
  if (!status) status = npy_write_header(&output, array->dtype, &array->shape);
  if (!status) status = output_write(&output, array->elements, shape_length(&array->shape) * dtype_size(array->dtype));
  if (!status) status = output_publish(&output);
  output_close(&output);
  return status;
}
