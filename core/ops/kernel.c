#include "ops/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "array/operation.h"
#include "base/threads.h"

typedef struct {
  UserKernel user;
  atomic_int references;
  char strings[];
} Definition;

void kernel_retain_definition(void *user) { atomic_fetch_add(&((Definition *)user)->references, 1); }

void kernel_release_definition(void *user) {
  if (drop_reference(&((Definition *)user)->references)) free(user);
}

static Status refuse_device(const Device *device) {
  return FAIL(STATUS_INVALID, "CUDA C needs a GPU, and cannot run on the device %s", device->name);
}

#if GPULUA_HAS_CUDA

static Status check_definition(const UserKernel *user) {
  size_t length = strlen(user->name);
  if (length == 0 || length >= KERNEL_NAME_BYTES || strpbrk(user->name, "\r\n\\"))
    return FAIL(STATUS_INVALID, "'name' must be one line of 1 to %d bytes", KERNEL_NAME_BYTES - 1);
  int written = 0;
  for (int k = 0; k < user->count; k++) written += user->parameters[k].use == PARAMETER_WRITTEN;
  if (written > MAX_RESULTS)
    return FAIL(STATUS_INVALID, "at most %d arrays can be 'out', not %d", MAX_RESULTS, written);
  return STATUS_OK;
}

Status kernel_define(Call *call, const UserKernel *definition, UserKernel **user) {
  UserKernel given = *definition;
  TRY(check_definition(&given));
  if (call->device->kind != DEVICE_CUDA) return refuse_device(call->device);
  TRY(user_kernel_compile(call->device, &given));
  size_t name_bytes = strlen(given.name) + 1, source_bytes = strlen(given.source) + 1;
  Definition *copy = malloc(sizeof *copy + name_bytes + source_bytes);
  if (!copy) return FAIL_HOST_MEMORY();
  *copy = (Definition){given, 1};
  copy->user.name = memcpy(copy->strings, given.name, name_bytes);
  copy->user.source = memcpy(copy->strings + name_bytes, given.source, source_bytes);
  *user = &copy->user;
  return STATUS_OK;
}

// ---- Launching ----

typedef struct {
  const UserKernel *user;
  const KernelGrid *grid;
  const Operand *arguments;
  Kernel *kernel;
  Bits values[MAX_KERNEL_PARAMETERS + 1];
  Term terms[MAX_KERNEL_PARAMETERS];
  Region inputs[MAX_KERNEL_PARAMETERS];
  int input_count;
} Run;

static Status check_argument(KernelParameter parameter, Operand argument, Bits *value) {
  const Array *array = argument.array;
  const char *type = dtype_name(parameter.type);
  *value = 0;
  if (!array) {
    Scalar scalar = argument.scalar;
    if (dtype_is_float(parameter.type) && dtype_overflows(parameter.type, scalar_real(scalar)))
      return FAIL(STATUS_INVALID, "%.14g does not fit %s", scalar_real(scalar), type);
    return scalar_to_bits(scalar, parameter.type, value);
  }
  bool has_numbers = array_kind(array) == KIND_NUMBER;
  if (!has_numbers || array->storage->type != parameter.type)
    return FAIL(STATUS_INVALID, "the array must be %s, not %s; use :cast()", type,
                has_numbers ? dtype_name(array->storage->type) : kind_name(array_kind(array)));
  if (parameter.use != PARAMETER_WRITTEN) return STATUS_OK;
  TRY(array_check_writable(array));
  if (array->uneven || array->step != 1)
    return FAIL(STATUS_INVALID,
                "a kernel writes only packed elements; give it a copy of the view, and assign that back");
  return STATUS_OK;
}

static Bits address_of(const Region *region) { return (uintptr_t)region_address(region, 0); }

// The ways are cleared first, which moves an input that lies in one to a copy.
static Status queue(Operation *o, Run *run) {
  Region written[MAX_RESULTS];
  int written_count = 0;
  for (int k = 0; k < run->user->count; k++) {
    Array *array = run->arguments[k].array;
    if (run->user->parameters[k].use != PARAMETER_WRITTEN || array->length == 0) continue;
    TRY(write_prepare(&o->evaluator, array, &written[written_count]));
    pages_drop(array->storage);
    run->values[k] = address_of(&written[written_count++]);
  }
  for (int k = 0; k < run->user->count; k++) {
    const Array *array = run->arguments[k].array;
    if (run->user->parameters[k].use != PARAMETER_READ || array->length == 0) continue;
    Expr *values = run->terms[k].expr;
    if (run->user->copies_inputs) {
      operation_store_columns(o, &values, 1, array->length);
      TRY(o->builder.status);
    }
    TRY(packed_fill(&o->evaluator, values, array->length, &run->inputs[run->input_count]));
    run->values[k] = address_of(&run->inputs[run->input_count++]);
  }
  Touched reads = {run->inputs, run->input_count}, writes = {written, written_count};
  TRY(work_begin(&o->evaluator, reads, writes));
  return work_end(&o->evaluator, reads, writes,
                  user_kernel_launch(run->user, run->kernel, o->evaluator.stream, run->grid, run->values));
}

static Status run_with_kernel(Call *call, Run *run) {
  const KernelGrid *grid = run->grid;
  const KernelParameter *parameters = run->user->parameters;
  TRY(user_kernel_check_grid(run->kernel, grid));
  if (!grid->grid[0] || !grid->grid[1] || !grid->grid[2]) return STATUS_OK;
  Array *targets[MAX_RESULTS];
  int target_count = 0;
  for (int k = 0; k < run->user->count; k++) {
    if (parameters[k].use == PARAMETER_WRITTEN) targets[target_count++] = run->arguments[k].array;
    if (parameters[k].use == PARAMETER_READ) TRY(array_eval(call, run->arguments[k].array));
  }
  Operation o;
  operation_start_columns(&o, call, targets, target_count);
  for (int k = 0; k < run->user->count; k++)
    if (parameters[k].use == PARAMETER_READ) operation_reads(&o, run->arguments[k].array, &run->terms[k]);
  TRY(operation_open(&o));
  o.builder.status = queue(&o, run);
  for (int k = 0; k < run->input_count; k++) packed_drop(&run->inputs[k]);
  return operation_close(&o);
}

Status kernel_run(Call *call, const UserKernel *user, const KernelGrid *grid, const Operand *arguments) {
  Run run; // large, and filled only as far as it is used
  run.user = user;
  run.grid = grid;
  run.arguments = arguments;
  run.input_count = 0;
  Device *device = NULL;
  for (int k = 0; k < user->count; k++) {
    Status status = check_argument(user->parameters[k], arguments[k], &run.values[k]);
    if (status) return FAIL(status, "argument %d: %s", k + 1, status_message());
    Device *own = arguments[k].array ? array_device(arguments[k].array) : device;
    if (device && own != device)
      return FAIL(STATUS_INVALID, "the arrays are on different devices, %s and %s; move one with :to()", device->name,
                  own->name);
    device = own;
  }
  if (!device) device = call->device;
  TRY(device->kind == DEVICE_CUDA ? user_kernel_find(device, user, &run.kernel) : refuse_device(device));
  Status status = run_with_kernel(call, &run);
  kernel_release(run.kernel);
  return status;
}

#else

Status kernel_define(Call *call, const UserKernel *definition, UserKernel **user) {
  (void)definition, (void)user;
  return refuse_device(call->device);
}

Status kernel_run(Call *call, const UserKernel *user, const KernelGrid *grid, const Operand *arguments) {
  (void)user, (void)grid, (void)arguments;
  return refuse_device(call->device);
}

#endif
