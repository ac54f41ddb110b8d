// Modules, which are shared objects from the stand-in NVRTC, and launches.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "driver/driver.h"

struct CUfunc_st {
  CUcontext context;
  void (*entry)(void *arguments);
  size_t argument_bytes, static_shared_bytes, max_dynamic_shared_bytes, tls_module;
  unsigned max_threads;
  const size_t *sizes; // of the parameters, if it is a user's
  std::atomic<int> unfinished_launches;
};

struct CUmod_st {
  void *library;
  CUfunc_st function;
};

namespace {

constexpr size_t MAX_ARGUMENT_BYTES = 4096;

// The loader knows a library by its path, so no path is used twice.
void *load_library(const ElfW(Ehdr) * image) {
  static std::atomic<unsigned> loads;
  std::string path = std::filesystem::temp_directory_path() / ("emulator-" + std::to_string(loads++) + "-XXXXXX");
  int file = mkstemp(path.data());
  // The table of sections comes last.
  ssize_t bytes = image->e_shoff + image->e_shnum * image->e_shentsize;
  if (file < 0 || write(file, image, bytes) != bytes) die("cannot write %s: %s", path.c_str(), strerror(errno));
  close(file);
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  unlink(path.c_str());
  if (!library) die("cannot load a kernel: %s", dlerror());
  return library;
}

size_t thread_local_bytes(const ElfW(Ehdr) * image) {
  auto *segments = (const ElfW(Phdr) *)((const char *)image + image->e_phoff);
  for (int i = 0; i < image->e_phnum; i++)
    if (segments[i].p_type == PT_TLS) return segments[i].p_memsz;
  return 0;
}

template <class T> T constant(void *library, const char *name, T absent) {
  auto *found = (const T *)dlsym(library, name);
  return found ? *found : absent;
}

CUresult describe(CUfunc_st &function, void *library) {
  CUcontext context = function.context;
  if (constant(library, "emulator_capability", 0) != context->capability) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  function.entry = (void (*)(void *))dlsym(library, "emulator_entry");
  if (void *sizes = dlsym(library, "emulator_sizes")) function.sizes = ((const size_t *(*)())sizes)();
  function.argument_bytes = constant<size_t>(library, "emulator_argument_bytes", 0);
  function.max_threads = std::min(constant(library, "emulator_bound", MAX_THREADS), MAX_THREADS);
  if (function.static_shared_bytes > context->shared_by_default || function.argument_bytes > MAX_ARGUMENT_BYTES)
    return CUDA_ERROR_INVALID_IMAGE;
  function.max_dynamic_shared_bytes = context->shared_by_default - function.static_shared_bytes;
  dlinfo(library, RTLD_DI_TLS_MODID, &function.tls_module);
  return CUDA_SUCCESS;
}

CUresult find_arguments(CUfunction function, void **parameters, void **extra, std::vector<char> &copied) {
  if (!parameters == !extra || (function->sizes && !parameters)) return CUDA_ERROR_INVALID_VALUE;
  if (function->sizes) {
    for (size_t k = 0; function->sizes[k]; k++) {
      copied.resize(8 * k + 8);
      memcpy(&copied[8 * k], parameters[k], function->sizes[k]);
    }
    return CUDA_SUCCESS;
  }
  auto *arguments = (const char *)(parameters ? parameters[0] : nullptr);
  for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
      arguments = (const char *)extra[1];
    else if (*(size_t *)extra[1] != function->argument_bytes)
      return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  }
  if (!arguments) return CUDA_ERROR_INVALID_VALUE;
  copied.assign(arguments, arguments + function->argument_bytes);
  return CUDA_SUCCESS;
}

} // namespace

CUresult cuModuleLoadData(CUmodule *loaded, const void *image) {
  CUcontext context;
  CHECK(current_context(&context));
  if (strncmp((const char *)image, ELFMAG, SELFMAG) != 0) return CUDA_ERROR_INVALID_IMAGE;
  auto *header = (const ElfW(Ehdr) *)image;
  if (header->e_machine == EM_CUDA) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  auto *module = new CUmod_st{load_library(header), {}};
  module->function.context = context;
  module->function.static_shared_bytes = thread_local_bytes(header);
  CUresult result = describe(module->function, module->library);
  if (result)
    cuModuleUnload(module);
  else
    *loaded = module;
  return result;
}

CUresult cuModuleUnload(CUmodule module) {
  CUcontext context;
  CHECK(current_context(&context));
  if (module->function.context != context) return CUDA_ERROR_INVALID_HANDLE;
  if (module->function.unfinished_launches) die("a module is unloaded while its kernel is queued or running");
  dlclose(module->library);
  delete module;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  *function = &module->function;
  return strcmp(name, (const char *)dlsym(module->library, "emulator_symbol")) == 0 ? CUDA_SUCCESS
                                                                                    : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  switch (attribute) {
  case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = (int)function->max_threads; return CUDA_SUCCESS;
  case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *value = (int)function->static_shared_bytes; return CUDA_SUCCESS;
  default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  switch (attribute) {
  case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
    if (value < 0 || value + function->static_shared_bytes > function->context->shared_per_block)
      return CUDA_ERROR_INVALID_VALUE;
    function->max_dynamic_shared_bytes = value;
    return CUDA_SUCCESS;
  case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    return value >= -1 && value <= 100 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  default: return CUDA_ERROR_INVALID_VALUE;
  }
}

// Attributes only allow an earlier start, which is never taken.
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra) {
  CUlaunchConfig shape = *config;
  uint64_t blocks = (uint64_t)shape.gridDimX * shape.gridDimY * shape.gridDimZ;
  unsigned threads = shape.blockDimX * shape.blockDimY * shape.blockDimZ, shared_bytes = shape.sharedMemBytes;
  CUstream stream = config->hStream;
  CUcontext context;
  CHECK(current_context(&context));
  CHECK(check_stream(stream));
  if (function->context != context) return CUDA_ERROR_INVALID_HANDLE;
  if (shape.gridDimY > UINT16_MAX || shape.gridDimZ > UINT16_MAX || shape.blockDimZ > 64)
    return CUDA_ERROR_INVALID_VALUE;
  if (!blocks || blocks > INT32_MAX || !threads || threads > function->max_threads ||
      shared_bytes > function->max_dynamic_shared_bytes)
    return CUDA_ERROR_INVALID_VALUE;
  std::vector<char> copied;
  CHECK(find_arguments(function, parameters, extra, copied));
  function->unfinished_launches++;
  // A graph may run the work for as long as it has it.
  std::shared_ptr<void> queued(nullptr, [=](void *) { function->unfinished_launches--; });
  enqueue(stream, [=, queued = std::move(queued), copied = std::move(copied)]() mutable {
    run_grid({function->entry,
              copied.data(),
              (unsigned)blocks,
              threads,
              shared_bytes,
              function->static_shared_bytes,
              function->tls_module,
              {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
              {shape.blockDimX, shape.blockDimY, shape.blockDimZ}});
  });
  return CUDA_SUCCESS;
}
