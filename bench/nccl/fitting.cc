#include "fitting.h"

#include <algorithm>
#include <cmath>

#include "cost/nccl_methods.h"

namespace dovetail::internal {
namespace {

// Errors well past this count little, since published runs have outliers and launch-bound sizes.
constexpr double kTypicalError = 0.1;
constexpr double kWeightOfLarge = 2;  // They are fewer, and take most of a step's time.
constexpr double kPullOfPrior = 2;    // In samples, for a factor of e.
constexpr int kRounds = 120;

double Loss(absl::Span<const Sweep> sweeps, const NcclConstants& constants,
            absl::Span<const Knob> knobs) {
  const std::vector<double> predicted = Predict(sweeps, constants);
  double loss = 0;
  auto next = predicted.begin();
  for (const Sweep& sweep : sweeps) {
    for (const Sample& sample : sweep.samples) {
      const double error =
          2 * (*next - sample.measured) / (*next + sample.measured) / kTypicalError;
      loss += (sample.large()       ? kWeightOfLarge
               : sweep.launch_bound ? 0
                                    : 1) *
              std::log(1 + error * error);
      ++next;
    }
  }
  for (const Knob& knob : knobs)
    loss += kPullOfPrior * std::pow(std::log(*knob.value / knob.prior), 2);
  return loss;
}

}  // namespace

std::vector<double> Predict(absl::Span<const Sweep> sweeps, const NcclConstants& constants) {
  std::vector<double> times;
  for (const Sweep& sweep : sweeps) {
    const std::vector<Method> methods = MethodsFor(sweep.shape, sweep.kind, constants);
    for (const Sample& sample : sweep.samples) times.push_back(Fastest(methods, sample.bytes).time);
  }
  return times;
}

// Coordinate descent. Each knob's step grows while it helps, and otherwise turns and shrinks.
NcclConstants Fit(absl::Span<const Sweep> sweeps) {
  NcclConstants constants;
  const std::vector<Knob> knobs = KnobsOf(constants);
  for (const Knob& knob : knobs) *knob.value = knob.prior;
  std::vector<double> steps(knobs.size());
  double best = Loss(sweeps, constants, knobs);
  for (int round = 0; round < kRounds; ++round) {
    if (round % 20 == 0) std::ranges::fill(steps, 0.1);
    for (size_t index = 0; index < knobs.size(); ++index) {
      const Knob& knob = knobs[index];
      const double old = *knob.value;
      *knob.value = std::min(old * std::exp(steps[index]), knob.most);
      const double loss = Loss(sweeps, constants, knobs);
      steps[index] *= loss < best ? 1.5 : -0.7;
      if (loss >= best) *knob.value = old;
      best = std::min(best, loss);
    }
  }
  return constants;
}

}  // namespace dovetail::internal
