#include "tests/oracle/table_copy.h"

#include <algorithm>
#include <initializer_list>

#include "tests/oracle/api_converter.h"
#include "tests/oracle/read_checker.h"

namespace zipper::oracle {
namespace {

bool HasCommitAfter(const ReferenceTable& table, const TablePosition& position,
                    std::initializer_list<CommitKind> kinds) {
  for (int commit = static_cast<int>(position.commit) + 1; commit <= table.commit_count();
       ++commit) {
    if (std::ranges::contains(kinds, table.commit(commit).kind)) return true;
  }
  return false;
}

// Formats `chain` without its dropped columns.
void AppendLiveCells(const ReferenceTable& table, int key, const Chain& chain, Lines& lines) {
  for (Version version : chain) {
    for (size_t column_index = 0; column_index < table.columns().size(); ++column_index) {
      if (table.columns()[column_index].dropped_at_load != 0) version.row.at(column_index) = 0;
    }
    lines.push_back(FormatVersion(key, version, {}));
  }
}

}  // namespace

absl::Status TableCopy::UpdateAndCompare(const ReferenceTable& table, Client& client,
                                         Coverage& coverage) {
  using enum CommitKind;
  const std::string check_name = absl::StrCat("scan since: commit ", position_.commit);
  // Otherwise only the keys whose chains differ may be sent. The copy lacks dropped columns.
  const bool may_send_equal_chains =
      HasCommitAfter(table, position_, {kPrune, kUnarchive}) ||
      std::ranges::any_of(table.columns(), &ReferenceColumn::dropped_at_load);
  absl::StatusOr<Chains> changed_chains = ReadChangedChains(table, client);
  if (HasReason(changed_chains.status(), Reason::kResyncRequired) &&
      HasCommitAfter(table, position_, {kErase, kAlter, kClone})) {
    coverage.CountIf(true, Case::kResync);
    *this = {};
    changed_chains = ReadChangedChains(table, client);
  }
  ZIPPER_RETURN_IF_ERROR(AddErrorContext(check_name, changed_chains.status()));

  Lines expected;
  Lines actual;
  size_t kept_key_count = 0;
  for (const int key : table.keys()) {
    Chain& chain = chains_[key];
    if (const auto changed = changed_chains->find(key); changed == changed_chains->end()) {
      kept_key_count += chain.empty() ? 0 : 1;
    } else {
      if (changed->second == chain && !may_send_equal_chains) {
        actual.push_back(absl::StrCat("k", key, " is sent but unchanged"));
      }
      coverage.CountIf(changed->second.empty() && !chain.empty(), Case::kIncrementalScanRemovesKey);
      chain = changed->second;
    }
    AppendLiveCells(table, key, table.GetRetainedChain(key), expected);
    AppendLiveCells(table, key, chain, actual);
  }
  coverage.CountIf(kept_key_count > 0 && !changed_chains->empty(), Case::kIncrementalScan);
  return CompareLines(check_name, expected, actual);
}

absl::StatusOr<TableCopy::Chains> TableCopy::ReadChangedChains(const ReferenceTable& table,
                                                               Client& client) {
  const ApiConverter converter(table);
  TableInfo info;
  Chains chains;
  const auto read_info = [&](TableInfo& table_info) {
    info = table_info;
    return absl::OkStatus();
  };
  const auto read_versions = [&](VersionBlock& block) {
    std::map<std::string, const Column*> columns;
    for (const size_t column : info.schema.LiveColumns()) {
      const Column& cells = block.values.at(columns.size());
      columns[info.schema.columns[column].name] = &cells;
    }
    Block keys;
    for (const std::string& name : converter.GetKeyColumnNames()) keys.push_back(*columns.at(name));
    for (size_t i = 0; i < block.size(); ++i) {
      Chain& chain = chains[converter.DecodeKey(keys, i)];
      if (!block.misses.empty() && block.misses[i] == Miss::kUnknownKey) continue;
      Version& version = chain.emplace_back(converter.DecodeTime(block.starts[i]),
                                            converter.DecodeTime(block.ends[i]), Row{},
                                            Number(block.surrogate_keys[i]));
      for (size_t column_index = 0; column_index < table.columns().size(); ++column_index) {
        const auto cells = columns.find(table.columns()[column_index].name);
        if (cells == columns.end()) continue;
        version.row.at(column_index) = converter.DecodeCell(*cells->second, column_index, i);
      }
    }
    return absl::OkStatus();
  };
  ZIPPER_RETURN_IF_ERROR(client.ScanSince(table.name(), position_, read_info, read_versions));
  position_ = {info.commit, info.table_id, info.restore_id};
  return chains;
}

}  // namespace zipper::oracle
