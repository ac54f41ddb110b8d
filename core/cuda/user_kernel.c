#include "cuda/user_kernel.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "cuda/backend.h"

// ---- The source ----
// The compiler checks the parameters, since the driver knows at most their sizes.

static const char traits[] =
    "namespace gpulua {\n"
    "enum { other_kind, integer_kind, float_kind, pointer_kind };\n"
    "template <class T> struct Is { enum { kind = other_kind, size = sizeof(T) }; };\n"
    "template <> struct Is<void> { enum { kind = other_kind, size = 0 }; };\n"
    "template <class T> struct Is<T *> { enum { kind = pointer_kind, size = sizeof(T *) }; };\n"
    "template <class T> struct Is<const T> : Is<T> {};\n"
    "template <class T> struct Is<volatile T> : Is<T> {};\n"
    "template <class T> struct Is<const volatile T> : Is<T> {};\n"
    "#define GPULUA_IS(T, KIND) template <> struct Is<T> { enum { kind = KIND, size = sizeof(T) }; };\n"
    "#define GPULUA_INTEGER(T) GPULUA_IS(signed T, integer_kind) GPULUA_IS(unsigned T, integer_kind)\n"
    "GPULUA_INTEGER(char) GPULUA_INTEGER(short) GPULUA_INTEGER(int) GPULUA_INTEGER(long) GPULUA_INTEGER(long long)\n"
    "GPULUA_IS(bool, integer_kind) GPULUA_IS(char, integer_kind) GPULUA_IS(float, float_kind) GPULUA_IS(double, "
    "float_kind)\n"
    "template <class T> constexpr bool holds(int kind, int size) {\n"
    "  return (int)Is<T>::size == size && ((int)Is<T>::kind == kind || (int)Is<T>::kind == other_kind);\n"
    "}\n"
    // A pointer to void or to a struct, such as float4, may stand for any array.
    "template <class T> struct Parameter {\n"
    "  static constexpr bool scalar(int kind, int size) { return holds<T>(kind, size); }\n"
    "  static constexpr bool array(int, int) { return false; }\n"
    "  enum { is_const = true };\n"
    "};\n"
    "template <class T> struct Parameter<T *> {\n"
    "  static constexpr bool scalar(int, int) { return false; }\n"
    "  static constexpr bool array(int kind, int size) { return (int)Is<T>::kind == other_kind || holds<T>(kind, "
    "size); }\n"
    "  enum { is_const = false };\n"
    "};\n"
    "template <class T> struct Parameter<const T *> : Parameter<T *> { enum { is_const = true }; };\n"
    "template <int k, class... P> struct At : Parameter<void> {};\n"
    "template <int k, class T, class... P> struct At<k, T, P...> : At<k - 1, P...> {};\n"
    "template <class T, class... P> struct At<1, T, P...> : Parameter<T> { typedef T type; };\n"
    "template <class F> struct Of;\n"
    "template <class... P> struct Of<void (*)(P...)> {\n"
    "  enum { count = sizeof...(P) };\n"
    "  template <int k> using at = At<k, P...>;\n"
    "};\n"
    "}\n";

#define COMPLAINT "'args' "
#define MAY_WRITE COMPLAINT "has an input that is not const"

static void write_checks(Text *out, const UserKernel *user, int number) {
  const KernelParameter *parameter = &user->parameters[number - 1];
  const char *type = dtype_name(parameter->type);
  bool is_scalar = parameter->use == PARAMETER_SCALAR, is_float = dtype_is_float(parameter->type);
  text_printf(out, "static_assert(gpulua_kernel::at<%d>::%s(gpulua::%s_kind, %d), ", number,
              is_scalar ? "scalar" : "array", is_float && !dtype_is_half(parameter->type) ? "float" : "integer",
              dtype_size(parameter->type));
  text_printf(out, "\"" COMPLAINT "has %s%s for parameter %d, which has another type in the source\");\n", type,
              is_scalar ? "" : "[]", number);
  if (parameter->use == PARAMETER_READ && !user->copies_inputs)
    text_printf(out, "static_assert(gpulua_kernel::at<%d>::is_const, \"" MAY_WRITE "\");\n", number);
}

static void write_checked(const UserKernel *user, Text *out) {
  text_printf(out, "#line 1 \"args\"\n%s#line 1 \"source\"\n%s\n\n", traits, user->source);
  text_printf(out, "#line 1 \"name\"\ntypedef gpulua::Of<decltype(&%s)> gpulua_kernel;\n#line 1 \"args\"\n",
              user->name);
  text_printf(out,
              "static_assert(gpulua_kernel::count == %d, \"" COMPLAINT
              "has a length of %d, and the source has another number of parameters\");\n",
              user->count, user->count);
  for (int k = 1; k <= user->count; k++) write_checks(out, user, k);
}

static void write_source(const void *user, Text *out) {
  text_printf(out, USER_SOURCE "%s\n", ((const UserKernel *)user)->name);
  write_checked(user, out);
}

typedef struct {
  const UserKernel *user;
  int threads;
} Gated;

// A graph cannot skip a node. So for a replay that may have faulted, the kernel becomes a function, which another
// calls.
static void write_gated_source(const void *context, Text *out) {
  const Gated *gated = context;
  const UserKernel *user = gated->user;
  char name[KERNEL_NAME_BYTES];
  (void)snprintf(name, sizeof name, "gated_%s", user->name);
  for (char *at = name; *at; at++) *at = isalnum((unsigned char)*at) ? *at : '_';
  text_printf(out, USER_SOURCE "%s\n#undef __global__\n#define __global__ __device__\n", name);
  text_printf(out, "#undef __launch_bounds__\n#define __launch_bounds__(...)\n");
  write_checked(user, out);
  text_printf(out, "extern \"C\" __attribute__((global, launch_bounds(%d))) void %s(", gated->threads, name);
  for (int k = 1; k <= user->count; k++) text_printf(out, "gpulua_kernel::at<%d>::type gpulua_%d, ", k, k);
  text_printf(out, "const long long *gpulua_fault) { if (!*gpulua_fault) %s(", user->name);
  for (int k = 1; k <= user->count; k++) text_printf(out, "%sgpulua_%d", k > 1 ? ", " : "", k);
  text_printf(out, "); }\n");
}

// If the log's first error comes from the lines that we added, it is put plainly.
static Status explain_failure(const UserKernel *user, Status status) {
  const char *log = strchr(status_message(), '\n'), *error = log ? strstr(log, " error") : NULL;
  if (status != STATUS_DEVICE || !error) return status;
  const char *line = error, *complaint = memmem(error, strcspn(error, "\n"), COMPLAINT, strlen(COMPLAINT));
  while (line[-1] != '\n') line--;
  if (complaint) return FAIL(STATUS_INVALID, "%.*s", (int)strcspn(complaint, "\"\n"), complaint);
  if (strncmp(line, "name", 4) == 0)
    return FAIL(STATUS_INVALID, "'%s' does not name one __global__ function of the source:%.*s", user->name,
                (int)strcspn(error, "\n"), error);
  const char *ours = strstr(error, "\nname");
  if (!ours) ours = strstr(error, "\nargs");
  return FAIL(STATUS_INVALID, "%s does not compile:\n%.*s", user->name,
              (int)(ours ? (size_t)(ours - line) : strlen(line)), line);
}

Status user_kernel_find(Device *device, const UserKernel *user, Kernel **kernel) {
  KernelRequest request = {&user->digest, sizeof user->digest, write_source, .context = user};
  Status status = kernel_find(device, &request, kernel);
  return status ? explain_failure(user, status) : STATUS_OK;
}

// A write that nobody expects would leave recipes, facts and other streams wrong, and only the compiler knows whether
// the source could make one.
Status user_kernel_compile(Device *device, UserKernel *user) {
  uint64_t seed =
      XXH3_64bits_withSeed(user->parameters, (size_t)user->count * sizeof *user->parameters, user->copies_inputs);
  seed = XXH3_64bits_withSeed(user->name, strlen(user->name), seed);
  XXH128_hash_t hash = XXH3_128bits_withSeed(user->source, strlen(user->source), seed);
  user->digest = (KernelDigest){hash.high64, hash.low64};
  Kernel *kernel;
  Status status = user_kernel_find(device, user, &kernel);
  if (!status) kernel_release(kernel);
  if (!status || user->copies_inputs || strcmp(status_message(), MAY_WRITE) != 0) return status;
  user->copies_inputs = true;
  return user_kernel_compile(device, user);
}

// ---- Launching ----

static Status check_extents(const char *name, const int64_t extents[3], int64_t least, const int64_t most[3]) {
  for (int k = 0; k < 3; k++)
    if (extents[k] < least || extents[k] > most[k])
      return FAIL(STATUS_INVALID, "'%s' has %" PRId64 " along %c, which is outside %" PRId64 "..%" PRId64, name,
                  extents[k], "xyz"[k], least, most[k]);
  return STATUS_OK;
}

Status user_kernel_check_grid(const Kernel *kernel, const KernelGrid *grid) {
  KernelLimits limits = kernel_limits(kernel);
  TRY(check_extents("grid", grid->grid, 0, (const int64_t[]){INT32_MAX, UINT16_MAX, UINT16_MAX}));
  TRY(check_extents("block", grid->block, 1, (const int64_t[]){1024, 1024, 64}));
  int64_t threads = grid->block[0] * grid->block[1] * grid->block[2];
  if (threads > limits.threads)
    return FAIL(STATUS_INVALID, "'block' has %" PRId64 " threads, but this kernel can have at most %d", threads,
                limits.threads);
  if (grid->shared_bytes > limits.shared_bytes)
    return FAIL(STATUS_INVALID, "'shared' is %" PRId64 " bytes, but this kernel can have at most %d",
                grid->shared_bytes, limits.shared_bytes);
  return STATUS_OK;
}

Status user_kernel_launch(const UserKernel *user, Kernel *kernel, Stream *stream, const KernelGrid *grid,
                          Bits *values) {
  KernelShape shape = {.shared_bytes = (unsigned)grid->shared_bytes};
  for (int k = 0; k < 3; k++) {
    shape.grid[k] = (unsigned)grid->grid[k];
    shape.block[k] = (unsigned)grid->block[k];
  }
  size_t bytes = (size_t)user->count * sizeof *values;
  values[user->count] = (uintptr_t)cuda_fault_word(stream);
  if (!values[user->count]) return kernel_launch_shaped(kernel, stream, &shape, values, bytes);
  KernelDigest key[] = {user->digest, user->digest};
  KernelRequest request = {key, sizeof key, write_gated_source,
                           .context = &(Gated){user, kernel_limits(kernel).threads}};
  TRY(kernel_find(stream_device(stream), &request, &kernel));
  Status status = kernel_launch_shaped(kernel, stream, &shape, values, bytes + sizeof *values);
  kernel_release(kernel);
  return status;
}
