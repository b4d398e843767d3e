#include "kernel.h"

namespace {

constexpr int kThreads = 256;
constexpr int kRounds = 4096;

__global__ void Mix(const uint32_t* a, const uint32_t* b, uint32_t salt, uint32_t* out) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  uint32_t word = a[i] + 3 * b[kWords - 1 - i] + salt + i;
  for (int round = 0; round < kRounds; ++round) word = (word ^ (word >> 15)) * 2654435761u + 1;
  out[i] = word;
}

}  // namespace

void LaunchMix(cudaStream_t stream, const uint32_t* a, const uint32_t* b, uint32_t salt,
               uint32_t* out) {
  Mix<<<kWords / kThreads, kThreads, 0, stream>>>(a, b, salt, out);
}
