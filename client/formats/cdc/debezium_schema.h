// Reads the schema that Kafka Connect's JSON converter adds to an event.
#pragma once

#include <vector>

#include "client/formats/cdc/value_encoding.h"
#include "client/formats/record_reader.h"
#include "model/schema.h"

namespace zipper::formats {

// Returns no encodings unless `schema` is an object. Errors carry no location.
absl::StatusOr<ColumnEncodings> ParseDebeziumSchema(const Cell& schema, bool is_postgres);
// Like ParseDebeziumSchema, but returns the columns with the types of their decoded values.
absl::StatusOr<std::vector<ColumnDef>> ParseDebeziumColumns(const Cell& schema, bool is_postgres);

}  // namespace zipper::formats
