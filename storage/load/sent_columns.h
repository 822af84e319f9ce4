#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "model/load.h"
#include "storage/write/load_plan.h"

namespace zipper::storage {

// Determines the columns that each row of a load sends, which only a patch or a correction may
// limit. Not thread-safe.
class SentColumns {
 public:
  explicit SentColumns(LoadPlan& plan) : plan_(plan), input_indexes_(plan.cell_input_indexes) {}

  // Checks the members of `block` that patches and corrections restrict.
  absl::Status BeginBlock(const RowBlock& block);
  // Selects row `row` of the current block. Sets `LoadPlan::has_patches` if it is a patch.
  absl::Status SelectRow(const RowBlock& block, size_t row, bool is_delete) {
    return may_be_partial_ ? SelectPartialRow(block, row, is_delete) : absl::OkStatus();
  }

  // For each slot, the index of the input column that supplies it in the selected row, if any.
  std::span<const std::optional<size_t>> input_indexes() const { return input_indexes_; }
  // The `StagedRow::annotation` of the selected row.
  std::string_view annotation() const { return annotation_; }

 private:
  absl::Status SelectPartialRow(const RowBlock& block, size_t row, bool is_delete);
  absl::Status CheckCorrectedSlots(std::string_view sent_slots) const;

  LoadPlan& plan_;
  bool may_be_partial_ = false;
  std::vector<std::optional<size_t>> input_indexes_;
  std::string annotation_;
};

}  // namespace zipper::storage
