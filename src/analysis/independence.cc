#include "analysis/independence.h"

#include <array>
#include <cstdint>

namespace dovetail::internal {
namespace {

// One sweep follows this many nodes at once, each as a bit.
constexpr int kBatch = 64;

// Adds work to any subset of the bits in eight steps, by keeping a sum for each value of each byte.
class Tally {
 public:
  void Add(uint64_t bits, OpTally work) {
    for (auto& sums : by_byte_) {
      sums[bits & 0xff] = sums[bits & 0xff] + work;
      bits >>= 8;
    }
  }

  OpTally Total(int bit) const {
    OpTally total;
    for (int byte = 0; byte < 256; ++byte) {
      if ((byte >> (bit % 8) & 1) != 0) total = total + by_byte_[bit / 8][byte];
    }
    return total;
  }

 private:
  std::array<std::array<OpTally, 256>, kBatch / 8> by_byte_{};
};

enum class Direction { kBackward, kForward };

// Walks from the batch to one end of the section. Tallies, for each node of the batch, the work
// beyond it that it does not reach.
Tally Sweep(const Graph& graph, IdRange<NodeId> section, absl::Span<const NodeId> batch,
            const IdVector<NodeId, OpTally>& work, Direction direction) {
  const bool forward = direction == Direction::kForward;
  const int step = forward ? 1 : -1;
  const int first = (forward ? batch.front() : batch.back()).index();
  const int last = section[forward ? section.size() - 1 : 0].index();
  std::vector<uint64_t> reached_by((last - first) * step + 1);  // By distance from `first`.

  Tally tally;
  uint64_t passed = 0;
  int next = forward ? 0 : Count(batch) - 1;
  for (int distance = 0; distance < Count(reached_by); ++distance) {
    const NodeId node(first + distance * step);
    uint64_t bits = 0;
    for (const NodeId from : forward ? graph.predecessors(node) : graph.successors(node)) {
      if (const int at = (from.index() - first) * step; at >= 0) bits |= reached_by[at];
    }
    if (const uint64_t free = passed & ~bits; free != 0) tally.Add(free, work[node]);
    if (next >= 0 && next < Count(batch) && batch[next] == node) {
      bits |= uint64_t{1} << next;
      passed |= uint64_t{1} << next;
      next += step;
    }
    reached_by[distance] = bits;
  }
  return tally;
}

}  // namespace

std::vector<OverlapBounds> IndependentWork(const Graph& graph, IdRange<NodeId> section,
                                           absl::Span<const NodeId> nodes,
                                           const IdVector<NodeId, OpTally>& work) {
  std::vector<OverlapBounds> bounds;
  for (int first = 0; first < Count(nodes); first += kBatch) {
    const absl::Span<const NodeId> batch = nodes.subspan(first, kBatch);
    const Tally before = Sweep(graph, section, batch, work, Direction::kBackward);
    const Tally after = Sweep(graph, section, batch, work, Direction::kForward);
    for (int bit = 0; bit < Count(batch); ++bit) {
      bounds.push_back(
          {.independent_before = before.Total(bit), .independent_after = after.Total(bit)});
    }
  }
  return bounds;
}

}  // namespace dovetail::internal
