// Reads the log and the position of a Debezium event, for each connector.
#pragma once

#include "client/formats/cdc/change_metadata.h"
#include "client/formats/json/json_parser.h"

namespace zipper::formats {

// Sets `change.log` and `change.position` from the event's `source` member.
// REQUIRES: `change.is_snapshot_row` is set.
void ReadDebeziumPosition(const JsonNode& source, ChangeMetadata& change);

}  // namespace zipper::formats
