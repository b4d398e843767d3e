// The commands. Each is in the file of its name, such as check_ranks_command.cc.

#pragma once

#include "cli/command.h"

namespace dovetail::cli {

void AddSimulateCommand(CommandLine& line);
void AddScheduleCommand(CommandLine& line);
void AddBucketCommand(CommandLine& line);
void AddReorderCommand(CommandLine& line);
void AddFrontierCommand(CommandLine& line);
void AddStreamsCommand(CommandLine& line);
void AddApplyCommand(CommandLine& line);
void AddRunCommand(CommandLine& line);
void AddCheckRanksCommand(CommandLine& line);
void AddCostCommand(CommandLine& line);
void AddClusterCommand(CommandLine& line);
void AddAnalyzeCommand(CommandLine& line);
void AddImportCommand(CommandLine& line);
void AddRenderCommand(CommandLine& line);

}  // namespace dovetail::cli
