// dovetail._core, which is private to the package. dovetail/_core.pyi gives its signatures.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "dovetail/version.h"
#include "ir/status.h"
#include "planner.h"

namespace dovetail::internal {
namespace {

namespace nb = nanobind;

using Numbers = std::vector<int64_t>;
// A node's reads, its writes, the sizes of its results, and the nodes that it follows.
using Operands = std::tuple<Numbers, Numbers, Numbers, Numbers>;

// A failure becomes a ValueError.
template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::invalid_argument(std::string(Message(result.status())));
  return *std::move(result);
}

template <typename T>
std::vector<T> As(const Numbers& numbers) {
  return std::vector<T>(numbers.begin(), numbers.end());
}

template <typename Node>
Node With(const Operands& operands, Node node) {
  const auto& [reads, writes, results, after] = operands;
  node.reads = As<ValueId>(reads);
  node.writes = As<ValueId>(writes);
  node.after = As<NodeId>(after);
  for (const int64_t bytes : results) node.results.push_back({.bytes = Bytes(bytes)});
  return node;
}

void AddGroup(Planner& planner, std::vector<int> ranks, bool coalesce) {
  planner.AddGroup(std::move(ranks), coalesce ? Bucketing::kCoalesce : Bucketing::kCopy);
}

void AddInput(Planner& planner, std::string name, int64_t bytes, bool donated) {
  planner.AddInput({.name = std::move(name), .bytes = Bytes(bytes), .donated = donated});
}

void AddOp(Planner& planner, std::string name, std::string label, const Operands& operands,
           const Numbers& touched, std::vector<std::string> effects, bool fusible,
           std::optional<int64_t> flops, std::optional<int64_t> nanoseconds) {
  Op op{.name = std::move(name),
        .label = std::move(label),
        .flops = flops,
        .effects = std::move(effects)};
  planner.AddOp(With(operands, std::move(op)), {fusible, As<Bytes>(touched)},
                std::optional<Nanoseconds>(nanoseconds));
}

void AddCollective(Planner& planner, std::string name, const std::string& kind,
                   const Operands& operands, int group, int64_t bytes, std::string dtype,
                   std::string reduce, bool bucketable, bool blocking) {
  Collective collective{.name = std::move(name),
                        .kind = OrThrow(ParseCollectiveKind(kind)),
                        .group = GroupId(group),
                        .bytes = Bytes(bytes),
                        .dtype = std::move(dtype),
                        .reduce = std::move(reduce),
                        .bucketable = bucketable};
  planner.AddCollective(With(operands, std::move(collective)), blocking);
}

void AddWait(Planner& planner, std::string name, int start, const Numbers& after) {
  planner.AddWait(
      {.name = std::move(name), .waits_for = NodeId(start), .after = As<NodeId>(after)});
}

Planned MakePlan(Planner& planner, const Costs& costs, int64_t headroom,
                 int64_t headroom_per_million, int effort, const std::vector<std::string>& buckets,
                 bool keep_collective_order, std::string dump_prefix) {
  PlanRequest request{.headroom = Bytes(headroom),
                      .headroom_per_million = headroom_per_million,
                      .dump_prefix = std::move(dump_prefix)};
  request.schedule.effort = effort;
  request.schedule.keep_collective_order = keep_collective_order;
  request.schedule.buckets.kinds.clear();
  for (const std::string& kind : buckets) {
    request.schedule.buckets.kinds.push_back(OrThrow(ParseCollectiveKind(kind)));
  }
  const nb::gil_scoped_release release;
  return OrThrow(std::exchange(planner, {}).Plan(costs, std::move(request)));
}

auto Figures(const Score& score) {
  return std::tuple(score.step.count(), score.exposed.count(), score.peak.count(), score.transfers);
}

void BindPlanning(nb::module_& module) {
  nb::class_<Costs>(module, "Costs")
      .def_static("load", [](const std::string& cluster, const std::vector<std::string>& trace) {
        return OrThrow(Costs::Load(cluster, trace));
      });
  nb::class_<Planned>(module, "Planned")
      .def_ro("order", &Planned::order)
      .def_ro("buckets", &Planned::buckets)
      .def_prop_ro("before", [](const Planned& p) { return Figures(p.result.before); })
      .def_prop_ro("after", [](const Planned& p) { return Figures(p.result.after); })
      .def_prop_ro("memory_limit", [](const Planned& p) { return p.result.memory_limit.count(); });
  nb::class_<Planner>(module, "Planner")
      .def(nb::init<>())
      .def("add_group", AddGroup)
      .def("add_input", AddInput)
      .def("add_op", AddOp)
      .def("add_collective", AddCollective)
      .def("add_wait", AddWait)
      .def("add_output", [](Planner& planner, int value) { planner.AddOutput(ValueId(value)); })
      .def("plan", MakePlan);
}

void BindUnits(nb::module_& module) {
  module.def("parse_bytes",
             [](const std::string& text) { return OrThrow(ParseBytes(text)).count(); });
  module.def("format_bytes", [](int64_t bytes) { return FormatBytes(Bytes(bytes)); });
  module.def("format_time", [](int64_t time) { return FormatTime(Nanoseconds(time)); });
}

}  // namespace
}  // namespace dovetail::internal

NB_MODULE(_core, module) {
  module.attr("version") = std::string(dovetail::kVersion);
  dovetail::internal::BindPlanning(module);
  dovetail::internal::BindUnits(module);
}
