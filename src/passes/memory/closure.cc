#include "passes/memory/closure.h"

#include <algorithm>
#include <limits>

#include "ir/containers.h"

namespace dovetail::internal::memory {
namespace {

// Push-relabel, first in first out. A vertex passes its weight on to those that it needs, where
// negative weights cancel it; what cannot be cancelled is the weight of the heaviest closure.
class Flow {
 public:
  Flow(const ClosureProblem& problem, Budget& budget)
      : budget_(budget),
        size_(Count(problem.weights)),
        excess_(problem.weights),
        flow_(problem.needs.size()) {
    std::vector<std::pair<int32_t, Arc>> arcs;
    arcs.reserve(2 * problem.needs.size());
    for (int32_t edge = 0; edge < Count(problem.needs); ++edge) {
      const auto [from, to] = problem.needs[edge];
      arcs.emplace_back(from, Arc{to, edge, true});
      arcs.emplace_back(to, Arc{from, edge, false});
    }
    arcs_ = Lists<Arc>::FromPairs(size_, arcs);
  }

  void Maximize() {
    const int64_t extent = size_ + arcs_.item_count();
    for (MeasureDistances(); !active_.empty() && !budget_.exhausted(); MeasureDistances()) {
      int64_t steps = 0;
      for (size_t i = 0; i < active_.size() && steps < extent; ++i) steps += Discharge(active_[i]);
      budget_.Spend(steps + extent);
    }
  }

  // All that stranded excess can reach, and what the preferred vertices can add for free.
  Closure TakeClosure(const std::vector<bool>& preferred) const {
    Closure closure{.members = std::vector<bool>(size_)};
    std::vector<int32_t> stack;
    const auto take = [&](int32_t vertex) {
      if (!closure.members[vertex]) stack.push_back(vertex);
      closure.members[vertex] = true;
    };
    for (int32_t vertex = 0; vertex < size_; ++vertex) {
      closure.weight += std::max<int64_t>(excess_[vertex], 0);
      if (distance_[vertex] == size_ && (excess_[vertex] > 0 || preferred[vertex])) take(vertex);
    }
    while (!stack.empty()) {
      const int32_t vertex = stack.back();
      stack.pop_back();
      for (const Arc& arc : arcs_[vertex]) {
        if (Room(arc) > 0) take(arc.to);
      }
    }
    return closure;
  }

 private:
  struct Arc {
    int32_t to;
    int32_t edge;
    bool forward;  // Forward arcs carry any amount; backward arcs only undo flow.
  };

  int64_t Room(const Arc& arc) const {
    return arc.forward ? std::numeric_limits<int64_t>::max() : flow_[arc.edge];
  }

  // Finds each vertex's distance to a deficit, or `size_` if it reaches none, and queues the
  // excess farthest first, so that it gathers on its way.
  void MeasureDistances() {
    distance_.assign(size_, size_);
    next_arc_.assign(size_, 0);
    active_.clear();
    for (int32_t vertex = 0; vertex < size_; ++vertex) {
      if (excess_[vertex] >= 0) continue;
      distance_[vertex] = 0;
      active_.push_back(vertex);
    }
    for (size_t i = 0; i < active_.size(); ++i) {
      const int32_t vertex = active_[i];
      for (const Arc& arc : arcs_[vertex]) {
        if (distance_[arc.to] != size_ || (arc.forward && flow_[arc.edge] == 0)) continue;
        distance_[arc.to] = distance_[vertex] + 1;
        active_.push_back(arc.to);
      }
    }
    std::erase_if(active_, [&](int32_t vertex) { return excess_[vertex] <= 0; });
    std::reverse(active_.begin(), active_.end());
  }

  // Pushes excess one step nearer to a deficit, and relabels the vertex if some is left. Returns
  // the steps taken.
  int64_t Discharge(int32_t vertex) {
    const absl::Span<const Arc> arcs = arcs_[vertex];
    const int32_t first = next_arc_[vertex];
    for (int32_t& i = next_arc_[vertex]; i < Count(arcs); ++i) {
      if (distance_[arcs[i].to] < distance_[vertex] && Room(arcs[i]) > 0) Push(vertex, arcs[i]);
      if (excess_[vertex] == 0) return i - first + 1;
    }
    int32_t distance = size_;
    for (const Arc& arc : arcs) {
      if (Room(arc) > 0) distance = std::min(distance, distance_[arc.to] + 1);
    }
    distance_[vertex] = distance;
    next_arc_[vertex] = 0;
    if (distance < size_) active_.push_back(vertex);
    return 2 * Count(arcs) + 1;
  }

  void Push(int32_t vertex, const Arc& arc) {
    const int64_t amount = std::min(excess_[vertex], Room(arc));
    flow_[arc.edge] += arc.forward ? amount : -amount;
    excess_[vertex] -= amount;
    if (excess_[arc.to] <= 0 && excess_[arc.to] + amount > 0) active_.push_back(arc.to);
    excess_[arc.to] += amount;
  }

  Budget& budget_;
  int32_t size_;
  Lists<Arc> arcs_;
  std::vector<int64_t> excess_;  // A deficit if negative.
  std::vector<int64_t> flow_;    // By edge.
  std::vector<int32_t> distance_;
  std::vector<int32_t> next_arc_;
  std::vector<int32_t> active_;
};

}  // namespace

Closure HeaviestClosure(const ClosureProblem& problem, Budget& budget) {
  Flow flow(problem, budget);
  flow.Maximize();
  return flow.TakeClosure(problem.preferred);
}

}  // namespace dovetail::internal::memory
