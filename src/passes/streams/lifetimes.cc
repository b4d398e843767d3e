#include "passes/streams/lifetimes.h"

#include <algorithm>
#include <utility>

namespace dovetail::internal::streams {

StorageUsers::StorageUsers(const Graph& graph) : kept(graph.storages()) {
  for (const StorageId storage : graph.storages()) kept[storage] = graph.storage(storage).kept;
  std::vector<std::pair<int32_t, NodeId>> pairs;
  for (const NodeId node : graph.nodes()) {
    const auto add_use = [&](StorageId storage) {
      pairs.emplace_back(storage.index(), node);
      if (graph.kind(node) != NodeKind::kCollective) return;
      if (const NodeId wait = graph.first_wait(node); wait.valid()) {
        pairs.emplace_back(storage.index(), wait);
      } else {
        kept[storage] = true;
      }
    };
    for (const StorageId storage : graph.made(node)) add_use(storage);
    for (const StorageId storage : graph.used(node)) add_use(storage);
  }
  nodes = Lists<NodeId>::FromPairs(graph.storages().size(), pairs);
}

HappensBefore::HappensBefore(const Graph& graph, const Plan& plan)
    : places_(graph.nodes()), reaches_(graph.nodes().size(), NumberStreams(plan), kNeverReached) {
  std::vector<std::pair<int32_t, NodeId>> pairs;
  pairs.reserve(plan.syncs.size());
  for (const Sync& sync : plan.syncs) pairs.emplace_back(sync.after.index(), sync.before);
  const auto waiters = Lists<NodeId>::FromPairs(graph.nodes().size(), pairs);

  std::vector<NodeId> next_on_stream(reaches_.streams());
  // A start comes before its own first wait, and before those of the later starts of its group.
  ClockTable queue_reaches(graph.groups().size(), reaches_.streams(), kNeverReached);
  for (size_t at = plan.order.size(); at-- > 0;) {
    const NodeId node = plan.order[at];
    const Clock clock = reaches_[node.index()];
    Reach(std::exchange(next_on_stream[places_[node].stream], node), clock);
    for (const NodeId waiter : waiters[node]) Reach(waiter, clock);
    if (graph.kind(node) != NodeKind::kCollective) continue;
    const Clock queue = queue_reaches[graph.collective(node).group.index()];
    Reach(graph.first_wait(node), queue);
    KeepEarlier(clock, queue);
  }
}

// Fills `places_`, and returns how many streams there are.
int HappensBefore::NumberStreams(const Plan& plan) {
  std::vector<int> streams{0};
  for (const int stream : plan.streams) {
    const auto at = std::lower_bound(streams.begin(), streams.end(), stream);
    if (at == streams.end() || *at != stream) streams.insert(at, stream);
  }
  Position position = 0;
  for (const NodeId node : plan.order) {
    const int stream = plan.streams.empty() ? 0 : plan.streams[node.index()];
    const auto at = std::lower_bound(streams.begin(), streams.end(), stream);
    places_[node] = {position++, static_cast<int>(at - streams.begin())};
  }
  return Count(streams);
}

// Adds `later`, if it is a node, and all that follows it to `clock`.
void HappensBefore::Reach(NodeId later, Clock clock) const {
  if (!later.valid()) return;
  KeepEarlier(clock, reaches_[later.index()]);
  const auto [position, stream] = places_[later];
  clock[stream] = std::min(clock[stream], position);
}

Lifetimes HappensBefore::LifetimesOf(const Graph& graph, const StorageUsers& users) const {
  Lifetimes lifetimes{IdVector<StorageId, Birth>(graph.storages()),
                      ClockTable(graph.storages().size(), reaches_.streams(), 0)};
  for (const StorageId storage : graph.storages()) {
    const NodeId producer = graph.storage(storage).producer;
    if (producer.valid()) lifetimes.births[storage] = places_[producer];
    const Clock free_from = lifetimes.free_from[storage.index()];
    if (users.kept[storage]) std::fill(free_from.begin(), free_from.end(), kNeverReached);
    for (const NodeId user : users.nodes[storage]) KeepLater(free_from, reaches_[user.index()]);
  }
  return lifetimes;
}

}  // namespace dovetail::internal::streams
