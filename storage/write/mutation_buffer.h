#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "model/bytes.h"
#include "model/history.h"
#include "storage/engine/history_reader.h"

namespace zipper::storage {

// Buffers the mutations of consecutive keys until a CommitBuilder takes them. Keys must be added in
// ascending order. Each thread fills its own buffer; new surrogate keys are assigned on replay, so
// they follow key order. The mutations of a large history go to a file of its arena's pager.
class MutationBuffer {
 public:
  struct Entry {
    enum class Kind : uint8_t {
      kPut,
      kDelete,
      kNewVersion,            // `value` lacks its surrogate key: the highest unused reserved one.
      kReserveSurrogateKeys,  // Business key `key` needs `operand` new surrogate keys.
      kTouchedKey,            // Load `operand` has a materialized statement for `key`.
      kImportedSurrogateKey,  // The input assigned `key` the surrogate key `operand`.
    };

    Kind kind = Kind::kPut;
    ColumnFamily family = ColumnFamily::kVersions;
    std::string_view key;
    std::string_view value;
    uint64_t operand = 0;
  };

  // Adds the mutations that turn the stored records of `before` into those of `after`.
  void RewriteHistory(std::string_view key, const StoredHistory& before, const History& after);
  void AddTouchedKey(std::string_view key, LoadNumber load) {
    AppendKeyEntry(Entry::Kind::kTouchedKey, key, Number(load));
  }
  void AddImportedSurrogateKey(std::string_view key, SurrogateKey surrogate_key) {
    AppendKeyEntry(Entry::Kind::kImportedSurrogateKey, key, Number(surrogate_key));
  }

  size_t size_bytes() const { return spilled_bytes_ + encoded_entries_.size(); }
  int64_t version_count_delta() const { return version_count_delta_; }
  int64_t live_key_count_delta() const { return live_key_count_delta_; }
  absl::Status Replay(absl::FunctionRef<absl::Status(const Entry&)> visitor) const;
  void Clear();

 private:
  using RecordSpan = std::span<const StoredRecord>;

  void RewriteVersions(std::string_view key, RecordSpan old_records, const History& after);
  void RewriteJournal(std::string_view key, RecordSpan old_records, const History& after);
  // Deletes the `old_records` before `suffix`, and puts `value_` at `suffix` unless an equal record
  // is stored there. Advances `old_records` past `suffix`.
  void PutRecord(Entry::Kind kind, ColumnFamily family, std::string_view key, RecordSuffix suffix,
                 RecordSpan& old_records);
  void DeleteRecords(ColumnFamily family, std::string_view key, RecordSpan old_records);
  void AppendRecordEntry(Entry::Kind kind, ColumnFamily family, std::string_view key,
                         RecordSuffix suffix);
  void AppendKeyEntry(Entry::Kind kind, std::string_view key, uint64_t operand);

  // Moves `encoded_entries_` to `spill_file_` if they exceed the pager's heap limit.
  void SpillIfFull();

  Pager* pager_ = nullptr;
  std::unique_ptr<Pager::File> spill_file_;
  std::vector<std::string_view> spilled_entries_;  // These precede `encoded_entries_`.
  size_t spilled_bytes_ = 0;
  absl::Status spill_status_;  // Replay returns it.
  ByteWriter encoded_entries_;
  ByteWriter value_;
  ByteWriter packed_rank_;
  int64_t version_count_delta_ = 0;
  int64_t live_key_count_delta_ = 0;
};

}  // namespace zipper::storage
