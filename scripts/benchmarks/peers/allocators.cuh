// gpulua_pool beside CUB's caching allocator.
#pragma once

enum class Allocator { gpulua, cub };

// Each thread allocates and frees one cached block `pairs` times, on a stream of its own. Gives the seconds until the
// last has finished. Returns null, or what went wrong.
const char *time_allocator(Allocator allocator, int threads, int pairs, double *seconds);
