#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "model/bytes.h"
#include "storage/format/history_codec.h"
#include "storage/page/integer_array.h"

namespace zipper::storage {

// A view of the fields of a page's versions, other than key, row and rank. The versions that one
// load opened or closed agree in all of them but the surrogate key, so each row refers to an entry
// in a dictionary of the distinct combinations.
class VersionColumns {
 public:
  enum Field : uint8_t {
    kStart,
    kEnd,    // Arbitrary unless the flags have kClosed, so that open ends do not widen the range.
    kFlags,  // Those of `version_flag`, except kHasStatementTime and kHasRank.
    kStatementDelay,  // The time of the last statement minus the start.
    kLoad,
    kFieldCount,
  };

  // Returns false if the columns in `in` are malformed.
  // REQUIRES: the buffer of `in` is padded, and outlives the columns.
  bool Parse(ByteReader& in, uint32_t row_count);

  // At most the row count.
  uint32_t entry_count() const { return entry_count_; }
  uint32_t GetEntry(uint32_t row) const {
    return std::min<uint64_t>(entries_.Get(row), entry_count_ - 1);
  }
  // Stores GetEntry of each of the `row_count` rows in `out`, which it may make slightly longer.
  void DecodeEntries(uint32_t row_count, std::vector<uint16_t>& out) const;
  Time GetStart(uint32_t entry) const { return {static_cast<int64_t>(fields_[kStart].Get(entry))}; }
  Time GetEnd(uint32_t entry) const {
    if ((fields_[kFlags].Get(entry) & version_flag::kClosed) == 0) return Time::Open();
    return {static_cast<int64_t>(fields_[kEnd].Get(entry))};
  }
  SurrogateKey GetSurrogateKey(uint32_t row) const {
    return static_cast<SurrogateKey>(surrogate_keys_.Get(row));
  }
  const IntegerArray& surrogate_keys() const { return surrogate_keys_; }
  // Sets `stored` to the version at `row`, with an empty row and rank.
  void Read(uint32_t row, StoredVersion& stored) const;

  void Prefetch(uint32_t row) const {
    entries_.Prefetch(row);
    surrogate_keys_.Prefetch(row);
    fields_[kStart].Prefetch(0);
    fields_[kFlags].Prefetch(0);
  }

 private:
  uint32_t entry_count_ = 1;
  IntegerArray entries_;
  IntegerArray surrogate_keys_;
  std::array<IntegerArray, kFieldCount> fields_;
};

}  // namespace zipper::storage
