#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/numeric/int128.h"
#include "absl/status/status.h"
#include "model/load.h"
#include "storage/load/load_digest.h"
#include "storage/load/rank_builder.h"
#include "storage/load/sent_columns.h"
#include "storage/load/snapshot_filter.h"
#include "storage/sort/external_sorter.h"
#include "storage/write/load_plan.h"
#include "storage/write/row_errors.h"

namespace zipper::storage {

// Validates and encodes a load's rows, and stages them in its sorter. Not thread-safe.
class RowStager {
 public:
  RowStager(LoadPlan& plan, const TableState& state, ExternalSorter& sorter)
      : plan_(plan), sorter_(sorter), ranks_(plan, state), sent_columns_(plan) {}

  // Makes later rows reach the sorter through `filter`, which may be null.
  void set_filter(SnapshotFilter* filter) { filter_ = filter; }

  // Invalid rows do not fail the call, so that GetRowErrorStatus can report their total.
  absl::Status Add(const RowBlock& block);
  absl::Status GetRowErrorStatus() const { return errors_.ToStatus(origins_); }

  uint64_t row_count() const { return row_count_; }
  uint64_t unknown_member_count() const { return unknown_member_count_; }
  const RankBuilder& ranks() const { return ranks_; }
  const OriginTable& origins() const { return origins_; }
  bool has_surrogate_keys() const { return has_surrogate_keys_.value_or(false); }
  // The time span of the rows' statements, without a snapshot's row times, and the location of the
  // earliest row.
  Time min_time() const { return min_time_; }
  Time max_time() const { return max_time_; }
  RowLocation min_time_location() const { return min_time_location_; }
  // The first RowBlock::unterminated that was not empty, if any.
  const std::string& unterminated_location() const { return unterminated_location_; }
  // Returns a hash of the load's kind, rows, date and scope that is independent of row order,
  // unless LoadSpec::file_order is set.
  std::string ComputeDigest() const { return digest_.Compute(plan_, row_count_); }
  // Lets HasDigestOf recognize `load`, of the table with `state`, after a change of types.
  // REQUIRES: no row has been added.
  void PrepareComparison(const StoredLoad& load, const TableState& state);
  bool HasDigestOf(const StoredLoad& load) const;

 private:
  absl::Status CheckBlockShape(const RowBlock& block);
  absl::Status EncodeKey(const RowBlock& block, size_t row);
  absl::Status EncodeValue(const RowBlock& block, size_t row, RowLocation location);
  absl::Status ParseStartTime(const RowBlock& block, size_t row, StagedRow& staged);
  absl::Status StageRowTime(Time time);
  absl::Status EncodeCells(const RowBlock& block, size_t row);

  LoadPlan& plan_;
  ExternalSorter& sorter_;
  SnapshotFilter* filter_ = nullptr;
  RankBuilder ranks_;
  SentColumns sent_columns_;
  OriginTable origins_;
  RowErrors errors_;
  uint64_t row_count_ = 0;
  uint64_t unknown_member_count_ = 0;
  std::optional<bool> has_surrogate_keys_;
  Time min_time_ = Time::Open();
  Time max_time_ = Time::Beginning();
  RowLocation min_time_location_;
  std::string unterminated_location_;
  LoadDigest digest_;
  std::map<uint64_t, LoadDigest> earlier_digests_;  // By load number.

  std::vector<bool> is_canonical_;  // For each input column: its values need no conversion.
  ByteWriter key_;
  ByteWriter value_;
  std::string scratch_;
};

}  // namespace zipper::storage
