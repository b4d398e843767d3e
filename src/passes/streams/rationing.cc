#include "passes/streams/rationing.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/container/btree_map.h"

namespace dovetail::internal::streams {
namespace {

// With more users than this, the last stands in for them all, so that edges stay linear.
constexpr size_t kMaxDirectUsers = 8;

IdVector<NodeId, Position> Positions(const Graph& graph, absl::Span<const NodeId> order) {
  IdVector<NodeId, Position> positions(graph.nodes());
  for (Position at = 0; at < Count(order); ++at) positions[order[at]] = at;
  return positions;
}

// For each storage that a node makes and that is ever freed.
IdVector<StorageId, NodeId> LastUsers(const Graph& graph, const StorageUsers& users,
                                      absl::Span<const NodeId> order) {
  const IdVector<NodeId, Position> positions = Positions(graph, order);
  IdVector<StorageId, NodeId> last(graph.storages());
  for (const StorageId storage : graph.storages()) {
    if (users.kept[storage] || !graph.storage(storage).producer.valid()) continue;
    const absl::Span<const NodeId> nodes = users.nodes[storage];
    last[storage] = *std::max_element(nodes.begin(), nodes.end(), [&](NodeId a, NodeId b) {
      return positions[a] < positions[b];
    });
  }
  return last;
}

// How much may be held, and how much of that may be dead.
struct Ration {
  Bytes held{INT64_MAX};
  Bytes dead{INT64_MAX};
};

// Packing leaves gaps, so not all the room can be spent. From the most generous down.
std::vector<Ration> Rations(Spending spending, Bytes room, Bytes tight) {
  std::vector<Ration> rations;
  if (spending == Spending::kWhereThereIsRoom) {
    for (const int percent : {97, 88, 70, 45}) rations.push_back({.held = room / 100 * percent});
  } else {
    for (const int quarters : {16, 8, 4, 2}) {
      rations.push_back({.held = room / 100 * 97, .dead = (room - tight) / 4 * quarters});
    }
  }
  return rations;
}

// Lifetimes on one stream, where dead storages linger, and the oldest of them go only when they
// would pass the `ration`. `deaths` lists what each node uses last.
Lifetimes Linger(const Graph& graph, absl::Span<const NodeId> order, const Lists<StorageId>& deaths,
                 const Ration& ration) {
  Lifetimes lifetimes{IdVector<StorageId, Birth>(graph.storages()),
                      ClockTable(graph.storages().size(), 1, kNeverReached)};
  std::vector<StorageId> dead;
  size_t oldest = 0;
  Bytes held;
  Bytes lingering;
  for (Position at = 0; at < Count(order); ++at) {
    for (const StorageId storage : graph.made(order[at])) {
      lifetimes.births[storage].position = at;
      held += graph.storage(storage).bytes;
    }
    for (; (held > ration.held || lingering > ration.dead) && oldest < dead.size(); ++oldest) {
      lifetimes.free_from[dead[oldest].index()][0] = at;
      held -= graph.storage(dead[oldest]).bytes;
      lingering -= graph.storage(dead[oldest]).bytes;
    }
    for (const StorageId storage : deaths[order[at]]) {
      dead.push_back(storage);
      lingering += graph.storage(storage).bytes;
    }
  }
  return lifetimes;
}

// The last owner of every byte of the arena.
class Owners {
 public:
  // Gives the range to `storage`, and calls `evict` with each of its owners so far.
  template <typename Evict>
  void Take(Bytes begin, Bytes end, StorageId storage, const Evict& evict) {
    const StorageId above = std::prev(from_.upper_bound(end))->second;
    from_.try_emplace(end, above);
    auto range = std::prev(from_.upper_bound(begin));
    while (range->first < end) {
      if (range->second.valid()) evict(range->second);
      range = range->first < begin ? std::next(range) : from_.erase(range);
    }
    from_[begin] = storage;
  }

 private:
  absl::btree_map<Bytes, StorageId> from_{{Bytes(), StorageId()}};
};

}  // namespace

Arena RationArena(const Graph& graph, const StorageUsers& users, absl::Span<const NodeId> order,
                  Bytes room, Bytes alignment, Spending spending) {
  const IdVector<StorageId, NodeId> last_users = LastUsers(graph, users, order);
  std::vector<std::pair<int32_t, StorageId>> pairs;
  for (const StorageId storage : graph.storages()) {
    if (last_users[storage].valid()) pairs.emplace_back(last_users[storage].index(), storage);
  }
  const auto deaths = Lists<StorageId>::FromPairs(graph.nodes().size(), pairs);

  Arena tight =
      PackTightly(graph, Linger(graph, order, deaths, {.held = Bytes()}), alignment, room);
  if (tight.bytes > room) return tight;
  const Packing careful{
      .batch_size = 4096, .summary_size = 512, .steps = 4096, .turns = tight.turns};
  for (const Ration& ration : Rations(spending, room, tight.bytes)) {
    Arena roomy = PackArena(graph, Linger(graph, order, deaths, ration), alignment, careful);
    if (roomy.bytes <= room) return roomy;
  }
  return tight;
}

std::vector<Edge> ReuseEdges(const Graph& graph, const StorageUsers& users,
                             absl::Span<const NodeId> order, const Arena& arena) {
  const IdVector<StorageId, NodeId> last_users = LastUsers(graph, users, order);
  IdVector<StorageId, bool> funnelled(graph.storages());
  std::vector<Edge> edges;
  Owners owners;
  for (const auto& [storage, offset] : arena.offsets) {
    const Storage& made = graph.storage(storage);
    owners.Take(offset, offset + made.bytes, storage, [&](StorageId owner) {
      const absl::Span<const NodeId> earlier = users.nodes[owner];
      const NodeId last = last_users[owner];
      edges.push_back({last, made.producer});
      if (funnelled[owner]) return;
      funnelled[owner] = earlier.size() > kMaxDirectUsers;
      for (const NodeId user : earlier) {
        if (user != last) edges.push_back({user, funnelled[owner] ? last : made.producer});
      }
    });
  }
  return edges;
}

}  // namespace dovetail::internal::streams
