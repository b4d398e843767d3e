#include "passes/memory/beam.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <tuple>
#include <utility>
#include <vector>

#include "ir/random.h"

namespace dovetail::internal::memory {
namespace {

// Only so many of a state's ready nodes are tried, the first listed.
constexpr int32_t kMaxMoves = 64;

using Bitmap = absl::Span<const uint64_t>;

bool Has(Bitmap bits, int32_t node) { return ((bits[node / 64] >> (node % 64)) & 1) != 0; }
void Flip(std::vector<uint64_t>& bits, int32_t node) {
  bits[node / 64] ^= uint64_t{1} << (node % 64);
}

// A set of nodes that have run: those of a state in the layer before, and one more.
struct State {
  uint64_t hash = 0;
  int64_t live = 0;
  int32_t parent = 0;
  int32_t node = 0;
};

struct Layer {
  std::vector<State> states;
  Lists<uint64_t> done;  // A bitmap for each state.
  Lists<uint64_t> ready;
};

class Beam {
 public:
  Beam(const Problem& problem, int64_t limit, int32_t width, Budget& budget)
      : problem_(problem), limit_(limit), width_(width), budget_(budget) {
    done_.resize((problem.size() + 63) / 64);
    ready_ = done_;
    for (int32_t node = 0; node < problem.size(); ++node) {
      if (problem.predecessors[node].empty()) Flip(ready_, node);
    }
    layer_.states.push_back({.live = problem.base});
    layer_.done.AddList(done_);
    layer_.ready.AddList(ready_);
  }

  BeamResult Run() {
    for (int32_t depth = 0; depth < problem_.size(); ++depth) {
      if (budget_.exhausted()) return {};
      candidates_.clear();
      for (int32_t state = 0; state < Count(layer_.states); ++state) Expand(state);
      if (candidates_.empty()) {
        return {.order = {}, .bound = exhaustive_ ? std::optional(least_refused_) : std::nullopt};
      }
      Advance();
    }
    return {.order = Retrace(), .bound = {}};
  }

 private:
  // Whether all of `nodes` but `except` are done. The last are the likeliest not to be.
  bool AllDone(absl::Span<const int32_t> nodes, Bitmap done, int32_t except) {
    return std::all_of(nodes.rbegin(), nodes.rend(), [&](int32_t node) {
      budget_.Spend(1);
      return node == except || Has(done, node);
    });
  }

  State Child(int32_t parent, int32_t node) {
    State child = layer_.states[parent];
    child.parent = parent;
    child.node = node;
    // The hash breaks ties too, and does so differently at each width.
    child.hash ^= Scramble((static_cast<uint64_t>(width_) << 32) + node + 1);
    child.live += problem_.net[node];
    for (const int32_t shared : problem_.held[node]) {
      if (AllDone(problem_.holders[shared], layer_.done[parent], node)) {
        child.live -= problem_.shared_bytes[shared];
      }
    }
    return child;
  }

  void Expand(int32_t parent) {
    const int64_t live = layer_.states[parent].live;
    const Bitmap ready = layer_.ready[parent];
    const int32_t first = Count(candidates_);
    for (int32_t word = 0; word < Count(ready); ++word) {
      for (uint64_t bits = ready[word]; bits != 0; bits &= bits - 1) {
        const int32_t node = word * 64 + std::countr_zero(bits);
        budget_.Spend(1);
        if (const int64_t level = live + problem_.spike[node]; level > limit_) {
          least_refused_ = std::min(least_refused_, level);
          continue;
        }
        if (Count(candidates_) - first == kMaxMoves) {
          exhaustive_ = false;
          return;
        }
        const State child = Child(parent, node);
        // A move that fits and adds nothing can only help the others, so it is the only one.
        const bool dominant = child.live <= live;
        if (dominant) candidates_.resize(first);
        candidates_.push_back(child);
        if (dominant) return;
      }
    }
  }

  // Makes the next layer of the best candidates. Equal sets come off the heap in a row.
  void Advance() {
    const auto worse = [](const State& a, const State& b) {
      return std::tie(a.live, a.hash, a.parent, a.node) >
             std::tie(b.live, b.hash, b.parent, b.node);
    };
    next_.states.clear();
    next_.done.Clear();
    next_.ready.Clear();
    std::make_heap(candidates_.begin(), candidates_.end(), worse);
    budget_.Spend(Count(candidates_));
    for (auto end = candidates_.end(); end != candidates_.begin(); --end) {
      if (Count(next_.states) == width_) {
        exhaustive_ = false;
        break;
      }
      std::pop_heap(candidates_.begin(), end, worse);
      Admit(*(end - 1));
    }
    moves_.EndList();
    std::swap(layer_, next_);
  }

  void Admit(const State& state) {
    budget_.Spend(16 + Count(done_) / 2);
    done_.assign(layer_.done[state.parent].begin(), layer_.done[state.parent].end());
    Flip(done_, state.node);
    if (!next_.states.empty() && next_.done[next_.done.size() - 1] == Bitmap(done_)) return;

    ready_.assign(layer_.ready[state.parent].begin(), layer_.ready[state.parent].end());
    Flip(ready_, state.node);
    for (const int32_t next : problem_.successors[state.node]) {
      if (AllDone(problem_.predecessors[next], done_, state.node)) Flip(ready_, next);
    }
    next_.states.push_back(state);
    next_.done.AddList(done_);
    next_.ready.AddList(ready_);
    moves_.Push({state.parent, state.node});
  }

  Order Retrace() const {
    Order order(problem_.size());
    int32_t state = 0;
    for (int32_t depth = problem_.size() - 1; depth >= 0; --depth) {
      std::tie(state, order[depth]) = moves_[depth][state];
    }
    return order;
  }

  const Problem& problem_;
  const int64_t limit_;
  const int32_t width_;
  Budget& budget_;

  Layer layer_;
  Layer next_;
  std::vector<State> candidates_;
  std::vector<uint64_t> done_;  // Scratch bitmaps.
  std::vector<uint64_t> ready_;
  Lists<std::pair<int32_t, int32_t>> moves_;  // By depth and state: its parent and its node.

  bool exhaustive_ = true;
  int64_t least_refused_ = std::numeric_limits<int64_t>::max();
};

}  // namespace

BeamResult BeamSearch(const Problem& problem, int64_t limit, int32_t width, Budget& budget) {
  return Beam(problem, limit, width, budget).Run();
}

}  // namespace dovetail::internal::memory
