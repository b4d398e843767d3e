// Users' names, made safe to put in a picture.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "dovetail/analysis/program.h"
#include "dovetail/ir/graph.h"

namespace dovetail::internal::rendering {

// Valid UTF-8 on one line, with U+FFFD for control characters and for whatever XML forbids.
std::string Legible(std::string_view text);

// Legible(), cut to at most `characters` with an ellipsis.
std::string Clipped(std::string_view text, size_t characters);

// For legible text in an element or a quoted attribute.
std::string EscapeXml(std::string_view text);

// Its collective's name, or for a bucket "first + 3 more".
std::string TransferName(const Graph& graph, const Transfer& transfer);

// Of a step that runs a node or copies for a bucket.
std::string StepName(const Graph& graph, const Program& program, const Step& step);

}  // namespace dovetail::internal::rendering
