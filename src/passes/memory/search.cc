#include "passes/memory/search.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <set>
#include <utility>

#include "passes/memory/beam.h"
#include "passes/memory/min_cut.h"
#include "passes/memory/pinning.h"

namespace dovetail::internal::memory {
namespace {

constexpr int kMaxRestarts = 6;
constexpr int32_t kFirstWidth = 4;
constexpr int32_t kMaxWidth = 1 << 14;
constexpr int32_t kWindowPerWidth = 32;
constexpr int32_t kMaxWindow = 4096;

class Searcher {
 public:
  Searcher(const Problem& problem, int64_t floor, int64_t good_enough, Budget& budget)
      : problem_(problem),
        good_enough_(good_enough),
        budget_(budget),
        best_{.order = {}, .peak = std::numeric_limits<int64_t>::max(), .bound = floor},
        tried_(problem.size()) {}

  Solution Run(const std::vector<Order>& starts) && {
    const int64_t for_beams = budget_.left() / 2;
    for (const Order* start : ByRisingPeak(starts)) {
      Offer(*start);
      if (Finished() || budget_.left() < for_beams) break;
      CutAt(*start, (*start)[PlaceOfPeak(*start)]);
    }
    for (int32_t width = kFirstWidth; width <= kMaxWidth && !Finished(); width *= 2) {
      const int64_t before = budget_.left();
      LowerWithBeam(width);
      // Cuts keep a share, since only they can raise the bound of a large graph.
      CutAtUntriedNodes(std::max(before - budget_.left(), budget_.left() / 16) / 2);
    }
    return std::move(best_);
  }

 private:
  bool Finished() const {
    return best_.peak <= std::max(best_.bound, good_enough_) || budget_.exhausted();
  }

  std::vector<int64_t> LevelsOf(const Order& order) {
    budget_.Spend(problem_.extent());
    return Levels(problem_, order);
  }

  int32_t PlaceOfPeak(const Order& order) {
    const std::vector<int64_t> levels = LevelsOf(order);
    return std::max_element(levels.begin(), levels.end()) - levels.begin();
  }

  // Without duplicates.
  std::vector<const Order*> ByRisingPeak(const std::vector<Order>& orders) const {
    std::vector<std::pair<int64_t, const Order*>> ranked;
    for (const Order& order : orders) {
      const auto same = [&](const auto& entry) { return *entry.second == order; };
      if (std::any_of(ranked.begin(), ranked.end(), same)) continue;
      ranked.emplace_back(Peak(problem_, order), &order);
    }
    std::sort(ranked.begin(), ranked.end());
    std::vector<const Order*> sorted;
    sorted.reserve(ranked.size());
    for (const auto& [peak, order] : ranked) sorted.push_back(order);
    return sorted;
  }

  // No beam can prove the last thousandth of a large graph, so there the search eases off.
  void RaiseBound(int64_t bound) {
    best_.bound = std::max(best_.bound, bound);
    const bool close = best_.peak - best_.bound < best_.peak / 1000;
    if (close && problem_.size() > kMaxWindow && !std::exchange(eased_off_, true)) {
      budget_.Spend(budget_.left() / 8 * 7);
    }
  }

  // An order that ties is taken too, since it may have fewer nodes at the peak.
  void Offer(const Order& order) {
    budget_.Spend(problem_.extent());
    const int64_t peak = std::max(Peak(problem_, order), best_.bound);
    if (peak > best_.peak) return;
    best_.order = order;
    best_.peak = peak;
  }

  // Pins `node` first, then starts over from whichever pin was in the way. Two pins that are in
  // each other's way often prove more together than alone.
  void CutAt(Order order, int32_t node) {
    for (int round = 0; round < kMaxRestarts && !Finished(); ++round) {
      tried_[node] = true;
      Pinning pinning = PinAtCuts(problem_, order, node, best_.bound, best_.peak, budget_);
      RaiseBound(pinning.bound);
      Offer(pinning.order);
      if (pinning.highest_pin == node || Finished()) return;
      if (rivals_.insert(std::minmax(node, pinning.highest_pin)).second) {
        RaiseBound(BoundOfRivals(problem_, node, pinning.highest_pin, budget_));
      }
      order = std::move(pinning.order);
      node = pinning.highest_pin;
    }
  }

  // Only the cut of a node whose level is above the bound can raise the bound.
  void CutAtUntriedNodes(int64_t steps) {
    for (const int64_t stop = budget_.left() - steps; budget_.left() > stop && !Finished();) {
      const std::vector<int64_t> levels = LevelsOf(best_.order);
      std::optional<int32_t> highest;
      for (int32_t place = 0; place < problem_.size(); ++place) {
        if (tried_[best_.order[place]]) continue;
        if (levels[place] > (highest ? levels[*highest] : best_.bound)) highest = place;
      }
      if (!highest) return;
      CutAt(best_.order, best_.order[*highest]);
    }
  }

  // Asks for twice the last gain each time, and stops when not even a byte is to be had.
  void LowerWithBeam(int32_t width) {
    for (int64_t gain = 1; !Finished();) {
      const int64_t before = best_.peak;
      if (FitPeakWithin(std::max(before - gain, best_.bound), width)) {
        gain = std::max<int64_t>(2 * (before - best_.peak), 1);
      } else if (gain > 1) {
        gain = 1;
      } else {
        return;
      }
    }
  }

  // Orders a window around the first node at the peak anew.
  bool FitPeakWithin(int64_t limit, int32_t width) {
    const int32_t size = std::min({problem_.size(), kMaxWindow, width * kWindowPerWidth});
    const int32_t begin =
        std::clamp(PlaceOfPeak(best_.order) - size / 2, 0, problem_.size() - size);
    budget_.Spend(2 * problem_.extent());
    const Problem window = Window(problem_, best_.order, begin, begin + size);
    const BeamResult found = BeamSearch(window, limit, width, budget_);
    if (found.bound && size == problem_.size()) RaiseBound(*found.bound);
    if (!found.order) return false;
    Order order = best_.order;
    Rearrange(order, begin, *found.order);
    Offer(order);
    return true;
  }

  const Problem& problem_;
  const int64_t good_enough_;
  Budget& budget_;
  Solution best_;
  bool eased_off_ = false;
  std::vector<bool> tried_;                       // By node: whether the bound has seen its cut.
  std::set<std::pair<int32_t, int32_t>> rivals_;  // The pairs that it has seen.
};

}  // namespace

Solution Search(const Problem& problem, const std::vector<Order>& starts, int64_t floor,
                int64_t good_enough, Budget& budget) {
  return Searcher(problem, floor, good_enough, budget).Run(starts);
}

}  // namespace dovetail::internal::memory
