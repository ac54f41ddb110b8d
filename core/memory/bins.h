// The sizes that requests are rounded to, so that freed blocks fit later ones.
#pragma once

#include "memory/pool.h"

Status bins_check(const PoolSettings *settings);
// The size of the smallest bin that holds `bytes`, or 0 if none does.
size_t bins_round(const PoolSettings *settings, size_t bytes);
