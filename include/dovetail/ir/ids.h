// Dense ids, numbered from 0 in the order of insertion. A default id refers to nothing.
//
//   std::vector<HostOp*> ops(graph.nodes().size());
//   for (NodeId node : graph.nodes()) ops[node.index()] = Lookup(graph.tag(node));

#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>

namespace dovetail {

template <typename Kind>
class Id {
 public:
  constexpr Id() = default;
  constexpr explicit Id(int32_t index) : index_(index) {}

  constexpr int32_t index() const { return index_; }
  constexpr bool valid() const { return index_ >= 0; }

  friend constexpr bool operator==(Id a, Id b) { return a.index_ == b.index_; }
  friend constexpr bool operator!=(Id a, Id b) { return a.index_ != b.index_; }
  friend constexpr bool operator<(Id a, Id b) { return a.index_ < b.index_; }
  friend constexpr bool operator<=(Id a, Id b) { return a.index_ <= b.index_; }
  friend constexpr bool operator>(Id a, Id b) { return a.index_ > b.index_; }
  friend constexpr bool operator>=(Id a, Id b) { return a.index_ >= b.index_; }

 private:
  int32_t index_ = -1;
};

using NodeId = Id<struct NodeIdKind>;
using ValueId = Id<struct ValueIdKind>;
using StorageId = Id<struct StorageIdKind>;
using GroupId = Id<struct GroupIdKind>;

// The host's own handle for a node or a value. Dovetail hands it back and never reads it.
using Tag = uint64_t;

// The ids from `first` up to, and without, `last`.
template <typename IdType>
class IdRange {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = IdType;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = IdType;

    constexpr Iterator() = default;
    constexpr explicit Iterator(int32_t index) : index_(index) {}

    constexpr IdType operator*() const { return IdType(index_); }
    constexpr Iterator& operator++() { return *this = Iterator(index_ + 1); }
    constexpr Iterator operator++(int) { return Iterator(index_++); }
    friend constexpr bool operator==(Iterator a, Iterator b) { return a.index_ == b.index_; }
    friend constexpr bool operator!=(Iterator a, Iterator b) { return a.index_ != b.index_; }

   private:
    int32_t index_ = 0;
  };

  constexpr IdRange() = default;
  constexpr IdRange(int32_t first, int32_t last) : first_(first), last_(last) {}

  constexpr Iterator begin() const { return Iterator(first_); }
  constexpr Iterator end() const { return Iterator(last_); }
  constexpr int32_t size() const { return last_ - first_; }
  constexpr bool empty() const { return first_ == last_; }
  constexpr bool contains(IdType id) const { return first_ <= id.index() && id.index() < last_; }
  constexpr IdType operator[](int32_t place) const { return IdType(first_ + place); }

 private:
  int32_t first_ = 0;
  int32_t last_ = 0;
};

}  // namespace dovetail
