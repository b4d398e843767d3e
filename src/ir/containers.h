// Flat containers that are indexed by ids.

#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "dovetail/ir/ids.h"

namespace dovetail::internal {

template <typename Container>
int32_t Count(const Container& container) {
  return static_cast<int32_t>(container.size());
}

// A vector that takes one type of id as its index.
template <typename IdType, typename T>
class IdVector {
 public:
  IdVector() = default;
  explicit IdVector(IdRange<IdType> ids, const T& value = T()) : items_(ids.size(), value) {}

  decltype(auto) operator[](IdType id) { return items_[id.index()]; }
  decltype(auto) operator[](IdType id) const { return items_[id.index()]; }

  IdType Add(T item) {
    items_.push_back(std::move(item));
    return IdType(size() - 1);
  }

  int32_t size() const { return Count(items_); }
  IdRange<IdType> ids() const { return {0, size()}; }
  auto begin() { return items_.begin(); }
  auto end() { return items_.end(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  std::vector<T> items_;
};

// One list for each index, all in one allocation. Lists are filled one after the other.
template <typename T>
class Lists {
 public:
  // List i holds, in their order, the items that are paired with i.
  static Lists FromPairs(int32_t size, absl::Span<const std::pair<int32_t, T>> pairs) {
    Lists lists;
    lists.starts_.assign(size + 2, 0);
    for (const auto& pair : pairs) ++lists.starts_[pair.first + 2];
    for (int32_t i = 2; i < size + 2; ++i) lists.starts_[i] += lists.starts_[i - 1];
    lists.items_.resize(pairs.size());
    for (const auto& [index, item] : pairs) lists.items_[lists.starts_[index + 1]++] = item;
    lists.starts_.pop_back();
    return lists;
  }

  void Push(T item) { items_.push_back(item); }
  void EndList() { starts_.push_back(Count(items_)); }
  void AddList(absl::Span<const T> items) {
    items_.insert(items_.end(), items.begin(), items.end());
    EndList();
  }
  void Clear() {
    items_.clear();
    starts_.resize(1);
  }

  absl::Span<const T> operator[](int32_t index) const {
    return {items_.data() + starts_[index],
            static_cast<size_t>(starts_[index + 1] - starts_[index])};
  }
  template <typename Kind>
  absl::Span<const T> operator[](Id<Kind> id) const {
    return (*this)[id.index()];
  }

  int32_t size() const { return Count(starts_) - 1; }
  int32_t item_count() const { return Count(items_); }

 private:
  std::vector<int32_t> starts_{0};
  std::vector<T> items_;
};

}  // namespace dovetail::internal
