// dovetail-overlap: reorders a function so that its async collectives run beside its compute.

#include <string>

#include "block_graph.h"
#include "dovetail/passes/pipeline.h"
#include "dovetail/version.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

namespace dovetail_mlir {
namespace {

class OverlapPass : public mlir::PassWrapper<OverlapPass, mlir::OperationPass<mlir::func::FuncOp>> {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OverlapPass)

  OverlapPass() = default;
  OverlapPass(const OverlapPass& other) : PassWrapper(other) {}  // MLIR copies the options.

  llvm::StringRef getArgument() const override { return "dovetail-overlap"; }
  llvm::StringRef getDescription() const override {
    return "Overlap async collectives with compute, within a memory limit";
  }

  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    if (function.isExternal()) return;
    const absl::Status status = function.getBody().hasOneBlock()
                                    ? Overlap(function.front())
                                    : absl::UnimplementedError("it has several blocks");
    const std::string message(status.message());
    if (absl::IsUnimplemented(status)) {
      mlir::emitWarning(function.getLoc(), "not overlapped: " + message);
    } else if (!status.ok()) {
      mlir::emitError(function.getLoc(), message);
      signalPassFailure();
    }
  }

 private:
  absl::Status Overlap(mlir::Block& block) {
    if (tflops_ < 1 || memory_gbs_ < 1 || network_gbs_ < 1 || latency_us_ < 0) {
      return absl::InvalidArgumentError("rates must be positive, and the latency not negative");
    }
    const Machine machine{int64_t{tflops_} * 1000, memory_gbs_, network_gbs_,
                          dovetail::Microseconds(latency_us_)};
    const absl::StatusOr<BlockGraph> described = DescribeBlock(block, machine);
    if (!described.ok()) return described.status();
    const absl::StatusOr<dovetail::PipelineResult> result = Plan(described->graph);
    if (!result.ok()) return result.status();

    for (const dovetail::Step& step : result->program.steps) {
      if (step.node.valid()) described->ops[step.tag]->moveBefore(block.getTerminator());
    }
    if (report_) Report(result->stages.front(), result->stages.back());
    return absl::OkStatus();
  }

  absl::StatusOr<dovetail::PipelineResult> Plan(const dovetail::Graph& graph) const {
    dovetail::PipelineOptions options;
    if (!memory_limit_.empty()) {
      const absl::StatusOr<dovetail::Bytes> limit = dovetail::ParseBytes(memory_limit_.getValue());
      if (!limit.ok()) return limit.status();
      options.memory_limit = *limit;
    }
    dovetail::ScheduleOptions schedule;
    schedule.buckets.kinds.clear();  // The mesh dialect has no op for a bucket.
    return dovetail::RunPipeline(graph, {dovetail::SchedulePass(schedule)}, options);
  }

  void Report(const dovetail::StageReport& before, const dovetail::StageReport& after) {
    mlir::emitRemark(getOperation().getLoc())
        << "simulated step " << FormatTime(before.score->step) << " -> "
        << FormatTime(after.score->step) << ", peak " << FormatBytes(before.memory) << " -> "
        << FormatBytes(after.memory);
  }

  using Help = llvm::cl::desc;
  Option<std::string> memory_limit_{*this, "memory-limit",
                                    Help("Such as 70GiB (default: the function's peak + 5%)")};
  Option<int> tflops_{*this, "tflops", Help("Arithmetic, in TFLOP/s"), llvm::cl::init(400)};
  Option<int> memory_gbs_{*this, "memory-gbs", Help("Memory, in GB/s"), llvm::cl::init(2500)};
  Option<int> network_gbs_{*this, "network-gbs", Help("A link, in GB/s"), llvm::cl::init(50)};
  Option<int> latency_us_{*this, "latency-us", Help("Of each collective"), llvm::cl::init(20)};
  Option<bool> report_{*this, "report", Help("Remark on the step and the peak")};
};

}  // namespace
}  // namespace dovetail_mlir

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  static const std::string kVersion(dovetail::kVersion);
  return {MLIR_PLUGIN_API_VERSION, "dovetail", kVersion.c_str(),
          [] { mlir::PassRegistration<dovetail_mlir::OverlapPass>(); }};
}
