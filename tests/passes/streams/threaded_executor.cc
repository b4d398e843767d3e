#include "passes/streams/threaded_executor.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <future>
#include <thread>
#include <utility>

#include "ir/random.h"

namespace dovetail {
namespace {

using internal::Random;
using internal::Scramble;
using Memory = absl::Span<uint8_t>;

uint64_t Mix(uint64_t hash, Memory memory) {
  for (const uint8_t byte : memory) hash = hash * 1099511628211 + byte + 1;
  return Scramble(hash);
}

void Fill(Memory memory, uint64_t seed) {
  Random random(seed);
  for (uint8_t& byte : memory) byte = static_cast<uint8_t>(random.Next());
}

void Dawdle(Random& random) {
  if (random.Chance(30)) std::this_thread::sleep_for(std::chrono::microseconds(random.Below(100)));
}

// One firing of an event. It orders only the thread that fires it before those that wait for it.
struct Signal {
  std::promise<void> fire;
  std::shared_future<void> fired = fire.get_future().share();
};

class Executor {
 public:
  Executor(const Graph& graph, const Program& program, const ExecutorOptions& options)
      : graph_(graph),
        program_(program),
        options_(options),
        seen_(graph.nodes().size()),
        starts_(graph.collectives().size()) {
    Allocate();
  }

  Execution Run() {
    for (const Step& step : program_.steps) Issue(step);
    std::vector<std::thread> threads;
    threads.reserve(lanes_.size());
    for (const auto& lane : lanes_) {
      threads.emplace_back([&commands = lane.second] {
        for (const auto& command : commands) command();
      });
    }
    for (std::thread& thread : threads) thread.join();

    Execution execution{.starts = starts_};
    for (const NodeId node : graph_.nodes())
      execution.seen[graph_.name(node)] = seen_[node.index()];
    for (const StorageId id : graph_.storages()) {
      if (!graph_.storage(id).kept) continue;
      execution.seen["end of " + graph_.storage_name(id)] = Mix(0, storages_[id.index()]);
    }
    return execution;
  }

 private:
  using Lane = std::vector<std::function<void()>>;

  void Allocate() {
    Bytes top;
    for (const Buffer& buffer : program_.buffers) {
      if (buffer.offset) top = std::max(top, *buffer.offset + buffer.bytes);
    }
    arena_.resize(top.count());
    for (const Buffer& buffer : program_.buffers) {
      const size_t size = buffer.bytes.count();
      if (buffer.offset) {
        storages_.emplace_back(arena_.data() + buffer.offset->count(), size);
      } else {
        storages_.emplace_back(outside_.emplace_back(size).data(), size);
        Fill(storages_.back(), buffer.storage.index());
      }
    }
  }

  // As with CUDA, a wait is for the record that the host issued last.
  void Issue(const Step& step) {
    Lane& stream = lanes_[step.stream];
    if (step.node.valid() && step.node == options_.held) Await(stream, overtaken_);
    if (step.kind == StepKind::kRecord)
      events_[step.event] = &Fire(stream, signals_.emplace_back());
    if (step.kind == StepKind::kWaitEvent) Await(stream, *events_.at(step.event));
    if (step.kind == StepKind::kWait) Await(stream, *transfers_.at(step.transfer));
    if (step.node.valid()) IssueEffects(stream, step.node);
    if (step.kind == StepKind::kOp) stream.emplace_back([=, this] { RunKernel(step.node); });
    if (step.kind == StepKind::kStart) IssueTransfer(stream, step);
    if (step.node.valid() && step.node == options_.overtaker) Fire(stream, overtaken_);
  }

  void IssueTransfer(Lane& stream, const Step& step) {
    // Relaxed, or the counter itself would order the streams and hide a race.
    stream.emplace_back(
        [=, this] { starts_[started_.fetch_add(1, std::memory_order_relaxed)] = step.node; });
    Lane& queue = lanes_[-1 - program_.transfer(step).group.index()];
    Await(queue, Fire(stream, signals_.emplace_back()));
    queue.emplace_back([=, this] { RunKernel(step.node); });
    transfers_[step.transfer] = &Fire(queue, signals_.emplace_back());
  }

  // An effect is a piece of state, such as a random generator, that its nodes read and change.
  void IssueEffects(Lane& stream, NodeId node) {
    const NodeKind kind = graph_.kind(node);
    const std::vector<std::string>& effects = kind == NodeKind::kOp ? graph_.op(node).effects
                                              : kind == NodeKind::kWait
                                                  ? graph_.wait(node).effects
                                                  : graph_.collective(node).effects;
    for (const std::string& effect : effects) {
      stream.emplace_back([this, node, &state = effects_[effect]] {
        seen_[node.index()] ^= state = Scramble(state + node.index());
      });
    }
  }

  static Signal& Fire(Lane& lane, Signal& signal) {
    lane.emplace_back([&signal] { signal.fire.set_value(); });
    return signal;
  }
  static void Await(Lane& lane, const Signal& signal) {
    lane.emplace_back([fired = signal.fired] { fired.wait(); });
  }

  Memory BytesOf(ValueId value) const {
    const ValueLocation& location = graph_.location(value);
    const Memory storage = storages_[location.storage.index()];
    return storage.empty() ? storage
                           : storage.subspan(location.offset.count(), location.bytes.count());
  }

  // Scribbles on its results before it reads, so that sharing bytes with an operand shows too.
  void RunKernel(NodeId node) {
    Random random(Scramble(options_.seed) + node.index());
    Dawdle(random);
    for (const StorageId made : graph_.made(node)) Fill(storages_[made.index()], 0);
    Dawdle(random);
    uint64_t hash = seen_[node.index()] + node.index();
    for (const ValueId value : graph_.reads(node)) hash = Mix(hash, BytesOf(value));
    for (const ValueId value : graph_.writes(node)) hash = Mix(hash, BytesOf(value));
    seen_[node.index()] = hash;
    for (const ValueId value : graph_.writes(node)) Fill(BytesOf(value), ++hash);
    for (const StorageId made : graph_.made(node)) Fill(storages_[made.index()], ++hash);
  }

  const Graph& graph_;
  const Program& program_;
  const ExecutorOptions options_;

  std::vector<uint8_t> arena_;
  std::deque<std::vector<uint8_t>> outside_;
  std::vector<Memory> storages_;
  std::map<std::string, uint64_t> effects_;

  std::map<int, Lane> lanes_;  // Streams from 0 up, and the groups' queues below.
  std::deque<Signal> signals_;
  std::map<int, Signal*> events_;
  std::map<TransferId, Signal*> transfers_;
  Signal overtaken_;

  std::vector<uint64_t> seen_;
  std::vector<NodeId> starts_;
  std::atomic<int> started_ = 0;
};

}  // namespace

Execution Execute(const Graph& graph, const Program& program, const ExecutorOptions& options) {
  return Executor(graph, program, options).Run();
}

}  // namespace dovetail
