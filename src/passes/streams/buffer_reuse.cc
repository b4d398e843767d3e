#include "dovetail/passes/buffer_reuse.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "dovetail/analysis/verify.h"
#include "ir/containers.h"
#include "ir/status.h"
#include "passes/streams/lifetimes.h"

namespace dovetail {
namespace internal::streams {
namespace {

// The user that comes after all the others, if there is one.
NodeId FinalUser(const HappensBefore& happens, absl::Span<const NodeId> users) {
  if (users.empty()) return {};
  const NodeId last = *std::max_element(users.begin(), users.end(), [&](NodeId a, NodeId b) {
    return happens.place(a).position < happens.place(b).position;
  });
  const auto done_by_then = [&](NodeId user) {
    return user == last || happens.Ordered(user, last);
  };
  return std::all_of(users.begin(), users.end(), done_by_then) ? last : NodeId();
}

std::vector<int> StreamsOf(const Plan& plan, absl::Span<const NodeId> nodes) {
  std::vector<int> streams;
  for (const NodeId node : nodes) {
    streams.push_back(plan.streams.empty() ? 0 : plan.streams[node.index()]);
  }
  SortUnique(streams);
  return streams;
}

}  // namespace
}  // namespace internal::streams

struct BufferReuse::Data {
  internal::streams::Lifetimes lifetimes;
  internal::IdVector<StorageId, NodeId> overwriter{};
  internal::Lists<int> streams{};
};

BufferReuse::BufferReuse(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

absl::StatusOr<BufferReuse> BufferReuse::Analyze(const Graph& graph, const Plan& plan) {
  DOVETAIL_RETURN_IF_ERROR(Verify(graph, plan));
  if (!plan.buckets.empty()) {
    return internal::BadInput("the plan has buckets; apply it, and ask about the new graph");
  }
  const internal::streams::StorageUsers users(graph);
  const internal::streams::HappensBefore happens(graph, plan);
  Data data{.lifetimes = happens.LifetimesOf(graph, users)};
  for (const StorageId storage : graph.storages()) {
    const NodeId last = internal::streams::FinalUser(happens, users.nodes[storage]);
    const bool may_overwrite = last.valid() && !users.kept[storage] &&
                               graph.kind(last) == NodeKind::kOp &&
                               last != graph.storage(storage).producer;
    data.overwriter.Add(may_overwrite ? last : NodeId());
    data.streams.AddList(internal::streams::StreamsOf(plan, users.nodes[storage]));
  }
  return BufferReuse(std::make_shared<const Data>(std::move(data)));
}

bool BufferReuse::MayReuse(StorageId earlier, StorageId later) const {
  return data_->lifetimes.FreeAt(earlier, data_->lifetimes.births[later]);
}

bool BufferReuse::MayOverwrite(NodeId op, StorageId input) const {
  return op.valid() && data_->overwriter[input] == op;
}

absl::Span<const int> BufferReuse::streams(StorageId storage) const {
  return data_->streams[storage];
}

}  // namespace dovetail
