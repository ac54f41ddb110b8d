// The ready kernels of this build are found for real GPUs, with the real NVRTC. These need no device.
#include "cuda_children.h"

#include <dlfcn.h>
#include <elf.h>

#include "cuda/fixed.h"
#include "cuda/jit/cache.h"
#include "cuda/jit/image.h"
#include "device/cuda_driver.h"

#define GPU(sm, kibibytes, count, l2_mebibytes) \
  { .capability = (sm), .shared_per_block = (kibibytes) << 10, .processors = (count), .l2_bytes = (l2_mebibytes) << 20 }

// With the entry of GPULUA_ARCHITECTURES that serves each.
static const struct {
  const char *set;
  Device device;
} gpus[] = {
    {" 75 ", GPU(75, 64, 40, 4)},       // T4
    {" 80 ", GPU(80, 163, 108, 40)},    // A100
    {" 80 ", GPU(86, 99, 82, 6)},       // RTX 3090
    {" 80 ", GPU(89, 99, 128, 72)},     // RTX 4090
    {" 90 ", GPU(90, 227, 132, 50)},    // H100
    {" 100 ", GPU(100, 227, 148, 126)}, // B200
    {" 120 ", GPU(120, 99, 170, 96)},   // RTX 5090
    {" ptx ", GPU(990, 227, 200, 200)},
};

static bool is_ready(const KernelProgram *program) {
  KernelImage image;
  if (!kernel_ready_read(program, &image)) return false;
  if (program->as_ptx)
    assert_non_null(strstr(image.data, ".entry run"));
  else
    assert_memory_equal(image.data, ELFMAG, SELFMAG);
  free(image.data);
  return true;
}

static KernelProgram program_of(int capability, const char *source) {
  KernelProgram program;
  OK(kernel_program(capability, source, &program, NULL));
  return program;
}

static int checked;

static void check_ready(KernelList *list, const KernelRequest *request) {
  Text source = {0};
  request->write_source(request->context, &source);
  KernelProgram program = program_of(list->device->capability, source.data);
  if (!is_ready(&program)) fail_msg("not ready for sm_%d:\n%s", list->device->capability, source.data);
  text_free(&source);
  checked++;
}

// An older Toolkit lacks some.
static bool is_built(size_t k) {
  return strstr(BUILT, gpus[k].set) &&
         program_of(gpus[k].device.capability, "").as_ptx == (strcmp(gpus[k].set, " ptx ") == 0);
}

static int first_built(void) {
  for (size_t k = 0; k < sizeof gpus / sizeof *gpus; k++)
    if (is_built(k)) return gpus[k].device.capability;
  print_message("skipped: this build has no ready kernels\n");
  skip();
  return 0;
}

static void every_listed_kernel_is_ready(void **state) {
  (void)state;
  first_built();
  for (size_t k = 0; k < sizeof gpus / sizeof *gpus; k++)
    if (is_built(k)) list_fixed_kernels(&(KernelList){&gpus[k].device, false, check_ready});
  assert_true(checked > 100);
}

static KernelProgram interpreter_for(int capability) {
  Text source = {0};
  kernel_source_of_file("interpreter.cu", &source);
  KernelProgram program = program_of(capability, source.data);
  text_free(&source);
  return program;
}

static void set_serves_only_its_own_generation(void **state) {
  (void)state;
  KernelProgram program = interpreter_for(first_built());
  program.architecture = program.architecture / 10 * 10 + 9;
  assert_true(is_ready(&program));
  program.architecture += 1000;
  assert_false(is_ready(&program));
}

static void other_release_of_nvrtc_finds_none(void **state) {
  (void)state;
  int capability = first_built();
  nvrtc.version[1]++;
  KernelProgram program = interpreter_for(capability);
  nvrtc.version[1]--;
  assert_false(is_ready(&program));
}

static void architecture_that_nvrtc_lacks_is_left_out(void **state) {
  (void)state;
  static const char *const too_old_and_too_new[] = {"20", "990"};
  for (size_t k = 0; k < 2; k++) {
    char path[PATH_BYTES];
    (void)snprintf(path, sizeof path, "%s/set", scratch);
    (void)fflush(NULL);
    pid_t child = fork();
    if (!child) _exit(execl(PREPARE, PREPARE, too_old_and_too_new[k], path, NULL));
    assert_int_equal(await_child(child), 0);
    struct stat facts;
    assert_int_equal(stat(path, &facts), 0);
    assert_int_equal(facts.st_size, sizeof(ReadySet));
  }
}

int main(void) {
  // The library's own search then finds this one, though the emulator's is on the path.
  if (!dlopen(REAL_NVRTC, RTLD_LAZY)) return 1;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_listed_kernel_is_ready), cmocka_unit_test(set_serves_only_its_own_generation),
      cmocka_unit_test(other_release_of_nvrtc_finds_none), SCRATCH_TEST(architecture_that_nvrtc_lacks_is_left_out)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
