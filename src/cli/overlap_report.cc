#include "cli/overlap_report.h"

#include <algorithm>
#include <map>

#include "dovetail/analysis/overlap.h"
#include "ir/limits.h"

namespace dovetail::cli {
namespace {

using Cells = std::vector<std::string>;
using internal::JsonWriter;

// A table for people that shows only the most exposed collectives, in their own order.
class ExposedTable {
 public:
  void Add(Nanoseconds exposed, Cells cells) { rows_.push_back({exposed, std::move(cells)}); }

  void Print(Cells header, Report& report) const {
    constexpr size_t kMaxRows = 20;
    if (rows_.empty()) return;
    std::vector<const Row*> shown;
    shown.reserve(rows_.size());
    for (const Row& row : rows_) shown.push_back(&row);
    std::stable_sort(shown.begin(), shown.end(),
                     [](const Row* a, const Row* b) { return a->exposed > b->exposed; });
    shown.resize(std::min(shown.size(), kMaxRows));
    std::sort(shown.begin(), shown.end());

    report.Line("");
    report.Row(std::move(header));
    for (const Row* row : shown) report.Row(row->cells);
    if (rows_.size() > kMaxRows) {
      report.Line("These are the {} most exposed of {}; --json has all.", kMaxRows, rows_.size());
    }
    report.Line("");
  }

 private:
  struct Row {
    Nanoseconds exposed;
    Cells cells;
  };

  std::vector<Row> rows_;
};

// The bounds of a graph's collectives, or of a trace's.
class BoundsTable {
 public:
  void Add(std::string name, Bytes bytes, std::optional<Nanoseconds> time,
           const OverlapBounds& bounds, JsonWriter& json) {
    const OpTally independent = bounds.independent_before + bounds.independent_after;
    const Nanoseconds own = time.value_or(Nanoseconds());
    const Nanoseconds hidden = std::min(own, bounds.window.time);
    const Nanoseconds hideable = std::min(own, independent.time);
    json.Field("time_ns", time)
        .Field("window_work_ops", bounds.window.ops)
        .Field("window_ns", bounds.window.time)
        .Field("independent_before", bounds.independent_before.ops)
        .Field("independent_before_ns", bounds.independent_before.time)
        .Field("independent_after", bounds.independent_after.ops)
        .Field("independent_after_ns", bounds.independent_after.time);
    table_.Add(own - hidden, {std::move(name), FormatBytes(bytes), time ? FormatTime(own) : "-",
                              Describe(bounds.window), Describe(independent),
                              Percent(hidden, own) + " to " + Percent(hideable, own)});
  }

  void Print(Report& report) const {
    table_.Print({"collective", "size", "time", "window", "independent", "hidden"}, report);
  }

 private:
  static std::string Describe(OpTally work) {
    return fmt::format("{} ({} op{})", FormatTime(work.time), work.ops, work.ops == 1 ? "" : "s");
  }

  static std::string Percent(Nanoseconds part, Nanoseconds whole) {
    if (whole == Nanoseconds()) return "-";
    return fmt::format("{}%", static_cast<int>(internal::Wide{part.count()} * 100 / whole.count()));
  }

  ExposedTable table_;
};

std::string_view Name(WindowStop stop) {
  constexpr std::string_view kNames[] = {"blocking", "consumer", "wait", "collective", "end"};
  return kNames[static_cast<int>(stop)];
}

void WriteActivity(const DeviceActivity& activity, JsonWriter& json) {
  json.Field("compute_kernels", activity.compute_kernels)
      .Field("nccl_kernels", activity.nccl_kernels)
      .Field("span_ns", activity.span)
      .Field("idle_ns", activity.idle)
      .Field("compute_ns", activity.compute)
      .Field("nccl_ns", activity.nccl)
      .Field("exposed_ns", activity.exposed)
      .Field("overlap_pct", OverlapPercent(activity))
      .Field("other_communication_kernels", activity.other_communication_kernels)
      .Field("other_communication_ns", activity.other_communication);
}

Cells ActivityRow(std::string name, std::string host, const DeviceActivity& activity) {
  const std::optional<double> overlap = OverlapPercent(activity);
  return {std::move(name),
          std::move(host),
          FormatTime(activity.span),
          FormatTime(activity.idle),
          FormatTime(activity.compute),
          FormatTime(activity.nccl),
          FormatTime(activity.exposed),
          overlap ? fmt::format("{:.2f}%", *overlap) : "-"};
}

void ReportSteps(const MeasuredOverlap& overlap, Report& report) {
  JsonWriter& json = report.json();
  report.Row({"", "host", "GPU span", "GPU idle", "compute", "NCCL", "exposed", "overlap"});
  json.Key("steps").BeginList(JsonWriter::kOnePerLine);
  for (const MeasuredStep& step : overlap.steps) {
    json.BeginObject().Field("name", step.name).Field("time_ns", step.time);
    WriteActivity(step.device, json);
    json.End();
    report.Row(ActivityRow(step.name, FormatTime(step.time), step.device));
  }
  json.End();
  report.Row(ActivityRow("whole trace", "-", overlap.total));
}

void ReportKernels(const MeasuredOverlap& overlap, Report& report) {
  ExposedTable table;
  report.json().Key("collectives").BeginList(JsonWriter::kOnePerLine);
  for (const MeasuredCollective& kernel : overlap.collectives) {
    report.json()
        .BeginObject()
        .Field("kernel", kernel.kernel)
        .FieldUnless("host_op", kernel.host_op)
        .FieldUnless("collective", kernel.collective)
        .FieldUnless("group", kernel.group)
        .FieldUnless("group_size", kernel.group_size)
        .FieldUnless("in_bytes", kernel.in_bytes)
        .FieldUnless("out_bytes", kernel.out_bytes)
        .FieldUnless("stream", kernel.stream)
        .Field("start_ns", kernel.start)
        .Field("time_ns", kernel.time)
        .Field("exposed_ns", kernel.exposed)
        .End();
    const std::optional<Bytes> size = std::max(kernel.in_bytes, kernel.out_bytes);
    table.Add(kernel.exposed, {kernel.host_op.empty() ? kernel.kernel : kernel.host_op,
                               size ? FormatBytes(*size) : "-", FormatTime(kernel.start),
                               FormatTime(kernel.time), FormatTime(kernel.exposed)});
  }
  report.json().End();
  table.Print({"collective", "size", "start", "time", "exposed"}, report);
}

}  // namespace

void ReportGraphOverlap(const Graph& graph, Report& report) {
  report.Add("collective_count", "collectives", graph.collectives().size());
  BoundsTable table;
  JsonWriter& json = report.json().Key("collectives").BeginList(JsonWriter::kOnePerLine);
  for (const CollectiveOverlap& overlap : AnalyzeOverlap(graph)) {
    const Collective& collective = graph.collective(overlap.collective);
    json.BeginObject()
        .Field("name", collective.name)
        .Field("kind", Name(collective.kind))
        .Field("group", graph.group(collective.group).name)
        .Field("bytes", collective.bytes);
    table.Add(collective.name, collective.bytes, overlap.time, overlap.bounds, json);
    json.End();
  }
  json.End();
  table.Print(report);
}

void ReportOverlappingOps(const Graph& graph, NodeId collective, Report& report) {
  const auto list = [&](std::string_view key, std::string_view title, const auto& ops) {
    report.Line("{} {}:", title, graph.name(collective));
    report.json().Key(key).BeginList();
    for (const NodeId op : ops) {
      if (graph.op(op).time == Nanoseconds()) continue;
      report.json().Value(graph.name(op));
      report.Row({"  " + graph.name(op), FormatTime(graph.op(op).time)});
    }
    report.json().End();
  };
  for (const CollectiveOverlap& overlap : AnalyzeOverlap(graph)) {
    if (overlap.collective == collective) list("window_ops", "In the window of", overlap.window);
  }
  list("independent_ops", "Independent of", IndependentOps(graph, collective));
}

void ReportTracedOverlap(const TracedOverlap& overlap, Report& report) {
  report.Add("compute_ops", "ops", overlap.compute_ops);
  report.Add("work_ops", "  that move data", overlap.work_ops);
  report.Add("collective_count", "collectives", overlap.collectives.size());
  report.Add("waits", "recorded waits", overlap.waits);

  BoundsTable table;
  std::map<std::string, int> kinds;
  Bytes in_bytes;
  JsonWriter& json = report.json().Key("collectives").BeginList(JsonWriter::kOnePerLine);
  for (const TracedCollective& collective : overlap.collectives) {
    ++kinds[collective.kind];
    in_bytes += collective.in_bytes;
    json.BeginObject()
        .Field("node", collective.node)
        .Field("op", collective.op)
        .Field("kind", collective.kind)
        .Field("group", collective.group)
        .Field("group_size", collective.group_size)
        .Field("in_bytes", collective.in_bytes)
        .Field("out_bytes", collective.out_bytes)
        .Field("window_stop", Name(collective.window_stop));
    table.Add(fmt::format("{}#{}", collective.kind, collective.node),
              std::max(collective.in_bytes, collective.out_bytes), collective.time,
              collective.bounds, json);
    json.End();
  }
  json.End().Field("collective_in_bytes", in_bytes).Key("collective_kinds").BeginObject();
  for (const auto& [kind, count] : kinds) json.Field(kind, count);
  json.End();
  table.Print(report);
}

void ReportMeasuredOverlap(const MeasuredOverlap& overlap, Report& report) {
  report.json()
      .Field("rank", overlap.rank)
      .Field("world_size", overlap.world_size)
      .Field("gloo_transfers", overlap.gloo_transfers)
      .Field("gloo_ns", overlap.gloo_time);
  WriteActivity(overlap.total, report.json());
  ReportSteps(overlap, report);
  ReportKernels(overlap, report);
  if (overlap.total.other_communication_kernels > 0) {
    report.Line("Communication kernels that are not NCCL's, counted as compute above: {} ({})",
                overlap.total.other_communication_kernels,
                FormatTime(overlap.total.other_communication));
  }
  if (overlap.gloo_transfers > 0) {
    report.Line("Gloo transfers, which run on the host and are not counted above: {} ({})",
                overlap.gloo_transfers, FormatTime(overlap.gloo_time));
  }
}

}  // namespace dovetail::cli
