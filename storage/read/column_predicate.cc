#include "storage/read/column_predicate.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <utility>

#include "model/assert.h"
#include "model/error.h"

namespace zipper::storage {
namespace {

// REQUIRES: `a` and `b` are canonical, so they have no exponent and no redundant zeros.
std::weak_ordering CompareDecimals(std::string_view a, std::string_view b) {
  const bool is_negative = a.starts_with('-');
  if (is_negative != b.starts_with('-')) return b.starts_with('-') <=> is_negative;
  if (is_negative) std::swap(a, b);
  const auto get_magnitude = [](std::string_view text) {
    return std::pair(std::min(text.find('.'), text.size()), text);
  };
  return get_magnitude(a) <=> get_magnitude(b);
}

// Orders canonical, non-NULL values as AppendKeyValue does.
std::weak_ordering CompareValues(Type type, const Value& a, const Value& b) {
  if (type == Type::kDecimal) return CompareDecimals(a.text, b.text);
  if (type == Type::kDouble) return std::weak_order(a.real(), b.real());
  return IsText(type) ? a.text <=> b.text : a.number <=> b.number;
}

std::string ExtendKeyPrefix(const std::string& prefix, Type type, Value value) {
  ByteWriter out;
  out.WriteBytes(prefix);
  AppendKeyValue(type, value, out);
  return std::string(out.view());
}

std::vector<KeyRange> MergeOverlappingRanges(std::vector<KeyRange> ranges) {
  std::ranges::sort(ranges, {}, &KeyRange::from);
  std::vector<KeyRange> merged;
  for (KeyRange& range : ranges) {
    if (merged.empty() || merged.back().EndsAtOrBefore(range.from)) {
      merged.push_back(std::move(range));
    } else if (range.to.empty() || merged.back().EndsAtOrBefore(range.to)) {
      merged.back().to = std::move(range.to);
    }
  }
  return merged;
}

}  // namespace

absl::StatusOr<std::vector<ColumnPredicate>> ColumnPredicate::MakeAll(const TableLayout& layout,
                                                                      const Selection& selection) {
  std::vector<ColumnPredicate> predicates;
  const auto add_filter = [&](const ColumnFilter& filter) -> absl::Status {
    auto predicate = std::ranges::find(predicates, filter.column, &ColumnPredicate::column_name);
    if (predicate == predicates.end()) {
      ZIPPER_ASSIGN_OR_RETURN(const ColumnLocation location, layout.FindColumn(filter.column));
      predicate = predicates.insert(predicate, ColumnPredicate(filter.column, location));
    }
    return AddErrorContext("column " + filter.column,
                           predicate->AddClause(filter, layout.calendar.zone()));
  };
  for (const auto& [column, value] : selection.equals) {
    ColumnFilter filter{.column = column, .matches_null = !value};
    if (value) filter.values.push_back(*value);
    ZIPPER_RETURN_IF_ERROR(add_filter(filter));
  }
  for (const ColumnFilter& filter : selection.filters) ZIPPER_RETURN_IF_ERROR(add_filter(filter));
  return predicates;
}

absl::Status ColumnPredicate::AddClause(const ColumnFilter& filter, absl::TimeZone zone) {
  const Type type = location_.type;
  if (!filter.prefixes.empty() && type != Type::kString) {
    return MakeError(Reason::kBadRequest, "a prefix filter requires type string, not ",
                     ToAbsl(GetTypeName(type)));
  }
  if ((filter.lower || filter.upper) && type == Type::kJson) {
    return MakeError(Reason::kBadRequest, "type json has no order, so it takes no range filter");
  }
  const auto parse_value = [&](const std::string& text) -> absl::StatusOr<OwnedValue> {
    std::string scratch;
    ZIPPER_ASSIGN_OR_RETURN(const Value value, ParseValue(type, text, zone, scratch));
    return OwnedValue{value.null, value.number, std::string(value.text)};
  };
  const auto parse_bound = [&](const Bound& bound) -> absl::StatusOr<ParsedBound> {
    ZIPPER_ASSIGN_OR_RETURN(OwnedValue value, parse_value(bound.value));
    return ParsedBound{std::move(value), bound.inclusive};
  };

  Clause clause{.prefixes = filter.prefixes, .matches_null = filter.matches_null};
  for (const std::string& text : filter.values) {
    ZIPPER_ASSIGN_OR_RETURN(OwnedValue value, parse_value(text));
    clause.matches_null = clause.matches_null || value.null;  // JSON's null.
    if (!value.null) clause.values.push_back(std::move(value));
  }
  std::ranges::sort(clause.values, {}, &OwnedValue::sort_key);
  const auto duplicates = std::ranges::unique(clause.values, {}, &OwnedValue::sort_key);
  clause.values.erase(duplicates.begin(), duplicates.end());
  if (filter.lower) {
    ZIPPER_ASSIGN_OR_RETURN(clause.lower, parse_bound(*filter.lower));
  }
  if (filter.upper) {
    ZIPPER_ASSIGN_OR_RETURN(clause.upper, parse_bound(*filter.upper));
  }
  if (clause.lower && clause.upper) {
    const Value lower = clause.lower->value.view();
    const Value upper = clause.upper->value.view();
    if (std::is_gt(CompareValues(type, lower, upper))) {
      return MakeError(Reason::kBadRequest, "the lower bound ",
                       ToPrintable(FormatValue(type, lower, zone)), " exceeds the upper bound ",
                       ToPrintable(FormatValue(type, upper, zone)));
    }
  }
  clauses_.push_back(std::move(clause));
  return absl::OkStatus();
}

bool ColumnPredicate::Matches(const Value& value) const {
  return std::ranges::all_of(clauses_,
                             [&](const Clause& clause) { return MatchesClause(clause, value); });
}

bool ColumnPredicate::MatchesClause(const Clause& clause, const Value& value) const {
  if (value.null) return clause.matches_null;
  if (std::ranges::binary_search(clause.values, std::pair(value.number, value.text), {},
                                 &OwnedValue::sort_key)) {
    return true;
  }
  for (const std::string& prefix : clause.prefixes) {
    if (value.text.starts_with(prefix)) return true;
  }
  const auto is_within = [&](const std::optional<ParsedBound>& bound, std::weak_ordering side) {
    if (!bound) return true;
    const std::weak_ordering order = CompareValues(location_.type, value, bound->value.view());
    return std::is_eq(order) ? bound->inclusive : order == side;
  };
  return (clause.lower || clause.upper) && is_within(clause.lower, std::weak_ordering::greater) &&
         is_within(clause.upper, std::weak_ordering::less);
}

std::optional<Value> ColumnPredicate::GetOnlyValue() const {
  for (const Clause& clause : clauses_) {
    if (clause.values.size() == 1 && clause.prefixes.empty() && !clause.lower && !clause.upper &&
        !clause.matches_null) {
      return clause.values.front().view();
    }
  }
  return std::nullopt;
}

std::vector<KeyRange> ColumnPredicate::GetKeyRanges(const std::string& prefix) const {
  ZIPPER_ASSERT(location_.in_key);
  const auto get_value_range = [&](const OwnedValue& value) {
    return KeyRange::WithPrefix(ExtendKeyPrefix(prefix, location_.type, value.view()));
  };
  // The ranges of any one clause contain every match.
  const Clause& clause = clauses_.front();
  std::vector<KeyRange> ranges;
  ranges.reserve(clause.values.size() + clause.prefixes.size() + 1);
  for (const OwnedValue& value : clause.values) ranges.push_back(get_value_range(value));
  for (const std::string& text : clause.prefixes) {
    std::string encoded = ExtendKeyPrefix(prefix, Type::kString, Value::Text(text));
    encoded.pop_back();  // The string's terminator.
    ranges.push_back(KeyRange::WithPrefix(encoded));
  }
  if (clause.lower || clause.upper) {
    KeyRange& range = ranges.emplace_back(KeyRange::WithPrefix(prefix));
    if (clause.lower) range.from = get_value_range(clause.lower->value).from;
    if (clause.upper) range.to = get_value_range(clause.upper->value).to;
  }
  return MergeOverlappingRanges(std::move(ranges));
}

absl::StatusOr<SelectedKeys> SelectedKeys::Make(const TableLayout& layout,
                                                const Selection& selection,
                                                const std::vector<ColumnPredicate>& predicates) {
  KeyRange bounds;
  ZIPPER_ASSIGN_OR_RETURN(std::string prefix, layout.EncodePrefix(selection.key_prefix));
  ZIPPER_ASSIGN_OR_RETURN(bounds.from, layout.EncodePrefix(selection.key_from));
  ZIPPER_ASSIGN_OR_RETURN(bounds.to, layout.EncodePrefix(selection.key_to));

  // Key columns that are filtered to one value extend `prefix`; the next one selects ranges in it.
  SelectedKeys keys;
  const ColumnPredicate* range_predicate = nullptr;
  size_t column_index = selection.key_prefix.size();
  for (; column_index < layout.key_columns.size(); ++column_index) {
    const ColumnDef& column = layout.key_columns[column_index];
    const auto predicate =
        std::ranges::find(predicates, column.name, &ColumnPredicate::column_name);
    if (predicate == predicates.end()) break;
    const std::optional<Value> value = predicate->GetOnlyValue();
    if (!value) {
      range_predicate = &*predicate;
      break;
    }
    prefix = ExtendKeyPrefix(prefix, column.type, *value);
  }
  keys.ranges = range_predicate != nullptr ? range_predicate->GetKeyRanges(prefix)
                                           : std::vector{KeyRange::WithPrefix(prefix)};
  for (KeyRange& range : keys.ranges) range = range.Intersect(bounds);
  std::erase_if(keys.ranges,
                [](const KeyRange& range) { return range.EndsAtOrBefore(range.from); });
  keys.is_single_key = column_index == layout.key_columns.size() && !keys.ranges.empty() &&
                       keys.ranges.front().from == prefix;
  return keys;
}

KeyRange SelectedKeys::GetEnclosingRange() const {
  if (ranges.empty()) return {"\xFF", "\xFF"};
  return {ranges.front().from, ranges.back().to};
}

}  // namespace zipper::storage
