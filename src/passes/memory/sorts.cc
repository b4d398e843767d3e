#include "passes/memory/sorts.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <numeric>
#include <queue>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace dovetail::internal::memory {
namespace {

template <typename T>
using MinHeap = std::priority_queue<T, std::vector<T>, std::greater<>>;

// Nodes by size. A model has few distinct sizes, so sorting those beats sorting its nodes.
struct SizeClasses {
  std::vector<int64_t> sizes;  // Rising.
  std::vector<int32_t> of_node;
};

SizeClasses Classify(const std::vector<int64_t>& size_of_node) {
  SizeClasses classes;
  absl::flat_hash_map<int64_t, int32_t> index;
  for (const int64_t size : size_of_node) {
    if (index.try_emplace(size).second) classes.sizes.push_back(size);
  }
  std::sort(classes.sizes.begin(), classes.sizes.end());
  for (int32_t i = 0; i < Count(classes.sizes); ++i) index[classes.sizes[i]] = i;
  classes.of_node.reserve(size_of_node.size());
  for (const int64_t size : size_of_node) classes.of_node.push_back(index[size]);
  return classes;
}

Order SortedBy(const std::vector<int64_t>& size_of_node) {
  const SizeClasses classes = Classify(size_of_node);
  std::vector<int32_t> place(classes.sizes.size());
  for (const int32_t size_class : classes.of_node) ++place[size_class];
  std::exclusive_scan(place.begin(), place.end(), place.begin(), 0);
  Order order(size_of_node.size());
  for (int32_t node = 0; node < Count(order); ++node) order[place[classes.of_node[node]]++] = node;
  return order;
}

std::vector<int32_t> ListSizes(const Lists<int32_t>& lists) {
  std::vector<int32_t> sizes(lists.size());
  for (int32_t index = 0; index < lists.size(); ++index) sizes[index] = Count(lists[index]);
  return sizes;
}

// Hands each node to `release` once it is ready, and runs the one that `take` gives back.
template <typename Release, typename Take>
Order SortTopologically(const Problem& problem, Release release, Take take) {
  std::vector<int32_t> waiting = ListSizes(problem.predecessors);
  for (int32_t node = 0; node < problem.size(); ++node) {
    if (waiting[node] == 0) release(node);
  }
  Order order(problem.size());
  for (int32_t& node : order) {
    node = take();
    for (const int32_t next : problem.successors[node]) {
      if (--waiting[next] == 0) release(next);
    }
  }
  return order;
}

// A heap of ready nodes for each size of spike, and a tournament tree over their tops, so that the
// best of those that fit in some room is a query over a prefix.
class ReadyNodes {
 public:
  explicit ReadyNodes(const Problem& problem)
      : spikes_(Classify(problem.spike)),
        leaves_(std::bit_ceil(spikes_.sizes.size() + 1)),
        heaps_(spikes_.sizes.size()),
        tree_(2 * leaves_),
        ready_(problem.size()) {}

  bool Has(int32_t node) const { return ready_[node]; }

  // A node may be added again with less growth.
  void Add(int32_t node, int64_t growth) {
    ready_[node] = true;
    heaps_[spikes_.of_node[node]].push({growth, node});
    Refresh(spikes_.of_node[node]);
  }

  // The node of least growth among those with a spike within `room`, or else with the least spike.
  int32_t TakeBest(int64_t room) {
    size_t first = 1;
    while (first < leaves_) first = 2 * first + (tree_[2 * first] == Entry() ? 1 : 0);
    const std::vector<int64_t>& sizes = spikes_.sizes;
    const size_t fitting = std::upper_bound(sizes.begin(), sizes.end(), room) - sizes.begin();
    Entry best = tree_[first];
    for (size_t end = leaves_ + fitting; end > 1; end /= 2) {
      if (end % 2 == 1) best = std::min(best, tree_[end - 1]);
    }
    ready_[best.node] = false;
    Refresh(spikes_.of_node[best.node]);
    return best.node;
  }

 private:
  struct Entry {
    int64_t growth = std::numeric_limits<int64_t>::max();
    int32_t node = -1;

    auto operator<=>(const Entry&) const = default;
  };

  void Refresh(int32_t size_class) {
    MinHeap<Entry>& heap = heaps_[size_class];
    while (!heap.empty() && !ready_[heap.top().node]) heap.pop();
    Entry best = heap.empty() ? Entry() : heap.top();
    for (size_t at = leaves_ + size_class; at >= 1 && tree_[at] != best; at /= 2) {
      tree_[at] = best;
      best = std::min(best, tree_[at ^ 1]);
    }
  }

  SizeClasses spikes_;
  size_t leaves_;
  std::vector<MinHeap<Entry>> heaps_;
  std::vector<Entry> tree_;
  std::vector<bool> ready_;
};

// What is live after the last node, which every order reaches.
int64_t FinalBytes(const Problem& problem) {
  int64_t live = problem.base;
  for (const int64_t net : problem.net) live += net;
  for (const int64_t bytes : problem.shared_bytes) live -= bytes;
  return live;
}

}  // namespace

Order LpmfOrder(const Problem& problem) {
  std::vector<int32_t> holders_left = ListSizes(problem.holders);
  std::vector<int64_t> growth = problem.net;
  std::vector<bool> done(problem.size());
  ReadyNodes ready(problem);
  int64_t live = problem.base;
  int64_t peak = std::max(live, FinalBytes(problem));

  const auto release = [&](int32_t node) { ready.Add(node, growth[node]); };
  return SortTopologically(problem, release, [&] {
    const int32_t node = ready.TakeBest(peak - live);
    done[node] = true;
    peak = std::max(peak, live + problem.spike[node]);
    live += growth[node];
    for (const int32_t shared : problem.held[node]) {
      if (--holders_left[shared] != 1) continue;
      const auto holders = problem.holders[shared];
      const int32_t last =
          *std::find_if(holders.begin(), holders.end(), [&](int32_t n) { return !done[n]; });
      growth[last] -= problem.shared_bytes[shared];
      if (ready.Has(last)) ready.Add(last, growth[last]);
    }
    return node;
  });
}

Order BfsOrder(const Problem& problem) {
  // A node's key is the sorted places of its predecessors. Keys are made as nodes become ready.
  struct Ready {
    int32_t node;
    int32_t key;
  };
  Lists<int32_t> keys;
  const auto later = [&](Ready a, Ready b) {
    const auto [x, y] = std::pair(keys[a.key], keys[b.key]);
    const auto comparison =
        std::lexicographical_compare_three_way(x.begin(), x.end(), y.begin(), y.end());
    return comparison == 0 ? a.node > b.node : comparison > 0;
  };
  std::priority_queue<Ready, std::vector<Ready>, decltype(later)> ready(later);
  std::vector<int32_t> place(problem.size());
  std::vector<int32_t> key;
  const auto release = [&](int32_t node) {
    key.clear();
    for (const int32_t other : problem.predecessors[node]) key.push_back(place[other]);
    std::sort(key.begin(), key.end());
    keys.AddList(key);
    ready.push({node, keys.size() - 1});
  };
  int32_t taken = 0;
  return SortTopologically(problem, release, [&] {
    const int32_t node = ready.top().node;
    ready.pop();
    place[node] = taken++;
    return node;
  });
}

Order DfsOrder(const Problem& problem, const std::vector<int64_t>& weight) {
  const Order by_weight = SortedBy(weight);
  std::vector<std::pair<int32_t, int32_t>> edges;
  edges.reserve(problem.successors.item_count());
  for (const int32_t node : by_weight) {
    for (const int32_t next : problem.successors[node]) edges.emplace_back(next, node);
  }
  const auto predecessors = Lists<int32_t>::FromPairs(problem.size(), edges);

  Order order;
  std::vector<bool> seen(problem.size());
  std::vector<int32_t> visited(problem.size());  // How many of each node's predecessors.
  std::vector<int32_t> path;
  const auto enter = [&](int32_t node) {
    if (!seen[node]) path.push_back(node);
    seen[node] = true;
  };
  for (const int32_t root : by_weight) {
    for (enter(root); !path.empty();) {
      const int32_t node = path.back();
      if (visited[node] < Count(predecessors[node])) {
        enter(predecessors[node][visited[node]++]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

Order SteepestFirstOrder(const Problem& problem) {
  MinHeap<std::tuple<bool, int64_t, int32_t>> ready;
  const auto release = [&](int32_t node) {
    const bool adds = problem.net[node] > 0;
    ready.emplace(adds, adds ? problem.net[node] - problem.spike[node] : problem.spike[node], node);
  };
  return SortTopologically(problem, release, [&] {
    const int32_t node = std::get<int32_t>(ready.top());
    ready.pop();
    return node;
  });
}

std::vector<int64_t> BytesTouched(const Graph& graph) {
  std::vector<int64_t> touched;
  touched.reserve(graph.nodes().size());
  for (const NodeId node : graph.nodes()) {
    Bytes bytes;
    for (const StorageId storage : graph.used(node)) bytes += graph.storage(storage).bytes;
    for (const StorageId storage : graph.made(node)) bytes += graph.storage(storage).bytes;
    touched.push_back(bytes.count());
  }
  return touched;
}

}  // namespace dovetail::internal::memory
