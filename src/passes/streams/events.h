// Gives a plan's syncs their events.

#pragma once

#include "dovetail/ir/plan.h"

namespace dovetail::internal::streams {

// The syncs after one node share a record. With `reuse` the events are as few as the order allows.
// Expects the syncs sorted by the place of `before` in the order.
void NumberEvents(Plan& plan, bool reuse);

}  // namespace dovetail::internal::streams
