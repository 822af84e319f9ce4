#include "client/sources/sync_plan.h"

#include <algorithm>

#include "client/sources/cell_parser.h"
#include "client/sources/column_mapping.h"
#include "client/sources/schema_drift.h"
#include "model/error.h"

#include <xxhash.h>

namespace zipper::sources {
namespace {

bool IsTimeType(Type type) { return type == Type::kDate || type == Type::kTimestamp; }

uint64_t ComputeFingerprint(const SyncPlan& plan, const std::string& cursor_name) {
  std::string input = absl::StrCat(cursor_name, "\n", plan.source_zone.name());
  for (const auto& [cell_index, column] : plan.mappings) {
    absl::StrAppend(&input, "\n", column, " ", plan[cell_index].name);
  }
  return XXH3_64bits(input.data(), input.size()) | 1;
}

class Planner {
 public:
  Planner(const SyncSpec& spec, const SourceTable& source, Schema schema,
          const DriftReaders& drift_readers)
      : spec_(spec),
        source_(source),
        drift_readers_(drift_readers),
        plan_{.schema = std::move(schema)} {}

  absl::StatusOr<SyncPlan> BuildPlan(const SourceClock& clock) && {
    ZIPPER_ASSIGN_OR_RETURN(plan_.calendar, plan_.schema.MakeCalendar());
    plan_.source_zone = plan_.calendar.zone();
    if (!spec_.source_time_zone.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(plan_.source_zone, FindTimeZone(spec_.source_time_zone));
    }
    ZIPPER_RETURN_IF_ERROR(MatchColumns());
    ZIPPER_RETURN_IF_ERROR(MatchScope());
    FindMissingColumns();
    ZIPPER_RETURN_IF_ERROR(ReadDefaults());
    ZIPPER_RETURN_IF_ERROR(ResolveDrift());
    ZIPPER_RETURN_IF_ERROR(ResolveRoleColumns());
    ZIPPER_RETURN_IF_ERROR(CheckSourceZone(clock));
    plan_.fingerprint =
        ComputeFingerprint(plan_, plan_.cursor_index ? plan_[*plan_.cursor_index].name : "");
    return std::move(plan_);
  }

 private:
  size_t SelectColumn(const SourceColumn& column) {
    const auto found = std::ranges::find(plan_.selected_columns, column.name, &SourceColumn::name);
    if (found != plan_.selected_columns.end()) return found - plan_.selected_columns.begin();
    plan_.selected_columns.push_back(column);
    return plan_.selected_columns.size() - 1;
  }

  const SyncPlan::ColumnMapping* FindMapping(size_t column) const {
    const auto found =
        std::ranges::find(plan_.mappings, column, &SyncPlan::ColumnMapping::column_index);
    return found == plan_.mappings.end() ? nullptr : &*found;
  }

  bool HasRole(const SourceColumn& column) const {
    return ContainsName({spec_.updated_column, spec_.created_column, spec_.id_column,
                         spec_.time_column, spec_.delete_column},
                        column.name);
  }

  absl::Status MatchColumns() {
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<CandidateColumn> candidates,
                            GetCandidateColumns(spec_, source_));
    std::optional<size_t> predecessor;
    for (const CandidateColumn& candidate : candidates) {
      if (const auto column = FindLiveColumn(plan_.schema, candidate.definition.name)) {
        ZIPPER_RETURN_IF_ERROR(AddMapping(candidate, *column));
        predecessor = column;
        continue;
      }
      const bool is_optional = HasRole(*candidate.source_column);
      drift_.new_columns.push_back({candidate, predecessor, is_optional});
      if (is_optional || !spec_.add_columns) continue;
      plan_.schema.columns.push_back(candidate.definition);
      ZIPPER_RETURN_IF_ERROR(AddMapping(candidate, plan_.schema.columns.size() - 1));
    }
    return absl::OkStatus();
  }

  absl::Status AddMapping(const CandidateColumn& candidate, size_t column) {
    const SourceColumn& source_column = *candidate.source_column;
    const ColumnDef& table_column = plan_.schema.columns[column];
    if (const SyncPlan::ColumnMapping* other_mapping = FindMapping(column)) {
      return MakeError(Reason::kColumnMismatch, "both ", plan_[other_mapping->cell_index].name,
                       " and ", source_column.name, " map to column ", table_column.name,
                       "; pass --map or --ignore for one of them");
    }
    if (!IsLosslessConversion(*source_column.type, table_column.type)) {
      drift_.retyped_columns.push_back({candidate, table_column});
    } else if (IsNarrowerType(table_column, candidate.definition)) {
      plan_.narrow_columns.emplace_back(
          table_column.name,
          DescribeSchemaDrift(spec_.table, {.retyped_columns = {{candidate, table_column}}}));
    }
    plan_.mappings.push_back({SelectColumn(source_column), column});
    return absl::OkStatus();
  }

  absl::Status MatchScope() {
    for (const NamedValue& scope_value : spec_.scope) {
      const std::optional<size_t> column = FindLiveColumn(plan_.schema, scope_value.column);
      if (!column || !plan_.schema.IsKey(*column) || !scope_value.value) {
        return MakeError(Reason::kBadRequest, "--scope: ", ToPrintable(scope_value.column),
                         " must be a key column of table ", spec_.table, ", and have a value");
      }
      const ColumnDef& definition = plan_.schema.columns[*column];
      std::string scratch;
      const auto value =
          ParseValue(definition.type, *scope_value.value, plan_.calendar.zone(), scratch);
      if (!value.ok()) return AddErrorContext("--scope", value.status());
      const std::string text = FormatValue(definition.type, *value, plan_.calendar.zone());
      plan_.scope.push_back({definition.name, text});

      const SyncPlan::ColumnMapping* mapping = FindMapping(*column);
      if (mapping == nullptr) continue;
      const SourceColumn& source_column = plan_[mapping->cell_index];
      // An unrelated source column with the same name would filter out every row.
      if (!ContainsName(source_.primary_key, source_column.name) &&
          !ContainsName(spec_.new_table.key, definition.name)) {
        return MakeError(
            Reason::kColumnMismatch, "--scope: the source has a column ", source_column.name,
            " outside its primary key; add it to --key to read only the rows with that "
            "value, or pass --map or --ignore for it");
      }
      if (source_column.format != CellFormat::kPlain) {
        return MakeError(Reason::kBadRequest, "--scope: cannot filter rows by ", source_column.name,
                         ", which is ", source_column.type_name);
      }
      plan_.scope_filters.push_back({mapping->cell_index, text, definition.type == Type::kString});
    }
    return absl::OkStatus();
  }

  void FindMissingColumns() {
    std::optional<size_t> predecessor;
    for (const size_t column : plan_.schema.LiveColumns()) {
      const ColumnDef& definition = plan_.schema.columns[column];
      if (FindMapping(column) != nullptr) {
        predecessor = column;
      } else if (!ContainsName(spec_.missing_columns, definition.name) &&
                 !std::ranges::contains(plan_.scope, definition.name, &NamedValue::column)) {
        drift_.missing_columns.push_back({definition, predecessor, plan_.schema.IsKey(column)});
      }
    }
  }

  // The source's existing rows took a new column's default, so earlier statements take it too.
  absl::Status ReadDefaults() {
    CellParser cell_parser(plan_.source_zone, plan_.calendar.zone(), spec_);
    for (SchemaDrift::NewColumn& column : drift_.new_columns) {
      if (column.is_optional) continue;
      const auto& [source_column, definition] = column.candidate;
      const absl::StatusOr<std::optional<std::string>> cell =
          drift_readers_.read_default_cell(*source_column);
      // Without --add-columns the run fails anyway, with the remedy for an unreadable column.
      if (!cell.ok()) return spec_.add_columns ? cell.status() : absl::OkStatus();
      if (!cell->has_value()) continue;
      // A default that no table can store, such as a zero date, is reported with the first row.
      column.default_value =
          cell_parser.FormatCell(*source_column, Value::Text(**cell), definition.type);
    }
    return absl::OkStatus();
  }

  // Fails unless the only differences are columns that the spec adds.
  absl::Status ResolveDrift() {
    for (const SchemaDrift::NewColumn& column : drift_.new_columns) {
      if (column.is_optional) continue;
      const ColumnDef& definition = column.candidate.definition;
      plan_.alteration.add.push_back(definition);
      if (column.default_value) {
        plan_.alteration.defaults.emplace_back(definition.name, *column.default_value);
      }
    }
    if (drift_.missing_columns.empty() && drift_.retyped_columns.empty() &&
        (spec_.add_columns || plan_.alteration.add.empty())) {
      return plan_.schema.Validate();
    }
    // Without samples, the advice rests on names, types and positions.
    drift_readers_.sample_columns(plan_, drift_).IgnoreError();
    return MakeError(Reason::kColumnMismatch, "table ", spec_.table, " differs from its source:\n",
                     DescribeSchemaDrift(spec_.table, drift_));
  }

  absl::StatusOr<std::optional<size_t>> ResolveRoleColumn(absl::string_view flag,
                                                          const std::string& name,
                                                          absl::string_view expected_description,
                                                          bool (*is_valid_type)(Type)) {
    if (name.empty()) return std::nullopt;
    ZIPPER_ASSIGN_OR_RETURN(const SourceColumn* column, FindSourceColumn(source_, flag, name));
    if (!column->type || !is_valid_type(*column->type)) {
      return MakeError(Reason::kBadRequest, flag, ": ", column->name, " is ", column->type_name,
                       ", but must be ", expected_description);
    }
    return SelectColumn(*column);
  }

  absl::Status ResolveRoleColumns() {
    const auto resolve_time_column = [&](absl::string_view flag, const std::string& name) {
      return ResolveRoleColumn(flag, name, "a date or time; sync from a view that converts it",
                               IsTimeType);
    };
    ZIPPER_ASSIGN_OR_RETURN(plan_.updated_index,
                            resolve_time_column("--updated-column", spec_.updated_column));
    ZIPPER_ASSIGN_OR_RETURN(plan_.created_index,
                            resolve_time_column("--created-column", spec_.created_column));
    ZIPPER_ASSIGN_OR_RETURN(plan_.time_index,
                            resolve_time_column("--time-column", spec_.time_column));
    ZIPPER_ASSIGN_OR_RETURN(
        plan_.delete_flag_index,
        ResolveRoleColumn("--delete-column", spec_.delete_column, "a flag or a time",
                          [](Type type) { return type != Type::kDouble; }));
    if (spec_.strategy == Strategy::kUpdated) plan_.cursor_index = plan_.updated_index;
    if (spec_.strategy != Strategy::kAppend) return absl::OkStatus();
    if (spec_.id_column.empty() && plan_.created_index) {
      plan_.cursor_index = plan_.created_index;
      return absl::OkStatus();
    }
    if (spec_.id_column.empty() && source_.primary_key.size() != 1) {
      return MakeError(Reason::kBadRequest,
                       "--strategy append needs --id-column or --created-column");
    }
    ZIPPER_ASSIGN_OR_RETURN(
        plan_.cursor_index,
        ResolveRoleColumn("--id-column",
                          spec_.id_column.empty() ? source_.primary_key[0] : spec_.id_column,
                          "an increasing number; pass such a column, or --created-column instead",
                          [](Type type) { return type == Type::kInt || type == Type::kDecimal; }));
    return absl::OkStatus();
  }

  absl::Status CheckSourceZone(const SourceClock& clock) const {
    if (!spec_.source_time_zone.empty()) return absl::OkStatus();
    const auto local_time_column =
        std::ranges::find(plan_.selected_columns, CellFormat::kLocalTime, &SourceColumn::format);
    if (local_time_column == plan_.selected_columns.end()) return absl::OkStatus();
    absl::Time sample_time = absl::FromUnixMicros(clock.now_micros);
    for (const int offset : clock.utc_offsets) {
      if (plan_.source_zone.At(sample_time).offset != offset) {
        return MakeError(Reason::kBadRequest, "column ", local_time_column->name,
                         " has no time zone, and the source's zone (",
                         absl::FormatTime("UTC%Ez on %F", sample_time, absl::FixedTimeZone(offset)),
                         ") differs from the table's (", plan_.schema.time_zone,
                         "); pass the zone of its values with --source-time-zone");
      }
      sample_time -= absl::Seconds(SourceClock::kHalfYearSeconds);
    }
    return absl::OkStatus();
  }

  const SyncSpec& spec_;
  const SourceTable& source_;
  const DriftReaders& drift_readers_;
  SyncPlan plan_;
  SchemaDrift drift_;
};

}  // namespace

absl::StatusOr<SyncPlan> MakeSyncPlan(const SyncSpec& spec, const SourceTable& source,
                                      const SourceClock& clock, Schema schema,
                                      const DriftReaders& drift_readers) {
  return Planner(spec, source, std::move(schema), drift_readers).BuildPlan(clock);
}

std::optional<size_t> FindEarlierUpdatedColumn(const SyncPlan& plan, const SyncPosition& position) {
  for (const auto& [cell_index, column_index] : plan.mappings) {
    const SourceColumn& column = plan[cell_index];
    if (!column.type || !IsTimeType(*column.type)) continue;
    if (HashName(column.name) == position.updated_column_hash) return cell_index;
    // The checkpoint of an earlier release lacks that hash, but its fingerprint covers the cursor
    // column. Unlike a cursor of `append`, --updated-column was created as an overwrite column.
    if (position.updated_column_hash == 0 &&
        plan.schema.columns[column_index].policy == Policy::kOverwrite &&
        ComputeFingerprint(plan, column.name) == position.plan_fingerprint) {
      return cell_index;
    }
  }
  return std::nullopt;
}

}  // namespace zipper::sources
