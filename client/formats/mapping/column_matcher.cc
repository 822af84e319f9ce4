#include "client/formats/mapping/column_matcher.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/formats/text/shell_quoting.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::formats {
namespace {

using Names = std::vector<std::string>;

// Formats `names` as one comma-separated shell argument, quoted if necessary.
std::string FormatShellArgument(const Names& names) {
  const std::string list = absl::StrJoin(
      names, ",", [](std::string* out, const std::string& name) { *out += ToPrintable(name); });
  // ToPrintable escapes a single quote for C, not for a shell.
  return QuoteForShell(absl::StrReplaceAll(list, {{"\\'", "'"}}));
}

// Returns the NAME of "NAME=VALUE,...", or all of `option` if it has no values.
std::string GetDeleteColumnName(const std::string& option) {
  return option.substr(0, option.find('='));
}

absl::Status CheckOptionSyntax(const ColumnOptions& options) {
  const auto has_empty_element = [](const std::string& list) {
    return std::ranges::contains(SplitOptionList(list), "");
  };
  if (has_empty_element(options.time_column) || has_empty_element(options.order_column)) {
    return MakeError(Reason::kBadRequest,
                     has_empty_element(options.time_column) ? "--time-column" : "--order-column",
                     " has an empty value");
  }
  const std::string& option = options.delete_column;
  const size_t equals = option.find('=');
  if (equals != std::string::npos && (equals == 0 || equals + 1 == option.size() ||
                                      has_empty_element(option.substr(equals + 1)))) {
    return MakeError(Reason::kBadRequest, "--delete-column takes COLUMN or COLUMN=VALUE, not \"",
                     ToPrintable(option), "\"");
  }
  return absl::OkStatus();
}

}  // namespace

Names SplitOptionList(const std::string& list) {
  if (list.empty()) return {};
  Names elements = absl::StrSplit(list, ',');
  for (std::string& element : elements) absl::StripAsciiWhitespace(&element);
  return elements;
}

absl::Status AddColumnContext(const RecordReader& file, size_t cell_index,
                              const absl::Status& status) {
  if (status.ok()) return status;
  return AddErrorContext("column " + ToPrintable(file.column_names()[cell_index]), status);
}

absl::StatusOr<ColumnMatcher> ColumnMatcher::Create(std::string table, const Schema& schema,
                                                    ColumnOptions options) {
  ColumnMatcher matcher;
  matcher.table_ = std::move(table);
  matcher.schema_ = schema;
  for (const size_t column : schema.LiveColumns()) {
    matcher.columns_.push_back(schema.columns[column]);
    matcher.target_names_.push_back(schema.columns[column].name);
  }
  matcher.target_names_.insert(matcher.target_names_.end(),
                               {schema.start_column, schema.end_column});
  matcher.target_index_ = NameIndex(matcher.target_names_);
  matcher.default_values_.resize(matcher.target_names_.size());
  for (auto& [file_column, table_column] : options.map) {
    ZIPPER_ASSIGN_OR_RETURN(const size_t column, matcher.ResolveColumn("--map", table_column));
    table_column = matcher.target_names_[column];
  }
  for (const std::string& name : options.missing) {
    ZIPPER_ASSIGN_OR_RETURN(const size_t column, matcher.ResolveColumn("--missing", name));
    if (matcher.IsKey(column)) {
      return MakeError(Reason::kBadRequest, "--missing: the key column ", name,
                       " cannot be NULL; give it a value with --scope");
    }
    matcher.default_values_[column].emplace(std::nullopt);
  }
  for (const NamedValue& scope_value : options.scope) {
    ZIPPER_ASSIGN_OR_RETURN(const size_t column,
                            matcher.ResolveColumn("--scope", scope_value.column));
    matcher.default_values_[column].emplace(scope_value.value);
  }
  ZIPPER_RETURN_IF_ERROR(CheckOptionSyntax(options));
  for (const std::string& text : SplitOptionList(options.order_column)) {
    matcher.order_columns_.push_back(ParseOrderColumn(text));
  }
  matcher.options_ = std::move(options);
  return matcher;
}

absl::StatusOr<size_t> ColumnMatcher::ResolveColumn(const char* flag,
                                                    const std::string& name) const {
  if (const std::optional<size_t> column = target_index_.Find(name)) return *column;
  return MakeError(Reason::kBadRequest, flag, ": ", table_, " has no column \"", ToPrintable(name),
                   "\"; it has ", FormatNameList(target_names_));
}

bool ColumnMatcher::IsKey(size_t column) const {
  return std::ranges::contains(schema_.key, target_names_[column]);
}

const std::optional<std::string>* ColumnMatcher::GetDefaultValue(size_t column) const {
  return default_values_[column] ? &*default_values_[column] : nullptr;
}

ExpectedColumns ColumnMatcher::GetExpectedColumns() const {
  ExpectedColumns expected{
      .names = target_names_, .table = table_, .end_column = schema_.end_column};
  const auto add_name = [&](const std::string& name) {
    const bool is_new = !name.empty() && !target_index_.Find(name);
    if (is_new) expected.names.push_back(name);
    return is_new;
  };
  for (const auto& [file_column, table_column] : options_.map) add_name(file_column);
  for (const std::string& name : options_.ignore) add_name(name);
  Names extra_columns;
  Names option_columns = SplitOptionList(options_.time_column);
  for (const OrderColumn& column : order_columns_) option_columns.push_back(column.name);
  option_columns.insert(option_columns.end(), {GetDeleteColumnName(options_.delete_column),
                                               options_.surrogate_key_column});
  for (const std::string& name : option_columns) {
    if (add_name(name) && !std::ranges::contains(extra_columns, name)) {
      extra_columns.push_back(name);
    }
  }
  // A column's own name may contain "," or "=".
  for (const std::string& name : {options_.time_column, options_.delete_column}) {
    if (!std::ranges::contains(expected.names, name)) add_name(name);
  }
  // Without a header, the order of several extra columns would be ambiguous, and so would the
  // columns of a patch.
  if (extra_columns.size() > 1 || options_.patch) return expected;
  Names required_columns;
  Names with_scope;
  for (size_t column = 0; column < columns_.size(); ++column) {
    if (!default_values_[column]) required_columns.push_back(target_names_[column]);
    if (!default_values_[column] || IsKey(column)) with_scope.push_back(target_names_[column]);
  }
  for (const bool with_time_columns : {false, true}) {
    for (Names layout : {required_columns, with_scope}) {
      if (with_time_columns) {
        layout.insert(layout.end(), {schema_.start_column, schema_.end_column});
      }
      layout.append_range(extra_columns);
      expected.headerless_layouts.push_back(std::move(layout));
    }
  }
  return expected;
}

absl::Status ColumnMatcher::MapOptionColumns(const RecordReader& file,
                                             ColumnMapping& mapping) const {
  const NameIndex index(file.column_names());
  const auto find_column = [&](const std::string& name) -> ColumnMapping::CellIndex {
    if (name.empty()) return std::nullopt;
    if (const ColumnMapping::CellIndex cell_index = index.Find(name)) return cell_index;
    const std::optional<size_t> column = target_index_.Find(name);
    return column ? mapping.values[*column] : std::nullopt;
  };
  const auto make_error = [&](const char* flag, const std::string& name) {
    return MakeError(Reason::kColumnMismatch, flag, ": the file has no column \"",
                     ToPrintable(name), "\"; it has ", FormatNameList(file.column_names()));
  };
  // JSON may omit a time that is NULL, and have the delete column only in deletes.
  const bool may_omit_columns = file.has_self_describing_rows();
  if (const std::string& option = options_.time_column; !option.empty()) {
    mapping.times.clear();
    for (const std::string& name : find_column(option) ? Names{option} : SplitOptionList(option)) {
      if (const ColumnMapping::CellIndex cell_index = find_column(name)) {
        mapping.times.push_back(*cell_index);
      } else if (!may_omit_columns) {
        return make_error("--time-column", name);
      }
    }
    if (mapping.times.empty()) return make_error("--time-column", option);
  }
  for (const OrderColumn& column : order_columns_) {
    const ColumnMapping::CellIndex cell_index = find_column(column.name);
    if (!cell_index) return make_error("--order-column", column.name);
    mapping.orders.push_back(*cell_index);
  }
  if (const std::string& option = options_.delete_column; !option.empty()) {
    const std::string name = find_column(option) ? option : GetDeleteColumnName(option);
    if (name != option) mapping.delete_values = SplitOptionList(option.substr(name.size() + 1));
    mapping.deleted = find_column(name);
    if (!mapping.deleted && !may_omit_columns) return make_error("--delete-column", name);
  }
  mapping.surrogate_key = find_column(options_.surrogate_key_column);
  if (mapping.surrogate_key || options_.surrogate_key_column.empty()) return absl::OkStatus();
  return make_error("--surrogate-key-column", options_.surrogate_key_column);
}

absl::StatusOr<ColumnMapping> ColumnMatcher::MapColumns(const RecordReader& file) const {
  const Names& names = file.column_names();
  Names mapped_names;
  for (const auto& [file_column, table_column] : options_.map) mapped_names.push_back(file_column);
  const NameIndex mapped(mapped_names);
  const NameIndex ignored(options_.ignore);
  ColumnMapping mapping{.values = std::vector<ColumnMapping::CellIndex>(target_names_.size())};
  std::vector<size_t> unmatched_indexes;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::optional<size_t> map_index = mapped.Find(names[i]);
    if (!map_index && ignored.Find(names[i])) continue;
    const std::optional<size_t> column =
        target_index_.Find(map_index ? options_.map[*map_index].second : names[i]);
    // A change event has its own time, so its column of that name is data.
    if (!column || (*column >= columns_.size() && file.change() != nullptr)) {
      unmatched_indexes.push_back(i);
    } else if (const ColumnMapping::CellIndex previous_index =
                   std::exchange(mapping.values[*column], i)) {
      return MakeError(Reason::kColumnMismatch, "the file's columns \"",
                       ToPrintable(names[*previous_index]), "\" and \"", ToPrintable(names[i]),
                       "\" both map to ", target_names_[*column]);
    }
  }
  mapping.end = mapping.values[columns_.size() + 1];
  const ColumnMapping::CellIndex start = mapping.values[columns_.size()];
  if (start) mapping.times = {*start};
  ZIPPER_RETURN_IF_ERROR(MapOptionColumns(file, mapping));
  mapping.values.resize(columns_.size());
  mapping.has_unmapped_range = start && mapping.end && mapping.times.size() == 1 &&
                               names[*start] == schema_.start_column &&
                               names[*mapping.end] == schema_.end_column;
  if (start && !std::ranges::contains(mapping.times, *start)) {
    return MakeError(Reason::kColumnMismatch, "both --time-column and the file's column ",
                     ToPrintable(names[*start]),
                     " specify the time; remove the flag, or pass --ignore ",
                     FormatShellArgument({names[*start]}));
  }

  Names unknown;
  for (const size_t i : unmatched_indexes) {
    if (std::ranges::contains(mapping.times, i) || std::ranges::contains(mapping.orders, i) ||
        i == mapping.deleted || i == mapping.surrogate_key) {
      continue;
    }
    if (file.is_unnamed(i)) {
      mapping.unnamed.push_back(i);
    } else {
      unknown.push_back(names[i]);
    }
  }
  Names missing;
  for (size_t column = 0; column < columns_.size(); ++column) {
    if (!mapping.values[column] && !default_values_[column] && (!options_.patch || IsKey(column))) {
      missing.push_back(target_names_[column]);
    }
  }
  const bool checked_per_row = mapping.deleted || file.has_self_describing_rows();
  if (unknown.empty() && (missing.empty() || checked_per_row)) return mapping;
  return MakeMismatchError(unknown, missing);
}

absl::Status ColumnMatcher::MakeMismatchError(const Names& unknown, const Names& missing) const {
  const std::string alter_command = absl::StrCat("zipper alter ", table_);
  std::string message = absl::StrCat("the columns differ from those of ", table_);
  if (!unknown.empty()) {
    absl::StrAppend(&message, "\n  the table has no ", FormatNameList(unknown), ": pass --ignore ",
                    FormatShellArgument(unknown), ", or run: ", alter_command, " --add ",
                    FormatShellArgument(unknown));
  }
  Names nullable_columns;
  for (const std::string& name : missing) {
    if (!IsKey(*target_index_.Find(name))) {
      nullable_columns.push_back(name);
    } else {
      absl::StrAppend(&message, "\n  the file has no ", name, ", which is in the key");
      if (name != schema_.key.back()) {
        absl::StrAppend(&message, ": pass --scope ", FormatShellArgument({name + "=VALUE"}));
      }
    }
  }
  if (!nullable_columns.empty()) {
    absl::StrAppend(&message, "\n  the file has no ", FormatNameList(nullable_columns),
                    ": pass --missing ", FormatShellArgument(nullable_columns),
                    " for NULL, or run: ", alter_command, " --drop ",
                    FormatShellArgument(nullable_columns), "; for partial updates, pass --patch");
  }
  Names map_arguments;
  Names rename_arguments;
  for (size_t i = 0; i < std::min(unknown.size(), missing.size()); ++i) {
    map_arguments.push_back(absl::StrCat(unknown[i], "=", missing[i]));
    rename_arguments.push_back(absl::StrCat(missing[i], "=", unknown[i]));
  }
  if (!map_arguments.empty()) {
    absl::StrAppend(&message, "\n  if only the name differs: pass --map ",
                    FormatShellArgument(map_arguments), ", or run: ", alter_command, " --rename ",
                    FormatShellArgument(rename_arguments));
  } else if (options_.patch && !unknown.empty()) {
    absl::StrAppend(&message, "\n  if only the name differs: pass --map ",
                    FormatShellArgument({unknown[0] + "=COL"}), ", where COL is one of ",
                    FormatNameList(target_names_));
  }
  const absl::Status error = MakeErrorWithMessage(Reason::kColumnMismatch, message);
  if (!unknown.empty()) return WithDetail(error, kMismatchDetail, "columns");
  const bool has_key = nullable_columns.size() == missing.size();
  return has_key ? WithDetail(error, kMismatchDetail, "missing") : error;
}

}  // namespace zipper::formats
