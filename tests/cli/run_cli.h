// Runs the dovetail program as a user would.
//
//   const CliResult result = RunCli({"simulate", graph_path, "--json"});
//   ASSERT_EQ(result.exit_code, 0) << result.err;
//   EXPECT_EQ(result.Integer("step_ns"), 150000);

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dovetail {

struct CliResult {
  int exit_code = 0;  // 128 plus the signal, if one ended it.
  std::string out{};
  std::string err{};

  // A member of the object that --json printed. The test fails if there is none.
  int64_t Integer(std::string_view key) const;
  double Number(std::string_view key) const;
  std::string Json(std::string_view key) const;  // As JSON text without spaces.
  std::vector<std::string> Keys() const;
};

// `setup` is run first by the same shell, such as "ulimit -f 1" or "cd /tmp".
CliResult RunCli(const std::vector<std::string>& arguments, const std::string& setup = "");

}  // namespace dovetail
