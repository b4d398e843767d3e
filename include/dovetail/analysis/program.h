// The launch program: any plan as one flat list of steps, which a host walks to emit code.
//
//   absl::StatusOr<Program> program = Lower(graph, plan);
//   for (const Step& step : program->steps) {
//     if (step.kind == StepKind::kOp) host.EmitOp(step.tag);
//     if (step.kind == StepKind::kStart) host.EmitTransfer(program->transfer(step));
//     ...
//   }
//
// A bucket of two gathers in a group that copies reads:
//
//   allocate send; pack; allocate receive; start; ...; wait; free send;
//   allocate a; allocate b; unpack; free receive; ...; later wait
//
// A host with an allocator of its own skips kAllocate and kFree.

#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"

namespace dovetail {

using BufferId = Id<struct BufferIdKind>;
using TransferId = Id<struct TransferIdKind>;

enum class StepKind {
  kOp,         // Run `node`.
  kPack,       // Copy what each member of `transfer` sends into its send buffer.
  kStart,      // Put `transfer` on its group's queue. `node` is its first member.
  kWait,       // Stall until `transfer` has ended. `node` is the earliest wait of any member.
  kUnpack,     // Copy the receive buffer of a gather into its members' own results.
  kLaterWait,  // `node` waits for `transfer`, which has ended already: nothing stalls.
  kAllocate,   // `buffer` becomes live.
  kFree,       // `buffer` has had its last use in the order.
  kRecord,     // Record `event` on `stream`.
  kWaitEvent,  // Hold `stream` until the latest record of `event` has fired.
};

// Fields that a kind does not mention keep their defaults.
struct Step {
  StepKind kind = StepKind::kOp;
  int stream = 0;
  NodeId node{};
  TransferId transfer{};
  BufferId buffer{};
  int event = 0;
  Tag tag = 0;  // The host's tag of `node`, or of the value that made `buffer`.
};

// One collective, or a bucket of them.
struct Transfer {
  struct Member {
    NodeId node{};
    Tag tag = 0;
  };

  CollectiveKind kind = CollectiveKind::kAllReduce;
  GroupId group{};
  Bytes bytes{};  // The sum of its members'.
  // The host lays members out itself, in this sequence, so sizes may be mere hints.
  std::vector<Member> members{};
  // Only a bucket that copies has these. A gather's results are unpacked from `receive`; a
  // reduction's results are slices of it, and have no buffers of their own.
  BufferId send{};
  BufferId receive{};
};

struct Buffer {
  StorageId storage{};  // None for a bucket's send or receive buffer.
  Bytes bytes{};
  std::optional<Bytes> offset{};  // In the arena, if the plan has one. Inputs lie outside it.
};

struct Program {
  // Each stream runs its own steps in this order. All streams begin at the graph's entry and are
  // joined, with all transfers, at its exit.
  std::vector<Step> steps{};
  std::vector<Transfer> transfers{};  // In the order of their starts.
  std::vector<Buffer> buffers{};      // The graph's storages, index for index, then staging.

  const Transfer& transfer(const Step& step) const { return transfers[step.transfer.index()]; }
  const Buffer& buffer(const Step& step) const { return buffers[step.buffer.index()]; }
};

// Verifies the plan and spells it out. Needs no costs. Fails as Verify() does.
absl::StatusOr<Program> Lower(const Graph& graph, const Plan& plan);

}  // namespace dovetail
