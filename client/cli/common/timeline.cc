#include "client/cli/common/timeline.h"

#include <algorithm>

#include "model/error.h"

namespace zipper::cli {
namespace {

constexpr size_t kTimelineWidth = 20;

std::vector<ColumnDef> AppendTimelineColumn(std::vector<ColumnDef> columns) {
  columns.push_back({"timeline"});
  return columns;
}

}  // namespace

TimelinePrinter::TimelinePrinter(const Context& context, const Calendar& calendar,
                                 VersionLayout& layout, std::optional<Time> from, Time until)
    : calendar_(calendar),
      layout_(layout),
      writer_(AppendTimelineColumn(layout.columns()), layout.GetWriterOptions(context),
              MakeStdoutSink()),
      from_(from),
      until_(until) {
  for (const ColumnDef& column : layout.columns()) previous_row_.emplace_back(column.type);
}

size_t TimelinePrinter::GetCellIndex(Time time) const {
  if (time <= *from_) return 0;
  if (time >= until_) return kTimelineWidth;
  return static_cast<size_t>(static_cast<double>(time.ticks - from_->ticks) * kTimelineWidth /
                             static_cast<double>(until_.ticks - from_->ticks));
}

std::string TimelinePrinter::FormatBar(Time start, Time end, const char* glyph) const {
  const size_t first_cell = std::min(GetCellIndex(start), kTimelineWidth - 1);
  const size_t end_cell = std::max(GetCellIndex(end), first_cell + 1);
  std::string bar(first_cell, ' ');
  for (size_t cell = first_cell; cell < end_cell; ++cell) bar += glyph;
  if (end == Time::Open()) bar += "▶";
  return bar;
}

absl::Status TimelinePrinter::AddGap(Time start, Time end) {
  writer_.AddText("deleted", formats::TextStyle::kFaint);
  for (size_t i = 1; i < previous_row_.size(); ++i) writer_.AddText("");
  writer_.AddText(FormatBar(start, end, "·"), formats::TextStyle::kFaint);
  return writer_.EndRow();
}

absl::Status TimelinePrinter::AddVersions(const VersionBlock& block) {
  ZIPPER_ASSIGN_OR_RETURN(const auto columns, layout_.ArrangeColumns(block));
  for (size_t row = 0; row < block.size(); ++row) {
    const Time start = block.starts[row];
    if (!from_) from_ = start;
    if (previous_end_ && *previous_end_ < start) {
      ZIPPER_RETURN_IF_ERROR(AddGap(*previous_end_, start));
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      const Value value = (*columns[i])[row];
      if (previous_end_ && layout_.IsStored(i) && value != previous_row_[i][0]) {
        writer_.AddText("*" + std::string(writer_.FormatCell(columns[i]->type, value)),
                        formats::TextStyle::kHighlighted);
        has_changed_value_ = true;
      } else {
        writer_.AddValue(columns[i]->type, value);
      }
      previous_row_[i].Clear();
      previous_row_[i].Append(value);
    }
    previous_end_ = block.ends[row];
    writer_.AddText(FormatBar(start, *previous_end_, "━"), formats::TextStyle::kDiagram);
    ZIPPER_RETURN_IF_ERROR(writer_.EndRow());
  }
  return absl::OkStatus();
}

absl::Status TimelinePrinter::Finish() {
  if (!previous_end_) return absl::OkStatus();
  if (*previous_end_ < until_) ZIPPER_RETURN_IF_ERROR(AddGap(*previous_end_, until_));
  ZIPPER_RETURN_IF_ERROR(writer_.Finish());
  PrintMessage(absl::StrCat(has_changed_value_ ? "* changed. " : "", "The timeline runs from ",
                            calendar_.Format(*from_), " to ",
                            calendar_.Format(std::max(*from_, Time{until_.ticks - 1})), "."));
  return absl::OkStatus();
}

}  // namespace zipper::cli
