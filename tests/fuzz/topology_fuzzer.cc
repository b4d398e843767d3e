#include "dovetail/io/cluster_file.h"
#include "fuzz/fuzz.h"

namespace dovetail {

void Fuzz(std::string_view input) {
  const absl::StatusOr<Cluster> cluster =
      ParseTopology(input, {.gpu = "V100", .gbps_per_nic = 100});
  if (Succeeded(cluster)) RequireOk(ParseCluster(RequireOk(SerializeCluster(*cluster))));
}

}  // namespace dovetail
