// A consumer's position in a topic, which it stores as a checkpoint of its table.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/consume/consume_spec.h"
#include "client/consume/topic_message.h"

namespace zipper::consume {

struct PartitionPosition {
  int64_t next_offset = 0;
  // The last message that was consumed, by which a recreated topic is detected; -1 for none.
  int64_t last_offset = -1;
  uint32_t last_hash = 0;
};

struct TopicPosition {
  // Parses a result of Format.
  static absl::StatusOr<TopicPosition> Parse(std::string_view text);
  // Returns "PARTITION:NEXT:LAST:HASH,..." without the partitions at offset 0, then any
  // `source_table` after a space.
  std::string Format() const;
  // Moves past `messages`. REQUIRES: `partitions` includes theirs.
  void Advance(std::span<const TopicMessage> messages);
  // Moves each partition forward to its element of `offsets`, if it has one.
  void SkipTo(std::span<const int64_t> offsets);

  std::vector<PartitionPosition> partitions;  // Empty before the first load.
  // The qualified name of the feed's table that the first events selected, if the user named none.
  std::optional<std::string> source_table;
};

uint32_t HashMessage(const TopicMessage& message);

// Returns "kafka:TOPIC", then the source table and the scope values of `spec`. It has no broker
// address, since those change.
std::string MakeCheckpointName(const ConsumeSpec& spec);

}  // namespace zipper::consume
