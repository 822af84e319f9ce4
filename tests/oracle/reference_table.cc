#include "tests/oracle/reference_table.h"

#include <algorithm>
#include <ranges>

#include "tests/oracle/reference_events.h"

namespace zipper::oracle {
namespace {

constexpr int kMaxReclaimCandidates = 8;

void AppendChangedIntervals(int key, const Chain& before, const Chain& after,
                            std::vector<ChangedInterval>& intervals) {
  std::set<Tick> boundaries;
  for (const Chain* chain : {&before, &after}) {
    for (const Version& version : *chain) boundaries.insert({version.start, version.end});
  }
  std::optional<Tick> start;
  for (const Tick end : boundaries) {
    if (start) {
      const std::optional<Version> old_version = FindVersionAt(before, *start);
      const std::optional<Version> new_version = FindVersionAt(after, *start);
      const bool is_unchanged = old_version && new_version
                                    ? old_version->row == new_version->row &&
                                          old_version->surrogate_key == new_version->surrogate_key
                                    : !old_version && !new_version;
      if (!is_unchanged) intervals.push_back({key, *start, end, old_version, new_version});
    }
    start = end;
  }
}

}  // namespace

ReferenceTable::ReferenceTable(const TableConfig& config)
    : config_(config), id_type_(config.id_type), histories_(config.key_count()) {
  for (int key = 0; key < config.key_count(); ++key) keys_.push_back(key);
  for (const ColumnConfig column : config.columns) AddColumn(column, 0);
  RecordCommit(CommitKind::kCreate);
}

WriteOutcome ReferenceTable::Apply(const Action& action) {
  ReferenceTable updated_table = *this;
  WriteOutcome outcome;
  std::visit([&](const auto& step) { updated_table.ApplyStep(step, outcome); }, action);
  if (outcome.rejection_reasons.empty() && !outcome.receipt.dry_run && !outcome.receipt.repeated) {
    *this = std::move(updated_table);
  }
  return outcome;
}

Tick ReferenceTable::pruned_before() const {
  Tick before = 0;
  for (const PruneStep& prune : prunes_) before = std::max(before, prune.before);
  return before;
}

// Nothing before a prune's cutoff can change, so hiding a version is equivalent to removing it.
bool ReferenceTable::IsPruned(const Version& version, bool permanently) const {
  const bool covers_month_end = std::ranges::any_of(kMonthEndDays, [&](int day) {
    return version.start <= EndOfDay(day) && StartOfDay(day) < version.end;
  });
  return std::ranges::any_of(prunes_, [&](const PruneStep& prune) {
    return version.end < prune.before && !(prune.keep_month_ends && covers_month_end) &&
           !(permanently && prune.archive);
  });
}

Chain ReferenceTable::GetRetainedChain(int key) const {
  Chain chain = histories_.at(key).chain;
  std::erase_if(chain, [&](const Version& version) { return IsPruned(version); });
  return chain;
}

uint64_t ReferenceTable::CountRetainedVersions() const {
  uint64_t version_count = 0;
  for (int key = 0; key < config_.key_count(); ++key) version_count += GetRetainedChain(key).size();
  return version_count;
}

void ReferenceTable::ApplyStep(const RepairStep& step, WriteOutcome& outcome) {
  outcome.receipt.dry_run = step.dry_run;
  SetLoadsActive(step.loads, !step.undo, outcome);
  for (const ChangedInterval& interval : FoldAllKeys(outcome).intervals) {
    if (!interval.before) {
      ++outcome.receipt.inserted;
    } else if (!interval.after) {
      ++outcome.receipt.deleted;
    } else if (interval.before->row != interval.after->row) {
      ++outcome.receipt.changed;
    }
  }
  if (!outcome.receipt.undone.empty() || !outcome.receipt.redone.empty()) {
    RecordCommit(step.undo ? CommitKind::kUndo : CommitKind::kRedo, outcome.receipt);
  }
}

void ReferenceTable::ApplyStep(NewNameStep step, WriteOutcome& outcome) {
  outcome.receipt.dry_run = step.dry_run;
  if (step.kind != NewNameStep::Kind::kContinueOnOriginal) {
    name_ = GetNewName();
    RecordCommit(step.kind == NewNameStep::Kind::kRename ? CommitKind::kRename
                                                         : CommitKind::kClone);
  }
  ++name_count_;
}

void ReferenceTable::ApplyStep(const PruneStep& step, WriteOutcome& outcome) {
  // A prune without an archive discards the earlier archives.
  const bool discards_archives = !step.archive && std::ranges::any_of(prunes_, &PruneStep::archive);
  for (PruneStep& prune : prunes_) prune.archive = prune.archive && step.archive;
  const bool drops_month_ends =
      !prunes_.empty() && prunes_.back().keep_month_ends && !step.keep_month_ends;
  if (step.before < pruned_before() || (step.before == pruned_before() && !drops_month_ends)) {
    if (discards_archives) RecordCommit(CommitKind::kPrune);
    return;
  }
  const uint64_t version_count_before = CountRetainedVersions();
  prunes_.push_back(step);
  outcome.version_count = version_count_before - CountRetainedVersions();
  RecordCommit(CommitKind::kPrune);
}

void ReferenceTable::ApplyStep(UnarchiveStep /*step*/, WriteOutcome& outcome) {
  const uint64_t version_count_before = CountRetainedVersions();
  if (prunes_.empty() || !prunes_.back().archive) outcome.rejection_reasons.insert(Reason::kPruned);
  while (!prunes_.empty() && prunes_.back().archive) {
    prunes_.pop_back();
    RecordCommit(CommitKind::kUnarchive);
  }
  for (int key = 0; key < config_.key_count(); ++key) {
    if (HasFixedColumnConflict(key)) outcome.rejection_reasons.insert(Reason::kFixedColumnChanged);
  }
  outcome.version_count = CountRetainedVersions() - version_count_before;
}

std::vector<Statement> ReferenceTable::GetActiveStatements(int key) const {
  return RemoveSupersededStatements(OrderEvents(GetSentStatements(key), config_));
}

std::vector<Correction> ReferenceTable::GetActiveCorrections(int key) const {
  std::vector<Correction> corrections;
  for (const ReferenceLoad& load : loads_) {
    for (const Correction& correction : load.corrections) {
      if (!load.undone && correction.key == key) corrections.push_back(correction);
    }
  }
  return corrections;
}

bool ReferenceTable::IsIgnoredRowTime(const Statement& statement) const {
  if (!statement.snapshot_time) return false;
  for (int load_number = 1; load_number <= std::ssize(loads_); ++load_number) {
    const ReferenceLoad& load = loads_[load_number - 1];
    const std::optional<Statement> absence = GetAbsenceStatement(load, statement.key);
    if (!load.undone && absence && statement.time <= absence->time &&
        std::pair(absence->time, load_number) <
            std::pair(*statement.snapshot_time, statement.load)) {
      return true;
    }
  }
  return false;
}

KeyHistory ReferenceTable::FoldKey(int key) const {
  const Timeline timeline = ResolveConflicts(GetActiveStatements(key), columns_);
  return {timeline,
          CorrectChain(FoldTimeline(timeline, columns_), GetActiveCorrections(key), columns_)};
}

void ReferenceTable::UpdateEventStarts(int key, WriteOutcome& outcome) {
  const auto old_starts = std::exchange(histories_[key].event_starts, {});
  for (const Statement& statement : OrderEvents(GetSentStatements(key), config_)) {
    if (!statement.event) continue;
    histories_[key].event_starts[statement.event->id] = statement.time;
    const auto old_start = old_starts.find(statement.event->id);
    if (old_start == old_starts.end() || old_start->second == statement.time ||
        std::min(old_start->second, statement.time) >= pruned_before()) {
      continue;
    }
    outcome.rejection_reasons.insert(Reason::kPruned);
    outcome.is_unspecified |= old_start->second < pruned_before();
  }
}

std::vector<Statement> ReferenceTable::GetSentStatements(int key) const {
  std::vector<Statement> statements;
  for (const ReferenceLoad& load : loads_) {
    if (load.undone) continue;
    bool is_key_in_load = false;
    for (const Statement& statement : load.statements) {
      if (statement.key != key || IsIgnoredRowTime(statement)) continue;
      statements.push_back(statement);
      is_key_in_load = true;
    }
    if (const std::optional<Statement> absence = GetAbsenceStatement(load, key);
        absence && !is_key_in_load) {
      statements.push_back(*absence);
    }
  }
  return statements;
}

std::optional<Statement> ReferenceTable::GetAbsenceStatement(const ReferenceLoad& load,
                                                             int key) const {
  const LoadStep& step = load.step;
  if (!step.snapshot || !step.date || (step.scope && step.scope != config_.GetSourceIndex(key))) {
    return std::nullopt;
  }
  return Statement{.key = key,
                   .time = config_.TruncateToGrain(step.date->tick),
                   .rank = MakeRank(*step.date, std::nullopt)};
}

void ReferenceTable::SetLoadsActive(const std::vector<int>& loads, bool active,
                                    WriteOutcome& outcome) {
  for (const int load_number : active ? std::set(loads.begin(), loads.end()) : AddCopies(loads)) {
    if (load_number < 1 || load_number > std::ssize(loads_)) {
      outcome.rejection_reasons.insert(Reason::kUnknownLoad);
      continue;
    }
    ReferenceLoad& load = loads_[load_number - 1];
    if (load.undone != active) continue;
    if (!load.times.empty() && *load.times.begin() < pruned_before()) {
      outcome.rejection_reasons.insert(Reason::kPruned);
    }
    for (const ReferenceLoad& other : loads_) {
      if (active && !other.undone && !other.step.load_id.empty() &&
          other.step.load_id == load.step.load_id) {
        outcome.rejection_reasons.insert(Reason::kLoadIdReused);
      }
    }
    load.undone = !active;
    (active ? outcome.receipt.redone : outcome.receipt.undone)
        .push_back(static_cast<LoadNumber>(load_number));
    if (!active && !load.step.checkpoint.empty() &&
        load.checkpoint_before.load < checkpoint_.load) {
      checkpoint_ = load.checkpoint_before;
    }
  }
}

CommitChanges ReferenceTable::FoldAllKeys(WriteOutcome& outcome) {
  CommitChanges changes{.active_loads_before = committed_active_loads_,
                        .commit = commit_count() + 1};
  for (int load = 1; load <= std::ssize(loads_); ++load) {
    if (!loads_[load - 1].undone) changes.active_loads_after.insert(load);
  }
  committed_active_loads_ = changes.active_loads_after;
  if (!outcome.receipt.redone.empty() && HasUnconvertibleCell(committed_active_loads_)) {
    outcome.rejection_reasons.insert(Reason::kNotConvertible);
  }
  const bool may_affect_pruned_time = MayAffectPrunedRowTimes(changes.active_loads_before);
  for (const int key : keys_) {
    UpdateEventStarts(key, outcome);
    KeyHistory& history = histories_[key];
    KeyHistory folded = FoldKey(key);
    const auto get_pruned_rows = [&](Timeline timeline) {
      std::erase_if(timeline, [&](const auto& entry) { return entry.first >= pruned_before(); });
      return timeline;
    };
    if (may_affect_pruned_time &&
        get_pruned_rows(history.timeline) != get_pruned_rows(folded.timeline)) {
      outcome.rejection_reasons.insert(Reason::kPruned);
    }
    history.timeline = std::move(folded.timeline);
    Chain& chain = folded.chain;
    AssignSurrogateKeys(key, chain, outcome.receipt);
    AppendChangedIntervals(key, history.chain, chain, changes.intervals);
    history.chain = chain;
    if (HasFixedColumnConflict(key)) {
      outcome.rejection_reasons.insert(Reason::kFixedColumnChanged);
    }
  }
  outcome.is_unspecified |=
      may_affect_pruned_time && !outcome.rejection_reasons.contains(Reason::kPruned);
  for (const auto* load_numbers : {&outcome.receipt.undone, &outcome.receipt.redone}) {
    for (const LoadNumber load_number : *load_numbers) {
      loads_[Number(load_number) - 1].last_changes = changes;
    }
  }
  return changes;
}

void ReferenceTable::AssignSurrogateKeys(int key, Chain& chain, Receipt& receipt) {
  Chain unclaimed = histories_[key].chain;
  Chain& withdrawn = histories_[key].withdrawn;
  for (Version& version : chain) {
    const auto has_equal_tracked_cells = [&](const Version& other_version) {
      return GetTrackedCells(other_version.row, columns_) == GetTrackedCells(version.row, columns_);
    };
    const auto overlapping = std::ranges::find_if(unclaimed, [&](const Version& other_version) {
      return has_equal_tracked_cells(other_version) &&
             other_version.Overlaps(version.start, version.end);
    });
    const auto is_candidate = [&](const Version& candidate) {
      return !receipt.undone.empty() || !receipt.redone.empty() ||
             std::ranges::count_if(withdrawn, [&](const Version& other_version) {
               return other_version.start == candidate.start &&
                      other_version.surrogate_key > candidate.surrogate_key;
             }) < kMaxReclaimCandidates;
    };
    const auto restorable =
        std::find_if(withdrawn.rbegin(), withdrawn.rend(), [&](const auto& other_version) {
          return has_equal_tracked_cells(other_version) && other_version.start == version.start &&
                 is_candidate(other_version);
        });
    if (overlapping != unclaimed.end()) {
      version.surrogate_key = overlapping->surrogate_key;
      unclaimed.erase(overlapping);
    } else if (restorable != withdrawn.rend()) {
      version.surrogate_key = restorable->surrogate_key;
      withdrawn.erase(std::next(restorable).base());
    } else if (const auto imported = imported_surrogate_keys_.extract({key, version.start})) {
      version.surrogate_key = imported.mapped();
    } else {
      version.surrogate_key = next_surrogate_key_++;
    }
  }
  // If an imported row only continues a version, its surrogate key is withdrawn.
  for (const auto& [key_and_start, surrogate_key] : imported_surrogate_keys_) {
    if (key_and_start.first != key) continue;
    const auto row = FindRowAt(histories_[key].timeline, key_and_start.second);
    unclaimed.push_back({.start = key_and_start.second,
                         .row = row.value_or(Row{}),
                         .surrogate_key = surrogate_key});
  }
  receipt.withdrawn += unclaimed.size();
  withdrawn.insert(withdrawn.end(), unclaimed.begin(), unclaimed.end());
}

bool ReferenceTable::HasFixedColumnConflict(int key) const {
  std::vector<Row> rows;

  std::vector<Statement> statements = GetActiveStatements(key);
  statements.insert(statements.end(), incoming_statements_.begin(), incoming_statements_.end());
  // A prune keeps the values of a key only if it is present at the cutoff.
  const Tick from = FindRowAt(histories_[key].timeline, pruned_before() - 1) ? 0 : pruned_before();
  for (const Statement& statement : statements) {
    if (statement.key == key && statement.row && statement.time >= from)
      rows.push_back(*statement.row);
  }
  for (size_t column_index = 0; column_index < columns_.size(); ++column_index) {
    if (columns_[column_index].config.policy != Policy::kFixed ||
        columns_[column_index].dropped_at_load != 0) {
      continue;
    }
    std::set<int> cells;
    for (const Row& row : rows) cells.insert(row.at(column_index));
    cells.erase(kUnsent);
    if (cells.size() > 1) return true;
    for (const Correction& correction : GetActiveCorrections(key)) {
      if (correction.row.at(column_index) != kUnsent) return true;
    }
  }
  return false;
}

}  // namespace zipper::oracle
