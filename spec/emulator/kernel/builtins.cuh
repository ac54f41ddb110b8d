// What CUDA C has built in, for the host's compiler. Standard headers would take longer to parse than the kernel.
// Templates are static, since objects of different programs are linked together, and their types may share a name.
#pragma once

#include "runtime.h"

#define EMULATOR_EXPORT extern "C" __attribute__((visibility("default")))

#ifndef __device__
#define __device__
#endif
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
// A resident block has an OS thread to itself.
#define __shared__ thread_local
// Stands between `void` and the kernel's name, so it ends that declaration and begins another.
#define __launch_bounds__(threads, ...)                      \
  emulator_unused();                                         \
  EMULATOR_EXPORT const unsigned emulator_bound = (threads); \
  extern "C" void

// Follows the program's source.
template <class Arguments> Arguments emulator_parameter(void (*)(Arguments));
#define EMULATOR_ENTRY(kernel)                                                               \
  EMULATOR_EXPORT const char emulator_symbol[] = EMULATOR_QUOTE(kernel);                     \
  EMULATOR_EXPORT const size_t emulator_argument_bytes = sizeof(emulator_parameter(kernel)); \
  EMULATOR_EXPORT void emulator_entry(void *arguments) { kernel(*(decltype(emulator_parameter(kernel)) *)arguments); }

typedef __SIZE_TYPE__ size_t;

// A user's kernel has any number of parameters, each in 8 bytes. Their sizes end with a zero.
template <class... P> static const size_t *emulator_sizes_of(void (*)(P...)) {
  static const size_t sizes[] = {sizeof(P)..., 0};
  return sizes;
}
template <class... P> static void emulator_call(void (*kernel)(P...), long long *next) {
  struct InOrder {
    InOrder(void (*called)(P...), P... parameters) { called(parameters...); }
  } call{kernel, *(P *)next++...};
}
#define EMULATOR_USER_ENTRY(symbol, ...)                                                    \
  EMULATOR_EXPORT const char emulator_symbol[] = symbol;                                    \
  EMULATOR_EXPORT const size_t *emulator_sizes() { return emulator_sizes_of(__VA_ARGS__); } \
  EMULATOR_EXPORT void emulator_entry(void *arguments) { emulator_call(__VA_ARGS__, (long long *)arguments); }

#define memcpy __builtin_memcpy

struct __align__(8) uint2 {
  unsigned x, y;
};
struct __align__(16) uint4 {
  unsigned x, y, z, w;
};
inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

// ---- Collectives ----

#define EMULATOR_QUOTE(line) #line
#define EMULATOR_SITE_AT(line) __FILE__ ":" EMULATOR_QUOTE(line)
#define EMULATOR_SITE EMULATOR_SITE_AT(__LINE__)

template <class T> static T emulator_shuffle(unsigned mask, T word, unsigned lane, const char *site) {
  static_assert(sizeof(T) == 4, "only 32-bit words are shuffled");
  return __builtin_bit_cast(
      T, emulator_collective(EMULATOR_SHUFFLE, mask, __builtin_bit_cast(unsigned, word), lane, site));
}
// Past either end of the warp, a lane reads itself.
inline unsigned emulator_lane_at(unsigned offset) {
  return (emulator_thread % 32 + offset < 32 ? emulator_thread + offset : emulator_thread);
}

#define __shfl_sync(mask, word, lane) emulator_shuffle(mask, +(word), lane, EMULATOR_SITE)
#define __shfl_up_sync(mask, word, delta) __shfl_sync(mask, word, emulator_lane_at(-(unsigned)(delta)))
#define __shfl_down_sync(mask, word, delta) __shfl_sync(mask, word, emulator_lane_at(delta))
#define __shfl_xor_sync(mask, word, bits) __shfl_sync(mask, word, emulator_thread ^ (bits))
#define __ballot_sync(mask, vote) emulator_collective(EMULATOR_BALLOT, mask, (int)(vote), 0, EMULATOR_SITE)
#define __syncwarp(...) ((void)emulator_collective(EMULATOR_WARP_BARRIER, ~0U, 0, 0, EMULATOR_SITE))
#define __syncthreads_or(vote) ((int)emulator_collective(EMULATOR_BLOCK_BARRIER, ~0U, (int)(vote), 0, EMULATOR_SITE))
#define __syncthreads() ((void)__syncthreads_or(0))

#define __threadfence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define __threadfence_system __threadfence
inline void __nanosleep(unsigned) { emulator_poll(); }

extern "C" long clock() noexcept;
inline long long clock64() { return 2000LL * clock(); }

// ---- Accesses with hints for the caches ----

template <class T> static T __ldg(const T *from) { return *from; }
template <class T> static T __ldcs(const T *from) { return *from; }
template <class T> static void __stcs(T *to, T value) { *to = value; }

// ---- Atomics ----

template <class T> struct EmulatorSame { typedef T Type; };
#define EMULATOR_ATOMIC(name, next)                                                                        \
  template <class T> static T name(T *at, typename EmulatorSame<T>::Type value) {                          \
    T old, replacement;                                                                                    \
    __atomic_load(at, &old, __ATOMIC_RELAXED);                                                             \
    do replacement = (next);                                                                               \
    while (!__atomic_compare_exchange(at, &old, &replacement, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)); \
    return old;                                                                                            \
  }
EMULATOR_ATOMIC(atomicAdd, old + value)
EMULATOR_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
EMULATOR_ATOMIC(atomicMin, value < old ? value : old)
EMULATOR_ATOMIC(atomicMax, value > old ? value : old)
EMULATOR_ATOMIC(atomicAnd, (old & value))
EMULATOR_ATOMIC(atomicOr, old | value)
EMULATOR_ATOMIC(atomicXor, old ^ value)
EMULATOR_ATOMIC(atomicExch, value)

template <class T>
static T atomicCAS(T *at, typename EmulatorSame<T>::Type expected, typename EmulatorSame<T>::Type value) {
  if (!__atomic_compare_exchange_n(at, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) emulator_poll();
  return expected;
}

// ---- Bits ----

inline int __clz(unsigned word) { return word ? __builtin_clz(word) : 32; }
inline int __ffs(unsigned word) { return __builtin_ffs(word); }
// The compiler's own may call into libgcc, which kernels do not link.
inline int __popc(unsigned word) {
  word -= word >> 1 & 0x55555555;
  word = (word & 0x33333333) + (word >> 2 & 0x33333333);
  return ((word + (word >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> (shift & 31);
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned word = 0;
  for (int i = 0; i < 4; i++) word |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xFF) << 8 * i;
  return word;
}
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

// ---- Math ----

#define EMULATOR_UNARY(name)                                    \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline float name##f(float x) { return name(x); }             \
  inline double name(double x) { return __builtin_##name(x); }
#define EMULATOR_BINARY(name, builtin)                                         \
  inline float name(float x, float y) { return __builtin_##builtin##f(x, y); } \
  inline float builtin##f(float x, float y) { return name(x, y); }             \
  inline double name(double x, double y) { return __builtin_##builtin(x, y); }
// More than operators.def uses, so that a new formula needs nothing here.
EMULATOR_UNARY(floor)
EMULATOR_UNARY(ceil)
EMULATOR_UNARY(trunc)
EMULATOR_UNARY(round)
EMULATOR_UNARY(rint)
EMULATOR_UNARY(fabs)
EMULATOR_UNARY(sqrt)
EMULATOR_UNARY(cbrt)
EMULATOR_UNARY(exp)
EMULATOR_UNARY(exp2)
EMULATOR_UNARY(expm1)
EMULATOR_UNARY(log)
EMULATOR_UNARY(log2)
EMULATOR_UNARY(log10)
EMULATOR_UNARY(log1p)
EMULATOR_UNARY(sin)
EMULATOR_UNARY(cos)
EMULATOR_UNARY(tan)
EMULATOR_UNARY(asin)
EMULATOR_UNARY(acos)
EMULATOR_UNARY(atan)
EMULATOR_UNARY(sinh)
EMULATOR_UNARY(cosh)
EMULATOR_UNARY(tanh)
EMULATOR_UNARY(asinh)
EMULATOR_UNARY(acosh)
EMULATOR_UNARY(atanh)
EMULATOR_UNARY(erf)
EMULATOR_UNARY(erfc)
EMULATOR_UNARY(tgamma)
EMULATOR_BINARY(atan2, atan2)
EMULATOR_BINARY(pow, pow)
EMULATOR_BINARY(fmod, fmod)
EMULATOR_BINARY(hypot, hypot)
EMULATOR_BINARY(copysign, copysign)
EMULATOR_BINARY(min, fmin)
EMULATOR_BINARY(max, fmax)
inline bool isnan(float x) { return x != x; }
inline bool isnan(double x) { return x != x; }
inline bool isinf(double x) { return __builtin_isinf(x); }
template <class A, class B> static auto min(A a, B b) -> decltype(a + b) { return a < b ? a : b; }
template <class A, class B> static auto max(A a, B b) -> decltype(a + b) { return a > b ? a : b; }
