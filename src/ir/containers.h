// Flat containers that are indexed by ids.

#pragma once

#include <algorithm>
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

template <typename T>
void SortUnique(std::vector<T>& items) {
  if (items.size() < 2) return;  // The usual case, and not worth a call.
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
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
    lists.Fill(size, Count(pairs), [&](auto&& visit) {
      for (const auto& [index, item] : pairs) visit(index, item);
    });
    return lists;
  }

  // Of `size` lists: list j holds, in rising order, each i whose list here holds j.
  template <typename Index>
  Lists<Index> Transposed(int32_t size) const {
    Lists<Index> lists;
    lists.Fill(size, item_count(), [&](auto&& visit) {
      for (int32_t i = 0; i < this->size(); ++i) {
        for (const T& item : (*this)[i]) visit(IndexOf(item), Index(i));
      }
    });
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
  template <typename>
  friend class Lists;

  static int32_t IndexOf(int32_t index) { return index; }
  template <typename Kind>
  static int32_t IndexOf(Id<Kind> id) {
    return id.index();
  }

  // A counting sort, which visits the pairs twice.
  template <typename ForEachPair>
  void Fill(int32_t size, int32_t item_count, ForEachPair for_each_pair) {
    starts_.assign(size + 2, 0);
    for_each_pair([&](int32_t index, const T&) { ++starts_[index + 2]; });
    for (int32_t i = 2; i < size + 2; ++i) starts_[i] += starts_[i - 1];
    items_.resize(item_count);
    for_each_pair([&](int32_t index, const T& item) { items_[starts_[index + 1]++] = item; });
    starts_.pop_back();
  }

  std::vector<int32_t> starts_{0};
  std::vector<T> items_;
};

}  // namespace dovetail::internal
