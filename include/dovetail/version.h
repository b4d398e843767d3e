// The library's version. File formats have versions of their own; see docs/formats.md.

#pragma once

#include <string_view>

namespace dovetail {

inline constexpr std::string_view kVersion = "1.0.0";

}  // namespace dovetail
