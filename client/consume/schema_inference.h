// Infers a feed's source table, a new table's schema and new columns from a topic's events.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/consume/consume_spec.h"
#include "client/consume/topic_message.h"

namespace zipper::consume {

// Returns the part of `topic` after its last dot, which Debezium sets to the source table's name.
std::string GetTopicSuffix(const std::string& topic);

// Returns the qualified name of the source table that is named like `spec.table` or the topic's
// suffix. If `is_first_load`, otherwise returns that of the only table in `messages`. Returns
// nullopt if no message has rows.
absl::StatusOr<std::optional<std::string>> SelectSourceTable(const ConsumeSpec& spec,
                                                             std::span<const TopicMessage> messages,
                                                             bool is_first_load);

// Returns the schema for the first Debezium event of `messages` that `input` selects, or nullopt if
// there is none and every message is valid.
absl::StatusOr<std::optional<Schema>> InferSchema(const ConsumeSpec& spec,
                                                  const formats::InputOptions& input,
                                                  std::span<const TopicMessage> messages);

// Returns the columns of the Debezium event `message` that `schema` lacks.
absl::StatusOr<std::vector<ColumnDef>> InferNewColumns(const ConsumeSpec& spec,
                                                       const Schema& schema,
                                                       const TopicMessage& message);

}  // namespace zipper::consume
