#include "testing/temp_dir.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace dovetail {

namespace fs = std::filesystem;

TempDir::TempDir() : path_(fs::temp_directory_path() / "dovetail-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::Write(const std::string& name, std::string_view bytes) const {
  std::ofstream file(Path(name), std::ios::binary);
  if (!(file << bytes << std::flush)) throw std::runtime_error("cannot write " + Path(name));
  return Path(name);
}

std::string TempDir::Read(const std::string& name) const {
  std::ifstream file(Path(name), std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + Path(name));
  return {std::istreambuf_iterator<char>(file), {}};
}

bool TempDir::Has(const std::string& name) const { return fs::exists(Path(name)); }

std::vector<std::string> TempDir::List() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(path_)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace dovetail
