// A block samples one stretch of the map. The stretch is scattered if it ranges over more of the source than L2 holds,
// and few samples share a sector with their successors or with each other.
#include "gather_arguments.h"
#include "words.cuh"

DEVICE u32 hash(u32 number, int bits) {
  number *= 0x9E3779B1U;
  return (number ^ number >> 15) * 0x85EBCA6BU >> (32 - bits);
}

DEVICE bool is_new(u32 *set, int bits, u32 number) {
  u32 member = hash(number, bits);
  return !(atomicOr(&set[member / 32], 1U << member % 32) >> member % 32 & 1);
}

extern "C" __global__ void __launch_bounds__(THREADS) run(const SampleLaunch launch) {
  SampleBooks *books = (SampleBooks *)shared_memory();
  for (u32 word = threadIdx.x; word < sizeof *books / 4; word += THREADS) ((u32 *)books)[word] = 0;
  u32 indices[ITEMS], successors[ITEMS];
  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    u32 sample = i * THREADS + threadIdx.x, offset = sample * launch.spacing + hash(sample, 24) % launch.spacing;
    const Key *at = (const Key *)launch.map + (launch.length / gridDim.x * blockIdx.x + offset) % (launch.length - 1);
    indices[i] = (u32)at[0];
    successors[i] = (u32)at[1];
  }
  __syncthreads();
  UNROLL
  for (int i = 0; i < ITEMS; i++) {
    bool apart = successors[i] - indices[i] + launch.sector > 2 * launch.sector;
    if (is_new(books->sectors, SECTOR_SET_BITS, indices[i] / launch.sector) && apart) atomicAdd(&books->misses, 1);
    if (is_new(books->regions, REGION_SET_BITS, indices[i] / launch.region)) atomicAdd(&books->regions_touched, 1);
  }
  __syncthreads();
  if (threadIdx.x == 0)
    launch.scattered[blockIdx.x] = books->misses > SAMPLES / 4 * 3 && books->regions_touched > REGIONS_IN_L2;
}
