#include "trace/outline.h"

#include <algorithm>
#include <set>

#include "fmt/ranges.h"
#include "ir/status.h"
#include "trace/trace_limits.h"

namespace dovetail::internal::tracing {
namespace {

// What holds of a node with all that is below it.
struct Subtree {
  TraceNodeId last{};
  bool communicates = false;
  bool has_subclass = false;
  bool moves_data = false;
  int64_t flops = 0;
};

IdVector<TraceNodeId, Subtree> Summarize(const ExecutionTraceData& trace) {
  IdVector<TraceNodeId, Subtree> subtrees(trace.nodes.ids());
  for (int32_t index = trace.nodes.size() - 1; index >= 0; --index) {
    const TraceNode& node = trace.nodes[TraceNodeId(index)];
    Subtree& own = subtrees[TraceNodeId(index)];
    own.last = std::max(own.last, TraceNodeId(index));
    own.communicates |= node.role == Role::kCollective || node.role == Role::kWait;
    own.has_subclass |= node.role == Role::kSubclass;
    own.moves_data |= node.role == Role::kWork || node.role == Role::kKernel || own.communicates;
    if (node.flops > 0) own.flops = node.flops;  // Its children do the same arithmetic.
    if (!node.parent.valid()) continue;

    Subtree& parent = subtrees[node.parent];
    parent.last = std::max(parent.last, own.last);
    parent.communicates |= own.communicates;
    parent.has_subclass |= own.has_subclass;
    parent.moves_data |= own.moves_data;
    parent.flops = std::min(parent.flops + own.flops, kMaxQuantity);
  }
  return subtrees;
}

absl::StatusOr<int32_t> FindMarker(const ExecutionTraceData& trace, std::string_view marker,
                                   int32_t from) {
  for (const TraceNodeId node : IdRange<TraceNodeId>(from, trace.nodes.size())) {
    if (Contains(trace.name(node), marker)) return node.index();
  }
  return BadInput(R"(no {}node has "{}" in its name)", from > 0 ? "later " : "", marker);
}

absl::StatusOr<IdRange<TraceNodeId>> SelectedRange(const ExecutionTraceData& trace,
                                                   const ImportOptions& options) {
  int32_t begin = 0;
  int32_t end = trace.nodes.size();
  if (!options.start_at.empty()) {
    DOVETAIL_ASSIGN_OR_RETURN(begin, FindMarker(trace, options.start_at, 0));
  }
  if (!options.stop_at.empty()) {
    const int32_t from = options.start_at.empty() ? 0 : begin + 1;
    DOVETAIL_ASSIGN_OR_RETURN(end, FindMarker(trace, options.stop_at, from));
  }
  return IdRange<TraceNodeId>(begin, end);
}

absl::Status CheckThreads(const ExecutionTraceData& trace, const std::vector<int64_t>& skipped) {
  std::set<int64_t> threads;
  for (const TraceNode& node : trace.nodes) threads.insert(node.thread);
  for (const int64_t thread : skipped) {
    if (threads.contains(thread)) continue;
    return BadInput("there is no thread {} to skip; the program's threads are {}", thread,
                    fmt::join(threads, ", "));
  }
  return absl::OkStatus();
}

class Outliner {
 public:
  explicit Outliner(const ExecutionTraceData& trace)
      : trace_(trace), subtrees_(Summarize(trace)), states_(trace.nodes.ids()) {}

  void Visit(TraceNodeId id) {
    Enter(id);
    if (states_[id].open) ++open_calls_;
    for (TraceNodeId ended = id; ended.valid() && subtrees_[ended].last == id;
         ended = trace_.nodes[ended].parent) {
      if (!states_[ended].open) continue;
      Add(*states_[ended].open, ended);
      --open_calls_;
    }
  }

  int32_t open_calls() const { return open_calls_; }
  std::vector<Entry> Finish() && { return std::move(entries_); }

 private:
  struct State {
    int owner = -1;                   // The entry that the nodes below it belong to.
    bool inside_op = false;           // It is an op, or is below one.
    std::optional<EntryKind> open{};  // The entry to add once it ends.
    int first_inner = 0;
  };

  State Above(TraceNodeId id) const {
    const TraceNodeId parent = trace_.nodes[id].parent;
    return parent.valid() ? states_[parent] : State();
  }

  void Enter(TraceNodeId id) {
    const Role role = trace_.nodes[id].role;
    const State above = Above(id);
    State& state = states_[id];
    state = {.owner = above.owner,
             .inside_op = above.inside_op || IsOp(role),
             .first_inner = Count(entries_)};
    if (trace_.name(id).starts_with(kStepMarker)) ++step_;

    if (role == Role::kCollective || role == Role::kWait) {
      state.owner = Add(role == Role::kWait ? EntryKind::kWait : EntryKind::kCollective, id);
    } else if (above.owner >= 0) {
      entries_[above.owner].called.push_back(id);
    } else if (!IsOp(role) || role == Role::kFunctional) {
      state.open = EntryKind::kLabel;
    } else if (subtrees_[id].communicates || subtrees_[id].has_subclass) {
      state.open = EntryKind::kOpenedOp;
    } else {
      state.owner = Add(EntryKind::kOp, id);
    }
  }

  int Add(EntryKind kind, TraceNodeId id) {
    const bool is_op = kind == EntryKind::kOp || kind == EntryKind::kOpenedOp;
    entries_.push_back({.kind = kind,
                        .node = id,
                        .first_inner = states_[id].first_inner,
                        .step = step_,
                        .is_compute = is_op && !Above(id).inside_op,
                        .moves_data = is_op && subtrees_[id].moves_data,
                        .hides_storage = is_op && subtrees_[id].has_subclass,
                        .flops = kind == EntryKind::kOp ? subtrees_[id].flops : 0});
    return Count(entries_) - 1;
  }

  const ExecutionTraceData& trace_;
  const IdVector<TraceNodeId, Subtree> subtrees_;
  IdVector<TraceNodeId, State> states_;
  std::vector<Entry> entries_;
  int step_ = 0;
  int32_t open_calls_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<Entry>> Outline(const ExecutionTraceData& trace,
                                           const ImportOptions& options) {
  const std::vector<int64_t>& skipped = options.skip_threads;
  DOVETAIL_RETURN_IF_ERROR(CheckThreads(trace, skipped));
  DOVETAIL_ASSIGN_OR_RETURN(const IdRange<TraceNodeId> range, SelectedRange(trace, options));
  Outliner outliner(trace);
  for (const TraceNodeId id : range) {
    const int64_t thread = trace.nodes[id].thread;
    if (std::find(skipped.begin(), skipped.end(), thread) == skipped.end()) outliner.Visit(id);
    if (outliner.open_calls() > kMaxOpenCalls) {
      return BadInput("node {}: more than the limit of {} calls are under way at once",
                      trace.nodes[id].id, kMaxOpenCalls);
    }
  }
  return std::move(outliner).Finish();
}

}  // namespace dovetail::internal::tracing
