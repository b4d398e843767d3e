// Sizes and times: two integer types that do not mix.
//
//   Bytes limit = GiB(70) + MiB(512);
//   Nanoseconds launch = Microseconds(5);
//   FormatBytes(limit);  // "70.50 GiB"

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace dovetail {

template <typename Unit>
class Quantity {
 public:
  constexpr Quantity() = default;
  constexpr explicit Quantity(int64_t count) : count_(count) {}

  constexpr int64_t count() const { return count_; }

  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }

  friend constexpr Quantity operator+(Quantity a, Quantity b) {
    return Quantity(a.count_ + b.count_);
  }
  friend constexpr Quantity operator-(Quantity a, Quantity b) {
    return Quantity(a.count_ - b.count_);
  }
  friend constexpr Quantity operator*(Quantity a, int64_t n) { return Quantity(a.count_ * n); }
  friend constexpr Quantity operator/(Quantity a, int64_t n) { return Quantity(a.count_ / n); }

  friend constexpr bool operator==(Quantity a, Quantity b) { return a.count_ == b.count_; }
  friend constexpr bool operator!=(Quantity a, Quantity b) { return a.count_ != b.count_; }
  friend constexpr bool operator<(Quantity a, Quantity b) { return a.count_ < b.count_; }
  friend constexpr bool operator<=(Quantity a, Quantity b) { return a.count_ <= b.count_; }
  friend constexpr bool operator>(Quantity a, Quantity b) { return a.count_ > b.count_; }
  friend constexpr bool operator>=(Quantity a, Quantity b) { return a.count_ >= b.count_; }

 private:
  int64_t count_ = 0;
};

using Bytes = Quantity<struct ByteUnit>;
using Nanoseconds = Quantity<struct NanosecondUnit>;

// Every size and time in a graph is at most this, so that any JSON reader holds it exactly.
inline constexpr int64_t kMaxQuantity = (int64_t{1} << 53) - 1;

constexpr Bytes KiB(int64_t count) { return Bytes(count * 1024); }
constexpr Bytes MiB(int64_t count) { return KiB(count * 1024); }
constexpr Bytes GiB(int64_t count) { return MiB(count * 1024); }
constexpr Nanoseconds Microseconds(int64_t count) { return Nanoseconds(count * 1000); }
constexpr Nanoseconds Milliseconds(int64_t count) { return Microseconds(count * 1000); }

// For people: "512 B", "1.50 GiB"; "800 ns", "12.35 ms".
std::string FormatBytes(Bytes bytes);
std::string FormatTime(Nanoseconds time);

// Reads "4096", "70GiB" or "1.5 GB", rounding down to a byte. KiB to TiB, and a bare K to T, are
// powers of 1024; KB to TB are powers of 1000. Case is ignored.
absl::StatusOr<Bytes> ParseBytes(std::string_view text);

}  // namespace dovetail
