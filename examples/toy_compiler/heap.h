// The toy's own allocator: first fit, over a memory in which every rank has the same layout.

#pragma once

#include <map>

#include "ir.h"

namespace toy {

// Addresses and sizes count words.
class Heap {
 public:
  int Allocate(int size);
  // Overwrites the block, so that a use after this shows in the results.
  void Free(int address);

  Tensor Load(int address, int size) const;
  void Store(int address, const Tensor& tensor);

 private:
  std::map<int, int> blocks_;  // Sizes by address.
  Tensor memory_;
};

}  // namespace toy
