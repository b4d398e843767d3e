// The commands. Each is in the file of its name, such as check_ranks_command.cc.

#pragma once

#include "cli/command.h"

namespace dovetail::cli {

[[gnu::weak]] void AddSimulateCommand(CommandLine& line);
[[gnu::weak]] void AddScheduleCommand(CommandLine& line);
[[gnu::weak]] void AddBucketCommand(CommandLine& line);
[[gnu::weak]] void AddReorderCommand(CommandLine& line);
[[gnu::weak]] void AddFrontierCommand(CommandLine& line);
[[gnu::weak]] void AddStreamsCommand(CommandLine& line);
[[gnu::weak]] void AddApplyCommand(CommandLine& line);
[[gnu::weak]] void AddRunCommand(CommandLine& line);
[[gnu::weak]] void AddCheckRanksCommand(CommandLine& line);
[[gnu::weak]] void AddCostCommand(CommandLine& line);
[[gnu::weak]] void AddAnalyzeCommand(CommandLine& line);
[[gnu::weak]] void AddImportCommand(CommandLine& line);
[[gnu::weak]] void AddRenderCommand(CommandLine& line);

}  // namespace dovetail::cli
