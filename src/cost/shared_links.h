// Works out which groups compete for bandwidth.

#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "cost/wiring.h"
#include "dovetail/ir/group.h"

namespace dovetail::internal {

// Sets each group's `link` to the slowest kind that it crosses: "network", "pcie" or "nvlink".
// Groups that use none of the same hardware, directly or through a third, are kept apart, as
// "nvlink" and "nvlink.2". A group of one gets no link. The error names the group.
absl::Status AssignLinks(const Wiring& wiring, absl::Span<Group> groups);

}  // namespace dovetail::internal
