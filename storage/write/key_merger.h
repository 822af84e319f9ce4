#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "storage/engine/history_reader.h"
#include "storage/write/commit_builder.h"
#include "storage/write/merge_spec.h"
#include "storage/write/statement_builder.h"

namespace zipper::storage {

// Merges one key at a time, and accumulates the mutations, counts and row errors. Not thread-safe.
class KeyMerger {
 public:
  KeyMerger(const MergeSpec& spec, const TableSnapshot& base, uint64_t commit_number);

  // `records` are the entries of `key` in `spec.keys`. Invalid rows are added to errors(), and do
  // not fail the call.
  absl::Status MergeKey(std::string_view key, std::span<const ExternalSorter::Record> records,
                        HistoryReader& reader);

  MutationBuffer& mutations() { return mutations_; }
  MergeResult result() const {
    MergeResult result = result_;
    if (statement_builder_) result.ranges = statement_builder_->ranges().summary();
    return result;
  }
  RowErrors& errors() { return errors_; }

 private:
  absl::Status ReadHistory(std::string_view key, Time from, bool is_toggled, HistoryReader& reader);
  absl::Status ApplyErasure(std::string_view key, bool is_toggled);
  absl::StatusOr<std::optional<ErasureCutoff>> FindErasureCutoff(std::string_view key) const;
  void FoldStatements(std::string_view key, Time from, bool is_toggled);
  void FoldCorrections(std::string_view key, Time from, bool is_toggled);
  std::span<const Version> GetChainWithoutLoad(std::string_view key, Time from, bool is_toggled);
  absl::Status CheckFoldResult(std::string_view key);
  absl::Status RejectFixedColumnChange(std::string_view key, const FixedColumnConflict& conflict);
  void AssignImportedSurrogateKeys(std::string_view key);
  void CountClosedKey();
  void CountChainChanges();

  const MergeSpec& spec_;
  const TableSnapshot& base_;
  const uint64_t commit_number_;
  FoldContext rules_;
  const bool has_erased_keys_;
  std::optional<StatementBuilder> statement_builder_;
  Arena arena_;
  HistoryDemand demand_;
  StoredHistory stored_;
  FoldResult folded_;
  std::vector<Version> chain_without_load_;
  MutationBuffer mutations_;
  MergeResult result_;
  RowErrors errors_;
};

}  // namespace zipper::storage
