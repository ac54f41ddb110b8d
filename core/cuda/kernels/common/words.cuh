// Elements packed in 32-bit words. Sizes and indices are constants once these are inlined, so words stay in registers
// and one function serves every type.
#pragma once

#include "ptx.cuh"

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef u16 f16, bf16;
typedef float f32;
typedef double f64;

#define DEVICE static __device__ __forceinline__
#define APART inline __device__ __noinline__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define ALL_LANES 0xFFFFFFFFU
#define LANE ((int)(threadIdx.x % 32))
#define WARP ((int)(threadIdx.x / 32))
#define WORDS(bytes) (((bytes) + 3) / 4)

DEVICE f32 f32_from_bits(u64 bits) { return __uint_as_float((u32)bits); }
DEVICE f64 f64_from_bits(u64 bits) { return __longlong_as_double((i64)bits); }
DEVICE u64 f32_to_bits(f32 value) { return __float_as_uint(value); }
DEVICE u64 f64_to_bits(f64 value) { return (u64)__double_as_longlong(value); }

// The bits above the element's own are unspecified.
DEVICE u64 get_bits(const u32 *words, int index, int size) {
  if (size == 8) return (u64)words[2 * index + 1] << 32 | words[2 * index];
  return words[index * size / 4] >> 8 * (index * size % 4);
}

// The words start as zeros.
DEVICE void put_bits(u32 *words, int index, int size, u64 bits) {
  if (size == 8) {
    words[2 * index] = (u32)bits;
    words[2 * index + 1] = (u32)(bits >> 32);
  } else {
    words[index * size / 4] |= ((u32)bits & 0xFFFFFFFFU >> (32 - 8 * size)) << 8 * (index * size % 4);
  }
}

DEVICE u64 read_element(const void *from, int size) {
  if (size == 8) return *(const u64 *)from;
  return size == 4 ? *(const u32 *)from : size == 2 ? *(const u16 *)from : *(const u8 *)from;
}

DEVICE void write_element(void *to, int size, u64 bits) {
  if (size == 8) *(u64 *)to = bits;
  if (size == 4) *(u32 *)to = (u32)bits;
  if (size == 2) *(u16 *)to = (u16)bits;
  if (size == 1) *(u8 *)to = (u8)bits;
}

// A piece is one access of up to 16 bytes, aligned to its size.
DEVICE int piece_bytes(int bytes) { return bytes < 16 ? bytes : 16; }

DEVICE void read_piece(u32 *words, const void *from, int bytes) {
  if (bytes == 16) {
    uint4 piece = *(const uint4 *)from;
    words[0] = piece.x;
    words[1] = piece.y;
    words[2] = piece.z;
    words[3] = piece.w;
  } else if (bytes == 8) {
    uint2 piece = *(const uint2 *)from;
    words[0] = piece.x;
    words[1] = piece.y;
  } else {
    words[0] = (u32)read_element(from, bytes);
  }
}

DEVICE void write_piece(void *to, const u32 *words, int bytes) {
  if (bytes == 16) {
    uint4 piece = {words[0], words[1], words[2], words[3]};
    *(uint4 *)to = piece;
  } else if (bytes == 8) {
    uint2 piece = {words[0], words[1]};
    *(uint2 *)to = piece;
  } else {
    write_element(to, bytes, words[0]);
  }
}

// A distance, small enough to be compared with offsets within a tile in 32 bits.
DEVICE int nearby(i64 distance) {
  enum { FAR = 1 << 30 };
  return distance > FAR ? FAR : distance < -FAR ? -FAR : (int)distance;
}

// Words for another block. Each travels with the launch's number, so they need neither fences nor clearing.
DEVICE void publish_words(u64 *to, const u32 *words, int count, u32 epoch) {
  UNROLL
  for (int k = 0; k < count; k++) store_relaxed(to + k, (u64)epoch << 32 | words[k]);
}

DEVICE void await_words(u32 *words, const u64 *from, int count, u32 epoch) {
  for (bool ready = false; !ready;) {
    ready = true;
    UNROLL
    for (int k = 0; k < count; k++) {
      u64 word = load_relaxed(from + k);
      words[k] = (u32)word;
      ready &= word >> 32 == epoch;
    }
  }
}
