#include "trace/flow_values.h"

#include <algorithm>

#include "ir/containers.h"

namespace dovetail::internal::tracing {
namespace {

Value Slice(ValueId whole, const Access& part) {
  return {.bytes = part.end - part.begin, .alias_of = whole, .offset = part.begin};
}

}  // namespace

FlowValues::FlowValues(const DataFlow& flow, GraphBuilder& builder)
    : flow_(flow), builder_(builder) {
  IdVector<LifeId, bool> touched(flow.lives.ids());
  for (const Footprint& footprint : flow.footprints) {
    for (const std::vector<Access>* accesses : {&footprint.reads, &footprint.writes}) {
      for (const Access& access : *accesses) {
        values_.try_emplace(access);
        touched[access.life] = true;
      }
    }
  }
  for (const LifeId life : flow.lives.ids()) {
    if (flow.lives[life].maker >= 0 || !touched[life]) continue;
    const ValueId whole = builder.AddInput(NewValue(life));
    for (const Access& part : DefineWhole(life, whole)) {
      values_[part] = builder.AddInput(Slice(whole, part));
    }
  }
}

void FlowValues::Define(const Footprint& footprint, NodeId node) {
  for (int place = 0; place < Count(footprint.makes); ++place) {
    const ValueId whole = builder_.result(node, place);
    const std::vector<Access> parts = DefineWhole(footprint.makes[place], whole);
    if (parts.empty()) continue;
    Op view{.label = "slices", .reads = {whole}};
    for (const Access& part : parts) view.results.push_back(Slice(whole, part));
    const NodeId added = builder_.AddOp(std::move(view));
    for (int i = 0; i < Count(parts); ++i) values_[parts[i]] = builder_.result(added, i);
  }
}

std::vector<Access> FlowValues::DefineWhole(LifeId life, ValueId whole) {
  std::vector<Access> parts;
  for (auto at = values_.lower_bound({.life = life}); at != values_.end(); ++at) {
    const Access& access = at->first;
    if (access.life != life) break;
    if (access.end - access.begin < flow_.lives[life].size) parts.push_back(access);
    at->second = whole;
  }
  return parts;
}

std::vector<ValueId> FlowValues::ValuesOf(const std::vector<Access>& accesses,
                                          const std::vector<ValueId>& except) const {
  std::vector<ValueId> values;
  for (const Access& access : accesses) {
    const ValueId value = values_.at(access);
    if (!std::binary_search(except.begin(), except.end(), value)) values.push_back(value);
  }
  SortUnique(values);
  return values;
}

}  // namespace dovetail::internal::tracing
