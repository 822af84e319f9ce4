// Reads what a change event says about its source table, rather than its rows.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/formats/cdc/feed_decoder.h"
#include "model/schema.h"

namespace zipper::formats {

struct EventTable {
  std::string name;
  std::string qualified_name;
};

class EventTableReader {
 public:
  // REQUIRES: IsChangeFeed(format).
  explicit EventTableReader(InputFormat format) : decoder_(MakeFeedDecoder(format)) {}

  // Returns nullopt if `message` is invalid, or is an event that changes no rows.
  std::optional<EventTable> Read(std::string_view message);

 private:
  const std::unique_ptr<FeedDecoder> decoder_;
  TextInput input_;
};

// Returns the source table's columns. Fails if the event `message` has no schema.
absl::StatusOr<std::vector<ColumnDef>> ReadDebeziumColumns(std::string_view message);
// Returns the column names in `key`, the key of a message, or none if it is not a JSON object.
std::vector<std::string> ReadDebeziumKeyColumns(std::string_view key);

}  // namespace zipper::formats
