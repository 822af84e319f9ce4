#include "tests/support/temp_dir.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace zipper::test {

namespace fs = std::filesystem;

TempDir::TempDir() : path_(fs::temp_directory_path() / "zipper-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::WriteFile(std::string_view name, std::string_view contents) const {
  std::string path = *this / name;
  fs::create_directories(fs::path(path).parent_path());
  if (!(std::ofstream(path + ".new", std::ios::binary) << contents << std::flush)) {
    throw std::runtime_error("cannot write " + path);
  }
  fs::rename(path + ".new", path);
  return path;
}

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream text;
  text << file.rdbuf();
  return std::move(text).str();
}

}  // namespace zipper::test
