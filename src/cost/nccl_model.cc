#include "dovetail/cost/nccl_model.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "cost/measured_kind.h"
#include "cost/nccl_methods.h"
#include "cost/rising_points.h"
#include "ir/status.h"

namespace dovetail {
namespace {

struct KindModel {
  std::vector<internal::Method> methods;
  Curve measured;  // No points unless it was calibrated.
};

internal::Choice Choose(const KindModel& model, Bytes bytes) {
  return internal::Fastest(model.methods, static_cast<double>(bytes.count()));
}

Nanoseconds RoundDown(double time) {
  return Nanoseconds(static_cast<int64_t>(std::min(time, static_cast<double>(kMaxQuantity))));
}

// Where `modelled` is the model's own time for that size.
Nanoseconds CalibratedTime(const KindModel& model, Bytes bytes, double modelled) {
  const std::vector<Curve::Point>& points = model.measured.points;
  const auto next = std::ranges::upper_bound(points, bytes, {}, &Curve::Point::bytes);
  if (next != points.begin() && next != points.end()) return model.measured.At(bytes);
  const Curve::Point end = next == points.begin() ? points.front() : points.back();
  const double growth = modelled / Choose(model, end.bytes).time;
  return RoundDown(static_cast<double>(end.time.count()) * growth);
}

}  // namespace

struct NcclModel::State {
  int ranks = 0;
  std::vector<KindModel> kinds;

  KindModel& operator[](CollectiveKind kind) { return kinds[static_cast<size_t>(kind)]; }
  const KindModel& operator[](CollectiveKind kind) const {
    return kinds[static_cast<size_t>(kind)];
  }
};

NcclModel::NcclModel(std::shared_ptr<const State> state) : state_(std::move(state)) {}

absl::StatusOr<NcclModel> NcclModel::Create(const Cluster& cluster, absl::Span<const int> ranks) {
  DOVETAIL_ASSIGN_OR_RETURN(const internal::Wiring wiring, internal::Wiring::Of(cluster));
  DOVETAIL_ASSIGN_OR_RETURN(const internal::GroupShape shape, internal::ShapeOf(wiring, ranks));
  State state{.ranks = shape.ranks, .kinds = std::vector<KindModel>(AllCollectiveKinds().size())};
  for (const CollectiveKind kind : AllCollectiveKinds()) {
    state[kind].methods = internal::MethodsFor(shape, kind);
  }
  return NcclModel(std::make_shared<const State>(std::move(state)));
}

absl::Status NcclModel::Calibrate(absl::Span<const Measurement> measurements) {
  std::map<CollectiveKind, std::vector<Curve::Point>> points;
  for (const auto& [kind, bytes, time] : measurements) {
    points[internal::MeasuredAs(kind)].push_back({bytes, time});
  }
  State state = *state_;
  for (const auto& [kind, measured] : points) {
    DOVETAIL_ASSIGN_OR_RETURN(state[kind].measured.points, internal::RisingPoints(measured));
  }
  state_ = std::make_shared<const State>(std::move(state));
  return absl::OkStatus();
}

TransferEstimate NcclModel::Estimate(CollectiveKind kind, Bytes bytes) const {
  bytes = kind == CollectiveKind::kBarrier ? Bytes() : std::max(bytes, Bytes());
  const KindModel& model = (*state_)[internal::MeasuredAs(kind)];
  const auto [method, time] = Choose(model, bytes);
  const bool calibrated = !model.measured.points.empty() && state_->ranks > 1;
  return {.time = calibrated ? CalibratedTime(model, bytes, time) : RoundDown(time),
          .algorithm = method->algorithm,
          .protocol = method->protocol,
          .source = calibrated ? EstimateSource::kCalibration : EstimateSource::kModel};
}

OneWayBandwidth BusBandwidth(const Measurement& transfer, int ranks) {
  if (transfer.time <= Nanoseconds() || ranks < 1) return {};
  const double rate =
      static_cast<double>(transfer.bytes.count()) / static_cast<double>(transfer.time.count());
  const double others = (ranks - 1.0) / ranks;
  switch (transfer.kind) {
    case CollectiveKind::kAllReduce:
      return {rate * 2 * others};
    case CollectiveKind::kAllGather:
    case CollectiveKind::kReduceScatter:
    case CollectiveKind::kAllToAll:
      return {rate * others};
    case CollectiveKind::kBarrier:  // It sends no buffer, whatever its size.
      return {};
    default:
      return {rate};
  }
}

std::string_view Name(NcclAlgorithm algorithm) {
  constexpr std::string_view kNames[] = {"none", "Ring", "Tree", "NVLS", "NVLSTree", "PAT", "P2P"};
  return kNames[static_cast<size_t>(algorithm)];
}

std::string_view Name(NcclProtocol protocol) {
  constexpr std::string_view kNames[] = {"none", "LL", "LL128", "Simple"};
  return kNames[static_cast<size_t>(protocol)];
}

std::string_view Name(EstimateSource source) {
  constexpr std::string_view kNames[] = {"model", "calibration", "host"};
  return kNames[static_cast<size_t>(source)];
}

}  // namespace dovetail
