// Iterators over one column family of a table snapshot. A read error looks like the end of the
// data, so always check status().
#pragma once

#include <rocksdb/iterator.h>
#include <rocksdb/options.h>

#include <memory>
#include <string_view>
#include <utility>

#include "model/assert.h"
#include "storage/engine/table_snapshot.h"
#include "storage/format/history_codec.h"
#include "storage/format/key_codec.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {

rocksdb::ReadOptions MakeReadOptions(const TableSnapshot& snapshot);

// Iterates over `range` in key order, starting at its first record, without filling the block
// cache.
class RawCursor {
 public:
  RawCursor(const TableSnapshot& snapshot, ColumnFamily family, KeyRange range);
  RawCursor(const RawCursor&) = delete;
  RawCursor& operator=(const RawCursor&) = delete;

  rocksdb::Iterator* operator->() const { return iterator_.get(); }

 private:
  KeyRange range_;
  rocksdb::Slice upper_bound_;
  std::unique_ptr<rocksdb::Iterator> iterator_;
};

enum class AccessPattern {
  kRandom,          // Distant keys in any order. The cursor sees only the key of the last seek.
  kRandomCached,    // Like kRandom, for keys that are likely to be read again.
  kSkipSequential,  // Ascending keys that are several records apart.
  kSequential,      // Ascending keys that are adjacent or nearly so.
};

constexpr bool IsSequential(AccessPattern access_pattern) {
  return access_pattern == AccessPattern::kSequential ||
         access_pattern == AccessPattern::kSkipSequential;
}

// Reads a column family by business key. The records of one key are in descending time order.
class Cursor {
 public:
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;

  bool valid() const { return valid_; }
  bool IsAtKey(std::string_view key) const { return valid_ && key_ == key; }
  std::string_view key() const { return key_; }
  RecordSuffix suffix() const { return suffix_; }
  std::string_view record_key() const { return ToStringView(iterator_->key()); }
  std::string_view value() const { return ToStringView(iterator_->value()); }
  absl::Status status() const;

  // Positions at the first record of `key` with a time <= `time`, or else at the next key. With a
  // sequential access pattern, it never moves backward.
  void SeekForward(std::string_view key, Time time = Time::Open());
  // These three are for AccessPattern::kSequential.
  // REQUIRES: `key` does not point into the cursor.
  void SeekToFirst();
  void SkipKey(std::string_view key);
  void Seek(std::string_view key, Time time);
  // Positions at the first record of `key` at or after `suffix`, or else at the next key.
  void SeekToSuffix(std::string_view key, RecordSuffix suffix);
  // Positions at the earliest record of `key` with a time >= `time`, if there is one.
  void SeekEarliest(std::string_view key, Time time = Time::Beginning());

  void Next() {
    ZIPPER_ASSERT(valid_);
    iterator_->Next();
    ParseCurrentKey();
  }

 protected:
  Cursor(const TableSnapshot& snapshot, ColumnFamily family, AccessPattern access_pattern,
         KeyRange range);

 private:
  rocksdb::Iterator& GetOrCreateIterator();
  rocksdb::Slice EncodeSeekTarget(std::string_view key, RecordSuffix suffix);

  void ParseCurrentKey() {
    valid_ = iterator_->Valid();
    if (!valid_) return;
    const std::string_view record_key = ToStringView(iterator_->key());
    if (record_key.size() <= GetSuffixSize(family_)) {
      valid_ = false;
      malformed_ = true;
      return;
    }
    key_ = record_key.substr(0, record_key.size() - GetSuffixSize(family_));
    ByteReader in(record_key.substr(key_.size()));
    suffix_.encoded_time = in.ReadBigEndian();
    if (family_ == ColumnFamily::kJournal) suffix_.id = in.ReadBigEndian();
  }

  const TableSnapshot& snapshot_;
  ColumnFamily family_;
  AccessPattern access_pattern_;
  KeyRange range_;
  rocksdb::Slice upper_bound_;
  absl::Status shadow_status_;                   // Of the VersionShadow, if there is one.
  std::unique_ptr<rocksdb::Iterator> iterator_;  // Created lazily.
  ByteWriter seek_target_;
  bool valid_ = false;
  bool malformed_ = false;
  std::string_view key_;
  RecordSuffix suffix_;
};

class JournalCursor : public Cursor {
 public:
  JournalCursor(const TableSnapshot& snapshot, AccessPattern access_pattern, KeyRange range = {})
      : Cursor(snapshot, ColumnFamily::kJournal, access_pattern, std::move(range)) {}
};

// Sees tombstones, and no version that is only in a page. VersionIterator reads a table's versions.
// In a snapshot of an earlier commit, it also sees the records of the VersionShadow.
class OverlayCursor : public Cursor {
 public:
  OverlayCursor(const TableSnapshot& snapshot, AccessPattern access_pattern, KeyRange range)
      : Cursor(snapshot, ColumnFamily::kVersions, access_pattern, std::move(range)) {}
};

// Returns whether the table has neither pages nor overlay records, so that a commit can build
// pages.
bool HasNoVersionRecords(const TableSnapshot& snapshot);

// Returns the cheapest access pattern for `key_count` keys that are spread over the table.
AccessPattern ChooseAccessPattern(const TableSnapshot& snapshot, uint64_t key_count);

}  // namespace zipper::storage
