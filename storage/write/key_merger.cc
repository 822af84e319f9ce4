#include "storage/write/key_merger.h"

#include <algorithm>

#include "model/assert.h"
#include "model/chain_diff.h"
#include "model/limits.h"
#include "model/surrogate_keys.h"
#include "storage/format/unconvertible_cell.h"
#include "storage/write/closing_range.h"

namespace zipper::storage {

KeyMerger::KeyMerger(const MergeSpec& spec, const TableSnapshot& base, uint64_t commit_number)
    : spec_(spec),
      base_(base),
      commit_number_(commit_number),
      rules_(base.MakeFoldRules(spec.active_loads)),
      has_erased_keys_(spec.erasure_markers != nullptr && !spec.erasure_markers->empty()) {
  if (spec.plan != nullptr) {
    statement_builder_.emplace(*spec.plan, *spec.origins, rules_);
  }
}

absl::Status KeyMerger::MergeKey(std::string_view key,
                                 std::span<const ExternalSorter::Record> records,
                                 HistoryReader& reader) {
  const bool is_toggled =
      spec_.earliest_toggled_time != Time::Open() &&
      std::ranges::any_of(records, &std::string_view::empty, &ExternalSorter::Record::value);
  Time from = is_toggled ? spec_.earliest_toggled_time : Time::Open();
  if (statement_builder_) {
    statement_builder_->DecodeRows(key, records);
    from = std::min(from, statement_builder_->earliest_time());
  }
  ZIPPER_RETURN_IF_ERROR(ReadHistory(key, from, is_toggled, reader));
  if (has_erased_keys_) ZIPPER_RETURN_IF_ERROR(ApplyErasure(key, is_toggled));
  if (statement_builder_ && !statement_builder_->BuildStatements(key, arena_, errors_)) {
    return absl::OkStatus();
  }
  if (!statement_builder_) {
    FoldHistory(rules_, key, stored_.history, {}, from, arena_, folded_, result_.counts);
  } else if (spec_.plan->spec.correct) {
    FoldCorrections(key, from, is_toggled);
  } else {
    FoldStatements(key, from, is_toggled);
  }
  if (is_toggled && base_.state.conversions_size() > 0) {
    const absl::Status status = CheckActiveRowsAreConverted(rules_, folded_.history);
    if (!status.ok()) return AddErrorContext("key " + base_.layout->FormatKey(key), status);
  }
  ZIPPER_RETURN_IF_ERROR(CheckFoldResult(key));
  // After a row error, the mutations are discarded.
  if (!errors_.empty() ||
      (folded_.materialized_loads.empty() && !is_toggled && !folded_.has_affected_row_time)) {
    return absl::OkStatus();
  }

  result_.withdrawn_count +=
      InheritSurrogateKeys(rules_.row_rules, stored_.history, commit_number_, folded_.history);
  if (!statement_builder_) {
    CountChainChanges();
  } else if (base_.state.loads() == 0) {
    AssignImportedSurrogateKeys(key);
  }
  mutations_.RewriteHistory(key, stored_, folded_.history);
  for (const LoadNumber load : folded_.materialized_loads) mutations_.AddTouchedKey(key, load);
  return absl::OkStatus();
}

absl::Status KeyMerger::ReadHistory(std::string_view key, Time from, bool is_toggled,
                                    HistoryReader& reader) {
  arena_.Reset();
  if (!statement_builder_) return reader.Read(key, from, arena_, stored_);
  if (spec_.earliest_toggled_time == Time::Open()) {
    statement_builder_->DescribeDemand(demand_);
    return reader.ReadForLoad(key, demand_, arena_, stored_);
  }
  // Only the full history shows whether an undo leaves the chain empty, and which events move.
  const bool needs_full_history =
      spec_.plan->has_events ||
      (is_toggled && std::ranges::any_of(statement_builder_->rows(), [](const StagedRow& row) {
         return row.creation_time.has_value();
       }));
  return reader.Read(key, needs_full_history ? Time::Beginning() : from, arena_, stored_);
}

// Drops the rows of `key` that its erasure excludes, if it has one.
absl::Status KeyMerger::ApplyErasure(std::string_view key, bool is_toggled) {
  if (statement_builder_->rows().empty()) return absl::OkStatus();
  // Every version of an erased key starts after its cutoff, so most keys need no hash.
  const std::vector<Version>& versions = stored_.history.versions;
  if (!is_toggled && !versions.empty() &&
      statement_builder_->AreRowsAtOrAfter(versions.front().start)) {
    return absl::OkStatus();
  }
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<ErasureCutoff> cutoff, FindErasureCutoff(key));
  if (!cutoff) return absl::OkStatus();
  result_.dropped_row_count += statement_builder_->DropErasedRows(*cutoff);
  if (!statement_builder_->rows().empty() && !stored_.has_any_version &&
      !spec_.plan->spec.correct) {
    ++result_.readded_key_count;
  }
  return absl::OkStatus();
}

// Returns nullopt unless `key` has an erasure that is not lifted.
absl::StatusOr<std::optional<ErasureCutoff>> KeyMerger::FindErasureCutoff(
    std::string_view key) const {
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<StoredErasureMarker> marker,
                          spec_.erasure_markers->Find(key));
  if (!marker || marker->lifted()) return std::nullopt;
  if (marker->permanent()) return ErasureCutoff{Time::Open(), INT64_MAX};
  const ErasureCutoff cutoff{base_.layout->calendar.ToTime({marker->cutoff_micros(), true}),
                             marker->cutoff_micros()};
  if (!marker->cutoff_is_inferred()) return cutoff;
  // Release 0.1.0 admitted every row after an erase. If it loaded the key again with such early
  // rows, dropping their like now would close a live key.
  Arena arena;
  StoredHistory stored;
  ZIPPER_RETURN_IF_ERROR(
      HistoryReader(base_, AccessPattern::kRandom).Read(key, Time::Beginning(), arena, stored));
  const std::vector<Statement>& statements = stored.history.statements;
  if (!statements.empty() && statements.front().time <= cutoff.time) return std::nullopt;
  return cutoff;
}

// Folds the load's statements into `folded_`, and counts them.
void KeyMerger::FoldStatements(std::string_view key, Time from, bool is_toggled) {
  const LoadPlan& plan = *spec_.plan;
  const std::optional<Time> creation_time =
      statement_builder_->GetCreationTime(rules_.pruned_before);
  const bool may_close = plan.has_ends && !plan.spec.allow_close;
  const std::span<const Version> chain = creation_time || may_close
                                             ? GetChainWithoutLoad(key, from, is_toggled)
                                             : std::span<const Version>();
  const bool is_backdated =
      creation_time && (is_toggled ? chain.empty() : !stored_.has_any_version);
  if (is_backdated) {
    statement_builder_->BackdateFirstRow(*creation_time);
    from = std::min(from, *creation_time);
    result_.earliest_creation_time = std::min(result_.earliest_creation_time, *creation_time);
  }

  const std::span<const IncomingStatement> incoming = statement_builder_->statements();
  if (statement_builder_->is_in_snapshot_scope()) {
    rules_.incoming_snapshot = {plan.date, spec_.active_loads.last_load};
  }
  ChangeCounts& counts = result_.counts;
  const ChangeCounts counts_before = counts;
  FoldHistory(rules_, key, stored_.history, incoming, from, arena_, folded_, counts);
  rules_.incoming_snapshot.reset();
  // The fold counts the first row as unchanged, since it equals its own copy at the creation time.
  // It is the row that inserts the key.
  if (is_backdated && counts.inserted == counts_before.inserted &&
      counts.unchanged > counts_before.unchanged) {
    --counts.unchanged;
    ++counts.inserted;
  }
  if (may_close && counts.CountChanges() > counts_before.CountChanges()) {
    CheckOpenVersionIsNotClosed(plan, key, *statement_builder_, chain, arena_, errors_);
  }
  if (plan.spec.snapshot && !incoming.empty()) CountClosedKey();
}

// Folds the load's corrections into `folded_`. Counts each as changed if a row in its span changes.
void KeyMerger::FoldCorrections(std::string_view key, Time from, bool is_toggled) {
  const std::span<const Version> chain = GetChainWithoutLoad(key, from, is_toggled);
  std::span<const Correction> incoming = statement_builder_->corrections();
  std::vector<Correction>& corrections = stored_.history.corrections;
  corrections.insert(corrections.end(), incoming.begin(), incoming.end());
  std::ranges::sort(corrections, {}, &Correction::position);
  ChangeCounts& counts = result_.counts;
  FoldHistory(rules_, key, stored_.history, {}, from, arena_, folded_, counts);
  if (incoming.empty()) return;
  folded_.materialized_loads.push_back(spec_.active_loads.last_load);
  counts.unchanged += statement_builder_->rows().size();
  DiffChains(
      chain, folded_.history.versions,
      [&](const ChainChange& change) {
        if (change.kind == ChangeKind::kRenumbered) return;
        for (; !incoming.empty() && incoming.front().start < change.end;
             incoming = incoming.subspan(1)) {
          if (incoming.front().end <= change.start) continue;
          --counts.unchanged;
          ++counts.changed;
        }
      },
      &arena_);
}

// Returns the versions that were read, as they are after the commit's undos but before its load.
std::span<const Version> KeyMerger::GetChainWithoutLoad(std::string_view key, Time from,
                                                        bool is_toggled) {
  if (!is_toggled) return stored_.history.versions;
  ChangeCounts unused_counts;
  FoldHistory(rules_, key, stored_.history, {}, from, arena_, folded_, unused_counts);
  chain_without_load_.swap(folded_.history.versions);
  return chain_without_load_;
}

absl::Status KeyMerger::CheckFoldResult(std::string_view key) {
  if (folded_.conflict) return RejectFixedColumnChange(key, *folded_.conflict);
  if (folded_.moves_event_across_cutoff) {
    return MakeError(Reason::kPruned, "key ", base_.layout->FormatKey(key),
                     " has a change-feed event whose start would move across ",
                     base_.layout->calendar.Format(rules_.pruned_before),
                     ", the table's prune cutoff; if there is an archive, unarchive first");
  }
  if (folded_.has_oversized_row) {
    return MakeError(Reason::kTooLarge, "key ", base_.layout->FormatKey(key),
                     " would have a row that is larger than ", kMaxRowBytes,
                     " bytes after its patches and corrections");
  }
  return absl::OkStatus();
}

absl::Status KeyMerger::RejectFixedColumnChange(std::string_view key,
                                                const FixedColumnConflict& conflict) {
  absl::Status error = MakeError(
      Reason::kFixedColumnChanged, "key ", base_.layout->FormatKey(key),
      " has a different value in fixed column ", rules_.row_rules.slots()[conflict.slot].name,
      "; to correct it, undo or replace the load that set the wrong value");
  if (!statement_builder_ || !conflict.tag) return error;
  errors_.Add(statement_builder_->rows()[*conflict.tag].location, std::move(error));
  return absl::OkStatus();
}

// A row that starts no version continues the previous one, so its surrogate key is withdrawn.
void KeyMerger::AssignImportedSurrogateKeys(std::string_view key) {
  History& history = folded_.history;
  for (const StagedRow& row : statement_builder_->ranges().skipped_rows()) {
    if (row.surrogate_key == SurrogateKey{}) return;
    mutations_.AddImportedSurrogateKey(key, row.surrogate_key);
    history.withdrawn.push_back(
        {row.time.value_or(spec_.plan->date), row.surrogate_key, commit_number_, row.row});
    ++result_.withdrawn_count;
  }
  for (const IncomingStatement& incoming : statement_builder_->statements()) {
    const Statement& statement = incoming.statement;
    if (statement.kind != Statement::Kind::kRow ||
        incoming.role == IncomingStatement::Role::kUncounted) {
      continue;
    }
    const SurrogateKey surrogate_key = statement_builder_->rows()[incoming.tag].surrogate_key;
    if (surrogate_key == SurrogateKey{}) return;
    mutations_.AddImportedSurrogateKey(key, surrogate_key);
    const auto version =
        std::ranges::upper_bound(history.versions, statement.time, {}, &Version::end);
    ZIPPER_ASSERT(incoming.role == IncomingStatement::Role::kSuperseded ||
                  version != history.versions.end());
    if (incoming.role != IncomingStatement::Role::kSuperseded &&
        version->surrogate_key == SurrogateKey{}) {
      version->surrogate_key = surrogate_key;
    } else {
      history.withdrawn.push_back({statement.time, surrogate_key, commit_number_, statement.row});
      ++result_.withdrawn_count;
    }
  }
  SortWithdrawn(history);
}

void KeyMerger::CountClosedKey() {
  const Time time = spec_.plan->date;
  if (stored_.history.FindVersionAt(time) == nullptr) return;
  ++result_.live_key_count;
  if (folded_.history.FindVersionAt(time) == nullptr) ++result_.closed_key_count;
}

void KeyMerger::CountChainChanges() {
  DiffChains(
      stored_.history.versions, folded_.history.versions,
      [&](const ChainChange& change) {
        result_.counts.inserted += static_cast<int>(change.kind == ChangeKind::kInserted);
        result_.counts.changed += static_cast<int>(change.kind == ChangeKind::kChanged);
        result_.counts.deleted += static_cast<int>(change.kind == ChangeKind::kDeleted);
      },
      &arena_);
}

}  // namespace zipper::storage
