// Effort, counted in steps so that every machine stops at the same place.

#pragma once

#include <atomic>
#include <cstdint>

namespace dovetail::internal::memory {

// A step is about one visit to a node or an edge.
class Budget {
 public:
  explicit Budget(int64_t steps, const std::atomic<bool>* cancel = nullptr)
      : left_(steps), cancel_(cancel) {}

  void Spend(int64_t steps) { left_ -= steps; }
  int64_t left() const { return left_; }
  bool exhausted() const {
    return left_ <= 0 || (cancel_ != nullptr && cancel_->load(std::memory_order_relaxed));
  }

 private:
  int64_t left_;
  const std::atomic<bool>* cancel_;
};

}  // namespace dovetail::internal::memory
