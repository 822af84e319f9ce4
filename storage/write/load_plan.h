#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/load.h"
#include "storage/format/table_layout.h"

namespace zipper::storage {

// A LoadSpec, validated and resolved against a table's schema.
struct LoadPlan {
  static absl::StatusOr<LoadPlan> Make(std::shared_ptr<const TableLayout> layout, LoadSpec spec);

  // Returns FUTURE_TIME if `time` is after `max_time`. `label` names the time in the message.
  absl::Status CheckNotFuture(Time time, const char* label) const {
    return time <= max_time ? absl::OkStatus() : MakeFutureTimeError(time, label);
  }
  absl::Status MakeFutureTimeError(Time time, const char* label) const;
  absl::Status SetDate(Moment date_moment);

  std::shared_ptr<const TableLayout> layout;
  LoadSpec spec;
  // For each key column and each row slot, the index of the input column that supplies it, if any.
  std::vector<std::optional<size_t>> key_input_indexes;
  std::vector<std::optional<size_t>> cell_input_indexes;
  // The slots of the columns that are sent or declared missing.
  std::vector<size_t> named_slots;
  size_t live_slot_count = 0;
  // Not OK if a column is neither sent nor declared missing. Only deletes are then accepted.
  absl::Status missing_column_error;
  std::vector<std::string> scope_parts;  // The encoded value of each scope column.
  std::string scope;                     // The concatenation of `scope_parts`.
  std::optional<Moment> moment;          // The load's date, before rounding to the grain.
  Time date;
  std::string date_rank;
  Time max_time = Time::Open();
  // The remaining members are final once all rows are staged.
  bool has_events = false;  // The rows are change-feed events.
  bool has_ends = false;
  bool has_patches = false;
  std::optional<Time> earliest_row_time;  // For a snapshot, of those before `date`.
  // The largest unit that divides every inclusive end that has a time of day.
  int64_t end_unit_micros = kMicrosPerDay;
};

}  // namespace zipper::storage
