#include "client/cli/common/version_layout.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "client/cli/common/report.h"
#include "model/error.h"

namespace zipper::cli {

void VersionFlags::AddFlags(CLI::App& parser) {
  AddListOption(parser, "--columns COLS", &columns,
                "Print these columns in this order; start and end only if named");
  AddPreviousFlags(parser);
  AddOption(parser, "--surrogate-key-column NAME", &surrogate_key_column,
            "Add the surrogate key as the column NAME");
  AddOption(parser, "--ends HOW", &ends,
            "Whether an end is part of its version. Default: inclusive at day grain, exclusive at "
            "timestamp grain")
      ->check(MakeChoiceValidator({"inclusive", "exclusive"}));
  AddOption(parser, "--open-end D|null", &open_end,
            "The end to print for an open version. Default: 9999-12-31");
}

void VersionFlags::AddPreviousFlags(CLI::App& parser) {
  AddListOption(parser, "--previous COLS", &previous,
                "Add COL_previous, the value before its last change");
  AddOption(parser, "--null-if-pruned", &null_if_pruned,
            "Print NULL for a previous value that was pruned, instead of failing")
      ->needs("--previous");
}

absl::StatusOr<VersionLayout> VersionLayout::Make(const TableHandle& table,
                                                  const VersionFlags& flags, bool include_bounds) {
  VersionLayout layout;
  layout.zero_surrogate_key_for_miss_ = flags.zero_surrogate_key_for_miss;
  ZIPPER_RETURN_IF_ERROR(layout.ResolveColumns(table.schema(), flags, include_bounds));
  ZIPPER_RETURN_IF_ERROR(layout.ResolveEndFormat(table, flags));
  return layout;
}

absl::Status VersionLayout::ResolveColumns(const Schema& schema, const VersionFlags& flags,
                                           bool include_bounds) {
  std::vector<std::string> generated_names;
  generated_names.reserve(flags.previous.size() + 1);
  for (const std::string& name : flags.previous) generated_names.push_back(name + "_previous");
  if (!flags.surrogate_key_column.empty()) generated_names.push_back(flags.surrogate_key_column);

  std::vector<std::string> names = flags.columns;
  if (names.empty()) {
    for (const size_t column : schema.LiveColumns()) names.push_back(schema.columns[column].name);
    if (include_bounds) names.insert(names.end(), {schema.start_column, schema.end_column});
  }
  std::vector<std::string>& stored_names = projection_.columns.emplace();
  for (const std::string& name : names) {
    const bool is_bound = name == schema.start_column || name == schema.end_column;
    if (!is_bound && (flags.columns.empty() || !std::ranges::contains(generated_names, name))) {
      stored_names.push_back(name);
    }
  }
  for (const std::string& name : generated_names) {
    if (!std::ranges::contains(flags.columns, name)) names.push_back(name);
  }
  stored_column_count_ = stored_names.size();
  projection_.previous = flags.previous;
  projection_.null_if_pruned = flags.null_if_pruned;
  ZIPPER_ASSIGN_OR_RETURN(projected_columns_, GetProjectedColumns(schema, projection_));

  std::vector<ColumnDef> available_columns = projected_columns_;
  available_columns.push_back({schema.start_column, GetTimeType(schema)});
  available_columns.push_back({schema.end_column, GetTimeType(schema)});
  available_columns.push_back({flags.surrogate_key_column, Type::kInt});
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1 ||
        std::ranges::count(available_columns, name, &ColumnDef::name) > 1) {
      return MakeError(Reason::kBadRequest, "column \"", ToPrintable(name),
                       "\" would appear twice in the output");
    }
    const auto source = std::ranges::find(available_columns, name, &ColumnDef::name);
    source_indexes_.push_back(source - available_columns.begin());
    columns_.push_back(*source);
  }
  return absl::OkStatus();
}

absl::Status VersionLayout::ResolveEndFormat(const TableHandle& table, const VersionFlags& flags) {
  const Calendar& calendar = table.calendar();
  zone_ = table.zone();
  starts_.type = ends_.type = GetTimeType(table.schema());
  inclusive_ends_ =
      flags.ends.empty() ? calendar.grain() == Grain::kDay : flags.ends == "inclusive";
  if (flags.open_end.empty()) {
    open_end_ = calendar.ShownEnd(Time::Open());
  } else if (!absl::EqualsIgnoreCase(flags.open_end, "null")) {
    ZIPPER_ASSIGN_OR_RETURN(const Moment marker, table.ParseTimeFlag("--open-end", flags.open_end));
    open_end_ = calendar.ToTime(marker);
    if (table.info().last_time && *open_end_ <= *table.info().last_time) {
      return MakeError(Reason::kBadRequest,
                       "--open-end must be later than the table's last change, ",
                       calendar.Format(*table.info().last_time));
    }
  }
  return absl::OkStatus();
}

formats::WriterOptions VersionLayout::GetWriterOptions(const Context& context) const {
  formats::WriterOptions options = context.GetWriterOptions(zone_);
  options.full_fractions = inclusive_ends_ && ends_.type == Type::kTimestamp;
  options.exclusive_ends = !inclusive_ends_ && ends_.type == Type::kTimestamp;
  return options;
}

absl::StatusOr<std::span<const Column* const>> VersionLayout::ArrangeColumns(
    const VersionBlock& block) {
  ZIPPER_RETURN_IF_ERROR(CheckColumnTypes(block.values, projected_columns_));
  const size_t row_count = block.size();
  for (Column* column : {&starts_, &ends_, &surrogate_keys_}) column->nulls.clear();
  starts_.numbers.resize(row_count);
  ends_.numbers.resize(row_count);
  surrogate_keys_.numbers.resize(row_count);
  if (!open_end_) ends_.nulls.resize(row_count);
  const int64_t open_end = open_end_.value_or(Time{}).ticks;
  for (size_t row = 0; row < row_count; ++row) {
    const bool is_open = block.ends[row] == Time::Open();
    starts_.numbers[row] = block.starts[row].ticks;
    ends_.numbers[row] = is_open ? open_end : block.ends[row].ticks - (inclusive_ends_ ? 1 : 0);
    if (!open_end_) ends_.nulls[row] = is_open ? 1 : 0;
    surrogate_keys_.numbers[row] = Number(block.surrogate_keys[row]);
  }
  if (std::ranges::contains(block.surrogate_keys, SurrogateKey{})) MarkMissingFields(block);
  const std::array<const Column*, 3> generated_columns = {&starts_, &ends_, &surrogate_keys_};
  arranged_columns_.clear();
  for (const size_t source : source_indexes_) {
    arranged_columns_.push_back(source < projected_columns_.size()
                                    ? &block.values[source]
                                    : generated_columns.at(source - projected_columns_.size()));
  }
  return std::span<const Column* const>(arranged_columns_);
}

void VersionLayout::MarkMissingFields(const VersionBlock& block) {
  for (Column* column : {&starts_, &ends_, &surrogate_keys_}) column->nulls.resize(block.size());
  for (size_t row = 0; row < block.size(); ++row) {
    if (block.surrogate_keys[row] != SurrogateKey{}) continue;
    const bool is_miss = row < block.misses.size() && block.misses[row] != Miss::kNone;
    if (is_miss) starts_.nulls[row] = ends_.nulls[row] = 1;
    if (!is_miss || !zero_surrogate_key_for_miss_) surrogate_keys_.nulls[row] = 1;
  }
}

absl::Status CheckColumnTypes(const Block& block, const std::vector<ColumnDef>& expected) {
  if (std::ranges::equal(block, expected, {}, &Column::type, &ColumnDef::type)) {
    return absl::OkStatus();
  }
  return MakeError(Reason::kConcurrentChange,
                   "the table's columns changed during the command; retry it");
}

}  // namespace zipper::cli
