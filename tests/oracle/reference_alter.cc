// The members of ReferenceTable that alter its schema.
#include <algorithm>
#include <utility>

#include "tests/oracle/reference_table.h"
#include "tests/oracle/scenario_values.h"

namespace zipper::oracle {
namespace {

std::set<Tick> GetStartsBefore(const Chain& chain, Tick cutoff) {
  std::set<Tick> starts;
  for (const Version& version : chain) {
    if (version.start < cutoff) starts.insert(version.start);
  }
  return starts;
}

}  // namespace

bool ReferenceTable::CanApply(const AlterStep& step) const {
  using Kind = AlterStep::Kind;
  if (step.kind == Kind::kAdd) return columns_.size() < kMaxValueColumns;
  if (step.kind == Kind::kIdType) return step.column.type != id_type_;
  if (step.column_index >= std::ssize(columns_)) return false;
  const ReferenceColumn& column = columns_[step.column_index];
  if (column.dropped_at_load != 0) return false;
  if (step.kind == Kind::kType) {
    return step.column.type != column.config.type &&
           std::ranges::contains(GetCellTargetTypes(column.original_type), step.column.type);
  }
  return step.kind != Kind::kPolicy || step.column.policy != column.config.policy;
}

void ReferenceTable::ApplyStep(const AlterStep& step, WriteOutcome& outcome) {
  if (!CanApply(step)) return;
  outcome.receipt.dry_run = step.dry_run;
  bool is_conversion = true;
  switch (step.kind) {
    case AlterStep::Kind::kAdd:
      AddColumn(step.column, step.default_cell);
      is_conversion = step.default_cell != 0;
      break;
    case AlterStep::Kind::kRename:
      columns_[step.column_index].name += "x";
      is_conversion = false;
      break;
    case AlterStep::Kind::kDrop:
      columns_[step.column_index].dropped_at_load = static_cast<int>(loads_.size()) + 1;
      is_conversion = false;
      break;
    case AlterStep::Kind::kType:
      ChangeType(step.column_index, step.column.type, outcome);
      break;
    case AlterStep::Kind::kIdType:
      ChangeIdType(step.column.type);
      break;
    case AlterStep::Kind::kPolicy:
      columns_[step.column_index].config.policy = step.column.policy;
      break;
  }
  if (is_conversion) RefoldConvertedTable(outcome);
  RecordCommit(CommitKind::kAlter, std::nullopt, is_conversion);
}

void ReferenceTable::AddColumn(ColumnConfig config, int default_cell) {
  const size_t column_index = columns_.size();
  columns_.push_back({config, config.type, "c" + std::to_string(column_index)});
  for (ReferenceLoad& load : loads_) {
    for (Statement& statement : load.statements) {
      if (statement.row && default_cell != 0) statement.row->at(column_index) = default_cell;
    }
  }
  for (KeyHistory& history : histories_) {
    for (Version& version : history.chain) version.row.at(column_index) = default_cell;
    for (Version& version : history.withdrawn) version.row.at(column_index) = default_cell;
  }
}

void ReferenceTable::ChangeType(size_t column_index, Type type, WriteOutcome& outcome) {
  columns_[column_index].config.type = type;
  if (!HasUnconvertibleCell(committed_active_loads_, pruned_before())) {
    outcome.is_unspecified = !prunes_.empty() && HasUnconvertibleCell(committed_active_loads_, 0);
    return;
  }
  outcome.rejection_reasons.insert(Reason::kNotConvertible);
}

void ReferenceTable::ChangeIdType(Type type) {
  id_type_ = type;
  std::ranges::sort(keys_, {}, [&](int key) {
    return std::pair(config_.GetSourceIndex(key),
                     GetIdSortIndex(config_.id_type, type, key % config_.id_count));
  });
}

void ReferenceTable::RefoldConvertedTable(WriteOutcome& outcome) {
  for (ReferenceLoad& load : loads_) load.is_converted = true;
  for (const int key : keys_) {
    outcome.is_unspecified |= GetStartsBefore(history(key).chain, pruned_before()) !=
                              GetStartsBefore(FoldKey(key).chain, pruned_before());
  }
  FoldAllKeys(outcome);
}

bool ReferenceTable::HasUnconvertibleCell(const std::set<int>& load_numbers, Tick from) const {
  const auto is_unconvertible = [&](const Row& row) {
    for (size_t column_index = 0; column_index < columns_.size(); ++column_index) {
      const ReferenceColumn& column = columns_[column_index];
      if (!IsConvertible(column.original_type, column.config.type, row.at(column_index))) {
        return true;
      }
    }
    return false;
  };
  for (const int load_number : load_numbers) {
    const ReferenceLoad& load = loads_.at(load_number - 1);
    for (const Statement& statement : load.statements) {
      if (statement.row && statement.time >= from && is_unconvertible(*statement.row)) return true;
    }
    for (const Correction& correction : load.corrections) {
      if (correction.start >= from && is_unconvertible(correction.row)) return true;
    }
  }
  return false;
}

}  // namespace zipper::oracle
