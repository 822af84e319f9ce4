// The evaluation of a read's filters on the values of one column.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "model/query.h"
#include "storage/format/key_codec.h"
#include "storage/format/table_layout.h"

namespace zipper::storage {

// All filters that a Selection has on one column, with their values parsed. Thread-safe.
class ColumnPredicate {
 public:
  // Returns one predicate for each column that `selection.equals` or `selection.filters` names. A
  // version is selected if it matches all of them.
  static absl::StatusOr<std::vector<ColumnPredicate>> MakeAll(const TableLayout& layout,
                                                              const Selection& selection);

  const std::string& column_name() const { return column_name_; }
  const ColumnLocation& location() const { return location_; }

  // REQUIRES: `value` is NULL, or a canonical value of the column's type.
  bool Matches(const Value& value) const;

  // Returns a value that every match equals, if the filters name one. It points into this object.
  std::optional<Value> GetOnlyValue() const;
  // Returns sorted, disjoint ranges that contain every key that matches and starts with `prefix`.
  // REQUIRES: the column is a key column, and `prefix` encodes exactly the key columns before it.
  std::vector<KeyRange> GetKeyRanges(const std::string& prefix) const;

 private:
  struct OwnedValue {
    Value view() const { return {null, number, text}; }
    std::pair<int64_t, std::string_view> sort_key() const { return {number, text}; }

    bool null = false;
    int64_t number = 0;
    std::string text;
  };

  struct ParsedBound {
    OwnedValue value;
    bool inclusive = false;
  };

  // One parsed ColumnFilter.
  struct Clause {
    std::vector<OwnedValue> values;  // Distinct, and sorted by `sort_key`.
    std::vector<std::string> prefixes;
    std::optional<ParsedBound> lower;
    std::optional<ParsedBound> upper;
    bool matches_null = false;
  };

  ColumnPredicate(std::string column_name, ColumnLocation location)
      : column_name_(std::move(column_name)), location_(location) {}
  absl::Status AddClause(const ColumnFilter& filter, absl::TimeZone zone);
  bool MatchesClause(const Clause& clause, const Value& value) const;

  std::string column_name_;
  ColumnLocation location_;
  std::vector<Clause> clauses_;  // Not empty. A value must match all of them.
};

// The keys that a Selection can match.
struct SelectedKeys {
  // `predicates` is the result of ColumnPredicate::MakeAll for `selection`.
  static absl::StatusOr<SelectedKeys> Make(const TableLayout& layout, const Selection& selection,
                                           const std::vector<ColumnPredicate>& predicates);

  // Returns the smallest range that contains all of `ranges`.
  KeyRange GetEnclosingRange() const;

  // Sorted and disjoint; none is empty. The predicates must still be applied to the keys in them.
  std::vector<KeyRange> ranges;
  bool is_single_key = false;  // If true, there is one range, and its `from` is the key.
};

}  // namespace zipper::storage
