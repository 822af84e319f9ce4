#include "storage/engine/history_reader.h"

#include <algorithm>

#include "model/assert.h"
#include "model/row_time.h"
#include "storage/engine/resources.h"

namespace zipper::storage {

HistoryReader::HistoryReader(const TableSnapshot& snapshot, AccessPattern access_pattern,
                             const KeyRange& range)
    : snapshot_(snapshot),
      versions_(snapshot, access_pattern, range),
      journal_(snapshot, access_pattern, range) {}

absl::Status HistoryReader::PeekVersion(std::string_view key, Arena& arena) {
  has_version_ = versions_.IsAtKey(key);
  if (!has_version_) return versions_.status();
  version_record_ = {versions_.suffix(), arena.Copy(versions_.value())};
  arena.RecordRead(version_record_.value);
  if (DecodeVersion(version_record_.suffix.time(), version_record_.value, version_) &&
      (!version_.last_statement || UnpackAnnotation(*version_.last_statement))) {
    return absl::OkStatus();
  }
  return MakeCorruptRecordError("version");
}

void HistoryReader::AppendPeekedVersion(StoredHistory& stored) const {
  ZIPPER_ASSERT(has_version_);
  History& history = stored.history;
  stored.version_records.push_back(version_record_);
  history.versions.push_back(version_.version);
  if (version_.last_statement) {
    history.versions.back().statement_index = static_cast<uint32_t>(history.statements.size());
    history.statements.push_back(*version_.last_statement);
  }
}

absl::Status HistoryReader::ReadSuffix(std::string_view key, Time from, HistoryDemand* demand,
                                       Arena& arena, StoredHistory& stored) {
  arena.set_pager(&snapshot_.resources().pager());
  stored.history.Clear();
  stored.history.arena = &arena;
  stored.version_records.clear();
  stored.journal_records.clear();
  versions_.SeekForward(key);
  ZIPPER_RETURN_IF_ERROR(PeekVersion(key, arena));
  stored.has_any_version = has_version_;
  if (has_version_ && version_.has_no_later_journal_entry && version_.last_statement &&
      version_.last_statement->time < from &&
      CanOmitEarlierStatements(*version_.last_statement, from) &&
      (demand == nullptr || demand->NeedsOnlyWinner(*version_.last_statement))) {
    AppendPeekedVersion(stored);
    return absl::OkStatus();
  }
  // A key without versions is read completely, because its first row may specify an earlier start.
  if (demand != nullptr && !has_version_) demand->Reset(Time::Beginning());
  return ReadMerged(key, has_version_ ? from : Time::Beginning(), demand, arena, stored);
}

// Returns false if a fold starting at `from` depends on them through the annotation of `winner`.
bool HistoryReader::CanOmitEarlierStatements(const Statement& winner, Time from) const {
  return winner.annotation.empty() || (!IsRowTimeAffected(winner, from) &&
                                       HasAllFixedValues(snapshot_.layout->row_rules, winner));
}

// Moves the journal cursor forward to the first record at or after `target`.
void HistoryReader::SkipJournalTo(std::string_view key, RecordSuffix target) {
  constexpr int kMaxSteps = 4;
  for (int step = 0; journal_.IsAtKey(key) && journal_.suffix() < target; ++step) {
    if (step == kMaxSteps) return journal_.SeekToSuffix(key, target);
    journal_.Next();
  }
}

// If the journal cursor is at the time of the peeked version's statement, and `demand` needs no
// other statement of that time, moves the cursor past them.
// REQUIRES: the cursor is at the first record of its time.
void HistoryReader::SkipSupersededStatements(std::string_view key, const HistoryDemand& demand,
                                             History& history) {
  if (!has_version_ || !version_.last_statement) return;
  const Statement& winner = *version_.last_statement;
  const RecordSuffix first_suffix = journal_.suffix();
  if (first_suffix.time() != winner.time || first_suffix.id < kFirstStatementId ||
      !demand.NeedsOnlyWinner(winner) || !CanOmitEarlierStatements(winner, demand.from())) {
    return;
  }
  // Aliases come first, and are never the last statement of their time.
  SkipJournalTo(key, MakeRecordSuffix(Statement{winner.time, snapshot_.active_loads.last_load}));
  if (journal_.IsAtKey(key) && journal_.suffix() < MakeRecordSuffix(winner)) {
    if (journal_.suffix() != first_suffix) journal_.SeekToSuffix(key, first_suffix);
    return;
  }
  SkipJournalTo(key, MakeRecordSuffix(Statement{winner.time, LoadNumber{}}));
  history.omitted_before = std::max(history.omitted_before, winner.position());
}

// Appends the peeked version or the journal cursor's record to `stored`, and advances past it.
absl::Status HistoryReader::ReadRecord(std::string_view key, bool is_version, Arena& arena,
                                       StoredHistory& stored) {
  if (is_version) {
    AppendPeekedVersion(stored);
    versions_.Next();
    ZIPPER_RETURN_IF_ERROR(PeekVersion(key, arena));
    return arena.status();
  }
  const StoredRecord& record =
      stored.journal_records.emplace_back(journal_.suffix(), arena.Copy(journal_.value()));
  if (!DecodeJournalRecord(record.suffix, record.value, stored.history)) {
    return MakeCorruptRecordError("statement");
  }
  arena.RecordRead(record.value);
  journal_.Next();
  return arena.status();
}

absl::Status HistoryReader::ReadMerged(std::string_view key, Time from, HistoryDemand* demand,
                                       Arena& arena, StoredHistory& stored) {
  History& history = stored.history;
  const RowRules& rules = snapshot_.layout->row_rules;
  const Time initial_from = from;
  // The earliest start of a corrected version, or affected row time, that the fold has to rebuild.
  Time rebuild_from = Time::Open();
  Time base_time = Time::Open();  // Of the earliest active statement read so far.
  // The same for statements with all fixed values, against which the fold checks the others.
  Time fixed_values_time = rules.has_fixed_columns() ? Time::Open() : Time::Beginning();
  Time current_time = Time::Open();
  size_t later_withdrawn_count = 0;  // Of those after `current_time`.
  for (journal_.SeekForward(key);;) {
    const bool has_journal = journal_.IsAtKey(key);
    if (!has_version_ && !has_journal) break;
    RecordSuffix next_suffix = journal_.suffix();
    bool is_version = false;
    if (has_version_) {
      const RecordSuffix version_suffix = version_.last_statement
                                              ? MakeRecordSuffix(*version_.last_statement)
                                              : version_record_.suffix;
      is_version = !has_journal || version_suffix < next_suffix;
      if (is_version) next_suffix = version_suffix;
    }
    if (next_suffix.time() < current_time) {
      if (has_version_ && version_.version.is_corrected && version_.version.end > base_time) {
        rebuild_from = std::min(rebuild_from, version_.version.start);
      }
      if (base_time < std::min(from, rebuild_from) && fixed_values_time < from &&
          (demand == nullptr || demand->IsFinal())) {
        break;
      }
      current_time = next_suffix.time();
      later_withdrawn_count = history.withdrawn.size();
      if (demand != nullptr && has_journal && journal_.suffix().time() == current_time &&
          current_time < rebuild_from) {
        SkipSupersededStatements(key, *demand, history);
        continue;
      }
    }

    if (is_version && version_.version.is_corrected) {
      rebuild_from = std::min(rebuild_from, version_.version.start);
    }
    const size_t previous_statement_count = history.statements.size();
    ZIPPER_RETURN_IF_ERROR(ReadRecord(key, is_version, arena, stored));
    if (history.statements.size() == previous_statement_count) {
      if (demand != nullptr &&
          history.withdrawn.size() == later_withdrawn_count + kMaxReclaimCandidates) {
        SkipJournalTo(key, {EncodeTime(current_time), UINT64_MAX});
      }
      continue;
    }
    const Statement& statement = history.statements.back();
    if (demand == nullptr && statement.time >= from && IsLogEventRank(statement.rank)) {
      from = Time::Beginning();
    }
    if (IsRowTimeAffected(statement, initial_from)) {
      rebuild_from = std::min(rebuild_from, GetRowTime(statement).time);
    }
    // A row time may be ignored, unless a version shows its statement.
    if (!snapshot_.active_loads.Contains(ResolveLoadAlias(statement.load)) ||
        (statement.is_at_row_time() && !is_version)) {
      continue;
    }
    base_time = statement.time;
    if (statement.time < fixed_values_time && !statement.has_load_alias() &&
        HasAllFixedValues(rules, statement)) {
      fixed_values_time = statement.time;
    }
    if (demand != nullptr) {
      demand->Visit(statement);
      from = demand->from();
    }
  }
  std::ranges::reverse(history.statements);
  std::ranges::reverse(history.versions);
  std::ranges::reverse(history.withdrawn);
  std::ranges::reverse(history.corrections);
  for (Version& version : history.versions) {
    if (version.statement_index == Version::kNoStatement) continue;
    version.statement_index =
        static_cast<uint32_t>(history.statements.size()) - 1 - version.statement_index;
  }
  return journal_.status();
}

absl::StatusOr<std::string_view> HistoryReader::GetCurrentKey() const {
  if (!versions_.valid()) ZIPPER_RETURN_IF_ERROR(versions_.status());
  if (!journal_.valid()) {
    ZIPPER_RETURN_IF_ERROR(journal_.status());
    return versions_.valid() ? versions_.key() : std::string_view();
  }
  return versions_.valid() ? std::min(versions_.key(), journal_.key()) : journal_.key();
}

absl::StatusOr<std::string_view> HistoryReader::SeekToKey(std::string_view from) {
  versions_.SeekForward(from);
  journal_.SeekForward(from);
  return GetCurrentKey();
}

absl::StatusOr<std::string_view> HistoryReader::SeekPastKey(std::string_view key) {
  versions_.SkipKey(key);
  journal_.SkipKey(key);
  return GetCurrentKey();
}

absl::Status ForEachHistory(
    const TableSnapshot& snapshot,
    absl::FunctionRef<absl::Status(std::string_view key, StoredHistory&, Arena&)> visit,
    const KeyRange& range) {
  HistoryReader reader(snapshot, AccessPattern::kSequential, range);
  Arena arena;
  StoredHistory stored;
  ZIPPER_ASSIGN_OR_RETURN(std::string_view key, reader.SeekToKey(range.from));
  while (!key.empty() && !range.EndsAtOrBefore(key)) {
    ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
    arena.Reset();
    key = arena.Copy(key);
    ZIPPER_RETURN_IF_ERROR(reader.Read(key, Time::Beginning(), arena, stored));
    ZIPPER_RETURN_IF_ERROR(visit(key, stored, arena));
    ZIPPER_ASSIGN_OR_RETURN(key, reader.SeekPastKey(key));
  }
  return absl::OkStatus();
}

}  // namespace zipper::storage
