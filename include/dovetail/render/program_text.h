// A launch program for people to read, a step to a line.
//
//   stream 0  allocate  a (256 B) at 0
//   stream 0  launch    a (aten.mm)
//   stream 0  record    event 0
//   stream 1  wait      event 0

#pragma once

#include <string>

#include "dovetail/analysis/program.h"
#include "dovetail/ir/graph.h"

namespace dovetail {

// `program` is what Lower() made of `graph`. The wording may change between releases; a code
// generator walks the Program itself.
std::string FormatProgram(const Graph& graph, const Program& program);

}  // namespace dovetail
