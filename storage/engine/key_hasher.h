#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "storage/format/records.pb.h"

namespace zipper::storage {

// Computes HMAC-SHA256 of encoded keys and scopes, keyed with a table's salt. The hash is all that
// remains of an erased key. Cheap to copy, and thread-safe.
//
// A key's hash does not change with the types of the key columns: the key is hashed in the earliest
// of the table's encodings to which it converts.
class KeyHasher {
 public:
  using Hash = std::array<char, 32>;

  explicit KeyHasher(const TableState& state);

  Hash ComputeHash(std::string_view key) const;
  std::string ComputeHashString(std::string_view key) const {
    const Hash hash = ComputeHash(key);
    return {hash.begin(), hash.end()};
  }
  // Returns the hash of each scope that contains `key`, except the empty one.
  std::vector<std::string> ComputeScopeHashes(std::string_view key) const;
  // `key` has the key types at `types_index` in the result of ListKeyTypes.
  Hash ComputeHashWithTypes(std::string_view key, size_t types_index) const;
  // Hashes `bytes` as they are.
  std::string ComputeAliasHash(std::string_view bytes) const;
  // Returns the hashes of the keys that differ from `key` by leading zeros in a string column that
  // has become a number. They substitute for aliases, which release 0.1.0 did not store.
  std::vector<std::string> ComputeZeroPaddedHashes(std::string_view key) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace zipper::storage
