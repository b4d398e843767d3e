// One record of an execution trace as a call: its values, matched with its operator's schema.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/execution_data.h"
#include "trace/json_view.h"

namespace dovetail::internal::tracing {

// Of text such as "aten::add_(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> Tensor(a!)".
struct Schema {
  struct Parameter {
    std::string name;
    bool written = false;
  };

  static Schema Parse(std::string_view text);

  bool present = false;
  bool is_view = false;  // Its result aliases an argument, and it writes none.
  bool takes_generator = false;
  std::vector<Parameter> parameters;
};

struct Argument {
  std::string_view name;  // Empty without a schema.
  std::string_view type;  // Such as "Tensor(float)" or "GenericList[Int,Int]".
  JsonView value;
  std::vector<TracedTensor> tensors;  // However deeply they are nested.
  std::vector<int64_t> shape;         // Of a single tensor.
};

// Points into its record.
struct Call {
  // An argument that is not there is empty.
  const Argument& operator[](size_t place) const;
  const Argument& named(std::string_view wanted) const;

  std::string_view name;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
};

// Reads the values of a node in either layout. Fails on a tensor that is too large.
absl::StatusOr<Call> ReadCall(JsonView record, const Schema& schema);

// A field of the node itself in the old layout, or one of its "attrs" in the new.
JsonView Attribute(JsonView record, std::string_view name);

}  // namespace dovetail::internal::tracing
