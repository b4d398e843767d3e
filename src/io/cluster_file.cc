#include "dovetail/io/cluster_file.h"

#include <limits>

#include "io/json_reader.h"
#include "io/json_writer.h"
#include "io/text_file.h"

namespace dovetail {
namespace {

using internal::JsonObject;
using internal::JsonValue;
using internal::JsonWriter;

constexpr std::string_view kFormat = "dovetail.cluster";
constexpr int kFormatVersion = 1;

// In the order of their enums.
constexpr std::string_view kIntraNodeKinds[] = {"nvswitch", "nvlink_mesh", "nvlink_pairs", "pcie"};
constexpr std::string_view kNetworkKinds[] = {"infiniband", "roce", "efa", "slingshot"};

// CheckCluster() knows each field's own range.
int CountFrom(JsonValue value) { return value.Int(0, std::numeric_limits<int>::max()); }

std::optional<int> OptionalCount(const JsonObject& object, std::string_view key) {
  const std::optional<JsonValue> value = object.Find(key);
  return value ? std::optional(CountFrom(*value)) : std::nullopt;
}

IntraNode IntraNodeFrom(JsonValue value) {
  const JsonObject object = value.Object({"kind", "nvlink_version", "links_per_gpu", "links"});
  IntraNode node{.kind = static_cast<IntraNodeKind>(object.Get("kind").Choice(kIntraNodeKinds)),
                 .nvlink_version = OptionalCount(object, "nvlink_version"),
                 .links_per_gpu = OptionalCount(object, "links_per_gpu"),
                 .meta = object.Meta()};
  for (const JsonValue row : object.Items("links")) {
    std::vector<int>& links = node.links.emplace_back();
    for (const JsonValue cell : row.Items()) links.push_back(CountFrom(cell));
  }
  return node;
}

Network NetworkFrom(JsonValue value) {
  const JsonObject object = value.Object({"kind", "nics_per_node", "gbps_per_nic"});
  return {.kind = static_cast<NetworkKind>(object.Get("kind").Choice(kNetworkKinds)),
          .nics_per_node = CountFrom(object.Get("nics_per_node")),
          .gbps_per_nic = object.Get("gbps_per_nic").Number(0, std::numeric_limits<int>::max()),
          .meta = object.Meta()};
}

GpuSlot SlotFrom(JsonValue value) {
  const internal::JsonChildren pair = value.Items();
  if (pair.size() != 2) value.Fail("expected [node, gpu]");
  return {CountFrom(pair[0]), CountFrom(pair[1])};
}

Cluster ClusterFrom(JsonValue root) {
  const JsonObject file = root.File(kFormat, kFormatVersion,
                                    {"gpu", "nodes", "gpus_per_node", "intra_node", "network",
                                     "nvls", "sharp", "nvlink_domain_gpus", "placement"});
  Cluster cluster{.gpu = std::string(file.Get("gpu").Name()),
                  .nodes = CountFrom(file.Get("nodes")),
                  .gpus_per_node = CountFrom(file.Get("gpus_per_node")),
                  .intra_node = IntraNodeFrom(file.Get("intra_node")),
                  .nvlink_domain_gpus = OptionalCount(file, "nvlink_domain_gpus"),
                  .meta = file.Meta()};
  if (const auto network = file.Find("network")) cluster.network = NetworkFrom(*network);
  if (const auto nvls = file.Find("nvls")) cluster.nvls = nvls->Bool();
  if (const auto sharp = file.Find("sharp")) cluster.sharp = sharp->Bool();
  for (const JsonValue slot : file.Items("placement")) cluster.placement.push_back(SlotFrom(slot));
  if (const absl::Status status = CheckCluster(cluster); !status.ok()) root.Fail(status);
  return cluster;
}

void Write(const IntraNode& node, JsonWriter& json) {
  json.BeginObject(node.links.empty() ? JsonWriter::kOneLine : JsonWriter::kOnePerLine)
      .Field("kind", kIntraNodeKinds[static_cast<int>(node.kind)])
      .FieldUnless("nvlink_version", node.nvlink_version)
      .FieldUnless("links_per_gpu", node.links_per_gpu);
  if (!node.links.empty()) {
    json.Key("links").BeginList(JsonWriter::kOnePerLine);
    for (const std::vector<int>& row : node.links) json.Value(row);
    json.End();
  }
  json.Meta(node.meta).End();
}

void Write(const Network& network, JsonWriter& json) {
  json.BeginObject()
      .Field("kind", kNetworkKinds[static_cast<int>(network.kind)])
      .Field("nics_per_node", network.nics_per_node)
      .Field("gbps_per_nic", network.gbps_per_nic)
      .Meta(network.meta)
      .End();
}

}  // namespace

absl::StatusOr<Cluster> ReadCluster(const std::string& path) {
  return internal::ReadJsonFile(path, ClusterFrom);
}

absl::StatusOr<Cluster> ParseCluster(std::string_view json) {
  return internal::ParseJson(json, ClusterFrom);
}

absl::StatusOr<std::string> SerializeCluster(const Cluster& cluster) {
  DOVETAIL_RETURN_IF_ERROR(CheckCluster(cluster));
  JsonWriter json;
  json.BeginObject(JsonWriter::kOnePerLine)
      .Field("format", kFormat)
      .Field("version", kFormatVersion)
      .Field("gpu", cluster.gpu)
      .Field("nodes", cluster.nodes)
      .Field("gpus_per_node", cluster.gpus_per_node);
  Write(cluster.intra_node, json.Key("intra_node"));
  if (cluster.network) Write(*cluster.network, json.Key("network"));
  json.FieldUnless("nvls", cluster.nvls)
      .FieldUnless("sharp", cluster.sharp)
      .FieldUnless("nvlink_domain_gpus", cluster.nvlink_domain_gpus);
  if (!cluster.placement.empty()) {
    json.Key("placement").BeginList();
    for (const auto [node, gpu] : cluster.placement) json.BeginList().Value(node).Value(gpu).End();
    json.End();
  }
  json.Meta(cluster.meta);
  return std::move(json).FinishExactly();
}

absl::Status WriteCluster(const std::string& path, const Cluster& cluster) {
  return internal::WriteSerialized(path, SerializeCluster(cluster));
}

}  // namespace dovetail
