// Views: where an array's elements lie in its storage, and other arrays of the same elements.
#include <inttypes.h>
#include <stdio.h>

#include "array/storage.h"

void array_strides(const Array *array, Strides *strides) {
  if (array->uneven)
    *strides = *array->uneven;
  else
    strides_make(strides, array->first, 1, &array->length, &array->step);
}

// Parts the axes that were merged.
void array_geometry(const Array *array, Geometry *geometry) {
  Strides merged;
  array_strides(array, &merged);
  array_shape(array, &geometry->shape);
  geometry->first = array->first;
  int from = merged.rank ? merged.rank - 1 : 0;
  int64_t covered = 1;
  for (int axis = geometry->shape.rank; axis--;) {
    if (from > 0 && covered == merged.extents[from]) {
      from--;
      covered = 1;
    }
    geometry->strides[axis] = covered * merged.strides[from];
    if (array->length) covered *= geometry->shape.extents[axis];
  }
}

static Status view_with(Array *array, const Strides *strides, const Shape *shape, Array **view) {
  TRY(storage_view(array->storage, strides->first, strides->strides[0], strides->length, shape,
                   strides->rank > 1 ? strides : NULL, view));
  (*view)->read_only = array->read_only;
  return STATUS_OK;
}

Status array_strided_view(Array *array, const Geometry *geometry, Array **view) {
  Strides strides;
  if (!strides_make(&strides, geometry->first, geometry->shape.rank, geometry->shape.extents, geometry->strides))
    return FAIL(STATUS_INVALID, "a view that is not evenly spaced can have at most %d dimensions", MAX_AXES);
  TRY(view_with(array, &strides, &geometry->shape, view));
  if (strides.length && !strides_are_distinct(&strides)) (*view)->read_only = true;
  return STATUS_OK;
}

// Element k is the array's element first + k * step. All of those exist.
static Status flat_view(Array *array, int64_t first, int64_t step, int64_t length, const Shape *shape, Array **view) {
  if (array->uneven)
    return FAIL(STATUS_INVALID,
                "the view's elements are not evenly spaced, so it cannot be taken as flat; use :copy() first");
  TRY(storage_view(array->storage, array_element(array, first), length > 1 ? step * array->step : 1, length, shape,
                   NULL, view));
  (*view)->read_only = array->read_only;
  return STATUS_OK;
}

Status array_reshape(Array *array, const Shape *shape, Array **view) {
  return flat_view(array, 0, 1, array->length, shape, view);
}

Status shape_find_axis(const Shape *shape, int64_t given, int *axis) {
  if (given == 0 || given > shape->rank || given < -shape->rank)
    return FAIL(STATUS_INVALID, "there is no axis %" PRId64 " in the shape %s%s", given, spell_shape(shape).text,
                given ? "" : "; axes count from 1");
  *axis = (int)(given < 0 ? given + shape->rank : given - 1);
  return STATUS_OK;
}

// Gives the number of positions that the slice takes of so many, and the first as an index.
static int64_t resolve(const Slice *slice, int64_t extent, int64_t *first) {
  int64_t from = slice->from < 0 ? extent + 1 + slice->from : slice->from;
  int64_t to = slice->to < 0 ? extent + 1 + slice->to : slice->to;
  int64_t low = slice->step > 0 ? from : to, high = slice->step > 0 ? to : from;
  if (low < 1) low = 1;
  if (high > extent) high = extent;
  *first = low > high ? 0 : (slice->step > 0 ? low : high) - 1;
  return low > high ? 0 : (slice->step > 0 ? high - low : low - high) / slice->step + 1;
}

Status array_slice(Array *array, const Slice *slice, Array **view) {
  int64_t first, count;
  if (slice->step == 0) return FAIL(STATUS_INVALID, "the step must not be 0");
  if (!slice->axis.kind) {
    count = resolve(slice, array->length, &first);
    return flat_view(array, first, slice->step, count, NULL, view);
  }
  Geometry g;
  int axis;
  array_geometry(array, &g);
  TRY(shape_find_axis(&g.shape, slice->axis.integer, &axis));
  count = g.shape.extents[axis] = resolve(slice, g.shape.extents[axis], &first);
  g.first += first * g.strides[axis];
  if (count > 1) g.strides[axis] *= slice->step;
  return array_strided_view(array, &g, view);
}

Status array_transpose(Array *array, const int64_t *order, int count, Array **view) {
  Geometry old, g;
  array_geometry(array, &old);
  g = old;
  if (order && count != old.shape.rank)
    return FAIL(STATUS_INVALID, "the order has %d axes, but the shape is %s", count, spell_shape(&old.shape).text);
  uint64_t taken = 0;
  for (int k = 0; k < old.shape.rank; k++) {
    int axis = old.shape.rank - 1 - k;
    if (order) TRY(shape_find_axis(&old.shape, order[k], &axis));
    if (taken >> axis & 1) return FAIL(STATUS_INVALID, "the order has axis %d twice", axis + 1);
    taken |= UINT64_C(1) << axis;
    g.shape.extents[k] = old.shape.extents[axis];
    g.strides[k] = old.strides[axis];
  }
  return array_strided_view(array, &g, view);
}

SpelledShape spell_shape(const Shape *shape) {
  enum { ROOM_FOR_ONE = 32 };
  SpelledShape spelled = {"{"};
  size_t used = 1;
  int axis = 0;
  for (; axis < shape->rank && used + ROOM_FOR_ONE < sizeof spelled.text; axis++)
    used += (size_t)snprintf(spelled.text + used, ROOM_FOR_ONE, "%s%" PRId64, axis ? ", " : "", shape->extents[axis]);
  (void)snprintf(spelled.text + used, sizeof spelled.text - used, "%s}", axis < shape->rank ? ", ..." : "");
  return spelled;
}
