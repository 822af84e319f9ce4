#include "client/formats/cdc/feed_decoder.h"

#include "absl/strings/numbers.h"
#include "model/error.h"
#include "model/time.h"

namespace zipper::formats {

void FormatQualifiedName(const FeedEvent& event, std::string& name) {
  name.clear();
  for (const std::string_view part : {event.database, event.schema}) {
    if (!part.empty()) name.append(part).append(".");
  }
  name.append(event.table);
}

std::unique_ptr<FeedDecoder> MakeFeedDecoder(InputFormat format) {
  if (format == InputFormat::kDebezium) return MakeDebeziumDecoder();
  return format == InputFormat::kCanal ? MakeCanalDecoder() : MakeMaxwellDecoder();
}

absl::StatusOr<int64_t> ParseEventTime(const Cell& cell, const char* name, int64_t unit_micros) {
  int64_t count = 0;
  if (absl::SimpleAtoi(ToAbsl(cell.text), &count) && count >= 0 &&
      count < kLastDay * kMicrosPerDay / unit_micros) {
    return count * unit_micros;
  }
  return MakeError(Reason::kBadRow, "the event's ", name, " is \"", ToPrintable(cell.text),
                   "\", which is not a valid time");
}

absl::Status MakeInvalidEventError(const char* format, const char* member) {
  return MakeError(Reason::kBadRow, "not a ", format, " event: it has no valid ", member,
                   "; check --format");
}

}  // namespace zipper::formats
