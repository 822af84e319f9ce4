#include "model/history_replayer.h"

#include <algorithm>
#include <utility>

#include "model/limits.h"
#include "model/row_editor.h"

namespace zipper {
namespace {

// Compares pointers first, because the two contents are usually the same view.
bool IsSameContent(const Content& a, const Content& b) {
  if (!a || !b) return a.has_value() == b.has_value();
  return a->size() == b->size() && (a->data() == b->data() || *a == *b);
}

// An alias is replayed directly before the statement of its load.
Position GetReplayPosition(const Statement& statement) {
  return {statement.time, ResolveLoadAlias(statement.load)};
}

}  // namespace

HistoryReplayer::HistoryReplayer(const FoldContext& context, std::string_view key,
                                 const History& stored, Time from, Arena& arena, FoldResult& result,
                                 ChangeCounts& counts)
    : context_(context),
      key_(key),
      stored_(stored),
      from_(std::max(from, context.pruned_before)),
      arena_(arena),
      result_(result),
      counts_(counts),
      resume_after_(std::max(Position{from_}, stored.omitted_before)),
      snapshot_cursor_(resume_after_),
      resolver_(context.row_rules, arena),
      fixed_columns_(context.row_rules) {
  result_.history.Clear();
  result_.history.arena = &arena;
  result_.winning_indexes.clear();
  result_.conflict.reset();
  result_.has_oversized_row = false;
  for (const Version& version : stored_.versions) {
    if (version.end >= context_.pruned_before) break;
    result_.history.versions.push_back(version);
    result_.history.versions.back().statement_index = Version::kNoStatement;
  }
}

void HistoryReplayer::Replay(std::span<const IncomingStatement> incoming) {
  std::span<const Statement> stored = stored_.statements;
  for (const IncomingStatement& next : incoming) {
    while (!stored.empty() && stored.front().position() < next.statement.position()) {
      ReplayStored(stored.front(), stored.front().rank);
      stored = stored.subspan(1);
    }
    ReplayIncoming(next, next.statement.rank);
  }
  for (const Statement& statement : stored) ReplayStored(statement, statement.rank);
  Finish();
}

void HistoryReplayer::Replay(std::span<const ReplayStep> steps) {
  for (const ReplayStep& step : steps) {
    const Statement& statement = step.entry.statement;
    switch (step.action) {
      case ReplayStep::Action::kRemove:
        ReplayRemoved(statement);
        break;
      case ReplayStep::Action::kKeep:
        ReplayStored(statement, step.sort_key);
        break;
      case ReplayStep::Action::kInsert:
        ReplayInserted(statement, step.sort_key);
        break;
      case ReplayStep::Action::kApply:
        ReplayIncoming(step.entry, step.sort_key);
        break;
    }
  }
  Finish();
}

void HistoryReplayer::Finish() {
  MaterializeSnapshots({Time::Open()});
  AdvanceTo(Time::Open());
}

void HistoryReplayer::ReplayStored(const Statement& statement, std::string_view sort_key) {
  MaterializeSnapshots(GetReplayPosition(statement));
  if (!statement.has_load_alias()) old_implicit_ = GetImplicitValue(statement);
  AppendStatement(AdvanceAndInherit(statement), sort_key, std::nullopt);
}

void HistoryReplayer::ReplayRemoved(const Statement& statement) {
  if (statement.has_load_alias()) return;
  MaterializeSnapshots(statement.position());
  old_implicit_ = GetImplicitValue(statement);
  snapshot_cursor_ = std::max(snapshot_cursor_, statement.position());
}

void HistoryReplayer::ReplayInserted(const Statement& statement, std::string_view sort_key) {
  MaterializeSnapshots(GetReplayPosition(statement));
  MaterializeSnapshotsAtSameTime(GetReplayPosition(statement));
  AppendStatement(AdvanceAndInherit(statement), sort_key, std::nullopt);
}

void HistoryReplayer::ReplayIncoming(const IncomingStatement& incoming, std::string_view sort_key) {
  using Role = IncomingStatement::Role;
  const Position position = GetReplayPosition(incoming.statement);
  MaterializeSnapshots(position);
  Statement statement = AdvanceAndInherit(incoming.statement);
  if ((incoming.role == Role::kSnapshotRow || incoming.role == Role::kSnapshotAbsence) &&
      CanStayImplicit(GetImplicitValue(statement))) {
    CountStatement(statement, incoming.role, /*wins=*/false, resolver_.content());
    return;
  }
  MaterializeSnapshotsAtSameTime(position);
  const Content content_before = resolver_.content();
  bool wins = false;
  if (incoming.role == Role::kSuperseded) {
    wins = ApplyStatement(statement, sort_key);
    CheckFixedColumns(statement, incoming.tag);
  } else {
    result_.materialized_loads.push_back(position.load);
    const bool has_tag = incoming.role != Role::kDerived;
    wins =
        AppendStatement(statement, sort_key, has_tag ? std::optional(incoming.tag) : std::nullopt);
  }
  CountStatement(statement, incoming.role, wins, content_before);
}

// Compares `content_before` with the content in effect now, after `statement`.
void HistoryReplayer::CountStatement(const Statement& statement, IncomingStatement::Role role,
                                     bool wins, const Content& content_before) {
  using Role = IncomingStatement::Role;
  if (role == Role::kDerived) return;
  // A statement that backdates the next row leaves it to count as inserted.
  const bool counts_as_insert = std::exchange(counts_next_as_insert_, role == Role::kUncounted);
  if (role == Role::kUncounted || std::exchange(skips_next_count_, false)) return;
  const Content before = counts_as_insert && wins ? std::nullopt : content_before;
  if (IsSameContent(before, resolver_.content())) {
    if (statement.kind != Statement::Kind::kEnd && role != Role::kSnapshotAbsence &&
        role != Role::kAtRowTime) {
      ++counts_.unchanged;
    }
    return;
  }
  skips_next_count_ = role == Role::kAtRowTime;
  if (!resolver_.content()) {
    ++counts_.deleted;
  } else {
    ++(before ? counts_.changed : counts_.inserted);
  }
}

// Whether an implicit statement here would have `value`, and satisfy the invariants in fold.h.
bool HistoryReplayer::CanStayImplicit(const ImplicitValue& value) const {
  return IsSameContent(value.content, new_implicit_.content) &&
         IsSameContent(value.content, resolver_.content()) &&
         value.row_time == new_implicit_.row_time &&
         !(value.row_time && is_implicit_source_skipped_);
}

// Materializes the snapshots' statements before `limit`, for as long as they cannot stay implicit.
void HistoryReplayer::MaterializeSnapshots(Position limit) {
  while (const SnapshotLoad* snapshot = context_.snapshots.FindNext(key_, snapshot_cursor_)) {
    if (snapshot->position >= limit || CanStayImplicit(old_implicit_)) return;
    MaterializeSnapshot(*snapshot);
  }
}

// Materializes the snapshots' statements that precede `limit` and have its time.
void HistoryReplayer::MaterializeSnapshotsAtSameTime(Position limit) {
  snapshot_cursor_ = std::max(snapshot_cursor_, Position{limit.time});
  while (const SnapshotLoad* snapshot = context_.snapshots.FindNext(key_, snapshot_cursor_)) {
    if (snapshot->position >= limit) return;
    MaterializeSnapshot(*snapshot);
  }
}

void HistoryReplayer::MaterializeSnapshot(const SnapshotLoad& snapshot) {
  result_.materialized_loads.push_back(snapshot.position.load);
  AppendStatement(
      AdvanceAndInherit(MakeSnapshotStatement(
          snapshot.position, snapshot.rank, old_implicit_.content, old_implicit_.row_time, arena_)),
      snapshot.rank, std::nullopt);
}

// Whether the stored row of `statement` is up to date. `stored_` may lack the rows that it came
// from.
bool HistoryReplayer::IsFinal(const Statement& statement) const {
  return GetReplayPosition(statement) <= resume_after_;
}

bool HistoryReplayer::IsSkipped(const Statement& statement) const {
  return !context_.active_loads.Contains(ResolveLoadAlias(statement.load)) ||
         (statement.is_at_row_time() &&
          IsRowTimeIgnored(context_, key_, {GetSnapshotTime(statement), statement.load},
                           statement.time));
}

// Advances to the time of `statement`, and returns it with inherited cells in the columns that were
// dropped before its load.
Statement HistoryReplayer::AdvanceAndInherit(Statement statement) {
  arena_.RecordRead(statement.row);
  AdvanceTo(statement.time);
  const LoadNumber load = ResolveLoadAlias(statement.load);
  if (statement.kind == Statement::Kind::kRow && context_.row_rules.HasInheritedCells(load) &&
      !IsFinal(statement) && !IsSkipped(statement)) {
    statement.row = context_.row_rules.InheritCells(
        statement.row, load,
        content_after_last_load_.value_or(resolver_.previous_content().value_or("")), arena_);
  }
  return statement;
}

// Adds `statement` to the result. Returns whether it wins.
bool HistoryReplayer::AppendStatement(Statement statement, std::string_view sort_key,
                                      std::optional<uint32_t> tag) {
  const bool is_skipped = IsSkipped(statement);
  const bool wins = !is_skipped && ApplyStatement(statement, sort_key);
  snapshot_cursor_ = std::max(snapshot_cursor_, GetReplayPosition(statement));
  if (statement.has_load_alias()) {
    if (!is_skipped && tag) CheckFixedColumns(statement, tag);
    aliases_.push_back(statement);
    return wins;
  }
  if (!is_skipped) CheckFixedColumns(statement, tag);
  if (wins) winner_index_ = static_cast<uint32_t>(result_.history.statements.size());
  result_.history.statements.push_back(statement);
  new_implicit_ = GetImplicitValue(statement);
  is_implicit_source_skipped_ = is_skipped;
  content_after_last_load_ = resolver_.content();
  return wins;
}

// Returns whether `statement` wins. Updates its row and that of the winner so far, if they are
// patches; see Statement::row.
bool HistoryReplayer::ApplyStatement(Statement& statement, std::string_view sort_key) {
  const bool is_final = IsFinal(statement);
  const bool wins = resolver_.Add(statement, sort_key, is_final);
  if (is_final) return wins;
  const auto update_patch = [&](Statement& patch, bool is_winner) {
    if (!patch.is_patch()) return;
    patch.row = is_winner ? resolver_.content().value_or("")
                          : GetSentCells(context_.row_rules, patch, arena_);
  };
  if (winner_index_ != Version::kNoStatement) {
    update_patch(result_.history.statements[winner_index_], !wins);
    if (wins) winner_index_ = Version::kNoStatement;
  }
  update_patch(statement, wins && !statement.has_load_alias());
  return wins;
}

void HistoryReplayer::CheckFixedColumns(const Statement& statement, std::optional<uint32_t> tag) {
  if (context_.row_rules.has_fixed_columns() && !result_.conflict) {
    result_.conflict = fixed_columns_.Add(statement, tag);
  }
}

void HistoryReplayer::AdvanceTo(Time time) {
  if (time == current_time_) return;
  if (winner_index_ != Version::kNoStatement) ExtendChain(winner_index_);
  if (!aliases_.empty()) {
    std::ranges::sort(aliases_, {}, &Statement::load);
    std::vector<Statement>& statements = result_.history.statements;
    statements.insert(statements.end(), aliases_.begin(), aliases_.end());
    aliases_.clear();
  }
  current_time_ = time;
  winner_index_ = Version::kNoStatement;
  resolver_.Advance();
}

// Applies the statement at `index`, the winner for its time, to the chain.
void HistoryReplayer::ExtendChain(uint32_t index) {
  const Statement& statement = result_.history.statements[index];
  std::vector<Version>& chain = result_.history.versions;
  const bool is_first_winner = result_.winning_indexes.empty();
  result_.winning_indexes.push_back(index);
  result_.has_oversized_row |= statement.is_patch() && statement.row.size() > kMaxRowBytes;
  if (!chain.empty() && chain.back().is_open()) {
    Version& open_version = chain.back();
    if (statement.kind == Statement::Kind::kRow &&
        context_.row_rules.HaveSameTrackedValues(open_version.row, statement.row)) {
      open_version.row = statement.row;
      open_version.statement_index = index;
      return;
    }
    open_version.end = statement.time;
  }
  if (statement.kind != Statement::Kind::kRow) return;
  // The version may start before the first statement in `stored_`. If a pruned correction has split
  // it, the part that remains starts after the statement.
  Time start = statement.time;
  if (is_first_winner && start < from_) {
    const Time cutoff = context_.pruned_before;
    const Version* version = stored_.FindVersionAt(start < cutoff ? Time{cutoff.ticks - 1} : start);
    if (version != nullptr) start = version->start;
  }
  chain.push_back({.start = start,
                   .end = Time::Open(),
                   .row = statement.row,
                   .statement_index = start <= statement.time ? index : Version::kNoStatement});
}

}  // namespace zipper
