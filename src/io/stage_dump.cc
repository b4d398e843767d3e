#include "dovetail/io/stage_dump.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "dovetail/io/graph_file.h"
#include "dovetail/io/plan_file.h"
#include "ir/status.h"

namespace dovetail {
namespace {

// A host may name its pass anything, and a slash would lead out of the folder.
std::string FileNameOf(const Stage& stage) {
  constexpr size_t kMaxLength = 64;
  std::string name = stage.report.name.substr(0, kMaxLength);
  std::replace_if(name.begin(), name.end(), [](char c) { return !absl::ascii_isalnum(c); }, '-');
  return fmt::format("{:02}-{}", stage.index, name);
}

}  // namespace

std::function<absl::Status(const Stage&)> DumpStagesTo(std::string folder) {
  return [folder = std::move(folder)](const Stage& stage) -> absl::Status {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) return internal::BadInput("{}: cannot make the folder: {}", folder, error.message());
    const std::string stem = fmt::format("{}/{}", folder, FileNameOf(stage));
    DOVETAIL_RETURN_IF_ERROR(WriteGraph(stem + ".graph.json", stage.graph));
    return WritePlan(stem + ".plan.json", stage.graph, stage.plan);
  };
}

}  // namespace dovetail
