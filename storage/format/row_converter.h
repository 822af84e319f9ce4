#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "model/lossless_conversion.h"
#include "model/row.h"
#include "model/slot_set.h"
#include "storage/format/records.pb.h"

namespace zipper::storage {

// Converts encoded rows as a table's alters have: it changes the types of cells, and sets the
// defaults of added columns. Not thread-safe.
class RowConverter {
 public:
  // Converts the rows that the table with `state` stored in commit `commit_number`.
  RowConverter(const TableState& state, uint64_t commit_number, absl::TimeZone zone);

  // If true, Convert returns its input.
  bool is_identity() const { return steps_.empty(); }
  // The slots of the columns that were added with a default.
  const SlotSet& default_slots() const { return default_slots_; }

  // The result is valid until the next call. A cell that does not convert becomes an unconvertible
  // cell; see unconvertible_cell.h.
  std::string_view Convert(std::string_view row, bool sets_defaults);
  // Whether the last result of Convert has such a cell.
  bool has_unconvertible_cell() const { return has_unconvertible_cell_; }

 private:
  struct CellChange {
    size_t slot = 0;
    std::optional<Type> from;  // Unset for an added column.
    ColumnDef to;
    std::string default_cell;
  };
  using Step = std::vector<CellChange>;

  void ApplyStep(const Step& step, std::string_view row, bool sets_defaults, ByteWriter& out);
  void AddConvertedCell(std::string_view cell, Type from, const ColumnDef& to, RowEncoder& encoder);

  std::vector<Step> steps_;
  SlotSet default_slots_;
  LosslessConverter values_;
  ByteWriter input_;
  ByteWriter output_;
  ByteWriter cell_;
  bool has_unconvertible_cell_ = false;
};

}  // namespace zipper::storage
