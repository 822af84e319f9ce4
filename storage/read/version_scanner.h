// Iteration over the versions that a read request selects.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "model/query.h"
#include "storage/engine/range_splitter.h"
#include "storage/engine/table_snapshot.h"
#include "storage/format/key_codec.h"
#include "storage/read/chain_reverser.h"
#include "storage/read/column_predicate.h"
#include "storage/read/projector.h"
#include "storage/read/time_span.h"

namespace zipper::storage {

// A Selection resolved against a table's layout. It reads one version at a time; PageScanner is
// faster for many. Not thread-safe; each thread needs its own copy.
class VersionScanner {
 public:
  static absl::StatusOr<VersionScanner> Make(const TableSnapshot& snapshot,
                                             const Selection& selection);

  bool is_single_key() const { return filters_->keys.is_single_key; }
  // The result is valid as long as any copy of the scanner exists.
  const std::vector<ColumnPredicate>& predicates() const { return filters_->predicates; }
  RangeSplitter MakeRangeSplitter() const;
  // Calls `callback`, in key order, for each nonempty part of `range` that may have selected keys.
  absl::Status ForEachSelectedRange(
      const KeyRange& range, absl::FunctionRef<absl::Status(const KeyRange&)> callback) const;
  bool MatchesFilters(std::string_view key, std::string_view row);

  // Calls `visitor` for each selected version that is live at some time in `span`, in (key, start)
  // order.
  absl::Status Scan(TimeSpan span, VersionVisitor visitor) { return Scan({}, span, visitor); }
  absl::Status Scan(const KeyRange& range, TimeSpan span, VersionVisitor visitor);

 private:
  struct Filters {
    std::vector<ColumnPredicate> predicates;  // Parallel to the columns of `filter_projector_`.
    SelectedKeys keys;
  };

  VersionScanner(const TableSnapshot& snapshot, Filters filters, Projector filter_projector)
      : snapshot_(&snapshot),
        filters_(std::make_shared<const Filters>(std::move(filters))),
        filter_projector_(std::move(filter_projector)) {}
  absl::Status ScanRange(const KeyRange& range, TimeSpan span, VersionVisitor visitor);

  const TableSnapshot* snapshot_;
  std::shared_ptr<const Filters> filters_;
  Projector filter_projector_;
};

}  // namespace zipper::storage
