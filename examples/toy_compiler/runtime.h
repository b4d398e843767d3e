// Runs a launch program on the toy's heap.

#pragma once

#include <vector>

#include "dovetail/analysis/program.h"
#include "dovetail/ir/graph.h"
#include "ir.h"

namespace toy {

// It runs as awkwardly as the program allows: a transfer moves its data only when it is waited for,
// and the last stream that can take a step does. A missing sync or wait shows in the results.
std::vector<Tensor> Run(const Function& function, const dovetail::Graph& graph,
                        const dovetail::Program& program, const std::vector<Tensor>& arguments);

}  // namespace toy
