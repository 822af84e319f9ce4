// Decodes Debezium change events written by Kafka Connect's JSON converter, with or without
// schemas.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/formats/cdc/debezium_position.h"
#include "client/formats/cdc/debezium_schema.h"
#include "client/formats/cdc/feed_decoder.h"
#include "client/formats/cdc/log_position.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

constexpr int64_t kMicrosPerSecond = 1'000'000;

class DebeziumDecoder final : public FeedDecoder {
 public:
  absl::StatusOr<FeedEvent> ParseEvent(std::string_view json) override {
    ZIPPER_RETURN_IF_ERROR(event_.Parse(json));
    schema_ = {};
    if (const Cell payload = event_["payload"]; payload.kind != Cell::kAbsent) {
      if (payload.is_null()) return FeedEvent{};
      if (event_["schema"].kind == Cell::kNested) schema_ = event_["schema"];
      ZIPPER_RETURN_IF_ERROR(event_.ParseNested(payload));
    }
    ZIPPER_RETURN_IF_ERROR(source_.ParseNested(event_["source"]));
    FeedEvent event{.database = source_["db"].text,
                    .schema = source_["schema"].text,
                    .table = source_["table"].text};
    const std::string_view op = event_["op"].text;
    const absl::string_view ddl = absl::StripLeadingAsciiWhitespace(ToAbsl(event_["ddl"].text));
    if (op == "c" || op == "u" || op == "d" || op == "r") {
      event.kind = FeedEvent::kRows;
    } else if (op == "t" || absl::StartsWithIgnoreCase(ddl, "truncate")) {
      event.kind = FeedEvent::kTruncate;
    } else if (op != "m" && !IsMetadataEvent()) {
      return MakeInvalidEventError("Debezium", "op, which a flattened event lacks");
    }
    row_consumed_ = false;
    return event;
  }

  absl::StatusOr<bool> NextRow(FeedRow& row, ChangeMetadata& change) override {
    if (std::exchange(row_consumed_, true)) return false;
    const char op = event_["op"].text[0];
    change.deleted = op == 'd';
    change.is_update = op == 'u';
    change.has_all_columns = true;
    const char* image_name = change.deleted ? "before" : "after";
    const Cell values = event_[image_name];
    if (values.kind != Cell::kNested || values.text[0] != '{') {
      return MakeInvalidEventError("Debezium", image_name);
    }
    if (schema_.text != parsed_schema_text_) {
      const bool is_postgres = source_["lsn"].kind != Cell::kAbsent;
      ZIPPER_ASSIGN_OR_RETURN(encodings_, ParseDebeziumSchema(schema_, is_postgres));
      parsed_schema_text_ = schema_.text;
    }
    const Cell before = op == 'u' ? event_["before"] : Cell{};
    ZIPPER_RETURN_IF_ERROR(values_.Parse(values.text));
    ZIPPER_RETURN_IF_ERROR(before_image_.ParseNested(before));
    row = {.values = values_.members(),
           .before_image = before_image_.members(),
           .encodings = encodings_.empty() ? nullptr : &encodings_,
           .may_have_null_placeholders = change.is_update};
    // Early connector versions marked snapshot rows with op "c".
    const std::string_view snapshot = source_["snapshot"].text;
    change.is_snapshot_row = op == 'r' || (op == 'c' && !snapshot.empty() && snapshot != "false");
    ZIPPER_ASSIGN_OR_RETURN(change.time_micros, ReadTime(change.is_snapshot_row));
    ReadDebeziumPosition(source_, change);
    change.event_hash = HashTexts({event_["op"].text, before.text, source_["row"].text});
    return true;
  }

 private:
  // Returns whether the event is a schema change, a transaction boundary or a heartbeat.
  bool IsMetadataEvent() const {
    if (event_["op"].kind != Cell::kAbsent) return false;
    const std::string_view status = event_["status"].text;
    const auto is_timestamp = [](const JsonMember& member) {
      return member.name.starts_with("ts_");
    };
    return event_["ddl"].kind != Cell::kAbsent || !event_["tableChanges"].is_null() ||
           status == "BEGIN" || status == "END" ||
           (!event_.members().empty() && std::ranges::all_of(event_.members(), is_timestamp));
  }

  // Reads the time from `source`. The envelope's own ts_ms is only the time at which the connector
  // processed the change.
  absl::StatusOr<std::optional<int64_t>> ReadTime(bool is_snapshot_row) const {
    int64_t micros = 0;
    for (const auto& [name, unit_micros] : {std::pair<const char*, int64_t>{"ts_us", 1},
                                            {"ts_ms", 1000},
                                            {"ts_sec", kMicrosPerSecond}}) {
      if (source_[name].is_null()) continue;
      ZIPPER_ASSIGN_OR_RETURN(micros, ParseEventTime(source_[name], name, unit_micros));
      break;
    }
    if (micros != 0) return micros;
    if (is_snapshot_row) return std::nullopt;
    return MakeInvalidEventError("Debezium", "source.ts_ms");
  }

  JsonNode event_;
  JsonNode source_;
  Cell schema_;
  std::string parsed_schema_text_;
  ColumnEncodings encodings_;
  JsonNode values_;
  JsonNode before_image_;
  bool row_consumed_ = true;
};

}  // namespace

std::unique_ptr<FeedDecoder> MakeDebeziumDecoder() { return std::make_unique<DebeziumDecoder>(); }

}  // namespace zipper::formats
