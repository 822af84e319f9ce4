#include "client/sources/drift_sampler.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "client/sources/cell_parser.h"
#include "client/sources/row_lookup.h"
#include "client/sources/source_query.h"
#include "model/error.h"

namespace zipper::sources {
namespace {

constexpr size_t kDriftSampleRowCount = 200;

struct SourceSample {
  Block keys;  // In the layout of `SyncPlan::mappings`; the other columns are empty.
  std::vector<std::vector<uint64_t>> hashes;  // For each row, one for each new column.
};

absl::StatusOr<SourceSample> ReadSourceSample(Database& database, const SyncSpec& spec,
                                              const SourceTable& source, SyncPlan plan,
                                              const SchemaDrift& drift) {
  const size_t first_new_cell_index = plan.selected_columns.size();
  for (const SchemaDrift::NewColumn& column : drift.new_columns) {
    plan.selected_columns.push_back(*column.candidate.source_column);
  }
  SourceSample sample;
  for (const SyncPlan::ColumnMapping& mapping : plan.mappings) {
    sample.keys.emplace_back(plan.schema.columns[mapping.column_index].type);
  }
  CellParser cell_parser(plan.source_zone, plan.calendar.zone(), spec);
  const auto add_row = [&](SourceRow row) -> absl::Status {
    for (size_t i = 0; i < plan.mappings.size(); ++i) {
      const auto [cell_index, column_index] = plan.mappings[i];
      if (!plan.schema.IsKey(column_index)) continue;
      ZIPPER_ASSIGN_OR_RETURN(
          const Value value,
          cell_parser.Parse(plan[cell_index], row[cell_index], sample.keys[i].type));
      sample.keys[i].Append(value);
    }
    std::vector<uint64_t>& hashes = sample.hashes.emplace_back();
    for (size_t i = 0; i < drift.new_columns.size(); ++i) {
      const auto& [source_column, definition] = drift.new_columns[i].candidate;
      const Value cell = row[first_new_cell_index + i];
      hashes.push_back(
          HashName(cell_parser.FormatCell(*source_column, cell, definition.type).value_or("")));
    }
    return absl::OkStatus();
  };
  const SourceQuery query = MakeSourceQuery(database, source, plan, {}, absl::ZeroDuration());
  ZIPPER_RETURN_IF_ERROR(database.RunQuery(absl::StrCat(query.sql, " LIMIT ", kDriftSampleRowCount),
                                           query.parameters, add_row));
  return sample;
}

}  // namespace

absl::Status SampleDriftedColumns(Client& client, Database& database, const SyncSpec& spec,
                                  const SourceTable& source, const SyncPlan& plan,
                                  SchemaDrift& drift) {
  if (drift.new_columns.empty() || drift.missing_columns.empty() ||
      std::ranges::any_of(drift.missing_columns, &SchemaDrift::MissingColumn::is_key)) {
    return absl::OkStatus();
  }
  ZIPPER_ASSIGN_OR_RETURN(const SourceSample sample,
                          ReadSourceSample(database, spec, source, plan, drift));
  std::vector<size_t> rows(sample.hashes.size());
  std::ranges::iota(rows, size_t{0});
  std::vector<std::string> column_names;
  column_names.reserve(drift.missing_columns.size());
  for (const SchemaDrift::MissingColumn& column : drift.missing_columns) {
    column_names.push_back(column.definition.name);
  }
  size_t result_count = 0;
  const auto add_versions = [&](const VersionBlock& versions) {
    for (size_t row = 0; row < versions.size(); ++row) {
      const std::vector<uint64_t>& hashes = sample.hashes.at(result_count++);
      if (versions.misses[row] != Miss::kNone) continue;
      for (size_t i = 0; i < hashes.size(); ++i) drift.new_columns[i].sample.push_back(hashes[i]);
      for (size_t i = 0; i < versions.values.size(); ++i) {
        const Column& values = versions.values[i];
        drift.missing_columns[i].sample.push_back(
            HashName(FormatValue(values.type, values[row], plan.calendar.zone())));
      }
    }
    return absl::OkStatus();
  };
  return LookUpOpenVersions(client, spec.table, plan, sample.keys, rows, std::move(column_names),
                            add_versions);
}

}  // namespace zipper::sources
