// Temporary files for tests. As everywhere in tests/support, a failure throws, which fails the
// test.
#pragma once

#include <string>
#include <string_view>

namespace zipper::test {

// A new temporary directory, removed recursively on destruction.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }
  // Atomically replaces the file `name`, creating parent directories as needed, and returns its
  // path.
  std::string WriteFile(std::string_view name, std::string_view contents) const;

 private:
  std::string path_;
};

std::string ReadFile(const std::string& path);

}  // namespace zipper::test
