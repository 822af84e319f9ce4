#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/load.h"
#include "storage/format/order_codec.h"
#include "storage/write/load_plan.h"

namespace zipper::storage {

// Computes the ranks of a load's rows, and the types of its order columns. Not thread-safe.
class RankBuilder {
 public:
  // `state` has the types that earlier loads gave to order columns.
  RankBuilder(LoadPlan& plan, const TableState& state);

  // Checks the members of `block` that ranks depend on, and sets `LoadPlan::has_events`.
  absl::Status BeginBlock(const RowBlock& block);
  // Whether the rows of the current block have no rank other than that of their time.
  bool has_only_times() const { return has_only_times_; }
  // Returns the rank of row `row`, whose time is `moment`. It is valid until the next call.
  absl::StatusOr<std::string_view> BuildRank(const RowBlock& block, size_t row, Moment moment);

  // Records the order columns that have a value in `entry`.
  void RecordOrderColumns(StoredLoad& entry) const;

 private:
  struct ColumnState {
    StoredOrderColumn description;
    OrderValueSummary summary;
    bool has_stored_type = false;  // The type is that of earlier loads.
    bool has_value = false;
  };

  absl::Status EncodeOrderValues(const RowBlock& block, size_t row);
  absl::Status EncodeOrderValue(size_t index, std::string_view text);
  absl::Status MakeConflictError(size_t index, std::string_view text,
                                 const OrderTypeConflict& conflict) const;
  absl::StatusOr<std::string_view> GetText(const Column& column, size_t row);

  LoadPlan& plan_;
  const Calendar& calendar_;
  std::vector<ColumnState> columns_;
  std::optional<bool> has_logs_;
  bool has_only_times_ = true;
  ByteWriter order_values_;
  bool has_lower_bound_ = false;  // See LogEvent. For the row in `order_values_`.
  ByteWriter rank_;
  std::string text_;
  std::string scratch_;
};

}  // namespace zipper::storage
