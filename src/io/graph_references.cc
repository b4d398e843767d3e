#include "io/graph_references.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/containers.h"

namespace dovetail::internal {
namespace {

// The references between a file's nodes, in whatever order they are listed.
class References {
 public:
  explicit References(JsonChildren nodes) {
    for (JsonValue item : nodes) {
      const JsonObject node = item.UncheckedObject();
      const NodeId id = nodes_.Add(node);
      by_name_.emplace(node.Get("name").Name(), id);
      for (JsonValue result : node.Items("results")) {
        by_result_.emplace(result.UncheckedObject().Get("name").Name(), id);
      }
    }
  }

  // The node of that name, or the one that makes the value; none if there is none.
  NodeId Find(NameSpace space, std::string_view name) const {
    const auto& names = space == NameSpace::kNodes ? by_name_ : by_result_;
    const auto entry = names.find(name);
    return entry == names.end() ? NodeId() : entry->second;
  }

  std::string QuotedName(NodeId node) const { return Quoted(nodes_[node].Get("name").Name()); }

  // A shortest chain of nodes, each of which needs the next; empty if there is none.
  std::vector<NodeId> Chain(NodeId first, NodeId last) const {
    IdVector<NodeId, NodeId> reached_from(nodes_.ids());
    reached_from[first] = first;
    std::vector<NodeId> queue = {first};
    for (size_t next = 0; next < queue.size(); ++next) {
      for (NodeId needed : Needs(queue[next])) {
        if (!needed.valid() || reached_from[needed].valid()) continue;
        reached_from[needed] = queue[next];
        queue.push_back(needed);
      }
    }
    if (!reached_from[last].valid()) return {};
    std::vector<NodeId> chain = {last};
    while (chain.back() != first) chain.push_back(reached_from[chain.back()]);
    std::reverse(chain.begin(), chain.end());
    return chain;
  }

 private:
  std::vector<NodeId> Needs(NodeId id) const {
    const JsonObject& node = nodes_[id];
    std::vector<NodeId> needs;
    const auto add = [&](NameSpace space, JsonValue name) {
      needs.push_back(Find(space, name.Name()));
    };
    for (JsonValue name : node.Items("reads")) add(NameSpace::kValues, name);
    for (JsonValue name : node.Items("writes")) add(NameSpace::kValues, name);
    for (JsonValue name : node.Items("after")) add(NameSpace::kNodes, name);
    if (const auto name = node.Find("waits_for")) add(NameSpace::kNodes, *name);
    return needs;
  }

  IdVector<NodeId, JsonObject> nodes_;
  absl::flat_hash_map<std::string_view, NodeId> by_name_;
  absl::flat_hash_map<std::string_view, NodeId> by_result_;
};

}  // namespace

std::string ExplainReference(JsonChildren nodes, NodeId user, NameSpace space,
                             std::string_view name) {
  constexpr size_t kMostNamed = 10;
  const bool is_node = space == NameSpace::kNodes;
  const References references(nodes);
  const NodeId target = references.Find(space, name);
  if (!target.valid())
    return fmt::format("unknown {} {}", is_node ? "node" : "value", Quoted(name));

  const std::vector<NodeId> cycle = references.Chain(target, user);
  if (cycle.empty()) {
    return fmt::format("forward reference: {} needs {}{}, which is listed after it",
                       references.QuotedName(user), is_node ? "" : Quoted(name) + " from ",
                       references.QuotedName(target));
  }
  std::string text = "cycle: " + references.QuotedName(user);
  for (size_t i = 0; i < cycle.size(); ++i) {
    if (i < kMostNamed || i + 1 == cycle.size()) {
      text += (i == 0 ? " needs " : ", which needs ") + references.QuotedName(cycle[i]);
    } else if (i == kMostNamed) {
      text += fmt::format(", and so on through {} more", cycle.size() - 1 - kMostNamed);
    }
  }
  return text;
}

}  // namespace dovetail::internal
