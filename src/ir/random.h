// Random numbers that are the same with every standard library, so that all ranks plan alike.

#pragma once

#include <cstdint>

namespace dovetail::internal {

// The finaliser of Steele, Lea and Flood's SplitMix64.
constexpr uint64_t Scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() { return Scramble(state_ += 0x9e3779b97f4a7c15); }

  // From 0 up to, and without, a positive `bound`.
  template <typename Int>
  Int Below(Int bound) {
    return static_cast<Int>(Next() % static_cast<uint64_t>(bound));
  }
  // Both ends included.
  int Between(int low, int high) { return low + Below(high - low + 1); }
  bool Chance(int percent) { return Below(100) < percent; }

 private:
  uint64_t state_;
};

}  // namespace dovetail::internal
