// Reads one table's rows from a change feed.
#pragma once

#include <memory>
#include <string>

#include "client/formats/json/json_reader.h"

namespace zipper::formats {

// Returns a reader for the events of `options.source_table` if it is set, and else for those of
// `table`; see also `options.is_first_load`.
absl::StatusOr<std::unique_ptr<JsonObjectReader>> OpenFeedReader(TextInput input,
                                                                 const InputOptions& options,
                                                                 const std::string& table);

}  // namespace zipper::formats
