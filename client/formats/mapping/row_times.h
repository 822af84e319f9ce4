// Reads the business time and the end of a file's rows.
#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/formats/mapping/cell_parser.h"
#include "client/formats/mapping/column_matcher.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

// Returns the first time of `mapping.times` that is not NULL in the current row of `file`, if any.
absl::StatusOr<std::optional<PreciseTime>> ReadRowTime(const RecordReader& file,
                                                       const ColumnMapping& mapping,
                                                       CellParser& parser);

// Returns the end in cell `cell_index` of the current row of `file`, or nullopt if it is open.
// `open_end` is the user's marker, and `start` is the row's time.
absl::StatusOr<std::optional<Moment>> ReadRowEnd(const RecordReader& file, size_t cell_index,
                                                 const Calendar& calendar,
                                                 std::optional<Moment> open_end,
                                                 std::optional<Moment> start, CellParser& parser);

// Appends `end`, which was read from `text`, to the ends of a RowBlock. Converts them to strings if
// only `text` shows the end's unit.
void AppendRowEnd(std::optional<Moment> end, std::string_view text, absl::TimeZone zone,
                  Column& ends);

// Detects whether rows have their start and end as `export` formats them by default at timestamp
// grain, in any time zone. Such ends are exclusive.
class ExportedRangeDetector {
 public:
  // Adds the current row of `file`. REQUIRES: `mapping` has a time and an end.
  void AddRow(const RecordReader& file, const ColumnMapping& mapping);
  // `export --ends inclusive` pads every fraction to six digits, so a shorter one is required.
  bool is_export() const { return !has_mismatch_ && has_short_fraction_; }

 private:
  bool MatchTimestamp(std::string_view text, bool is_hive);

  bool has_mismatch_ = false;
  bool has_short_fraction_ = false;
};

}  // namespace zipper::formats
