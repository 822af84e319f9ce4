// The members of ReferenceTable that apply a load.
#include <algorithm>
#include <ranges>
#include <tuple>

#include "tests/oracle/reference_events.h"
#include "tests/oracle/reference_table.h"
#include "tests/oracle/scenario_values.h"

namespace zipper::oracle {
namespace {

InputTime GetInputTime(const InputRow& input, const LoadStep& step) {
  return input.time.value_or(step.date.value_or(InputTime{}));
}

// Returns the rows of `step` in a form in which equivalent rows are equal.
std::vector<InputRow> NormalizeRows(const LoadStep& step) {
  std::vector<InputRow> rows = step.rows;
  for (InputRow& input : rows) {
    input.time = GetInputTime(input, step);
    input.updated.reset();
    if (step.has_end_times) input.end = input.end.value_or(kOpenEnd);
    if (!input.row)
      input = {.key = input.key, .time = input.time, .order = input.order, .source = input.source};
  }
  return rows;
}

bool HasSameContent(const LoadStep& a, const LoadStep& b) {
  return a.date == b.date && a.snapshot == b.snapshot && a.scope == b.scope &&
         a.correct == b.correct && std::ranges::is_permutation(NormalizeRows(a), NormalizeRows(b));
}

void CheckConflict(const Statement& a, std::optional<Tick> a_end, const Statement& b,
                   std::optional<Tick> b_end, WriteOutcome& outcome) {
  if (a.key != b.key) return;
  const bool is_unordered = a.rank == b.rank || a.rank == kUnranked || b.rank == kUnranked;
  if (a.time == b.time && is_unordered && (a.row != b.row || a_end != b_end)) {
    outcome.rejection_reasons.insert(Reason::kConflictingRows);
  }
  if (a.time < b.time && b.time < a_end) outcome.rejection_reasons.insert(Reason::kConflictingRows);
}

void CheckCorrection(const InputRow& input, const Columns& columns, WriteOutcome& outcome) {
  const Row& row = input.row.value();
  if (!input.end || std::ranges::count(row, kUnsent) == kMaxValueColumns) {
    outcome.rejection_reasons.insert(Reason::kBadRow);
  }
  for (const auto& [column, cell] : std::views::zip(columns, row)) {
    if (column.config.policy == Policy::kFixed && cell != kUnsent) {
      outcome.rejection_reasons.insert(Reason::kFixedColumnChanged);
    }
  }
}

// Applies `key_statements` after `active_statements`, and counts the effect of each in `receipt`.
void CountStatements(std::vector<Statement> active_statements,
                     const std::vector<Statement>& key_statements, bool is_key_in_load,
                     const Columns& columns, Receipt& receipt) {
  for (const Statement& statement : key_statements) {
    const auto old_row = FindRowAt(ResolveConflicts(active_statements, columns), statement.time);
    active_statements.push_back(statement);
    const auto new_row = FindRowAt(ResolveConflicts(active_statements, columns), statement.time);
    if (old_row == new_row) {
      receipt.unchanged += is_key_in_load && !statement.is_range_end ? 1 : 0;
    } else if (!old_row) {
      ++receipt.inserted;
    } else {
      ++(new_row ? receipt.changed : receipt.deleted);
    }
  }
}

uint64_t CountChanges(const Receipt& receipt) {
  return receipt.inserted + receipt.changed + receipt.deleted;
}

// Returns the boundaries and rows of `chain` in [start, end).
Chain ClipChain(Chain chain, Tick start, Tick end) {
  std::erase_if(chain, [&](const Version& version) { return !version.Overlaps(start, end); });
  for (Version& version : chain) {
    version = {std::max(version.start, start), std::min(version.end, end), version.row};
  }
  return chain;
}

}  // namespace

void ReferenceTable::ApplyStep(const LoadStep& step, WriteOutcome& outcome) {
  ReferenceLoad load{.step = NormalizeCells(step), .checkpoint_before = checkpoint_};
  const LoadStep admitted_step = DropErasedRows(load.step);
  LoadStep stated_step = admitted_step;
  const size_t zero_length_count = std::erase_if(stated_step.rows, [&](const InputRow& input) {
    return input.end == config_.TruncateToGrain(GetInputTime(input, step).tick);
  });
  if (step.correct && zero_length_count > 0) outcome.rejection_reasons.insert(Reason::kBadRow);
  const std::vector<Statement> statements = MakeStatements(stated_step, outcome);
  if (step.snapshot && step.date) load.times.insert(config_.TruncateToGrain(step.date->tick));
  // Dropped rows are validated too, and count in the load's time range.
  for (const InputRow& input : load.step.rows) {
    const Tick time = config_.TruncateToGrain(GetInputTime(input, step).tick);
    if (step.correct) CheckCorrection(input, columns_, outcome);
    if (step.snapshot) {
      load.first_row_time = std::min(load.first_row_time, time);
    } else {
      load.times.insert({time, input.end.value_or(time)});
    }
    if ((input.end && input.end < time) ||

        (step.snapshot && time > *load.times.begin())) {
      outcome.rejection_reasons.insert(Reason::kBadRow);
    }
  }
  outcome.is_unspecified = std::ranges::any_of(loads_, [&](const ReferenceLoad& other) {
    const bool has_same_id = !step.load_id.empty() && other.step.load_id == step.load_id;
    return other.is_converted && (has_same_id || HasSameContent(other.step, load.step));
  });
  if (IsRetry(load, outcome)) return;

  Receipt& receipt = outcome.receipt;
  const int load_number = static_cast<int>(loads_.size()) + 1;
  receipt = {.load = static_cast<LoadNumber>(load_number),
             .rows = step.rows.size(),
             .dry_run = step.dry_run};
  receipt.dropped = step.rows.size() - admitted_step.rows.size();
  receipt.readded = step.correct ? 0 : CountReaddedKeys(admitted_step);
  EraseScopeOfEmptyLoad(load, receipt);
  const std::vector<KeyHistory> histories_before = histories_;
  load.is_anonymous =
      step.load_id.empty() && (step.checkpoint.empty() || step.checkpoint == checkpoint_.value);
  const bool is_new_checkpoint = checkpoint_.load == 0;
  SetLoadsActive(FindReplacedLoads(load, outcome), false, outcome);
  if (const std::vector<int> copies = FindIdenticalLoads(load.step);
      load.is_anonymous && !copies.empty()) {
    receipt.copy_of = static_cast<LoadNumber>(copies.back());
  }
  if (!step.checkpoint.empty()) {
    if (step.stale_checkpoint) outcome.rejection_reasons.insert(Reason::kConcurrentChange);
    load.checkpoint_before = checkpoint_;
    if (load.is_scope_erased && is_new_checkpoint) {
      load.step.checkpoint.clear();
    } else {
      checkpoint_ = {step.checkpoint, load_number};
    }
  }

  if (!load.times.empty() && *load.times.begin() < pruned_before()) {
    outcome.rejection_reasons.insert(Reason::kPruned);
  }
  for (const InputRow& input : admitted_step.rows) {
    if (input.surrogate_key == 0) continue;
    if (load_number != 1) continue;
    imported_surrogate_keys_[{input.key, config_.TruncateToGrain(GetInputTime(input, step).tick)}] =
        input.surrogate_key;
    next_surrogate_key_ = std::max(next_surrogate_key_, input.surrogate_key + 1);
  }

  if (step.correct) {
    AddCorrections(stated_step, load);
  } else {
    incoming_statements_ = statements;
    for (const int key : keys_) {
      const uint64_t change_count = CountChanges(receipt);
      if (step.has_events()) {
        AddKeyEvents(key, load, receipt);
      } else {
        AddKeyStatements(key, admitted_step, load, receipt);
      }
      outcome.closes_key |=
          CountChanges(receipt) > change_count && EndsInsideOpenVersion(key, admitted_step);
    }
  }
  if (outcome.closes_key && !step.allow_close) outcome.rejection_reasons.insert(Reason::kClosesKey);
  std::vector<Chain> uncorrected_chains;
  uncorrected_chains.reserve(load.corrections.size());
  for (const Correction& correction : load.corrections) {
    uncorrected_chains.push_back(FoldKey(correction.key).chain);
  }
  if (load.is_scope_erased) load.step.load_id.clear();
  loads_.push_back(std::move(load));
  loads_.back().original_changes = loads_.back().last_changes = FoldAllKeys(outcome);
  for (const auto& [correction, old_chain] :
       std::views::zip(loads_.back().corrections, uncorrected_chains)) {
    const auto [key, start, end, row] = correction;
    ++(ClipChain(old_chain, start, end) == ClipChain(history(key).chain, start, end)
           ? receipt.unchanged
           : receipt.changed);
  }
  RecordCommit(CommitKind::kLoad, receipt);
  loads_.back().receipt = receipt;
  incoming_statements_.clear();
  imported_surrogate_keys_.clear();
  if (Number(receipt.copy_of) != 0 && receipt.undone.empty() && CountChanges(receipt) == 0 &&
      loads_.back().original_changes.intervals.empty()) {
    receipt = loads_[Number(receipt.copy_of) - 1].receipt;
    receipt.dropped = loads_.back().receipt.dropped;
    receipt.repeated = true;
    receipt.dry_run = step.dry_run;
    return;
  }
  if (load_number != 1 && std::ranges::any_of(step.rows, &InputRow::surrogate_key)) {
    outcome.rejection_reasons.insert(Reason::kBadRequest);
  }
  CheckMassDelete(step, histories_before, outcome);
}

LoadStep ReferenceTable::NormalizeCells(LoadStep step) const {
  for (InputRow& input : step.rows) {
    if (!input.row) continue;
    Row& row = *input.row;
    std::vector<int*> unused_cells;
    for (size_t column_index = 0; column_index < kMaxValueColumns; ++column_index) {
      int& cell = row.at(column_index);
      if (column_index >= columns_.size() || columns_[column_index].dropped_at_load != 0) {
        unused_cells.push_back(&(cell = 0));
      } else if (const ReferenceColumn& column = columns_[column_index];
                 !IsConvertible(column.original_type, column.config.type, cell)) {
        cell = 0;
      }
    }
    // A patch or a correction does not send a column that is added later either.
    const int unused_value = step.correct || IsPartial(row) ? kUnsent : 0;
    for (int* cell : unused_cells) *cell = unused_value;
  }
  return step;
}

// Returns the distinct statements of `step`, sorted by key, time and rank; or else all its events,
// in order of arrival.
std::vector<Statement> ReferenceTable::MakeStatements(const LoadStep& step,
                                                      WriteOutcome& outcome) const {
  std::vector<Statement> all_statements;
  std::vector<std::optional<Tick>> ends;
  for (const InputRow& input : step.rows) {
    const InputTime input_time = GetInputTime(input, step);
    all_statements.push_back({.key = input.key,
                              .time = config_.TruncateToGrain(input_time.tick),
                              .row = input.row,
                              .rank = MakeRank(input_time, input.order),
                              .load = static_cast<int>(loads_.size()) + 1});
    if (input.source) {
      all_statements.back().event = {
          *input.source, input_time.tick, {all_statements.back().load, ends.size()}, input.row};
    }
    ends.push_back(step.has_end_times ? std::optional(input.end.value_or(kOpenEnd)) : std::nullopt);
  }
  if (step.has_events()) return all_statements;
  for (size_t a = 0; a < ends.size(); ++a) {
    for (size_t b = 0; b < ends.size(); ++b) {
      CheckConflict(all_statements[a], ends[a], all_statements[b], ends[b], outcome);
    }
  }
  for (const InputRow& input : step.rows) {
    if (input.end) {
      all_statements.push_back({.key = input.key, .time = *input.end, .is_range_end = true});
    }
  }
  std::ranges::sort(all_statements, {}, [](const auto& statement) {
    return std::tie(statement.key, statement.time, statement.is_range_end, statement.rank);
  });

  std::vector<Statement> distinct;
  bool is_unordered = false;  // True if a statement for this key and time has no rank.
  for (const Statement& statement : all_statements) {
    const bool has_same_key_and_time = !distinct.empty() && distinct.back().key == statement.key &&
                                       distinct.back().time == statement.time;
    if (has_same_key_and_time && statement.is_range_end) continue;
    is_unordered = (has_same_key_and_time && is_unordered) || statement.rank == kUnranked;
    if (has_same_key_and_time && (is_unordered || distinct.back().rank == statement.rank)) {
      distinct.pop_back();
    }
    distinct.push_back(statement);
  }
  return distinct;
}

std::vector<int> ReferenceTable::FindIdenticalLoads(const LoadStep& step) const {
  std::vector<int> identical_loads;
  for (int load = 1; load <= std::ssize(loads_); ++load) {
    if (!loads_[load - 1].undone && HasSameContent(loads_[load - 1].step, step)) {
      identical_loads.push_back(load);
    }
  }
  return identical_loads;
}

std::set<int> ReferenceTable::AddCopies(const std::vector<int>& loads) const {
  std::set<int> all_loads(loads.begin(), loads.end());
  for (const int load : loads) {
    if (load < 1 || load > std::ssize(loads_) || loads_[load - 1].undone) continue;
    for (const int other : FindIdenticalLoads(loads_[load - 1].step)) {
      if (loads_[std::max(load, other) - 1].is_anonymous) all_loads.insert(other);
    }
  }
  return all_loads;
}

bool ReferenceTable::IsRetry(const ReferenceLoad& new_load, WriteOutcome& outcome) const {
  const LoadStep& step = new_load.step;
  if (step.load_id.empty()) return false;
  for (const ReferenceLoad& load : loads_) {
    if (load.step.load_id != step.load_id || load.undone || !HasSameContent(load.step, step)) {
      continue;
    }
    outcome.receipt = load.receipt;
    outcome.receipt.repeated = true;
    outcome.receipt.dry_run = step.dry_run;
    return true;
  }
  const std::vector<int> replaced = FindReplacedLoads(new_load, outcome);
  for (const ReferenceLoad& load : loads_) {
    if (load.step.load_id != step.load_id) continue;
    if (HasSameContent(load.step, step)) {
      outcome.rejection_reasons.insert(Reason::kLoadUndone);
    } else if (!load.undone && std::ranges::count(replaced, Number(load.receipt.load)) == 0) {
      outcome.rejection_reasons.insert(Reason::kLoadIdReused);
    }
  }
  return false;
}

std::vector<int> ReferenceTable::FindReplacedLoads(const ReferenceLoad& new_load,
                                                   WriteOutcome& outcome) const {
  const LoadStep& step = new_load.step;
  const auto get_date = [&](const ReferenceLoad& load) -> std::optional<Tick> {
    if (load.step.date) return config_.TruncateToGrain(load.step.date->tick);
    return load.times.size() == 1 ? std::optional(*load.times.begin()) : std::nullopt;
  };
  if (!step.replace || !step.replace_loads.empty()) return step.replace_loads;
  std::vector<int> loads_with_same_id;
  std::vector<int> loads_with_same_date;
  for (const ReferenceLoad& load : loads_) {
    if (load.undone) continue;
    const int load_number = static_cast<int>(Number(load.receipt.load));
    if (!step.load_id.empty() && load.step.load_id == step.load_id) {
      loads_with_same_id.push_back(load_number);
    }
    if (get_date(new_load) && get_date(load) == get_date(new_load) &&
        load.step.scope == step.scope && load.step.correct == step.correct) {
      loads_with_same_date.push_back(load_number);
    }
  }
  if (!loads_with_same_id.empty()) return loads_with_same_id;
  const bool are_all_copies =
      loads_with_same_date.empty() ||
      std::ranges::includes(AddCopies({loads_with_same_date.back()}), loads_with_same_date);
  if (!are_all_copies || (!get_date(new_load) && step.load_id.empty())) {
    outcome.rejection_reasons.insert(Reason::kAmbiguousReplace);
  }
  return loads_with_same_date;
}

// Counts each statement of `key` in `receipt`, and adds those that no other supersedes to `load`.
void ReferenceTable::AddKeyStatements(int key, const LoadStep& admitted_step, ReferenceLoad& load,
                                      Receipt& receipt) const {
  std::vector<Statement> key_statements = incoming_statements_;
  std::erase_if(key_statements, [&](const Statement& statement) { return statement.key != key; });
  const bool is_key_in_load = !key_statements.empty();
  if (const auto absence = GetAbsenceStatement(load, key); absence && !is_key_in_load) {
    key_statements.push_back(*absence);
  }

  if (!is_key_in_load) {
    CountStatements(GetActiveStatements(key), key_statements, is_key_in_load, columns_, receipt);
    return;
  }
  Statement first_statement = key_statements.front();
  if (load.step.snapshot && first_statement.time < *load.times.rbegin()) {
    first_statement.snapshot_time = *load.times.rbegin();
  }
  const bool is_backdated =
      std::ranges::all_of(FoldKey(key).chain,
                          [&](const Version& version) { return IsPruned(version); }) &&
      AddCreationStatement(admitted_step, first_statement, load);
  const Receipt receipt_before = receipt;
  if (first_statement.snapshot_time) {
    AddRowWithOwnTime(first_statement, load, receipt);
  } else {
    CountStatements(GetActiveStatements(key), key_statements, is_key_in_load, columns_, receipt);
    load.statements.append_range(RemoveSupersededStatements(key_statements));
  }
  // A backdated row inserts its key, even if it loses at its own time.
  if (is_backdated && receipt.inserted == receipt_before.inserted &&
      receipt.unchanged > receipt_before.unchanged) {
    --receipt.unchanged;
    ++receipt.inserted;
  }
}

// Adds a snapshot's row at its own time and at the snapshot's, and counts it once.
void ReferenceTable::AddRowWithOwnTime(const Statement& statement, ReferenceLoad& load,
                                       Receipt& receipt) const {
  Statement snapshot_statement = GetAbsenceStatement(load, statement.key).value();
  snapshot_statement.row = statement.row;
  snapshot_statement.load = statement.load;

  load.statements.insert(load.statements.end(), {statement, snapshot_statement});

  const std::vector<Statement> active_statements = GetActiveStatements(statement.key);
  Receipt own_time_receipt;
  CountStatements(active_statements, {statement}, /*is_key_in_load=*/true, columns_,
                  own_time_receipt);
  const bool changes_row = !IsIgnoredRowTime(statement) && CountChanges(own_time_receipt) > 0;
  CountStatements(active_statements, {changes_row ? statement : snapshot_statement},
                  /*is_key_in_load=*/true, columns_, receipt);
}

void ReferenceTable::AddCorrections(const LoadStep& stated_step, ReferenceLoad& load) const {
  std::set<Correction> corrections;
  for (const InputRow& input : stated_step.rows) {
    corrections.insert({input.key, config_.TruncateToGrain(GetInputTime(input, stated_step).tick),
                        input.end.value_or(kOpenEnd), input.row.value()});
  }
  load.corrections.assign_range(corrections);
}

bool ReferenceTable::EndsInsideOpenVersion(int key, const LoadStep& step) const {
  if (!step.has_end_times) return false;
  const std::optional<Version> open_version = FindVersionAt(FoldKey(key).chain, kLatest);
  if (!open_version) return false;
  const auto ends_inside = [&](const Statement& statement) {
    return statement.key == key && statement.is_range_end && statement.time > open_version->start;
  };
  const auto states_version = [&](const InputRow& input) {
    const Tick start = config_.TruncateToGrain(GetInputTime(input, step).tick);
    if (input.key != key || !input.row || start > open_version->start ||
        (start < open_version->start && input.end.value_or(kOpenEnd) <= open_version->start)) {
      return false;
    }
    return std::ranges::all_of(std::views::iota(size_t{0}, columns_.size()), [&](size_t index) {
      const int cell = input.row->at(index);
      return columns_[index].config.policy != Policy::kTracked ||
             columns_[index].dropped_at_load != 0 || cell == kUnsent ||
             cell == open_version->row.at(index);
    });
  };
  return std::ranges::any_of(incoming_statements_, ends_inside) &&
         std::ranges::none_of(step.rows, states_version);
}

// Counts each event of `key` in `receipt`, and adds it to `load`.
void ReferenceTable::AddKeyEvents(int key, ReferenceLoad& load, Receipt& receipt) const {
  std::vector<Statement> statements = GetSentStatements(key);
  const auto stored_count = std::ssize(statements);
  for (const Statement& statement : incoming_statements_) {
    if (statement.key == key) statements.push_back(load.statements.emplace_back(statement));
  }
  statements = OrderEvents(statements, config_);
  const auto first_incoming = statements.begin() + stored_count;
  CountStatements(RemoveSupersededStatements({statements.begin(), first_incoming}),
                  {first_incoming, statements.end()}, /*is_key_in_load=*/true, columns_, receipt);
}

bool ReferenceTable::AddCreationStatement(const LoadStep& step, Statement first_statement,
                                          ReferenceLoad& load) const {
  const Tick first_time = IsIgnoredRowTime(first_statement) ? first_statement.snapshot_time.value()
                                                            : first_statement.time;
  Tick created = first_time;
  for (const InputRow& input : step.rows) {
    const InputTime input_time = GetInputTime(input, step);
    const bool is_first = input.key == first_statement.key &&
                          config_.TruncateToGrain(input_time.tick) == first_statement.time &&
                          MakeRank(input_time, input.order) <= first_statement.rank;
    if (is_first && input.created) created = std::min(created, *input.created);
  }
  created = std::max(created, pruned_before());
  if (created >= first_time) return false;
  first_statement.snapshot_time.reset();
  first_statement.time = created;
  first_statement.rank = kUnranked;
  load.statements.push_back(first_statement);
  load.times.insert(created);
  return true;
}

void ReferenceTable::CheckMassDelete(const LoadStep& step,
                                     const std::vector<KeyHistory>& histories_before,
                                     WriteOutcome& outcome) const {
  if (step.allow_mass_delete) return;
  int live_key_count = 0;
  int deleted_key_count = 0;
  for (int key = 0; key < config_.key_count(); ++key) {
    const std::optional<Statement> absence = GetAbsenceStatement(loads_.back(), key);
    if (!absence || !FindVersionAt(histories_before[key].chain, absence->time)) continue;
    ++live_key_count;
    if (!FindVersionAt(histories_[key].chain, absence->time)) ++deleted_key_count;
  }
  if ((step.rows.empty() && live_key_count > 0) ||
      (deleted_key_count >= 10 && deleted_key_count > live_key_count * config_.mass_delete_share)) {
    outcome.rejection_reasons.insert(Reason::kMassDelete);
  }
}

}  // namespace zipper::oracle
