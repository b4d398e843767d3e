#include "block_graph.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "dovetail/ir/graph_builder.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/MathExtras.h"
#include "mlir/Dialect/Async/IR/Async.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Mesh/IR/MeshOps.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"

namespace dovetail_mlir {
namespace {

using dovetail::Bytes;
using dovetail::CollectiveKind;
using dovetail::Nanoseconds;
using dovetail::NodeId;
using dovetail::ValueId;
using mlir::Operation;

constexpr int64_t kMaxRanks = 1 << 24;

// None if a factor is dynamic, or the product is more than a graph takes.
std::optional<int64_t> Product(llvm::ArrayRef<int64_t> factors, int64_t product = 1) {
  for (const int64_t factor : factors) {
    if (factor < 0 || llvm::MulOverflow(product, factor, product)) return std::nullopt;
  }
  return product <= dovetail::kMaxQuantity ? std::optional(product) : std::nullopt;
}

std::optional<CollectiveKind> KindOf(Operation& op) {
  return llvm::StringSwitch<std::optional<CollectiveKind>>(op.getName().getStringRef())
      .Case("mesh.all_gather", CollectiveKind::kAllGather)
      .Case("mesh.reduce_scatter", CollectiveKind::kReduceScatter)
      .Case("mesh.all_reduce", CollectiveKind::kAllReduce)
      .Case("mesh.all_to_all", CollectiveKind::kAllToAll)
      .Case("mesh.broadcast", CollectiveKind::kBroadcast)
      .Case("mesh.reduce", CollectiveKind::kReduce)
      .Case("mesh.shift", CollectiveKind::kPermute)
      .Default(std::nullopt);
}

// The collective that `op` starts, if it is an async.execute of that alone and waits for nothing.
Operation* StartedCollective(Operation* op) {
  auto execute = llvm::dyn_cast_or_null<mlir::async::ExecuteOp>(op);
  if (!execute || op->getNumOperands() > 0) return nullptr;
  mlir::Block& body = execute.getBodyRegion().front();
  return body.getOperations().size() == 2 && KindOf(body.front()) ? &body.front() : nullptr;
}

bool IsWait(Operation* op) {
  return llvm::isa<mlir::async::AwaitOp>(op) &&
         StartedCollective(op->getOperand(0).getDefiningOp()) != nullptr;
}

// Not if it has effects, or may trap or never end. Ops that say nothing of that, such as linalg's,
// are taken not to.
bool MovesFreely(Operation& op) {
  return mlir::isMemoryEffectFree(&op) &&
         (!llvm::isa<mlir::ConditionallySpeculatable>(op) || mlir::isSpeculatable(&op));
}

// The values of the block that an op, or anything in its regions, takes.
llvm::SetVector<mlir::Value> Operands(Operation& op) {
  llvm::SetVector<mlir::Value> operands(op.operand_begin(), op.operand_end());
  mlir::getUsedValuesDefinedAbove(op.getRegions(), operands);
  return operands;
}

class Describer {
 public:
  Describer(mlir::Block& block, const Machine& machine)
      : block_(block), machine_(machine), layout_(mlir::DataLayout::closest(block.getParentOp())) {}

  absl::StatusOr<BlockGraph> Run() && {
    for (const mlir::Value argument : block_.getArguments()) {
      values_[argument] = builder_.AddInput({/*name=*/"", SizeOf(argument.getType())});
    }
    for (Operation& op : block_.without_terminator()) {
      nodes_[&op] = Add(op);
      ops_.push_back(&op);
    }
    for (const mlir::Value result : block_.getTerminator()->getOperands()) {
      if (const ValueId id = values_.lookup(result); id.valid()) builder_.AddOutput(id);
    }
    if (!sizes_known_) return absl::UnimplementedError("a size is dynamic or too large");
    absl::StatusOr<dovetail::Graph> graph = std::move(builder_).Build();
    if (!graph.ok()) return graph.status();
    return BlockGraph{*std::move(graph), std::move(ops_)};
  }

 private:
  NodeId Add(Operation& op) {
    if (Operation* collective = StartedCollective(&op)) return AddStart(op, *collective);
    return IsWait(&op) ? AddWait(op) : AddOp(op);
  }

  // What all three kinds of node have. Every use stays after its definition.
  template <typename Node>
  Node Begin(Operation& op) {
    Node node;
    node.name = op.getName().getStringRef().str() + '#' + std::to_string(ops_.size());
    node.tag = ops_.size();
    for (const mlir::Value operand : Operands(op)) {
      if (Operation* producer = operand.getDefiningOp()) node.after.push_back(nodes_[producer]);
    }
    return node;
  }

  template <typename Node>
  Node BeginWithValues(Operation& op) {
    Node node = Begin<Node>(op);
    for (const mlir::Value operand : Operands(op)) {
      if (const ValueId id = values_.lookup(operand); id.valid()) node.reads.push_back(id);
    }
    for (const mlir::Type type : op.getResultTypes()) {
      const std::string name = node.name + '.' + std::to_string(node.results.size());
      node.results.push_back({name, SizeOf(type)});
    }
    return node;
  }

  NodeId AddStart(Operation& execute, Operation& collective) {
    auto start = BeginWithValues<dovetail::Collective>(execute);
    start.kind = *KindOf(collective);
    start.group = GroupOf(collective);
    start.bytes = std::max(SizeOf(collective.getOperand(0).getType()),
                           SizeOf(collective.getResult(0).getType()));
    if (fence_.valid()) start.after.push_back(fence_);
    const NodeId node = since_fence_.emplace_back(builder_.AddCollective(std::move(start)));
    // Its results are read through its waits. One that goes elsewhere may be needed at any time.
    for (const mlir::OpResult result : execute.getResults()) {
      if (llvm::all_of(result.getUsers(), [&](Operation* user) {
            return IsWait(user) && user->getBlock() == &block_;
          })) {
        continue;
      }
      builder_.AddOutput(builder_.result(node, static_cast<int>(result.getResultNumber())));
    }
    return node;
  }

  NodeId AddWait(Operation& await) {
    const auto awaited = llvm::cast<mlir::OpResult>(await.getOperand(0));
    auto wait = Begin<dovetail::Wait>(await);
    wait.waits_for = nodes_[awaited.getOwner()];
    for (const mlir::Value result : await.getResults()) {
      values_[result] =
          builder_.result(wait.waits_for, static_cast<int>(awaited.getResultNumber()));
    }
    return builder_.AddWait(std::move(wait));
  }

  NodeId AddOp(Operation& op) {
    auto node = BeginWithValues<dovetail::Op>(op);
    node.time = TimeOf(op);
    if (!MovesFreely(op)) node.effects = {"side effects"};
    // A call or an unknown op may communicate, so it keeps its place among the collectives.
    const bool is_fence = !mlir::getEffectsRecursively(&op).has_value();
    if (is_fence) llvm::append_range(node.after, std::exchange(since_fence_, {}));
    const NodeId id = builder_.AddOp(std::move(node));
    if (is_fence) fence_ = id;
    for (const mlir::OpResult result : op.getResults()) {
      values_[result] = builder_.result(id, static_cast<int>(result.getResultNumber()));
    }
    return id;
  }

  // The op's own word, or else a roofline for linalg's ops.
  Nanoseconds TimeOf(Operation& op) {
    if (const auto stated = op.getAttrOfType<mlir::IntegerAttr>("dovetail.time_ns")) {
      return Nanoseconds(static_cast<int64_t>(stated.getValue().getLimitedValue(INT64_MAX)));
    }
    auto kernel = llvm::dyn_cast<mlir::linalg::LinalgOp>(op);
    if (!kernel) return {};
    const auto per_point = static_cast<int64_t>(kernel.getBlock()->getOperations().size()) - 1;
    const int64_t flops = Product(kernel.getStaticLoopRanges(), per_point).value_or(0);
    Bytes moved;
    for (const mlir::Type type : op.getOperandTypes()) moved += SizeOf(type);
    return Nanoseconds(
        std::max(flops / machine_.flops_per_ns, moved.count() / machine_.memory_bytes_per_ns));
  }

  Bytes SizeOf(mlir::Type type) {
    if (const auto future = llvm::dyn_cast<mlir::async::ValueType>(type)) {
      type = future.getValueType();
    }
    const auto tensor = llvm::dyn_cast<mlir::TensorType>(type);
    if (!tensor) return {};
    const mlir::Type element = tensor.getElementType();
    std::optional<int64_t> bytes;
    if (tensor.hasRank() &&
        (element.isIntOrIndexOrFloat() || llvm::isa<mlir::ComplexType>(element))) {
      bytes = Product(tensor.getShape(), static_cast<int64_t>(layout_.getTypeSize(element)));
    }
    sizes_known_ &= bytes.has_value();
    return Bytes(bytes.value_or(0));
  }

  // One group for each mesh and set of axes. All share the network.
  dovetail::GroupId GroupOf(Operation& collective) {
    auto mesh = mlir::SymbolTable::lookupNearestSymbolFrom<mlir::mesh::MeshOp>(
        &collective, collective.getAttrOfType<mlir::FlatSymbolRefAttr>("mesh"));
    std::vector<int16_t> axes;
    if (const auto stated = collective.getAttrOfType<mlir::DenseI16ArrayAttr>("mesh_axes")) {
      axes = stated.asArrayRef();
    }
    llvm::sort(axes);
    dovetail::GroupId& id = groups_[{mesh.getSymName(), axes}];
    if (id.valid()) return id;

    std::vector<int64_t> extents;
    extents.reserve(axes.size());
    for (const int16_t axis : axes) extents.push_back(mesh.getShape()[axis]);
    const int64_t size = Product(extents).value_or(0);
    sizes_known_ &= size > 0 && size <= kMaxRanks;
    return id = builder_.AddGroup(Ring(sizes_known_ ? size : 1));
  }

  // Only the number of ranks matters to the plan, which is the same for all of them.
  dovetail::Group Ring(int64_t size) const {
    dovetail::Group group;
    group.ranks.resize(size);
    std::iota(group.ranks.begin(), group.ranks.end(), 0);
    group.link = "network";
    const Bytes sample = dovetail::GiB(1);
    const Nanoseconds once(sample.count() * (size - 1) / size / machine_.network_bytes_per_ns);
    for (const CollectiveKind kind : dovetail::AllCollectiveKinds()) {
      const Nanoseconds time = once * (kind == CollectiveKind::kAllReduce ? 2 : 1);
      group.costs[kind].points = {{Bytes(), machine_.latency}, {sample, machine_.latency + time}};
    }
    return group;
  }

  mlir::Block& block_;
  const Machine& machine_;
  const mlir::DataLayout layout_;
  dovetail::GraphBuilder builder_;
  std::vector<Operation*> ops_;
  llvm::DenseMap<Operation*, NodeId> nodes_;
  llvm::DenseMap<mlir::Value, ValueId> values_;
  std::map<std::pair<llvm::StringRef, std::vector<int16_t>>, dovetail::GroupId> groups_;
  NodeId fence_;                     // The latest op with unknown effects.
  std::vector<NodeId> since_fence_;  // The starts after it.
  bool sizes_known_ = true;
};

}  // namespace

absl::StatusOr<BlockGraph> DescribeBlock(mlir::Block& block, const Machine& machine) {
  return Describer(block, machine).Run();
}

}  // namespace dovetail_mlir
