// The fields and enumerators of release 1.0, with their types and places.
//
// NEVER EDIT THIS FILE. It stands for users' programs, so a change that breaks it breaks theirs.
// A later release pins what it adds in files of its own.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <type_traits>

#include "dovetail/dovetail.h"
#include "dovetail/io/cluster_file.h"
#include "dovetail/io/measurement_file.h"
#include "dovetail/render/pictures.h"
#include "dovetail/trace/import_trace.h"
#include "dovetail/trace/measured_overlap.h"
#include "dovetail/trace/read_trace.h"
#include "dovetail/trace/traced_overlap.h"
#include "gtest/gtest.h"

namespace dovetail::v1 {
namespace {

using std::optional;
using std::string;
using std::vector;

// Initialises a field of this type, and of no other.
template <typename Type>
struct Exactly {
  template <std::same_as<Type> Field>
  operator Field() const {  // NOLINT(google-explicit-constructor)
    return {};
  }
};

// Whether Struct{a, b, ...} sets these fields, in this order. Others may follow them. The types
// alone would let two ints swap or a third come between, so each must also lie right after the
// last.
template <typename Struct, typename... Types>
bool BeginsWith(Types Struct::*... fields) {
  static_assert(std::is_aggregate_v<Struct> && requires { Struct{Exactly<Types>()...}; });
  const Struct object{};
  const auto* const base = reinterpret_cast<const char*>(&object);
  size_t end = 0;
  const auto comes_next = [&]<typename Type>(Type Struct::* field) {
    const size_t begin = (end + alignof(Type) - 1) / alignof(Type) * alignof(Type);
    end = begin + sizeof(Type);  // NOLINT(bugprone-sizeof-expression): some fields are pointers.
    return reinterpret_cast<const char*>(&(object.*field)) == base + begin;
  };
  return (comes_next(fields) && ...);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): they would not make a pointer to a member.
#define F(name, ...) static_cast<__VA_ARGS__ Pinned::*>(&Pinned::name)
#define EXPECT_FIELDS(Struct, ...)                   \
  do {                                               \
    using Pinned = Struct;                           \
    EXPECT_TRUE(BeginsWith(__VA_ARGS__)) << #Struct; \
  } while (false)

template <typename Enum>
constexpr bool CountFromZero(std::initializer_list<Enum> enumerators) {
  int next = 0;
  return std::ranges::all_of(enumerators,
                             [&](Enum one) { return static_cast<int>(one) == next++; });
}

static_assert(CountFromZero({CollectiveKind::kAllGather, CollectiveKind::kReduceScatter,
                             CollectiveKind::kAllReduce, CollectiveKind::kAllToAll,
                             CollectiveKind::kBroadcast, CollectiveKind::kReduce,
                             CollectiveKind::kPermute, CollectiveKind::kSend, CollectiveKind::kRecv,
                             CollectiveKind::kBarrier}));
static_assert(CountFromZero({Bucketing::kCopy, Bucketing::kCoalesce}));
static_assert(CountFromZero({NodeKind::kOp, NodeKind::kCollective, NodeKind::kWait}));
static_assert(CountFromZero({IntraNodeKind::kNvSwitch, IntraNodeKind::kNvLinkMesh,
                             IntraNodeKind::kNvLinkPairs, IntraNodeKind::kPcie}));
static_assert(CountFromZero({NetworkKind::kInfiniBand, NetworkKind::kRoce, NetworkKind::kEfa,
                             NetworkKind::kSlingshot}));
static_assert(CountFromZero({LinkKind::kSelf, LinkKind::kNvLink, LinkKind::kPcie,
                             LinkKind::kNetwork}));
static_assert(CountFromZero({NcclAlgorithm::kNone, NcclAlgorithm::kRing, NcclAlgorithm::kTree,
                             NcclAlgorithm::kNvls, NcclAlgorithm::kNvlsTree, NcclAlgorithm::kPat,
                             NcclAlgorithm::kPointToPoint}));
static_assert(CountFromZero({NcclProtocol::kNone, NcclProtocol::kLl, NcclProtocol::kLl128,
                             NcclProtocol::kSimple}));
static_assert(CountFromZero({EstimateSource::kModel, EstimateSource::kCalibration,
                             EstimateSource::kHost}));
static_assert(CountFromZero({NodeRole::kSame, NodeRole::kPack, NodeRole::kBucket, NodeRole::kUnpack,
                             NodeRole::kSplit}));
static_assert(CountFromZero({ExposureCause::kDependency, ExposureCause::kMemory,
                             ExposureCause::kQueue, ExposureCause::kNothingToRun,
                             ExposureCause::kOrder}));
static_assert(CountFromZero({StepKind::kOp, StepKind::kPack, StepKind::kStart, StepKind::kWait,
                             StepKind::kUnpack, StepKind::kLaterWait, StepKind::kAllocate,
                             StepKind::kFree, StepKind::kRecord, StepKind::kWaitEvent}));
static_assert(CountFromZero({ReorderMethod::kBest, ReorderMethod::kLpmf, ReorderMethod::kBfs,
                             ReorderMethod::kDfs}));
static_assert(CountFromZero({FileKind::kGraph, FileKind::kExecutionTrace, FileKind::kKinetoTrace}));
static_assert(CountFromZero({WindowStop::kBlocking, WindowStop::kConsumer, WindowStop::kWait,
                             WindowStop::kCollective, WindowStop::kEnd}));

static_assert(std::is_same_v<Tag, uint64_t>);

TEST(V1Fields, OfGraphsAndPlans) {
  EXPECT_FIELDS(Curve::Point, F(bytes, Bytes), F(time, Nanoseconds));
  EXPECT_FIELDS(Curve, F(points, vector<Curve::Point>));
  EXPECT_FIELDS(GraphInfo, F(name, string), F(rank, int), F(launch_time, Nanoseconds),
                F(sync_time, Nanoseconds), F(copy_cost, Curve), F(meta, string));
  EXPECT_FIELDS(Storage, F(value, ValueId), F(producer, NodeId), F(bytes, Bytes), F(kept, bool));
  EXPECT_FIELDS(ValueLocation, F(producer, NodeId), F(storage, StorageId), F(offset, Bytes),
                F(bytes, Bytes));
  EXPECT_FIELDS(Group, F(name, string), F(ranks, vector<int>), F(link, optional<string>),
                F(bucketing, Bucketing), F(costs, std::map<CollectiveKind, Curve>), F(meta, string),
                F(costs_meta, string));
  EXPECT_FIELDS(Value, F(name, string), F(bytes, optional<Bytes>), F(alias_of, ValueId),
                F(offset, Bytes), F(donated, bool), F(tag, Tag), F(meta, string));
  EXPECT_FIELDS(Op, F(name, string), F(label, string), F(time, Nanoseconds),
                F(flops, optional<int64_t>), F(bytes_moved, optional<Bytes>), F(workspace, Bytes),
                F(occupancy, int), F(reads, vector<ValueId>), F(writes, vector<ValueId>),
                F(results, vector<Value>), F(after, vector<NodeId>), F(effects, vector<string>),
                F(tag, Tag), F(meta, string));
  EXPECT_FIELDS(Collective, F(name, string), F(kind, CollectiveKind), F(group, GroupId),
                F(bytes, Bytes), F(peer, optional<int>), F(dtype, string), F(reduce, string),
                F(time, optional<Nanoseconds>), F(bucketable, bool), F(reads, vector<ValueId>),
                F(writes, vector<ValueId>), F(results, vector<Value>), F(after, vector<NodeId>),
                F(effects, vector<string>), F(tag, Tag), F(meta, string));
  EXPECT_FIELDS(Wait, F(name, string), F(waits_for, NodeId), F(after, vector<NodeId>),
                F(effects, vector<string>), F(tag, Tag), F(meta, string));
  EXPECT_FIELDS(Sync, F(after, NodeId), F(before, NodeId), F(event, int), F(meta, string));
  EXPECT_FIELDS(StorageOffset, F(storage, StorageId), F(offset, Bytes));
  EXPECT_FIELDS(Plan, F(order, vector<NodeId>), F(buckets, vector<vector<NodeId>>),
                F(streams, vector<int>), F(syncs, vector<Sync>),
                F(offsets, optional<vector<StorageOffset>>), F(meta, string));
}

TEST(V1Fields, OfCosts) {
  EXPECT_FIELDS(Measurement, F(kind, CollectiveKind), F(bytes, Bytes), F(time, Nanoseconds));
  EXPECT_FIELDS(IntraNode, F(kind, IntraNodeKind), F(nvlink_version, optional<int>),
                F(links_per_gpu, optional<int>), F(links, vector<vector<int>>), F(meta, string));
  EXPECT_FIELDS(Network, F(kind, NetworkKind), F(nics_per_node, int), F(gbps_per_nic, double),
                F(meta, string));
  EXPECT_FIELDS(GpuSlot, F(node, int), F(gpu, int));
  EXPECT_FIELDS(Cluster, F(gpu, string), F(nodes, int), F(gpus_per_node, int),
                F(intra_node, IntraNode), F(network, optional<Network>), F(nvls, optional<bool>),
                F(sharp, bool), F(nvlink_domain_gpus, optional<int>), F(placement, vector<GpuSlot>),
                F(meta, string));
  EXPECT_FIELDS(GroupCalibration, F(ranks, vector<int>), F(measurements, vector<Measurement>));
  EXPECT_FIELDS(ClusterCostOptions, F(price_ops, bool), F(calibrations, vector<GroupCalibration>),
                F(host, const CostModel*));
  EXPECT_FIELDS(PricedGraph, F(graph, Graph), F(ops_priced, int), F(ops_kept, int),
                F(collectives_kept, int), F(groups_calibrated, int));
  EXPECT_FIELDS(OneWayBandwidth, F(gigabytes_per_second, double));
  EXPECT_FIELDS(PeerLink, F(rank, int), F(kind, LinkKind), F(bandwidth, OneWayBandwidth),
                F(nvlink_version, int), F(nvlinks, int), F(ports, int),
                F(port_bandwidth, OneWayBandwidth));
  EXPECT_FIELDS(Connectivity, F(hosts, int), F(ranks_per_host, int), F(nics_per_host, int),
                F(peers, vector<PeerLink>));
  EXPECT_FIELDS(TransferEstimate, F(time, Nanoseconds), F(algorithm, NcclAlgorithm),
                F(protocol, NcclProtocol), F(source, EstimateSource));
}

TEST(V1Fields, OfAnalyses) {
  EXPECT_FIELDS(NodeOrigin, F(role, NodeRole), F(sources, vector<NodeId>));
  EXPECT_FIELDS(AppliedPlan, F(graph, Graph), F(node_origins, vector<NodeOrigin>),
                F(value_origins, vector<ValueId>));
  EXPECT_FIELDS(RankPlan, F(graph, Graph), F(plan, Plan), F(rank, optional<int>));
  EXPECT_FIELDS(RankAgreement, F(matched_transfers, int64_t), F(absent_ranks, vector<int>));
  EXPECT_FIELDS(ExplainOptions, F(memory_limit, optional<Bytes>));
  EXPECT_FIELDS(Exposure, F(collective, NodeId), F(stall, Nanoseconds), F(cause, ExposureCause),
                F(culprit, NodeId));
  EXPECT_FIELDS(CollectiveCover, F(collective, NodeId), F(ops, vector<NodeId>));
  EXPECT_FIELDS(OrderingEdge, F(from, NodeId), F(to, NodeId));
  EXPECT_FIELDS(MemoryTimeline, F(live, vector<Bytes>), F(peak, Bytes), F(peak_node, NodeId),
                F(at_peak, vector<Buffer>));
  EXPECT_FIELDS(OpTally, F(ops, int), F(time, Nanoseconds));
  EXPECT_FIELDS(OverlapBounds, F(window, OpTally), F(independent_before, OpTally),
                F(independent_after, OpTally));
  EXPECT_FIELDS(CollectiveOverlap, F(collective, NodeId), F(time, optional<Nanoseconds>),
                F(bounds, OverlapBounds), F(window, IdRange<NodeId>));
  EXPECT_FIELDS(Step, F(kind, StepKind), F(stream, int), F(node, NodeId), F(transfer, TransferId),
                F(buffer, BufferId), F(event, int), F(tag, Tag));
  EXPECT_FIELDS(Transfer::Member, F(node, NodeId), F(tag, Tag));
  EXPECT_FIELDS(Transfer, F(kind, CollectiveKind), F(group, GroupId), F(bytes, Bytes),
                F(members, vector<Transfer::Member>), F(send, BufferId), F(receive, BufferId));
  EXPECT_FIELDS(Buffer, F(storage, StorageId), F(bytes, Bytes), F(offset, optional<Bytes>));
  EXPECT_FIELDS(Program, F(steps, vector<Step>), F(transfers, vector<Transfer>),
                F(buffers, vector<Buffer>));
  EXPECT_FIELDS(SimulateOptions, F(comm_scale, double));
  EXPECT_FIELDS(Score, F(step, Nanoseconds), F(compute, Nanoseconds), F(exposed, Nanoseconds),
                F(peak, Bytes), F(transfers, int), F(syncs, int), F(events, int),
                F(arena, optional<Bytes>));
  EXPECT_FIELDS(StepTiming, F(begin, Nanoseconds), F(end, Nanoseconds), F(live, Bytes));
  EXPECT_FIELDS(TransferTiming, F(queued, Nanoseconds), F(begin, Nanoseconds), F(end, Nanoseconds),
                F(stall, Nanoseconds));
  EXPECT_FIELDS(Timeline, F(score, Score), F(program, Program), F(steps, vector<StepTiming>),
                F(transfers, vector<TransferTiming>));
}

TEST(V1Fields, OfPasses) {
  EXPECT_FIELDS(BucketPolicy, F(kinds, vector<CollectiveKind>), F(max_bytes, optional<Bytes>));
  EXPECT_FIELDS(BucketOptions, F(memory_limit, optional<Bytes>), F(buckets, BucketPolicy),
                F(keep_collective_order, bool), F(cancel, const std::atomic<bool>*));
  EXPECT_FIELDS(BucketResult, F(plan, Plan), F(before, Score), F(after, Score),
                F(memory_limit, Bytes));
  EXPECT_FIELDS(FrontierOptions, F(memory_limits, vector<Bytes>), F(schedule, ScheduleOptions));
  EXPECT_FIELDS(FrontierPoint, F(memory_limit, Bytes), F(plan, Plan), F(score, Score));
  EXPECT_FIELDS(PassInput, F(graph, Graph), F(node_origins, vector<NodeOrigin>),
                F(memory_limit, Bytes), F(keep_collective_order, bool),
                F(cancel, const std::atomic<bool>*));
  EXPECT_FIELDS(Pass, F(name, string),
                F(run, std::function<absl::StatusOr<Plan>(const PassInput&)>),
                F(arena_alignment, optional<Bytes>));
  EXPECT_FIELDS(StageReport, F(name, string), F(cpu_time, Nanoseconds), F(score, optional<Score>),
                F(memory, Bytes), F(skipped, bool));
  EXPECT_FIELDS(Stage, F(index, int), F(attempt, int), F(graph, Graph), F(plan, Plan),
                F(report, StageReport));
  EXPECT_FIELDS(PipelineOptions, F(memory_limit, optional<Bytes>), F(keep_collective_order, bool),
                F(observer, std::function<absl::Status(const Stage&)>),
                F(cancel, const std::atomic<bool>*));
  EXPECT_FIELDS(PipelineResult, F(program, Program), F(plan, Plan), F(memory_limit, Bytes),
                F(stages, vector<StageReport>));
  EXPECT_FIELDS(ReorderOptions, F(method, ReorderMethod), F(effort, int),
                F(keep_collective_order, bool), F(good_enough, optional<Bytes>),
                F(cancel, const std::atomic<bool>*));
  EXPECT_FIELDS(MethodPeak, F(method, ReorderMethod), F(peak, Bytes));
  EXPECT_FIELDS(ReorderResult, F(plan, Plan), F(before, Bytes), F(peak, Bytes), F(bound, Bytes),
                F(methods, vector<MethodPeak>));
  EXPECT_FIELDS(ScheduleOptions, F(memory_limit, optional<Bytes>), F(effort, int),
                F(buckets, BucketPolicy), F(keep_collective_order, bool),
                F(max_transfers_in_flight, optional<int>), F(max_bytes_in_flight, optional<Bytes>),
                F(max_prefetch_distance, optional<int>), F(safety_margin_percent, int),
                F(cancel, const std::atomic<bool>*));
  EXPECT_FIELDS(ScheduleResult, F(plan, Plan), F(before, Score), F(after, Score),
                F(memory_limit, Bytes), F(bound, Nanoseconds), F(fingerprint, uint64_t));
  EXPECT_FIELDS(StreamOptions, F(streams, int), F(memory_limit, optional<Bytes>),
                F(keep_collective_order, bool), F(reuse_events, bool), F(alignment, Bytes),
                F(cancel, const std::atomic<bool>*));
  EXPECT_FIELDS(StreamResult, F(plan, Plan), F(before, Score), F(after, Score), F(streams, int),
                F(memory, Bytes), F(fingerprint, uint64_t));
}

TEST(V1Fields, OfFiles) {
  EXPECT_FIELDS(TopologyOptions, F(gpu, string), F(nodes, int), F(gbps_per_nic, optional<double>),
                F(network, NetworkKind), F(nics_per_node, optional<int>));
  EXPECT_FIELDS(MeasurementOptions, F(kind, optional<CollectiveKind>), F(ranks, optional<int>));
}

TEST(V1Fields, OfTraces) {
  EXPECT_FIELDS(ImportOptions, F(kineto, optional<KinetoTrace>),
                F(other_ranks, vector<KinetoTrace>), F(cluster, optional<Cluster>),
                F(start_at, string), F(stop_at, string), F(skip_threads, vector<int64_t>));
  EXPECT_FIELDS(MeasuredRun, F(span, Nanoseconds), F(device_idle, optional<Nanoseconds>),
                F(communication, Nanoseconds), F(shortest_communication, Nanoseconds));
  EXPECT_FIELDS(ImportedTrace, F(graph, Graph), F(measured, optional<MeasuredRun>),
                F(notes, vector<string>));
  EXPECT_FIELDS(DeviceActivity, F(compute_kernels, int), F(nccl_kernels, int), F(span, Nanoseconds),
                F(idle, Nanoseconds), F(compute, Nanoseconds), F(nccl, Nanoseconds),
                F(exposed, Nanoseconds), F(other_communication_kernels, int),
                F(other_communication, Nanoseconds));
  EXPECT_FIELDS(MeasuredCollective, F(kernel, string), F(host_op, string), F(collective, string),
                F(group, string), F(group_size, optional<int>), F(in_bytes, optional<Bytes>),
                F(out_bytes, optional<Bytes>), F(stream, optional<int64_t>), F(start, Nanoseconds),
                F(time, Nanoseconds), F(exposed, Nanoseconds));
  EXPECT_FIELDS(MeasuredStep, F(name, string), F(time, Nanoseconds), F(device, DeviceActivity));
  EXPECT_FIELDS(MeasuredOverlap, F(rank, optional<int>), F(world_size, optional<int>),
                F(total, DeviceActivity), F(steps, vector<MeasuredStep>),
                F(collectives, vector<MeasuredCollective>), F(gloo_transfers, int),
                F(gloo_time, Nanoseconds));
  EXPECT_FIELDS(ReadTraceOptions, F(progress, std::function<void(Bytes)>),
                F(cancel, const std::atomic<bool>*));
  EXPECT_FIELDS(TracedCollective, F(node, uint64_t), F(op, string), F(kind, string),
                F(group, string), F(group_size, int), F(in_bytes, Bytes), F(out_bytes, Bytes),
                F(time, Nanoseconds), F(bounds, OverlapBounds), F(window_stop, WindowStop));
  EXPECT_FIELDS(TracedOverlap, F(compute_ops, int), F(work_ops, int), F(waits, int),
                F(collectives, vector<TracedCollective>), F(imported, ImportedTrace));
}

TEST(V1Fields, OfPictures) { EXPECT_FIELDS(SvgOptions, F(memory_limit, optional<Bytes>)); }

// Only those that say what a program means. How long a pass searches may change.
TEST(V1Fields, KeepTheirDefaults) {
  EXPECT_FALSE(Value().donated);
  EXPECT_EQ(Op().occupancy, 100);
  EXPECT_EQ(Collective().kind, CollectiveKind::kAllReduce);
  EXPECT_TRUE(Collective().bucketable);
  EXPECT_EQ(Group().bucketing, Bucketing::kCopy);
  EXPECT_EQ(Measurement().kind, CollectiveKind::kAllReduce);
  EXPECT_EQ(Cluster().nodes, 1);
  EXPECT_EQ(Cluster().gpus_per_node, 8);
  EXPECT_EQ(IntraNode().kind, IntraNodeKind::kNvSwitch);
  EXPECT_EQ(Network().kind, NetworkKind::kInfiniBand);
  EXPECT_EQ(Network().nics_per_node, 1);
  EXPECT_EQ(TopologyOptions().nodes, 1);
  EXPECT_TRUE(ClusterCostOptions().price_ops);
  EXPECT_EQ(SimulateOptions().comm_scale, 1.0);
  EXPECT_EQ(ReorderOptions().method, ReorderMethod::kBest);
  EXPECT_EQ(StreamOptions().streams, 8);
  EXPECT_TRUE(StreamOptions().reuse_events);
  EXPECT_TRUE(StreamOptions().alignment == Bytes(256));
}

}  // namespace
}  // namespace dovetail::v1
