#include "storage/page/version_columns_encoder.h"

#include <algorithm>
#include <numeric>

namespace zipper::storage {

void VersionColumnsEncoder::Reset(size_t row_count) {
  distinct_.Reset(row_count);
  entries_.clear();
  entry_indexes_.clear();
  surrogate_keys_.clear();
}

void VersionColumnsEncoder::Add(const StoredVersion& stored) {
  const Version& version = stored.version;
  const auto start = static_cast<uint64_t>(version.start.ticks);
  const Entry entry = {
      start, static_cast<uint64_t>(version.end.ticks),
      static_cast<uint64_t>(
          (version.is_open() ? 0 : version_flag::kClosed) |
          (version.is_corrected ? version_flag::kCorrected : 0) |
          (stored.last_statement ? version_flag::kHasLastStatement : 0) |
          (stored.has_no_later_journal_entry ? version_flag::kNoLaterJournalEntry : 0)),
      stored.last_statement ? static_cast<uint64_t>(stored.last_statement->time.ticks) - start : 0,
      stored.last_statement ? Number(stored.last_statement->load) : 0};
  uint64_t hash = 0;
  for (const uint64_t field : entry) hash = DistinctIndex::CombineHash(hash, field);
  entry_indexes_.push_back(distinct_.FindOrInsert(hash, [&](size_t n) {
    uint64_t difference = 0;
    for (size_t field = 0; field < entry.size(); ++field) {
      difference |= entries_[n][field] ^ entry[field];
    }
    return difference == 0;
  }));
  if (entry_indexes_.back() == entries_.size()) entries_.push_back(entry);
  surrogate_keys_.push_back(static_cast<uint64_t>(version.surrogate_key));
}

PageBounds VersionColumnsEncoder::Finish(ByteWriter& out) {
  PageBounds bounds{Time::Open(), Time::Beginning(), Time::Open(), Time::Beginning()};
  for (const Entry& entry : entries_) {
    const Time start{static_cast<int64_t>(entry[VersionColumns::kStart])};
    const Time end{static_cast<int64_t>(entry[VersionColumns::kEnd])};
    bounds = {std::min(bounds.min_start, start), std::max(bounds.max_start, start),
              std::min(bounds.min_end, end), std::max(bounds.max_end, end)};
  }
  for (Entry& entry : entries_) {
    if ((entry[VersionColumns::kFlags] & version_flag::kClosed) != 0) continue;
    entry[VersionColumns::kEnd] = static_cast<uint64_t>(bounds.min_end.ticks);
  }
  // If few versions share an entry, each gets its own: consecutive indexes take no space.
  const bool has_entry_per_row = 4 * entries_.size() > 3 * entry_indexes_.size();
  field_values_.resize(has_entry_per_row ? entry_indexes_.size() : entries_.size());
  out.WriteVarint(field_values_.size());
  for (size_t field = 0; field < VersionColumns::kFieldCount; ++field) {
    for (size_t i = 0; i < field_values_.size(); ++i) {
      field_values_[i] = entries_[has_entry_per_row ? entry_indexes_[i] : i][field];
    }
    integer_encoder_.Encode(field_values_, out);
  }
  if (has_entry_per_row) std::ranges::iota(entry_indexes_, uint64_t{0});
  integer_encoder_.Encode(entry_indexes_, out, /*allow_table=*/false);
  integer_encoder_.Encode(surrogate_keys_, out);
  return bounds;
}

}  // namespace zipper::storage
