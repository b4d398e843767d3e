#include "cost/hardware.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "fmt/ranges.h"
#include "ir/status.h"

namespace dovetail::internal {
namespace {

// From NVIDIA's data sheets. A bare name is the SXM part, where there is one.
constexpr auto kGpus = std::to_array<GpuSpec>({
    {"P100", 21.2, 732, 3, 1, 4},
    {"V100", 125, 900, 3, 2, 6},
    {"T4", 65, 320, 3, 0, 0},
    {"A10", 125, 600, 4, 0, 0},
    {"A10G", 70, 600, 4, 0, 0},
    {"A30", 165, 933, 4, 3, 4},
    {"A40", 150, 696, 4, 3, 4},
    {"A100", 312, 2039, 4, 3, 12},
    {"A100-40GB", 312, 1555, 4, 3, 12},
    {"A800", 312, 2039, 4, 3, 8},
    {"L4", 121, 300, 4, 0, 0},
    {"L40", 181, 864, 4, 0, 0},
    {"L40S", 362, 864, 4, 0, 0},
    {"H20", 148, 4000, 5, 4, 18},
    {"H100", 989, 3350, 5, 4, 18},
    {"H100-PCIe", 756, 2000, 5, 4, 12},
    {"H100-NVL", 835, 3900, 5, 4, 12},
    {"H800", 989, 3350, 5, 4, 8},
    {"H200", 989, 4800, 5, 4, 18},
    {"H200-NVL", 835, 4800, 5, 4, 18},
    {"GH200", 989, 4000, 5, 4, 18},
    {"B200", 2250, 8000, 5, 5, 18},
    {"GB200", 2500, 8000, 5, 5, 18},
    {"B300", 2250, 8000, 6, 5, 18},
    {"GB300", 2500, 8000, 6, 5, 18},
    {"RTX 3090", 71, 936, 4, 3, 4},
    {"RTX 4090", 165, 1008, 4, 0, 0},
    {"RTX 5090", 209, 1792, 5, 0, 0},
    {"RTX A6000", 155, 768, 4, 3, 4},
    {"RTX 6000 Ada", 364, 960, 4, 0, 0},
    {"RTX PRO 6000", 500, 1597, 5, 0, 0},
});

constexpr auto kNvLinks = std::to_array<NvLinkSpec>(
    {{1, {20}, 4}, {2, {25}, 6}, {3, {25}, 12}, {4, {25}, 18}, {5, {50}, 18}});

std::vector<std::string> Words(std::string_view name) {
  return absl::StrSplit(absl::AsciiStrToUpper(std::string(name)), absl::ByAnyChar(" -_/,()"),
                        absl::SkipEmpty());
}

}  // namespace

absl::StatusOr<GpuSpec> FindGpu(std::string_view name) {
  const std::vector<std::string> given = Words(name);
  const auto is_given = [&](const std::string& word) {
    return std::ranges::count(given, word) > 0;
  };
  const GpuSpec* best = nullptr;
  size_t most_words = 0;
  std::vector<std::string_view> known;
  for (const GpuSpec& gpu : kGpus) {
    known.push_back(gpu.name);
    const std::vector<std::string> words = Words(gpu.name);
    if (words.size() > most_words && std::ranges::all_of(words, is_given)) {
      best = &gpu;
      most_words = words.size();
    }
  }
  if (best != nullptr) return *best;
  return BadInput("unknown GPU \"{}\"; the known ones are {}", name, fmt::join(known, ", "));
}

absl::StatusOr<NvLinkSpec> FindNvLink(int version) {
  std::vector<int> known;
  for (const NvLinkSpec& nvlink : kNvLinks) {
    if (nvlink.version == version) return nvlink;
    known.push_back(nvlink.version);
  }
  return BadInput("unknown NVLink version {}; the known ones are {}", version,
                  fmt::join(known, ", "));
}

OneWayBandwidth PcieBandwidth(int generation) {
  constexpr double kThirdGeneration = 15.75;
  return {kThirdGeneration * (1 << (generation - 3))};
}

}  // namespace dovetail::internal
