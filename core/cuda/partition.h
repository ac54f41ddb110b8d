// The back end's radix partition, as pass.h describes it.
#pragma once

#include "plan/partition.h"

Status cuda_partition(Stream *stream, const Partition *partition);
