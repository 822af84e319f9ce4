// The metadata that a change feed provides for a row.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/formats/record_reader.h"

namespace zipper::formats {

// docs/semantics.md defines how these members order a key's events.
struct ChangeMetadata {
  bool deleted = false;
  bool is_update = false;
  // The producer writes every column of the source table, if only as a placeholder.
  bool has_all_columns = false;
  bool is_snapshot_row = false;  // The row was read from the source's table, not from its log.
  // The time of the change in the source, in microseconds since 1970.
  std::optional<int64_t> time_micros;
  // Identifies the source's log. Only its prefix, if a snapshot row does not name the log.
  std::string log;
  std::string position;  // Sorts bytewise within `log`. Empty if the event has none.
  // Distinguishes a replay of the event from another event with the same position, time and values.
  uint32_t event_hash = 0;
  // The values before an update, where known, indexed like the row's cells.
  std::vector<Cell> before_image;
};

}  // namespace zipper::formats
