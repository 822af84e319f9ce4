// Draws a key's chain on a terminal.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/common/version_layout.h"
#include "client/formats/output/table_writer.h"

namespace zipper::cli {

// Prints each version with a bar for its time range, and marks each value that differs from the
// previous version. A gap between two versions is printed as a row of its own.
class TimelinePrinter {
 public:
  // The time axis is [`from`, `until`). Without `from`, it begins at the first version's start.
  TimelinePrinter(const Context& context, const Calendar& calendar, VersionLayout& layout,
                  std::optional<Time> from, Time until);

  absl::Status AddVersions(const VersionBlock& block);
  absl::Status Finish();

 private:
  size_t GetCellIndex(Time time) const;
  std::string FormatBar(Time start, Time end, const char* glyph) const;
  absl::Status AddGap(Time start, Time end);

  const Calendar calendar_;
  VersionLayout& layout_;
  formats::TableWriter writer_;
  std::optional<Time> from_;
  const Time until_;
  std::optional<Time> previous_end_;
  Block previous_row_;
  bool has_changed_value_ = false;
};

}  // namespace zipper::cli
