// A folder that lasts as long as one test.
//
//   const TempDir dir;
//   const std::string graph = dir.Write("graph.json", text);
//   EXPECT_THAT(WritePlan(dir.Path("plan.json"), ...), IsOk());
//   EXPECT_THAT(dir.Read("plan.json"), HasSubstr("order"));

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dovetail {

class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string Path(const std::string& name) const { return path_ + "/" + name; }

  // Both take the bytes as they are, whatever the name. Write() returns the file's path.
  std::string Write(const std::string& name, std::string_view bytes) const;
  std::string Read(const std::string& name) const;

  bool Has(const std::string& name) const;
  std::vector<std::string> List() const;  // Sorted, with hidden files.

 private:
  std::string path_;
};

}  // namespace dovetail
