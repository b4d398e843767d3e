#include "passes/streams/arena.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "ir/containers.h"
#include "ir/limits.h"
#include "ir/random.h"

namespace dovetail::internal::streams {
namespace {

constexpr int32_t kMaxRounds = 48;

// A range of the arena: a storage, or in a summary the last owners of those bytes.
struct Block {
  Bytes begin{};
  Bytes end{};
  Birth birth{};
  int32_t clock = 0;  // Its row among the batch's clocks, which say from where on it is free.
};

class Packer {
 public:
  Packer(const Graph& graph, const Lifetimes& lifetimes, Bytes alignment, const Packing& packing)
      : graph_(graph),
        lifetimes_(lifetimes),
        alignment_(alignment),
        packing_(packing),
        free_from_(packing.batch_size + packing.summary_size, lifetimes.free_from.streams(), 0) {}

  // Fills in the offsets of storages that are born after all those of earlier batches.
  void Pack(absl::Span<StorageOffset> batch) {
    if (!blocks_.empty()) Summarize(lifetimes_.births[batch.front().storage].position);
    const std::vector<Block> summary = std::move(blocks_);
    std::vector<Block> turns = Load(batch, Count(summary));
    blocks_ = FirstFit(summary, turns);

    const int rounds = std::min(kMaxRounds, packing_.steps / Count(batch));
    for (int round = 1; round < rounds; ++round) {
      std::vector<Block> changed = turns;
      PromoteTop(changed);
      std::vector<Block> layout = FirstFit(summary, changed);
      if (Top(layout) > Top(blocks_)) continue;
      blocks_ = std::move(layout);
      turns = std::move(changed);
    }
    for (const Block& block : blocks_) {
      if (block.clock >= Count(summary)) batch[block.clock - Count(summary)].offset = block.begin;
    }
  }

 private:
  static Bytes Size(const Block& block) { return block.end - block.begin; }
  static Bytes Top(const std::vector<Block>& blocks) {
    Bytes top;
    for (const Block& block : blocks) top = std::max(top, block.end);
    return top;
  }

  // Returns the batch as blocks, in the order of their turns.
  std::vector<Block> Load(absl::Span<const StorageOffset> batch, int32_t first_clock) {
    std::vector<Block> blocks;
    for (const StorageOffset& entry : batch) {
      const int32_t clock = first_clock + Count(blocks);
      const ConstClock free_from = lifetimes_.free_from[entry.storage.index()];
      std::copy(free_from.begin(), free_from.end(), free_from_[clock].begin());
      const Bytes padded = graph_.storage(entry.storage).bytes + alignment_ - Bytes(1);
      blocks.push_back({.end = alignment_ * (padded.count() / alignment_.count()),
                        .birth = lifetimes_.births[entry.storage],
                        .clock = clock});
    }
    std::stable_sort(blocks.begin(), blocks.end(),
                     [&](const Block& a, const Block& b) { return Claim(a) > Claim(b); });
    return blocks;
  }

  // The greater claim has the earlier turn. Lives are measured on the stream of birth.
  std::pair<Wide, int64_t> Claim(const Block& block) const {
    const int64_t size = Size(block).count();
    const Position death =
        std::min(free_from_[block.clock][block.birth.stream], graph_.nodes().size());
    const int64_t life = death - block.birth.position;
    if (packing_.turns == Turns::kLargestArea) return {Wide{size} * life, size};
    if (packing_.turns == Turns::kLastToDie) return {death, life};
    return {size, life};
  }

  bool FreeAt(const Block& block, Birth birth) const {
    return free_from_[block.clock][birth.stream] <= birth.position;
  }

  // Moves each of `turns` to the lowest place that has room. `layout` stays sorted by address.
  std::vector<Block> FirstFit(std::vector<Block> layout, std::vector<Block>& turns) const {
    for (Block& block : turns) {
      const Bytes size = Size(block);
      Bytes begin;
      for (const Block& other : layout) {
        if (other.begin >= begin + size) break;
        if (other.end <= begin || FreeAt(other, block.birth) || FreeAt(block, other.birth))
          continue;
        begin = other.end;
      }
      block.begin = begin;
      block.end = begin + size;
      const auto below = [&](const Block& other) { return other.begin <= begin; };
      layout.insert(std::partition_point(layout.begin(), layout.end(), below), block);
    }
    return layout;
  }

  void PromoteTop(std::vector<Block>& turns) {
    const auto top = std::max_element(turns.begin(), turns.end(),
                                      [](const Block& a, const Block& b) { return a.end < b.end; });
    const auto turn = turns.begin() + random_.Below(top - turns.begin() + 1);
    std::rotate(turn, top, top + 1);
  }

  // Cuts the arena into ranges, each with its last owner: who follows that one follows them all.
  std::vector<Block> LastOwners() {
    std::vector<Bytes> cuts;
    for (const Block& block : blocks_) cuts.insert(cuts.end(), {block.begin, block.end});
    SortUnique(cuts);
    std::vector<int32_t> owners(cuts.size() - 1);  // First fit leaves no range without one.
    for (const Block& block : blocks_) {
      auto range = std::lower_bound(cuts.begin(), cuts.end(), block.begin) - cuts.begin();
      for (; cuts[range] < block.end; ++range) owners[range] = std::max(owners[range], block.clock);
    }
    std::vector<Block> ranges;
    for (size_t i = 0; i < owners.size(); ++i) {
      if (i == 0 || owners[i] != owners[i - 1]) {
        ranges.push_back({.begin = cuts[i], .clock = owners[i]});
      }
      ranges.back().end = cuts[i + 1];
    }
    return ranges;
  }

  // Replaces the blocks with a few ranges, by joining neighbours that come free at similar times.
  void Summarize(Position now) {
    blocks_ = LastOwners();
    ClockTable clocks(Count(blocks_), free_from_.streams(), now);
    for (int32_t i = 0; i < Count(blocks_); ++i) {
      KeepLater(clocks[i], free_from_[std::exchange(blocks_[i].clock, i)]);
    }
    while (Count(blocks_) > packing_.summary_size) JoinSimilarPairs(clocks);
    for (int32_t i = 0; i < Count(blocks_); ++i) {
      const ConstClock clock = clocks[std::exchange(blocks_[i].clock, i)];
      std::copy(clock.begin(), clock.end(), free_from_[i].begin());
    }
  }

  void JoinSimilarPairs(ClockTable& clocks) {
    std::vector<int64_t> distances;
    for (size_t i = 0; i + 1 < blocks_.size(); ++i) {
      const ConstClock low = clocks[blocks_[i].clock];
      distances.push_back(std::inner_product(
          low.begin(), low.end(), clocks[blocks_[i + 1].clock].begin(), int64_t{0}, std::plus<>(),
          [](Position a, Position b) { return std::abs(a - b); }));
    }
    std::vector<int64_t> sorted = distances;
    const auto median = sorted.begin() + sorted.size() / 2;
    std::nth_element(sorted.begin(), median, sorted.end());

    std::vector<Block> joined;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      joined.push_back(blocks_[i]);
      if (i == distances.size() || distances[i] > *median) continue;
      const Block& upper = blocks_[++i];
      joined.back().end = upper.end;
      KeepLater(clocks[joined.back().clock], clocks[upper.clock]);
    }
    blocks_ = std::move(joined);
  }

  const Graph& graph_;
  const Lifetimes& lifetimes_;
  const Bytes alignment_;
  const Packing packing_;
  ClockTable free_from_;       // The summary's, then the batch's in the order of their births.
  std::vector<Block> blocks_;  // By address.
  Random random_{0};
};

}  // namespace

Arena PackArena(const Graph& graph, const Lifetimes& lifetimes, Bytes alignment,
                const Packing& packing) {
  Arena arena{.turns = packing.turns};
  for (const StorageId id : graph.storages()) {
    const Storage& storage = graph.storage(id);
    if (storage.producer.valid() && storage.bytes > Bytes()) arena.offsets.push_back({id});
  }
  std::stable_sort(arena.offsets.begin(), arena.offsets.end(),
                   [&](const StorageOffset& a, const StorageOffset& b) {
                     return lifetimes.births[a.storage].position <
                            lifetimes.births[b.storage].position;
                   });
  Packer packer(graph, lifetimes, alignment, packing);
  for (size_t first = 0; first < arena.offsets.size(); first += packing.batch_size) {
    packer.Pack(absl::MakeSpan(arena.offsets).subspan(first, packing.batch_size));
  }
  for (const auto& [storage, offset] : arena.offsets) {
    arena.bytes = std::max(arena.bytes, offset + graph.storage(storage).bytes);
  }
  return arena;
}

Arena PackTightly(const Graph& graph, const Lifetimes& lifetimes, Bytes alignment, Bytes enough) {
  constexpr int32_t kMostStoragesToRetry = 100'000;
  Packing packing{.batch_size = 4096, .summary_size = 512, .steps = 8000};
  Arena best = PackArena(graph, lifetimes, alignment, packing);
  for (const Turns turns : {Turns::kLargestArea, Turns::kLastToDie}) {
    if (best.bytes <= enough || Count(best.offsets) > kMostStoragesToRetry) break;
    packing.turns = turns;
    Arena other = PackArena(graph, lifetimes, alignment, packing);
    if (other.bytes < best.bytes) best = std::move(other);
  }
  return best;
}

}  // namespace dovetail::internal::streams
