#include "passes/memory/shrink.h"

#include <algorithm>
#include <bitset>
#include <utility>

namespace dovetail::internal::memory {
namespace {

// Bit i stands for the node i places earlier. Looking no further back keeps this linear.
constexpr size_t kLookBack = 128;
using Ancestors = std::bitset<kLookBack>;

// Those of `nodes` that are not known to precede another of them.
void KeepLatest(absl::Span<const int32_t> nodes, const std::vector<Ancestors>& ancestors,
                std::vector<int32_t>& latest) {
  latest.clear();
  Ancestors covered;
  for (int32_t i = Count(nodes) - 1; i >= 0; --i) {
    if (!covered[0]) latest.push_back(nodes[i]);
    if (i > 0) covered = (covered | ancestors[nodes[i]]) >> (nodes[i] - nodes[i - 1]);
  }
  std::reverse(latest.begin(), latest.end());
}

// Drops edges that others imply, and holders that cannot be last.
Problem Prune(const Problem& problem) {
  Problem result;
  result.base = problem.base;
  result.spike = problem.spike;
  result.net = problem.net;
  std::vector<Ancestors> ancestors(problem.size(), Ancestors(1));
  std::vector<int32_t> latest;
  for (int32_t node = 0; node < problem.size(); ++node) {
    KeepLatest(problem.predecessors[node], ancestors, latest);
    result.predecessors.AddList(latest);
    for (const int32_t other : latest) ancestors[node] |= ancestors[other] << (node - other);
  }
  for (int32_t shared = 0; shared < problem.holders.size(); ++shared) {
    KeepLatest(problem.holders[shared], ancestors, latest);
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
  for (int32_t before = 0; before == 0 || problem_.size() < before - before / 8;) {
    before = problem_.size();
    if (before == 0) break;
    Merge(Hasten(problem_));
    Merge(Delay(problem_));
  }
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
