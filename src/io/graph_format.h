// The words that the reader and the writer of graph files share.

#pragma once

#include <string_view>

namespace dovetail::internal {

inline constexpr std::string_view kGraphFormat = "dovetail.graph";
inline constexpr int kGraphVersion = 1;

// In the order of NodeKind and of Bucketing.
inline constexpr std::string_view kNodeKindNames[] = {"op", "collective", "wait"};
inline constexpr std::string_view kBucketingNames[] = {"copy", "coalesce"};

}  // namespace dovetail::internal
