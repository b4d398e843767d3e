#include "passes/memory/shrink.h"

#include <algorithm>
#include <bitset>
#include <utility>

namespace dovetail::internal::memory {
namespace {

// Knows of many pairs of nodes, in linear time, that one precedes the other: if they are close, or
// if the way between them meets the longest path, as it mostly does in a deep model.
class Precedence {
 public:
  explicit Precedence(const Problem& problem)
      : near_(problem.size(), Near(1)),
        leaves_path_(problem.size(), -1),
        joins_path_(problem.size(), problem.size()) {
    for (const int32_t node : LongestPath(problem)) leaves_path_[node] = joins_path_[node] = node;
    for (int32_t node = 0; node < problem.size(); ++node) {
      for (const int32_t other : problem.predecessors[node]) {
        near_[node] |= near_[other] << (node - other);
        leaves_path_[node] = std::max(leaves_path_[node], leaves_path_[other]);
      }
    }
    for (int32_t node = problem.size() - 1; node >= 0; --node) {
      for (const int32_t other : problem.successors[node]) {
        joins_path_[node] = std::min(joins_path_[node], joins_path_[other]);
      }
    }
  }

  // Those of `nodes` that are not known to precede another of them.
  void KeepLatest(absl::Span<const int32_t> nodes, std::vector<int32_t>& latest) const {
    latest.clear();
    Near covered;
    int32_t path_covered = -1;
    for (int32_t i = Count(nodes) - 1; i >= 0; --i) {
      const int32_t node = nodes[i];
      if (!covered[0] && joins_path_[node] > path_covered) latest.push_back(node);
      if (i > 0) covered = (covered | near_[node]) >> (node - nodes[i - 1]);
      path_covered = std::max(path_covered, leaves_path_[node]);
    }
    std::reverse(latest.begin(), latest.end());
  }

 private:
  using Near = std::bitset<64>;  // Bit i: the node i places earlier is this one or its ancestor.

  std::vector<Near> near_;
  std::vector<int32_t> leaves_path_;  // The last node of the path that is it or its ancestor.
  std::vector<int32_t> joins_path_;   // The first that is it or its descendant.
};

// Drops edges that others imply, and holders that cannot be last.
Problem Prune(const Problem& problem) {
  const Precedence precedence(problem);
  Problem result;
  result.base = problem.base;
  result.spike = problem.spike;
  result.net = problem.net;
  std::vector<int32_t> latest;
  for (int32_t node = 0; node < problem.size(); ++node) {
    precedence.KeepLatest(problem.predecessors[node], latest);
    result.predecessors.AddList(latest);
  }
  for (int32_t shared = 0; shared < problem.holders.size(); ++shared) {
    precedence.KeepLatest(problem.holders[shared], latest);
    result.FreeAfter(latest, problem.shared_bytes[shared]);
  }
  result.Link();
  return result;
}

// The one leader of those `nodes` that are not done: kDone if there is none, kPending if several.
int32_t SoleLeader(absl::Span<const int32_t> nodes, const std::vector<int32_t>& leader) {
  int32_t sole = kDone;
  for (const int32_t node : nodes) {
    if (leader[node] == kDone) continue;
    if (sole != kDone && sole != leader[node]) return kPending;
    sole = leader[node];
  }
  return sole;
}

// A node that does not add to memory may as well run right after its only predecessor, if it
// stays under that one's level there: the nodes that it overtakes can only gain.
std::vector<int32_t> Hasten(const Problem& problem) {
  std::vector<int32_t> leader = Listed(problem.size());
  std::vector<int64_t> net = problem.net;
  for (int32_t node = 0; node < problem.size(); ++node) {
    if (net[node] > 0) continue;
    const int32_t first = SoleLeader(problem.predecessors[node], leader);
    if (first == kDone && problem.spike[node] == 0) leader[node] = kDone;
    if (first < 0 || net[first] + problem.spike[node] > problem.spike[first]) continue;
    leader[node] = first;
    net[first] += net[node];
  }
  return leader;
}

// Likewise, one that cannot lower memory may run right before its only successor.
std::vector<int32_t> Delay(const Problem& problem) {
  std::vector<int32_t> leader = Listed(problem.size());
  std::vector<int64_t> spike = problem.spike;
  for (int32_t node = problem.size() - 1; node >= 0; --node) {
    if (problem.net[node] < 0 || !problem.held[node].empty()) continue;
    const int32_t last = SoleLeader(problem.successors[node], leader);
    if (last < 0 || spike[node] > problem.net[node] + spike[last]) continue;
    leader[node] = last;
    spike[last] += problem.net[node];
  }
  return leader;
}

}  // namespace

ShrunkProblem::ShrunkProblem(const Problem& whole, const Order& order)
    : problem_(Prune(Window(whole, order, 0, whole.size()))), anchors_(order) {
  for (const int32_t node : order) members_.AddList({node});
  // Going on only while an eighth goes away keeps the total work linear.
  int32_t before = 0;
  do {
    before = problem_.size();
    Merge(Hasten(problem_));
    Merge(Delay(problem_));
  } while (problem_.size() < before - before / 8);
}

void ShrunkProblem::Merge(const std::vector<int32_t>& leader) {
  std::vector<int32_t> group(problem_.size(), kDone);
  std::vector<int32_t> anchors;
  for (int32_t node = 0; node < problem_.size(); ++node) {
    if (leader[node] != node) continue;
    group[node] = Count(anchors);
    anchors.push_back(anchors_[node]);
  }
  if (Count(anchors) == problem_.size()) return;

  std::vector<std::pair<int32_t, int32_t>> members;
  members.reserve(members_.item_count());
  for (int32_t node = 0; node < problem_.size(); ++node) {
    if (leader[node] == kDone) {
      prologue_.insert(prologue_.end(), members_[node].begin(), members_[node].end());
      continue;
    }
    group[node] = group[leader[node]];
    for (const int32_t member : members_[node]) members.emplace_back(group[node], member);
  }
  members_ = Lists<int32_t>::FromPairs(Count(anchors), members);
  problem_ = Prune(Regroup(problem_, group, Count(anchors)));
  anchors_ = std::move(anchors);
}

Order ShrunkProblem::Project(const Order& order) const {
  std::vector<int32_t> anchored(order.size(), kDone);
  for (int32_t node = 0; node < problem_.size(); ++node) anchored[anchors_[node]] = node;
  Order projected;
  for (const int32_t node : order) {
    if (anchored[node] != kDone) projected.push_back(anchored[node]);
  }
  return projected;
}

Order ShrunkProblem::Expand(const Order& order) const {
  Order expanded = prologue_;
  for (const int32_t node : order) {
    expanded.insert(expanded.end(), members_[node].begin(), members_[node].end());
  }
  return expanded;
}

}  // namespace dovetail::internal::memory
