#include "storage/engine/key_hasher.h"

#include <openssl/sha.h>

#include <algorithm>
#include <utility>

#include "model/assert.h"
#include "model/time.h"
#include "storage/format/key_converter.h"
#include "storage/format/record_conversion.h"

// OpenSSL 3 deprecates SHA256_CTX, but its replacements allocate for each hash, and a load hashes
// every key.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace zipper::storage {
namespace {

// The most digits of a zero-padded key that ComputeZeroPaddedHashes considers.
constexpr size_t kMaxZeroPaddedDigits = 24;

SHA256_CTX HashPaddedSalt(std::string_view salt, char pad) {
  std::array<char, SHA256_CBLOCK> block{};
  ZIPPER_ASSERT(salt.size() <= block.size());
  salt.copy(block.data(), block.size());
  for (char& byte : block) byte = static_cast<char>(byte ^ pad);
  SHA256_CTX state;
  SHA256_Init(&state);
  SHA256_Update(&state, block.data(), block.size());
  return state;
}

KeyHasher::Hash FinishSha256(SHA256_CTX state, std::string_view bytes) {
  KeyHasher::Hash hash;
  SHA256_Update(&state, bytes.data(), bytes.size());
  SHA256_Final(reinterpret_cast<unsigned char*>(hash.data()), &state);
  return hash;
}

}  // namespace

struct KeyHasher::State {
  Hash ComputeHmac(std::string_view bytes) const {
    const Hash inner_hash = FinishSha256(inner, bytes);
    return FinishSha256(outer, {inner_hash.data(), inner_hash.size()});
  }

  // The states after the first block of the inner and the outer hash of RFC 2104.
  SHA256_CTX inner;
  SHA256_CTX outer;
  std::vector<KeyTypes> key_types;  // Oldest first; the last are the current ones.
  absl::TimeZone zone;
};

KeyHasher::KeyHasher(const TableState& state) {
  State hasher_state{HashPaddedSalt(state.salt(), 0x36), HashPaddedSalt(state.salt(), 0x5c),
                     ListKeyTypes(state)};
  if (hasher_state.key_types.empty()) {
    KeyTypes& types = hasher_state.key_types.emplace_back();
    for (const std::string& name : state.schema().key()) {
      types.push_back(ToColumnDef(
          *std::ranges::find_if(state.schema().columns(), [&](const StoredColumn& column) {
            return column.name() == name && column.dropped_from() == 0;
          })));
    }
  } else {
    hasher_state.zone = FindTimeZone(state.schema().time_zone()).value_or(absl::UTCTimeZone());
    // A key that exceeds a precision can be erased too.
    for (KeyTypes& types : hasher_state.key_types) {
      for (ColumnDef& column : types) column = {.type = column.type};
    }
  }
  state_ = std::make_shared<State>(std::move(hasher_state));
}

KeyHasher::Hash KeyHasher::ComputeHash(std::string_view key) const {
  return ComputeHashWithTypes(key, state_->key_types.size() - 1);
}

KeyHasher::Hash KeyHasher::ComputeHashWithTypes(std::string_view key, size_t types_index) const {
  if (types_index == 0) return state_->ComputeHmac(key);
  const std::vector<KeyTypes>& key_types = state_->key_types;
  KeyConverter converter(state_->zone);
  for (size_t earlier_index = types_index; earlier_index-- > 0;) {
    const absl::StatusOr<std::string_view> converted =
        converter.Convert(key, key_types[types_index], key_types[earlier_index]);
    if (converted.ok()) return ComputeHashWithTypes(*converted, earlier_index);
  }
  // The types distinguish this key from one with the same bytes in another encoding.
  std::string typed_key(key);
  const size_t column_count = GetKeyColumnSizes(key, key_types[types_index]).size();
  for (size_t i = 0; i < column_count; ++i) {
    typed_key += GetTypeName(key_types[types_index][i].type);
  }
  return state_->ComputeHmac(typed_key);
}

std::string KeyHasher::ComputeAliasHash(std::string_view bytes) const {
  const Hash hash = state_->ComputeHmac(bytes);
  return {hash.begin(), hash.end()};
}

std::vector<std::string> KeyHasher::ComputeScopeHashes(std::string_view key) const {
  std::vector<std::string> hashes;
  size_t scope_size = 0;
  for (const size_t column_size : GetKeyColumnSizes(key, state_->key_types.back())) {
    scope_size += column_size;
    if (scope_size < key.size()) hashes.push_back(ComputeHashString(key.substr(0, scope_size)));
  }
  return hashes;
}

std::vector<std::string> KeyHasher::ComputeZeroPaddedHashes(std::string_view key) const {
  std::vector<std::string> hashes;
  const KeyTypes& current_types = state_->key_types.back();
  for (size_t types_index = 0; types_index + 1 < state_->key_types.size(); ++types_index) {
    const KeyTypes& earlier_types = state_->key_types[types_index];
    KeyConverter converter(state_->zone);
    const absl::StatusOr<std::string_view> earlier_key =
        converter.Convert(key, current_types, earlier_types);
    if (!earlier_key.ok()) continue;
    const std::vector<size_t> sizes = GetKeyColumnSizes(*earlier_key, earlier_types);
    for (size_t i = 0, offset = 0; i < sizes.size(); offset += sizes[i++]) {
      if (earlier_types[i].type != Type::kString || !IsNumberType(current_types[i].type)) continue;
      std::string padded_key(*earlier_key);
      // An encoded string has a terminator, so `sizes[i]` counts the first zero.
      for (size_t digit_count = sizes[i]; digit_count <= kMaxZeroPaddedDigits; ++digit_count) {
        padded_key.insert(offset, 1, '0');
        const Hash hash = ComputeHashWithTypes(padded_key, types_index);
        hashes.emplace_back(hash.begin(), hash.end());
      }
    }
  }
  return hashes;
}

}  // namespace zipper::storage

#pragma GCC diagnostic pop
