// A small kernel that leaves most of a GPU idle.

#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

inline constexpr int kWords = 1024;  // In every buffer.

// Mixes `a`, `b` and `salt` into `out`, in integers, so that results compare exactly.
void LaunchMix(cudaStream_t stream, const uint32_t* a, const uint32_t* b, uint32_t salt,
               uint32_t* out);
