#include "ir/names.h"

#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "ir/status.h"

namespace dovetail::internal {
namespace {

template <typename IdType, typename NameGetter>
absl::Status Complete(std::string_view noun, IdRange<IdType> ids, NameGetter name_of) {
  absl::flat_hash_set<std::string_view> taken;
  for (IdType id : ids) {
    const std::string& name = name_of(id);
    if (name.empty()) continue;
    if (taken.empty()) taken.reserve(ids.size());
    if (!taken.insert(name).second) return BadInput("two {}s are named \"{}\"", noun, name);
  }
  for (IdType id : ids) {
    std::string& name = name_of(id);
    if (!name.empty()) continue;
    name = fmt::format("{}{}", noun, id.index());
    while (taken.contains(name)) name += '_';
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CompleteNames(GraphData& data) {
  for (ValueId id : data.values.ids()) {
    const std::string& name = ValueOf(data, id).name;
    if (name.ends_with(":workspace")) {
      return BadInput("value \"{}\": names that end in \":workspace\" are reserved", name);
    }
  }
  DOVETAIL_RETURN_IF_ERROR(Complete("group", data.groups.ids(), [&](GroupId id) -> std::string& {
    return data.groups[id].name;
  }));
  DOVETAIL_RETURN_IF_ERROR(Complete("node", data.nodes.ids(),
                                    [&](NodeId id) -> std::string& { return NameOf(data, id); }));
  return Complete("value", data.values.ids(),
                  [&](ValueId id) -> std::string& { return ValueOf(data, id).name; });
}

}  // namespace dovetail::internal
