#include "storage/format/row_converter.h"

#include <utility>

#include "model/limits.h"
#include "storage/format/record_conversion.h"
#include "storage/format/unconvertible_cell.h"

namespace zipper::storage {

RowConverter::RowConverter(const TableState& state, uint64_t commit_number, absl::TimeZone zone)
    : values_(zone) {
  for (const StoredConversion& conversion : state.conversions()) {
    if (conversion.commit() <= commit_number || conversion.cells().empty()) continue;
    Step& step = steps_.emplace_back();
    for (const StoredCellChange& stored : conversion.cells()) {
      CellChange& change = step.emplace_back(CellChange{.slot = stored.slot(),
                                                        .to = ToColumnDef(stored.after()),
                                                        .default_cell = stored.default_cell()});
      if (stored.has_before()) {
        change.from = ToColumnDef(stored.before()).type;
      } else {
        default_slots_.Add(change.slot);
      }
    }
  }
}

std::string_view RowConverter::Convert(std::string_view row, bool sets_defaults) {
  for (const Step& step : steps_) {
    std::swap(input_, output_);
    ApplyStep(step, &step == steps_.data() ? row : input_.view(), sets_defaults, output_);
  }
  return steps_.empty() ? row : output_.view();
}

void RowConverter::ApplyStep(const Step& step, std::string_view row, bool sets_defaults,
                             ByteWriter& out) {
  out.Clear();
  has_unconvertible_cell_ = false;
  RowEncoder encoder(out);
  auto change = step.begin();
  RowDecoder decoder(row);
  for (size_t slot = 0; change != step.end() || (!decoder.finished() && slot < kMaxColumns);
       ++slot) {
    const EncodedCell cell = decoder.Next();
    if (change == step.end() || change->slot != slot) {
      has_unconvertible_cell_ |= IsUnconvertibleCell(cell);
      encoder.Add(cell);
      continue;
    }
    if (!change->from) {
      encoder.Add(sets_defaults ? EncodedCell(change->default_cell) : std::nullopt);
    } else if (cell) {
      AddConvertedCell(*cell, *change->from, change->to, encoder);
    } else {
      encoder.Add(std::nullopt);
    }
    ++change;
  }
}

void RowConverter::AddConvertedCell(std::string_view cell, Type from, const ColumnDef& to,
                                    RowEncoder& encoder) {
  const TypedCell original =
      IsUnconvertibleCell(cell) ? GetOriginalCell(cell) : TypedCell{from, cell};
  const absl::StatusOr<Value> value =
      values_.Convert(DecodeCell(original.type, original.bytes), original.type, to);
  if (value.ok()) {
    encoder.Add(to.type, *value);
    return;
  }
  has_unconvertible_cell_ = true;
  cell_.Clear();
  AppendUnconvertibleCell(original, cell_);
  encoder.Add(cell_.view());
}

}  // namespace zipper::storage
