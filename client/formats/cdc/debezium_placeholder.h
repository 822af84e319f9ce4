// Recognizes what Debezium writes in place of a value that the source's log omits, such as an
// unchanged TOAST value in PostgreSQL or an unchanged LOB in Oracle.
#pragma once

#include "client/formats/record_reader.h"

namespace zipper::formats {

// Returns whether `cell` is the default `unavailable.value.placeholder`, in the form of any type.
bool IsDebeziumPlaceholder(const Cell& cell);

}  // namespace zipper::formats
