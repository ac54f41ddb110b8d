// Device memory, pinned memory and copies. Each allocation lies between inaccessible pages.
#include <atomic>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "driver/driver.h"

namespace {

constexpr size_t ALIGNMENT = 256;
// Wide enough for a whole tile to miss.
constexpr size_t GUARD_BYTES = 256 * 1024;

struct Allocation {
  size_t bytes;
  CUcontext owner; // null for pinned host memory
  bool managed;
};

std::mutex lock;
auto &allocations = *new std::map<CUdeviceptr, Allocation>;
auto &used_bytes = *new std::map<CUcontext, size_t>;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }
size_t whole_pages(size_t bytes) { return round_up(bytes, getpagesize()); }

// Linux allows a process some 65,000 mappings. Those without guards merge, and so do not count.
constexpr int MAX_GUARDED = 8192;
std::atomic<int> live_mappings;

void unmap_guarded(unsigned char *memory, size_t bytes) {
  --live_mappings;
  munmap(memory + bytes - whole_pages(bytes) - GUARD_BYTES, whole_pages(bytes) + 2 * GUARD_BYTES);
}

CUresult allocate(CUdeviceptr *address, size_t bytes, CUcontext owner, bool managed = false) {
  if (!bytes) return CUDA_ERROR_INVALID_VALUE;
  size_t padded = round_up(bytes, ALIGNMENT);
  unsigned char *memory;
  {
    std::lock_guard guard(lock);
    if (owner && bytes > owner->memory_bytes - used_bytes[owner]) return CUDA_ERROR_OUT_OF_MEMORY;
    memory = map_guarded(padded);
    if (!memory) return CUDA_ERROR_OUT_OF_MEMORY;
    used_bytes[owner] += bytes;
    *address = (CUdeviceptr)memory;
    allocations[*address] = {bytes, owner, managed};
  }
  memset(memory, GARBAGE, padded);
  return CUDA_SUCCESS;
}

std::optional<Allocation> allocation_around(CUdeviceptr address, size_t bytes) {
  std::lock_guard guard(lock);
  auto next = allocations.upper_bound(address);
  if (next == allocations.begin()) return {};
  const auto &[start, allocation] = *std::prev(next);
  if (bytes > allocation.bytes || address - start > allocation.bytes - bytes) return {};
  return allocation;
}

bool within_allocation(CUdeviceptr address, size_t bytes) { return allocation_around(address, bytes).has_value(); }

CUresult check_transfer(CUstream stream, CUdeviceptr address, size_t bytes) {
  CHECK(check_stream(stream));
  return !bytes || within_allocation(address, bytes) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

} // namespace

unsigned char *map_guarded(size_t bytes) {
  size_t usable = whole_pages(bytes);
  void *mapping =
      mmap(nullptr, usable + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  unsigned char *first = (unsigned char *)mapping + GUARD_BYTES, *memory = first + usable - bytes;
  size_t opened = ++live_mappings > MAX_GUARDED ? GUARD_BYTES : 0;
  if (mprotect(first - opened, usable + 2 * opened, PROT_READ | PROT_WRITE) == 0) return memory;
  unmap_guarded(memory, bytes);
  return nullptr;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  check_capture_mode(__func__);
  CUcontext context;
  CHECK(current_context(&context));
  return allocate(address, bytes, context);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned) {
  CUcontext context;
  CHECK(current_context(&context));
  return allocate(address, bytes, context, true);
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned) {
  check_capture_mode(__func__);
  CUcontext context;
  CHECK(current_context(&context));
  CUdeviceptr address;
  CHECK(allocate(&address, bytes, nullptr));
  *memory = (void *)address;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  CUcontext context;
  CHECK(current_context(&context));
  std::lock_guard guard(lock);
  *total_bytes = context->memory_bytes;
  *free_bytes = *total_bytes - used_bytes[context];
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  check_capture_mode(__func__);
  CUcontext context;
  CHECK(current_context(&context));
  // Like the real one, this waits for the device.
  drain_context(context);
  std::lock_guard guard(lock);
  auto found = allocations.find(address);
  if (found == allocations.end() || found->second.owner != context) return CUDA_ERROR_INVALID_VALUE;
  size_t bytes = found->second.bytes, padded = round_up(bytes, ALIGNMENT);
  auto *memory = (unsigned char *)address;
  if (std::any_of(memory + bytes, memory + padded, [](unsigned char byte) { return byte != GARBAGE; }))
    die("something wrote past the end of an allocation of %zu bytes", bytes);
  unmap_guarded(memory, padded);
  used_bytes[context] -= bytes;
  allocations.erase(found);
  return CUDA_SUCCESS;
}

// As in the real driver, an address that it does not know is no error, and has attributes of zero.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **answers, CUdeviceptr address) {
  std::optional<Allocation> found = allocation_around(address, 1);
  CUcontext owner = found ? found->owner : nullptr;
  for (unsigned k = 0; k < count; k++) {
    auto *number = static_cast<int *>(answers[k]);
    switch (attributes[k]) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: *static_cast<CUcontext *>(answers[k]) = owner; break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      *number = owner ? CU_MEMORYTYPE_DEVICE : found ? CU_MEMORYTYPE_HOST : 0;
      break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: *number = found && found->managed; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *number = owner ? ordinal_of(owner) : 0; break;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
  }
  return CUDA_SUCCESS;
}

// Pageable memory is read at once, and pinned memory only when the copy's turn comes.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  CHECK(check_transfer(stream, to, bytes));
  if (within_allocation((CUdeviceptr)from, bytes)) return cuMemcpyDtoDAsync(to, (CUdeviceptr)from, bytes, stream);
  enqueue(stream, [to, staged = std::vector<char>((const char *)from, (const char *)from + bytes)] {
    std::copy(staged.begin(), staged.end(), (char *)to);
  });
  return CUDA_SUCCESS;
}

// Only a copy to pageable memory is waited for.
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  CHECK(check_transfer(stream, from, bytes));
  enqueue(stream, [=] { memcpy(to, (void *)from, bytes); });
  return within_allocation((CUdeviceptr)to, bytes) ? CUDA_SUCCESS : cuStreamSynchronize(stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  CHECK(check_transfer(stream, to, bytes));
  CHECK(check_transfer(stream, from, bytes));
  if (to < from + bytes && from < to + bytes) die("the two ranges of a copy overlap");
  enqueue(stream, [=] { memcpy((void *)to, (void *)from, bytes); });
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream) {
  CHECK(check_transfer(stream, to, bytes));
  enqueue(stream, [=] { memset((void *)to, byte, bytes); });
  return CUDA_SUCCESS;
}
