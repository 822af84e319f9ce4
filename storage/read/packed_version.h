// A version with its key and row in one contiguous buffer, for passing between threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "model/history.h"

namespace zipper::storage {

struct PackedVersionHeader {
  Time start;
  Time end;
  SurrogateKey surrogate_key{};
  uint32_t key_bytes = 0;
  uint32_t row_bytes = 0;
};

inline size_t GetPackedSize(std::string_view key, const Version& version) {
  return sizeof(PackedVersionHeader) + key.size() + version.row.size();
}

// REQUIRES: `out` has GetPackedSize(key, version) bytes.
inline void PackVersion(std::string_view key, const Version& version, char* out) {
  const PackedVersionHeader header{version.start, version.end, version.surrogate_key,
                                   static_cast<uint32_t>(key.size()),
                                   static_cast<uint32_t>(version.row.size())};
  std::memcpy(out, &header, sizeof header);
  std::ranges::copy(version.row, std::ranges::copy(key, out + sizeof header).out);
}

// Returns the key and the version at `position`, and advances `position` past them.
inline std::pair<std::string_view, Version> UnpackVersion(const char*& position) {
  PackedVersionHeader header;
  std::memcpy(&header, position, sizeof header);
  const char* key = position + sizeof header;
  position = key + header.key_bytes + header.row_bytes;
  return {
      {key, header.key_bytes},
      {header.start, header.end, header.surrogate_key, {key + header.key_bytes, header.row_bytes}}};
}

}  // namespace zipper::storage
