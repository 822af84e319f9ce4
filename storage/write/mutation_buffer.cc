#include "storage/write/mutation_buffer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "model/assert.h"
#include "model/log_event.h"

namespace zipper::storage {
namespace {

using EntryKind = MutationBuffer::Entry::Kind;

bool IsLive(const History& history) {
  return !history.versions.empty() && history.versions.back().is_open();
}

// See StoredVersion::has_no_later_journal_entry.
bool HasNoLaterJournalEntry(const History& history, const Version& version) {
  if (!version.is_open() || version.is_corrected ||
      version.statement_index == Version::kNoStatement) {
    return false;
  }
  const Statement& statement = history.statements[version.statement_index];
  return std::ranges::all_of(std::span(history.statements).subspan(version.statement_index + 1),
                             &Statement::has_load_alias) &&
         (history.withdrawn.empty() || history.withdrawn.back().start <= statement.time) &&
         (history.corrections.empty() || history.corrections.back().end <= statement.time) &&
         !(IsLogEventRank(statement.rank) &&
           DecodeLogEvent(statement.rank, statement.time).is_delayed);
}

absl::Status ReplayEntries(std::string_view entries,
                           absl::FunctionRef<absl::Status(const MutationBuffer::Entry&)> visitor) {
  for (ByteReader reader(entries); !reader.done();) {
    MutationBuffer::Entry entry{.kind = static_cast<EntryKind>(reader.ReadByte()),
                                .key = reader.ReadLengthPrefixed()};
    if (entry.kind >= EntryKind::kReserveSurrogateKeys) {
      entry.operand = reader.ReadVarint();
    } else {
      entry.family = static_cast<ColumnFamily>(reader.ReadByte());
      if (entry.kind != EntryKind::kDelete) entry.value = reader.ReadLengthPrefixed();
    }
    ZIPPER_RETURN_IF_ERROR(visitor(entry));
  }
  return absl::OkStatus();
}

}  // namespace

void MutationBuffer::RewriteHistory(std::string_view key, const StoredHistory& before,
                                    const History& after) {
  ZIPPER_ASSERT(std::ranges::is_sorted(after.versions, {}, &Version::start));
  if (before.history.arena != nullptr) pager_ = before.history.arena->pager();
  version_count_delta_ += std::ssize(after.versions) - std::ssize(before.history.versions);
  live_key_count_delta_ +=
      static_cast<int>(IsLive(after)) - static_cast<int>(IsLive(before.history));
  RewriteVersions(key, before.version_records, after);
  RewriteJournal(key, before.journal_records, after);
}

void MutationBuffer::RewriteVersions(std::string_view key, RecordSpan old_records,
                                     const History& after) {
  if (const auto new_version_count =
          std::ranges::count(after.versions, SurrogateKey{}, &Version::surrogate_key)) {
    AppendKeyEntry(EntryKind::kReserveSurrogateKeys, key, new_version_count);
  }
  for (const Version& version : std::views::reverse(after.versions)) {
    StoredVersion stored{.version = version,
                         .has_no_later_journal_entry = HasNoLaterJournalEntry(after, version)};
    if (version.statement_index != Version::kNoStatement) {
      stored.last_statement =
          PackAnnotation(after.statements[version.statement_index], packed_rank_);
    }
    const bool has_surrogate_key = version.surrogate_key != SurrogateKey{};
    value_.Clear();
    if (has_surrogate_key) value_.WriteVarint(Number(version.surrogate_key));
    AppendVersionBody(stored, value_);
    after.RecordRead(version.row);
    PutRecord(has_surrogate_key ? EntryKind::kPut : EntryKind::kNewVersion, ColumnFamily::kVersions,
              key, {EncodeTime(version.start)}, old_records);
  }
  DeleteRecords(ColumnFamily::kVersions, key, old_records);
}

void MutationBuffer::RewriteJournal(std::string_view key, RecordSpan old_records,
                                    const History& after) {
  const auto put_record = [&](const auto& record) {
    value_.Clear();
    AppendJournalValue(record, value_);
    after.RecordRead(record.row);
    PutRecord(EntryKind::kPut, ColumnFamily::kJournal, key, MakeRecordSuffix(record), old_records);
  };
  auto withdrawn = after.withdrawn.rbegin();
  auto correction = after.corrections.rbegin();
  const auto put_other_records_before = [&](RecordSuffix limit) {
    while (true) {
      const RecordSuffix withdrawn_suffix =
          withdrawn != after.withdrawn.rend() ? MakeRecordSuffix(*withdrawn) : limit;
      if (correction != after.corrections.rend() &&
          MakeRecordSuffix(*correction) < std::min(withdrawn_suffix, limit)) {
        put_record(*correction++);
      } else if (withdrawn_suffix < limit) {
        put_record(*withdrawn++);
      } else {
        return;
      }
    }
  };
  auto version = after.versions.rbegin();
  for (size_t i = after.statements.size(); i-- > 0;) {
    while (version != after.versions.rend() && version->statement_index == Version::kNoStatement) {
      ++version;
    }
    if (version != after.versions.rend() && version->statement_index == i) {
      ++version;
      continue;
    }
    put_other_records_before(MakeRecordSuffix(after.statements[i]));
    put_record(after.statements[i]);
  }
  put_other_records_before({UINT64_MAX, UINT64_MAX});
  DeleteRecords(ColumnFamily::kJournal, key, old_records);
}

void MutationBuffer::PutRecord(EntryKind kind, ColumnFamily family, std::string_view key,
                               RecordSuffix suffix, RecordSpan& old_records) {
  size_t obsolete_count = 0;
  while (obsolete_count < old_records.size() && old_records[obsolete_count].suffix < suffix) {
    ++obsolete_count;
  }
  DeleteRecords(family, key, old_records.first(obsolete_count));
  old_records = old_records.subspan(obsolete_count);
  if (!old_records.empty() && old_records.front().suffix == suffix) {
    const bool is_unchanged = kind == EntryKind::kPut && old_records.front().value == value_.view();
    old_records = old_records.subspan(1);
    if (is_unchanged) return;
  }
  AppendRecordEntry(kind, family, key, suffix);
  encoded_entries_.WriteLengthPrefixed(value_.view());
  SpillIfFull();
}

void MutationBuffer::SpillIfFull() {
  if (pager_ == nullptr || encoded_entries_.size() <= pager_->max_heap_bytes()) return;
  if (spill_file_ == nullptr) spill_file_ = pager_->NewFile();
  const absl::StatusOr<std::string_view> mapped = spill_file_->Append(encoded_entries_.view());
  spill_status_.Update(mapped.status());
  if (mapped.ok()) spilled_entries_.push_back(*mapped);
  spilled_bytes_ += encoded_entries_.size();
  encoded_entries_.Clear();
}

void MutationBuffer::DeleteRecords(ColumnFamily family, std::string_view key,
                                   RecordSpan old_records) {
  for (const StoredRecord& record : old_records) {
    AppendRecordEntry(EntryKind::kDelete, family, key, record.suffix);
  }
}

void MutationBuffer::AppendRecordEntry(EntryKind kind, ColumnFamily family, std::string_view key,
                                       RecordSuffix suffix) {
  encoded_entries_.WriteByte(std::to_underlying(kind));
  encoded_entries_.WriteVarint(key.size() + GetSuffixSize(family));
  AppendRecordKey(family, key, suffix, encoded_entries_);
  encoded_entries_.WriteByte(std::to_underlying(family));
}

void MutationBuffer::AppendKeyEntry(EntryKind kind, std::string_view key, uint64_t operand) {
  encoded_entries_.WriteByte(std::to_underlying(kind));
  encoded_entries_.WriteLengthPrefixed(key);
  encoded_entries_.WriteVarint(operand);
}

absl::Status MutationBuffer::Replay(absl::FunctionRef<absl::Status(const Entry&)> visitor) const {
  ZIPPER_RETURN_IF_ERROR(spill_status_);
  for (const std::string_view entries : spilled_entries_) {
    ZIPPER_RETURN_IF_ERROR(ReplayEntries(entries, visitor));
    pager_->ReleasePages();
  }
  return ReplayEntries(encoded_entries_.view(), visitor);
}

void MutationBuffer::Clear() {
  spill_file_.reset();
  spilled_entries_.clear();
  spilled_bytes_ = 0;
  spill_status_ = absl::OkStatus();
  encoded_entries_.Clear();
  version_count_delta_ = 0;
  live_key_count_delta_ = 0;
}

}  // namespace zipper::storage
