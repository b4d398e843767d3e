#include "dovetail/cost/calibration.h"
#include "dovetail/io/measurement_file.h"
#include "fuzz/fuzz.h"

namespace dovetail {

// Both nccl-tests logs and CSV tables: the reader tells them apart.
void Fuzz(std::string_view input) {
  const absl::StatusOr<std::vector<Measurement>> times = ParseMeasurements(input);
  if (!Succeeded(times)) return;
  std::vector<Curve::Point> points;
  for (const Measurement& time : *times) points.push_back({time.bytes, time.time});
  Require(!points.empty(), "a file without measurements is refused");
  Succeeded(FitCurve(points));
}

}  // namespace dovetail
