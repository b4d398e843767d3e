// Runs a branchy graph on real CUDA streams and events, on one stream and on several, and compares
// the results. The launch program is captured as a CUDA graph, as the model of time assumes.

#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "dovetail/ir/graph_builder.h"
#include "dovetail/passes/streams.h"
#include "kernel.h"

namespace dovetail {
namespace {

constexpr Bytes kBufferBytes(sizeof(uint32_t) * kWords);
constexpr int kReplays = 100;

[[noreturn]] void Fail(const std::string& message) {
  std::cerr << message << '\n';
  std::exit(1);
}

void Check(cudaError_t error) {
  if (error != cudaSuccess) Fail(cudaGetErrorString(error));
}

template <typename T>
T Check(absl::StatusOr<T> result) {
  if (!result.ok()) Fail(result.status().ToString());
  return *std::move(result);
}

// Blocks of four branches, from three to six kernels deep.
Graph BranchyGraph(Nanoseconds kernel_time) {
  GraphBuilder builder({.sync_time = Microseconds(1)});
  const auto mix = [&](ValueId a, ValueId b) {
    return builder.result(builder.AddOp({.time = kernel_time,
                                         .occupancy = 5,
                                         .reads = {a, b},
                                         .results = {{.bytes = kBufferBytes}}}));
  };
  ValueId trunk = builder.AddInput({.bytes = kBufferBytes});
  for (int block = 0; block < 8; ++block) {
    std::vector<ValueId> tips;
    for (int depth = 3; depth <= 6; ++depth) {
      ValueId& tip = tips.emplace_back(trunk);
      for (int i = 0; i < depth; ++i) tip = mix(tip, tip);
    }
    const ValueId shallow = mix(tips[0], tips[1]);
    trunk = mix(shallow, mix(tips[2], tips[3]));
  }
  builder.AddOutput(trunk);
  return Check(std::move(builder).Build());
}

// One plan on the device: its arena, streams and events.
class DeviceRun {
 public:
  DeviceRun(const Graph& graph, const StreamResult& planned)
      : graph_(graph),
        program_(Check(Lower(graph, planned.plan))),
        streams_(planned.streams),
        events_(planned.after.events) {
    Check(cudaMalloc(&arena_, planned.after.arena->count()));
    Check(cudaMalloc(&input_, kBufferBytes.count()));
    Check(cudaMemset(input_, 7, kBufferBytes.count()));
    Check(cudaDeviceSynchronize());
    for (cudaStream_t& stream : streams_) Check(cudaStreamCreate(&stream));
    for (cudaEvent_t& event : events_)
      Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    Check(cudaEventCreateWithFlags(&border_, cudaEventDisableTiming));

    cudaGraph_t captured = nullptr;
    Check(cudaStreamBeginCapture(streams_[0], cudaStreamCaptureModeGlobal));
    Issue();
    Check(cudaStreamEndCapture(streams_[0], &captured));
    Check(cudaGraphInstantiateWithFlags(&executable_, captured, 0));
    Check(cudaGraphDestroy(captured));
  }
  DeviceRun(const DeviceRun&) = delete;
  DeviceRun& operator=(const DeviceRun&) = delete;

  ~DeviceRun() {
    cudaGraphExecDestroy(executable_);
    cudaEventDestroy(border_);
    for (cudaEvent_t event : events_) cudaEventDestroy(event);
    for (cudaStream_t stream : streams_) cudaStreamDestroy(stream);
    cudaFree(input_);
    cudaFree(arena_);
  }

  // The mean of many replays, after one to warm up.
  Nanoseconds Measure() {
    cudaEvent_t begin = nullptr;
    cudaEvent_t end = nullptr;
    Check(cudaEventCreate(&begin));
    Check(cudaEventCreate(&end));
    Check(cudaGraphLaunch(executable_, streams_[0]));
    Check(cudaEventRecord(begin, streams_[0]));
    for (int i = 0; i < kReplays; ++i) Check(cudaGraphLaunch(executable_, streams_[0]));
    Check(cudaEventRecord(end, streams_[0]));
    Check(cudaEventSynchronize(end));
    float milliseconds = 0;
    Check(cudaEventElapsedTime(&milliseconds, begin, end));
    Check(cudaEventDestroy(begin));
    Check(cudaEventDestroy(end));
    return Nanoseconds(static_cast<int64_t>(milliseconds * 1e6 / kReplays));
  }

  std::vector<uint32_t> Output() const {
    std::vector<uint32_t> words(kWords);
    Check(cudaMemcpy(words.data(), Address(graph_.outputs()[0]), kBufferBytes.count(),
                     cudaMemcpyDeviceToHost));
    return words;
  }

 private:
  uint32_t* Address(ValueId value) const {
    const Buffer& buffer = program_.buffers[graph_.location(value).storage.index()];
    void* address = buffer.offset ? static_cast<char*>(arena_) + buffer.offset->count() : input_;
    return static_cast<uint32_t*>(address);
  }

  void Follow(cudaStream_t waiter, cudaStream_t leader) {
    Check(cudaEventRecord(border_, leader));
    Check(cudaStreamWaitEvent(waiter, border_));
  }

  // Side streams begin at the entry and are joined at the exit. With an arena, allocating and
  // freeing take no code.
  void Issue() {
    for (size_t side = 1; side < streams_.size(); ++side) Follow(streams_[side], streams_[0]);
    for (const Step& step : program_.steps) {
      cudaStream_t stream = streams_[step.stream];
      if (step.kind == StepKind::kRecord) Check(cudaEventRecord(events_[step.event], stream));
      if (step.kind == StepKind::kWaitEvent)
        Check(cudaStreamWaitEvent(stream, events_[step.event]));
      if (step.kind == StepKind::kOp) Launch(step.node, stream);
    }
    for (size_t side = 1; side < streams_.size(); ++side) Follow(streams_[0], streams_[side]);
  }

  void Launch(NodeId node, cudaStream_t stream) const {
    const absl::Span<const ValueId> reads = graph_.reads(node);
    LaunchMix(stream, Address(reads.front()), Address(reads.back()), node.index(),
              Address(graph_.results(node)[0]));
    Check(cudaGetLastError());
  }

  const Graph& graph_;
  const Program program_;
  std::vector<cudaStream_t> streams_;
  std::vector<cudaEvent_t> events_;
  cudaEvent_t border_ = nullptr;
  cudaGraphExec_t executable_ = nullptr;
  void* arena_ = nullptr;
  void* input_ = nullptr;
};

// Every op is the same kernel, so one serial run prices them all.
Nanoseconds MeasureKernel() {
  const Graph graph = BranchyGraph(Microseconds(1));
  const StreamResult serial = Check(AssignStreams(graph, {.streams = 1}));
  return DeviceRun(graph, serial).Measure() / graph.nodes().size();
}

int Main() {
  int devices = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&devices); devices == 0) {
    std::cout << "No GPU, so nothing was run (" << cudaGetErrorString(error) << ").\n";
    return 0;
  }
  const Graph graph = BranchyGraph(MeasureKernel());
  std::vector<std::vector<uint32_t>> outputs;
  for (const int streams : {1, 4}) {
    const StreamResult planned = Check(AssignStreams(graph, {.streams = streams}));
    DeviceRun run(graph, planned);
    std::cout << "streams " << planned.streams << ": simulated " << FormatTime(planned.after.step)
              << ", measured " << FormatTime(run.Measure()) << ", arena "
              << FormatBytes(*planned.after.arena) << '\n';
    outputs.push_back(run.Output());
  }
  if (outputs.front() != outputs.back()) Fail("The results differ.");
  std::cout << "The results are equal.\n";
  return 0;
}

}  // namespace
}  // namespace dovetail

int main() { return dovetail::Main(); }
