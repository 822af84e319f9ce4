#include "model/secret_file.h"

#include <fstream>

namespace zipper {

std::optional<std::string> ReadSecretFile(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) return std::nullopt;
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

}  // namespace zipper
