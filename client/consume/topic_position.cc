#include "client/consume/topic_position.h"

#include <xxhash.h>

#include <algorithm>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "model/error.h"
#include "model/limits.h"
#include "model/utf8.h"

namespace zipper::consume {

absl::StatusOr<TopicPosition> TopicPosition::Parse(std::string_view text) {
  constexpr size_t kMaxPartitions = 1'000'000;
  TopicPosition position;
  const size_t space = text.find(' ');
  if (space != std::string_view::npos) position.source_table = text.substr(space + 1);
  for (const absl::string_view entry :
       absl::StrSplit(ToAbsl(text.substr(0, space)), ',', absl::SkipEmpty())) {
    const std::vector<absl::string_view> fields = absl::StrSplit(entry, ':');
    size_t index = 0;
    PartitionPosition partition;
    if (fields.size() != 4 || !absl::SimpleAtoi(fields[0], &index) || index >= kMaxPartitions ||
        !absl::SimpleAtoi(fields[1], &partition.next_offset) ||
        !absl::SimpleAtoi(fields[2], &partition.last_offset) ||
        !absl::SimpleAtoi(fields[3], &partition.last_hash)) {
      return MakeError(Reason::kBadRequest, "the table's checkpoint \"", ToPrintable(text),
                       "\" was not written by zipper consume");
    }
    position.partitions.resize(std::max(position.partitions.size(), index + 1));
    position.partitions[index] = partition;
  }
  return position;
}

std::string TopicPosition::Format() const {
  std::string text;
  for (const auto& [index, partition] : std::views::enumerate(partitions)) {
    if (partition.next_offset == 0) continue;
    absl::StrAppend(&text, text.empty() ? "" : ",", index, ":", partition.next_offset, ":",
                    partition.last_offset, ":", partition.last_hash);
  }
  if (source_table) absl::StrAppend(&text, " ", *source_table);
  return text;
}

void TopicPosition::Advance(std::span<const TopicMessage> messages) {
  // In reverse, so that only each partition's last message is hashed.
  for (const TopicMessage& message : std::views::reverse(messages)) {
    PartitionPosition& partition = partitions.at(message.partition());
    if (message.offset() < partition.next_offset) continue;
    partition = {message.offset() + 1, message.offset(), HashMessage(message)};
  }
}

void TopicPosition::SkipTo(std::span<const int64_t> offsets) {
  for (auto&& [partition, offset] : std::views::zip(partitions, offsets)) {
    partition.next_offset = std::max(partition.next_offset, offset);
  }
}

uint32_t HashMessage(const TopicMessage& message) {
  return static_cast<uint32_t>(XXH3_64bits_withSeed(message.value().data(), message.value().size(),
                                                    message.GetTimeMicros().value_or(0)));
}

std::string MakeCheckpointName(const ConsumeSpec& spec) {
  std::string name = absl::StrCat("kafka:", spec.topic);
  if (!spec.input.source_table.empty()) absl::StrAppend(&name, "/", spec.input.source_table);
  std::vector<NamedValue> scope = spec.columns.scope;
  std::ranges::sort(scope, {}, &NamedValue::column);
  for (const NamedValue& scope_value : scope) {
    absl::StrAppend(&name, " ", scope_value.value.value_or(""));
  }
  if (name.size() <= kMaxLabelBytes && IsUtf8(name)) return name;
  return absl::StrCat("kafka:#", absl::Hex(XXH3_64bits(name.data(), name.size())));
}

}  // namespace zipper::consume
