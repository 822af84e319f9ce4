// Converts one key's history to a table's current types, for an alter or an unarchive.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/fold.h"
#include "storage/engine/table_snapshot.h"
#include "storage/format/key_converter.h"
#include "storage/format/row_converter.h"
#include "storage/format/table_layout.h"

namespace zipper::storage {

// The undone loads that have a statement that did not convert.
struct UnconvertedLoads {
  std::set<LoadNumber> with_keys;
  std::set<LoadNumber> with_values;
};

// For each slot that was added with a default, the last load before that.
using DefaultedSlots = std::map<size_t, LoadNumber>;

absl::StatusOr<DefaultedSlots> ReadDefaultedSlots(const TableSnapshot& snapshot);

// Errors are NOT_CONVERTIBLE, and do not name the key. Not thread-safe.
class HistoryConverter {
 public:
  // Converts what commit `commit_number` stored to `layout`, that of the table with `state`.
  // The arguments after `commit_number` must outlive the converter.
  HistoryConverter(const TableState& state, uint64_t commit_number, const TableLayout& layout,
                   const ActiveLoads& active_loads, const DefaultedSlots& defaulted_slots);

  // If true, converted keys may have another order.
  bool changes_keys() const { return !key_types_.empty(); }
  const UnconvertedLoads& unconverted_loads() const { return unconverted_loads_; }

  // Returns the converted `key`, which is valid until the next call. If it does not convert, but
  // its `history` has neither a version nor an active row, returns nullopt: the caller drops it.
  absl::StatusOr<std::optional<std::string_view>> ConvertKey(std::string_view key,
                                                             const History& history);
  // Returns `history` with converted rows, which are in `arena`. The result is valid until the next
  // call. Its versions are not folded again.
  absl::StatusOr<const History*> ConvertRows(const History& history, Arena& arena);

 private:
  absl::Status ConvertStatement(Statement& statement, Arena& arena);
  // The row of a statement or a correction must convert if its `load` is active.
  absl::Status ConvertLoadedRow(std::string_view& row, LoadNumber load, bool sets_defaults,
                                Arena& arena);
  // Fails if `row` has a cell that does not convert, and `must_convert` is set.
  absl::Status ConvertRow(std::string_view& row, bool sets_defaults, bool must_convert,
                          Arena& arena);
  void RehashEvent(Statement& statement, Arena& arena);

  const TableLayout& layout_;
  const ActiveLoads& active_loads_;
  const DefaultedSlots& defaulted_slots_;
  const std::vector<KeyTypes> key_types_;
  KeyConverter keys_;
  RowConverter rows_;
  UnconvertedLoads unconverted_loads_;
  History converted_;
  ByteWriter scratch_;
};

// Merges each version that a prune retained with the next, if a conversion or a change of policy
// has made them equal neighbors. The fold does not, since they have no statements.
// REQUIRES: InheritSurrogateKeys has been called for `history`.
void MergeRetainedVersions(const FoldContext& context, uint64_t commit_number, History& history);

}  // namespace zipper::storage
