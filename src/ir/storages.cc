#include "ir/storages.h"

#include <algorithm>

#include "ir/limits.h"
#include "ir/status.h"

namespace dovetail::internal {
namespace {

class Resolver {
 public:
  explicit Resolver(GraphData& data)
      : data_(data), extents_(data.values.ids()), operand_of_(data.values.ids()) {}

  absl::StatusOr<IdVector<ValueId, Extent>> Run() && {
    for (ValueId input : data_.input_ids) DOVETAIL_RETURN_IF_ERROR(Define(input));
    for (NodeId node : data_.nodes.ids()) DOVETAIL_RETURN_IF_ERROR(DefineResults(node));
    for (ValueId output : data_.output_ids) data_.storages[StorageOf(output)].kept = true;
    ListUses();
    Wide total = 0;
    for (const Storage& storage : data_.storages) total += storage.bytes.count();
    if (total > kMaxTotal) return BadInput("the storages add up to more than 2^58 bytes");
    return std::move(extents_);
  }

 private:
  StorageId StorageOf(ValueId value) const { return data_.values[value].location.storage; }

  absl::Status DefineResults(NodeId id) {
    for (ValueId value : ReadsOf(data_, id)) operand_of_[value] = id;
    for (ValueId value : WritesOf(data_, id)) operand_of_[value] = id;
    NodeRecord& node = data_.nodes[id];
    const int32_t first = data_.storages.size();
    for (ValueId result : node.results) DOVETAIL_RETURN_IF_ERROR(Define(result));
    if (node.kind == NodeKind::kOp && data_.ops[node.slot].workspace > Bytes()) {
      data_.storages.Add({.producer = id, .bytes = data_.ops[node.slot].workspace});
      data_.storage_tags.Add(0);
    }
    node.made = {first, data_.storages.size()};
    return absl::OkStatus();
  }

  absl::Status Define(ValueId id) {
    const Value& value = ValueOf(data_, id);
    if (value.alias_of.valid()) return DefineAlias(id, value);
    ValueLocation& location = data_.values[id].location;
    const bool resident = !location.producer.valid() && !value.donated;
    location.storage = data_.storages.Add({id, location.producer, *value.bytes, resident});
    data_.storage_tags.Add(value.tag);
    location.bytes = *value.bytes;
    extents_[id] = {0, std::max<int64_t>(value.bytes->count(), 1)};
    return absl::OkStatus();
  }

  absl::Status DefineAlias(ValueId id, const Value& value) {
    ValueLocation& location = data_.values[id].location;
    const ValueId base = value.alias_of;
    if (!location.producer.valid()) {
      if (base >= id || data_.values[base].location.producer.valid()) {
        return BadInput("input \"{}\": it can alias only an earlier input", value.name);
      }
    } else if (!data_.values.ids().contains(base) || operand_of_[base] != location.producer) {
      return BadInput(
          "node \"{}\": its result \"{}\" aliases a value that it neither reads nor writes",
          NameOf(data_, location.producer), value.name);
    }
    const Extent whole = extents_[base];
    const int64_t low = whole.low + value.offset.count();
    const int64_t high = value.bytes ? low + value.bytes->count() : whole.high;
    if (low > whole.high || high > whole.high) {
      return BadInput("value \"{}\": it reaches past the end of \"{}\"", value.name,
                      ValueOf(data_, base).name);
    }
    extents_[id] = {low, high};
    location.storage = StorageOf(base);
    const Bytes size = data_.storages[location.storage].bytes;
    location.offset = std::min(Bytes(low), size);
    location.bytes = std::min(Bytes(high), size) - location.offset;
    return absl::OkStatus();
  }

  void ListUses() {
    IdVector<StorageId, NodeId> last_user(data_.storages.ids());
    for (NodeId node : data_.nodes.ids()) {
      for (absl::Span<const ValueId> values : {ReadsOf(data_, node), WritesOf(data_, node)}) {
        for (ValueId value : values) {
          const StorageId storage = StorageOf(value);
          if (std::exchange(last_user[storage], node) != node) data_.used.Push(storage);
        }
      }
      data_.used.EndList();
    }
  }

  GraphData& data_;
  IdVector<ValueId, Extent> extents_;
  IdVector<ValueId, NodeId> operand_of_;  // The latest node that reads or writes it.
};

}  // namespace

absl::StatusOr<IdVector<ValueId, Extent>> ResolveStorages(GraphData& data) {
  return Resolver(data).Run();
}

}  // namespace dovetail::internal
