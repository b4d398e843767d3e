#include "dovetail/cost/nccl_model.h"
#include "dovetail/io/cluster_file.h"
#include "fuzz/fuzz.h"

namespace dovetail {

void Fuzz(std::string_view input) {
  const absl::StatusOr<Cluster> cluster = ParseCluster(input);
  if (!Succeeded(cluster)) return;
  const std::string text = RequireOk(SerializeCluster(*cluster));
  Require(RequireOk(SerializeCluster(RequireOk(ParseCluster(text)))) == text, "it reads back");
  const absl::StatusOr<NcclModel> model = NcclModel::Create(*cluster, {0, 1, 2, 3});
  if (!Succeeded(model)) return;
  for (CollectiveKind kind : AllCollectiveKinds()) {
    Require(model->Estimate(kind, GiB(1)).time >= Nanoseconds(), "no time is negative");
  }
}

}  // namespace dovetail
