// The keys of the metadata column family.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "model/schema.h"
#include "storage/commit.h"

namespace zipper::storage {

// The first byte of a metadata key. Each comment gives the rest of the key, and the value.
enum class MetadataKind : char {
  kCommit = 'C',             // commit number → StoredCommit
  kLoadId = 'D',             // load ID's length, load ID, load number → empty
  kErasedKey = 'E',          // salted hash of a key → see erasure_markers.cc
  kLoadDigest = 'H',         // digest, inverted load number → see storage/write/load_copies.cc
  kSurrogateKeyIndex = 'I',  // last surrogate key → key list
  kTouchedKeys = 'K',        // load number, commit number, sequence number → key list
  kLoad = 'L',               // load number → StoredLoad
  kPrunedKey = 'P',          // business key, commit number → see pruned_key_reader.h
  kErasure = 'R',            // index → StoredErasure
  kSnapshot = 'S',           // load number → StoredSnapshot
  kTableState = 'T',         // → TableState
  kUndoneLoad = 'U',         // load number → empty
  // Local to a node, so it is in no commit or image. It sorts after all that are.
  kSegmentList = 'Z',  // → see storage/segment/segment_format.h
};

// The keys whose chains a prune or an unarchive changed are stored as this load's touched keys.
inline constexpr LoadNumber kRetentionLoad{0};

// Whether the record at `key` is left out of commits and images.
inline bool IsLocalRecord(ColumnFamily family, std::string_view key) {
  return family == ColumnFamily::kMeta &&
         key.starts_with(static_cast<char>(MetadataKind::kSegmentList));
}

std::string MakeMetadataKey(MetadataKind kind, std::initializer_list<uint64_t> components = {});
// Without `load`, returns the common prefix of the keys of all loads with `load_id`.
std::string MakeLoadIdKey(std::string_view load_id, std::optional<LoadNumber> load = std::nullopt);
// Returns the 64-bit integer at the end of the metadata key `key`.
uint64_t DecodeLastKeyComponent(std::string_view key);
// Returns the load number in a key of kind kTouchedKeys.
inline uint64_t DecodeTouchedKeysLoadNumber(std::string_view key) {
  return DecodeLastKeyComponent(key.substr(0, 9));
}

}  // namespace zipper::storage
