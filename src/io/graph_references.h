// Explains a name in a graph file that nothing before it defines.

#pragma once

#include <string>
#include <string_view>

#include "dovetail/ir/ids.h"
#include "io/json_reader.h"

namespace dovetail::internal {

enum class NameSpace { kNodes, kValues };

// Says that `name`, which the node `user` of the file's `nodes` refers to, is unknown, or that it
// is listed too late, or that the reference closes a cycle, whose nodes it then names. O(file).
std::string ExplainReference(JsonChildren nodes, NodeId user, NameSpace space,
                             std::string_view name);

}  // namespace dovetail::internal
