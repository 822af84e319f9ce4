#include "client/cli/flags/selection_flags.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "client/cli/flags/named_values.h"
#include "client/formats/text/time_argument.h"
#include "model/error.h"
#include "model/scope.h"

namespace zipper::cli {
namespace {

// One --where argument, split at its operator.
struct WhereCondition {
  std::string column;
  std::string_view comparison;
  std::string value;
};

// Column names and values may contain operator characters, so `text` is split after a column of
// `schema`. If the text before the first "=" is a column, the operator is "=".
absl::StatusOr<WhereCondition> ParseWhereCondition(const Schema& schema, const std::string& text) {
  constexpr std::array<std::string_view, 6> kOperators = {"=", "<=", ">=", "^=", "<", ">"};
  constexpr const char* kOperatorHint =
      "; the operators are =, <, <=, >, >= and ^=, without spaces around them";
  for (size_t offset = std::min(text.find('='), text.size()); offset > 0; --offset) {
    for (const std::string_view comparison : kOperators) {
      if (!std::string_view(text).substr(offset).starts_with(comparison)) continue;
      std::string column = text.substr(0, offset);
      if (!schema.Find(column)) continue;
      std::string value = text.substr(offset + comparison.size());
      // SQL's <> and <=> would otherwise compare with a value that starts with ">".
      if (comparison.starts_with('<') && value.starts_with('>')) {
        return MakeError(Reason::kBadRequest, "--where: there is no operator ", ToAbsl(comparison),
                         ">", kOperatorHint);
      }
      return WhereCondition{std::move(column), comparison, std::move(value)};
    }
  }
  const size_t operator_offset = std::min(text.find_first_of("=<>"), text.find("^="));
  if (operator_offset == 0 || operator_offset == std::string::npos) {
    return MakeError(Reason::kBadRequest, "--where takes column=value, not \"", ToPrintable(text),
                     "\"; quote a condition with <, <=, > or >= for the shell");
  }
  return MakeError(Reason::kBadRequest, "--where: there is no column \"",
                   ToPrintable(text.substr(0, operator_offset)), "\"", kOperatorHint);
}

// Replaces "yesterday", "today" or "now" in a condition on a date or timestamp column.
void ResolveRelativeValue(const Schema& schema, absl::TimeZone zone, absl::Time now,
                          WhereCondition& condition) {
  const Type type = schema.columns[schema.Find(condition.column).value_or(0)].type;
  if (type != Type::kDate && type != Type::kTimestamp) return;
  const Calendar calendar(type == Type::kDate ? Grain::kDay : Grain::kTimestamp, zone);
  if (const auto moment = formats::ResolveRelativeTime(condition.value, calendar, now)) {
    condition.value = FormatMoment(*moment, zone);
  }
}

absl::Status AddWhereCondition(WhereCondition condition, ColumnFilter& filter) {
  if (condition.comparison == "=" || condition.comparison == "^=") {
    (condition.comparison == "=" ? filter.values : filter.prefixes)
        .push_back(std::move(condition.value));
    return absl::OkStatus();
  }
  const bool is_lower = condition.comparison.starts_with('>');
  std::optional<Bound>& bound = is_lower ? filter.lower : filter.upper;
  if (bound) {
    return MakeError(Reason::kBadRequest, "--where gives column ", filter.column, " two ",
                     is_lower ? "lower" : "upper", " bounds");
  }
  bound = Bound{std::move(condition.value), condition.comparison.ends_with('=')};
  return absl::OkStatus();
}

ColumnFilter& FindOrAddFilter(const std::string& column, std::vector<ColumnFilter>& filters) {
  const auto filter = std::ranges::find(filters, column, &ColumnFilter::column);
  return filter != filters.end() ? *filter : filters.emplace_back(column);
}

// Adds a filter of one value to `selection.equals`, which earlier servers support too.
void AddToSelection(ColumnFilter filter, Selection& selection) {
  if (!filter.prefixes.empty() || filter.lower || filter.upper ||
      filter.values.size() + (filter.matches_null ? 1 : 0) > 1) {
    selection.filters.push_back(std::move(filter));
    return;
  }
  NamedValue& equals = selection.equals.emplace_back(std::move(filter.column));
  if (!filter.values.empty()) equals.value = std::move(filter.values.front());
}

}  // namespace

void SelectionFlags::AddFlags(CLI::App& parser) {
  AddOption(
      parser, "--where COL=VALUE", &where_,
      "Only rows with this value. Also COL<VALUE, <=, >, >= and COL^=PREFIX. Repeat it for any "
      "of several values of one column, for both bounds of a range, or for other columns");
  AddListOption(parser, "--where-null COLS", &where_null_, "Only rows with NULL in these columns");
  AddOption(parser, "--key-prefix VALUE", &selection_.key_prefix,
            "Only keys whose first column has this value; repeat it for the next columns");
  AddOption(parser, "--scope COL=VALUE", &scope_, "Like --key-prefix, but names the key column")
      ->excludes("--key-prefix");
  AddOption(parser, "--key-from VALUE", &selection_.key_from,
            "Only keys from this value on, inclusive; repeat it for the next key columns");
  AddOption(parser, "--key-to VALUE", &selection_.key_to,
            "Only keys before this value; repeat it for the next key columns");
}

absl::StatusOr<Selection> SelectionFlags::ParseSelection(const Schema& schema, absl::TimeZone zone,
                                                         absl::Time now) const {
  Selection selection = selection_;
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<NamedValue> scope, ParseNamedValues("--scope", scope_));
  const std::optional<std::vector<NamedValue>> sorted_scope = SortScopeByKey(schema, scope);
  if (!sorted_scope) {
    return MakeError(Reason::kBadRequest, "--scope accepts only leading columns of the key (",
                     absl::StrJoin(schema.key, ", "), "); use --where for other columns");
  }
  for (const auto& [column, value] : *sorted_scope) selection.key_prefix.push_back(*value);
  std::vector<ColumnFilter> filters;
  for (const std::string& text : where_) {
    ZIPPER_ASSIGN_OR_RETURN(WhereCondition condition, ParseWhereCondition(schema, text));
    ResolveRelativeValue(schema, zone, now, condition);
    ColumnFilter& filter = FindOrAddFilter(condition.column, filters);
    ZIPPER_RETURN_IF_ERROR(AddWhereCondition(std::move(condition), filter));
  }
  for (const std::string& column : where_null_) {
    FindOrAddFilter(column, filters).matches_null = true;
  }
  for (ColumnFilter& filter : filters) AddToSelection(std::move(filter), selection);
  return selection;
}

}  // namespace zipper::cli
