#include "server/monitoring/memory.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_split.h"
#include "storage/options.h"

namespace zipper::server {

uint64_t GetDefaultMemoryBytes(const std::string& root) {
  namespace fs = std::filesystem;
  uint64_t bytes = storage::StoreOptions().memory_bytes;
  std::ifstream cgroup_file(fs::path(root) / "proc/self/cgroup");
  for (std::string line; std::getline(cgroup_file, line);) {
    // Each line is ID:CONTROLLERS:PATH. CONTROLLERS is empty in cgroup v2.
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3 || (!parts[1].empty() && parts[1] != "memory")) continue;
    const fs::path mount = fs::path(root) / "sys/fs/cgroup" / parts[1];
    const char* limit_file = parts[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    // An ancestor's limit also applies, and a container may see its own cgroup as the root.
    for (fs::path group = fs::path(parts[2]).relative_path();; group = group.parent_path()) {
      if (uint64_t limit = 0; std::ifstream(mount / group / limit_file) >> limit) {
        bytes = std::min(bytes, limit / 2);
      }
      if (group.empty()) break;
    }
  }
  return std::max(bytes, storage::StoreOptions::kMinMemoryBytes);
}

uint64_t GetResidentBytes() {
  uint64_t mapped_pages = 0;
  uint64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace zipper::server
