#include "model/row.h"

#include <algorithm>

namespace zipper {

EncodedCell GetCell(std::string_view row, size_t slot) {
  RowDecoder decoder(row);
  for (; slot > 0; --slot) decoder.Next();
  return decoder.Next();
}

RowRules::RowRules(const Schema& schema) {
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    if (schema.IsKey(i)) continue;
    const ColumnDef& column = slots_.emplace_back(schema.columns[i]);
    has_untracked_columns_ |= column.policy != Policy::kTracked;
    if (column.policy == Policy::kFixed && !column.dropped()) {
      fixed_slots_.push_back(slots_.size() - 1);
    }
    if (column.dropped()) {
      min_dropped_from_ =
          std::min(column.dropped_from, min_dropped_from_.value_or(column.dropped_from));
    }
  }
}

std::optional<size_t> RowRules::FindFirstDifference(std::string_view a, std::string_view b,
                                                    Policy policy) const {
  RowDecoder left(a);
  RowDecoder right(b);
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    const bool differ = left.Next() != right.Next();
    const ColumnDef& column = slots_[slot];
    if (differ && column.policy == policy && (policy != Policy::kFixed || !column.dropped())) {
      return slot;
    }
  }
  return std::nullopt;
}

std::string_view RowRules::InheritCells(std::string_view row, LoadNumber load,
                                        std::string_view previous_row, Arena& arena) const {
  ByteWriter bytes;
  bytes.Reserve(row.size() + previous_row.size() + slots_.size() + kMaxVarintBytes);
  RowEncoder encoder(bytes);
  RowDecoder row_decoder(row);
  RowDecoder previous_decoder(previous_row);
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    const EncodedCell own_cell = row_decoder.Next();
    const EncodedCell inherited_cell = previous_decoder.Next();
    encoder.Add(IsInherited(slot, load) ? inherited_cell : own_cell);
  }
  return arena.Copy(bytes.view());
}

}  // namespace zipper
