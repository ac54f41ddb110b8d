#pragma once

#include "plan/binned.h"

Status cuda_judge_sample(Stream *stream, const MapSample *sample);

size_t cuda_scatter_scratch_bytes(const Device *device, const BinnedScatter *scatter);
Status cuda_scatter(Stream *stream, const BinnedScatter *scatter);

size_t cuda_gather_scratch_bytes(const Device *device, const BinnedGather *gather);
Status cuda_gather(Stream *stream, const BinnedGather *gather);
