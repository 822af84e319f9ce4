// Prefix-compressed lists of business keys, each with an optional surrogate key. They are the
// values of the surrogate key index and of a load's touched keys.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "model/assert.h"
#include "model/bytes.h"

namespace zipper::storage {

class KeyListWriter {
 public:
  // An empty `key` represents an erased key.
  // REQUIRES: `surrogate_key` is at least that of the previous call.
  void Add(std::string_view key, uint64_t surrogate_key = 0) {
    ZIPPER_ASSERT(surrogate_key >= last_surrogate_key_);
    const size_t shared_prefix_size =
        std::ranges::mismatch(key, last_key_.view()).in1 - key.begin();
    encoded_.WriteVarint(surrogate_key - last_surrogate_key_);
    encoded_.WriteVarint(shared_prefix_size);
    encoded_.WriteLengthPrefixed(key.substr(shared_prefix_size));
    last_key_.Truncate(shared_prefix_size);
    last_key_.WriteBytes(key.substr(shared_prefix_size));
    last_surrogate_key_ = surrogate_key;
  }

  std::string_view encoded() const { return encoded_.view(); }
  std::string_view last_key() const { return last_key_.view(); }
  uint64_t last_surrogate_key() const { return last_surrogate_key_; }

  void Clear() {
    encoded_.Clear();
    last_key_.Clear();
    last_surrogate_key_ = 0;
  }

 private:
  ByteWriter encoded_;
  ByteWriter last_key_;
  uint64_t last_surrogate_key_ = 0;
};

class KeyListReader {
 public:
  explicit KeyListReader(std::string_view encoded) : in_(encoded) {}

  // Returns false at the end of the list or at a malformed entry; ok() distinguishes the two.
  bool Next() {
    if (in_.done()) return false;
    surrogate_key_ += in_.ReadVarint();
    key_.Truncate(std::min<size_t>(in_.ReadVarint(), key_.size()));
    key_.WriteBytes(in_.ReadLengthPrefixed());
    return in_.ok();
  }

  bool ok() const { return in_.ok(); }
  std::string_view key() const { return key_.view(); }
  uint64_t surrogate_key() const { return surrogate_key_; }

 private:
  ByteReader in_;
  ByteWriter key_;
  uint64_t surrogate_key_ = 0;
};

}  // namespace zipper::storage
