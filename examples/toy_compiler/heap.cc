#include "heap.h"

#include <algorithm>

namespace toy {

int Heap::Allocate(int size) {
  int address = 0;
  for (const auto& [begin, length] : blocks_) {
    if (begin - address >= size) break;
    address = begin + length;
  }
  blocks_[address] = size;
  for (auto& words : memory_) words.resize(std::max<size_t>(words.size(), address + size));
  return address;
}

void Heap::Free(int address) {
  for (auto& words : memory_) std::fill_n(words.begin() + address, blocks_.at(address), 0xdeadbeef);
  blocks_.erase(address);
}

Tensor Heap::Load(int address, int size) const {
  Tensor tensor;
  for (int rank = 0; rank < kRanks; ++rank) {
    tensor[rank].assign(memory_[rank].begin() + address, memory_[rank].begin() + address + size);
  }
  return tensor;
}

void Heap::Store(int address, const Tensor& tensor) {
  for (int rank = 0; rank < kRanks; ++rank) {
    std::copy(tensor[rank].begin(), tensor[rank].end(), memory_[rank].begin() + address);
  }
}

}  // namespace toy
