// Data-sheet figures of GPUs and their links. Nothing here is fitted.

#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "dovetail/cost/connectivity.h"

namespace dovetail::internal {

struct GpuSpec {
  std::string_view name{};
  double teraflops = 0;  // Dense 16-bit matrix products.
  double memory_gigabytes_per_second = 0;
  int pcie_generation = 0;
  int nvlink_version = 0;  // 0 if it has none.
  int nvlinks = 0;
};

// The known GPU with most words in `name`, whatever their case, order and punctuation.
absl::StatusOr<GpuSpec> FindGpu(std::string_view name);

struct NvLinkSpec {
  int version = 0;
  OneWayBandwidth link{};
  int links_per_gpu = 0;  // On the largest GPU of its generation.
};

absl::StatusOr<NvLinkSpec> FindNvLink(int version);

// Of 16 lanes.
OneWayBandwidth PcieBandwidth(int generation);

}  // namespace dovetail::internal
