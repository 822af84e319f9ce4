// The process's memory limit and usage.
#pragma once

#include <cstdint>
#include <string>

namespace zipper::server {

// Returns the default for --memory: the store's default, or half the lowest limit of this process's
// cgroups if that is less. `root` is the directory that contains proc/ and sys/.
uint64_t GetDefaultMemoryBytes(const std::string& root);

uint64_t GetResidentBytes();

}  // namespace zipper::server
