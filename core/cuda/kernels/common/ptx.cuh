// All that kernels need beyond standard CUDA C: the only inline PTX, and the dynamic shared memory.
#pragma once

// Aligned to 16 bytes.
static __device__ __forceinline__ unsigned char *shared_memory(void) {
  extern __shared__ __align__(16) unsigned char dynamic_shared[];
  return dynamic_shared;
}

// A chained kernel may start before the stream's earlier ones have ended, and so calls this before it touches memory.
static __device__ __forceinline__ void await_earlier_kernels(void) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// It still waits, but is resident by the time this one ends.
static __device__ __forceinline__ void let_next_kernel_start(void) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Single accesses that other blocks observe, with no ordering.
static __device__ __forceinline__ void store_relaxed(unsigned long long *to, unsigned long long word) {
  asm volatile("st.relaxed.gpu.u64 [%0], %1;" ::"l"(to), "l"(word));
}

static __device__ __forceinline__ unsigned long long load_relaxed(const unsigned long long *from) {
  unsigned long long word;
  asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(word) : "l"(from));
  return word;
}

static __device__ __forceinline__ void prefetch_to_l2(const void *address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// The word itself, but the compiler cannot see how it was made. Arithmetic whose result is cut to 8 or 16 bits passes
// through here, and so is done in 32: in 16 bits, NVRTC 13.0 can lose the sign extension of an i8 difference.
static __device__ __forceinline__ unsigned opaque(unsigned word) {
  asm("" : "+r"(word));
  return word;
}

// These put -0 below +0, and pass over a NaN. So do fmin and fmax, but not where the compiler knows both operands.
static __device__ __forceinline__ float extreme_f32(float a, float b, bool greatest) {
  if (greatest) asm("max.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  if (!greatest) asm("min.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

static __device__ __forceinline__ double extreme_f64(double a, double b, bool greatest) {
  if (greatest) asm("max.f64 %0, %0, %1;" : "+d"(a) : "d"(b));
  if (!greatest) asm("min.f64 %0, %0, %1;" : "+d"(a) : "d"(b));
  return a;
}

// These take the place of the formulas in scalar_math.h. Converting a pair is quicker than converting one.
#if __CUDA_ARCH__ >= 800
#define HAS_HALF_INSTRUCTIONS
static __device__ __forceinline__ float f16_value(unsigned half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((unsigned short)half));
  return value;
}

static __device__ __forceinline__ unsigned f16_of(float a) {
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(0.0F), "f"(a));
  return pair;
}

static __device__ __forceinline__ unsigned bf16_of(float a) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(0.0F), "f"(a));
  return pair;
}
#endif

// The lanes whose word is zero if this lane's is, and nonzero otherwise. A sort is bound by the logic units, so the
// vote is inverted as -1 * vote - 1, with a -1 that the compiler cannot see through.
static __device__ __forceinline__ unsigned lanes_that_agree(unsigned word) {
  unsigned lanes;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; @!p mad.lo.s32 %0, %0, %2, %2; }"
               : "=&r"(lanes)
               : "r"(word), "r"(0 - gridDim.y));
  return lanes;
}

// a & b & c in one instruction, which the compiler does not find after a vote.
static __device__ __forceinline__ unsigned common_bits(unsigned a, unsigned b, unsigned c) {
  asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

// Copies 16 aligned bytes from global to shared memory. The thread may use them after copies_wait().
static __device__ __forceinline__ void copy_async(void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((unsigned)__cvta_generic_to_shared(to)), "l"(from)
               : "memory");
#else
  *(uint4 *)to = *(const uint4 *)from;
#endif
}

static __device__ __forceinline__ void copies_wait(void) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
