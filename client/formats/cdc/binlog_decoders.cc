// Decoders for Canal's flat messages and Maxwell's events, which both come from the MySQL binlog.
#include <charconv>

#include "absl/strings/ascii.h"
#include "client/formats/cdc/feed_decoder.h"
#include "client/formats/cdc/log_position.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

class CanalDecoder final : public FeedDecoder {
 public:
  absl::StatusOr<FeedEvent> ParseEvent(std::string_view json) override {
    ZIPPER_RETURN_IF_ERROR(event_.Parse(json));
    const std::string_view type = event_["type"].text;
    if (type.empty()) return MakeInvalidEventError("Canal", "type");
    FeedEvent event{.database = event_["database"].text, .table = event_["table"].text};
    if (type == "INSERT" || type == "UPDATE" || type == "DELETE" || type == "INIT") {
      // The text of a SQL statement may be logged as an event of its own, in addition to its rows.
      const bool is_sql_text_only = event_["data"].is_null() && !event_["sql"].text.empty();
      if (!is_sql_text_only) event.kind = FeedEvent::kRows;
    } else if (type == "TRUNCATE" || type == "ERASE") {
      event.kind = FeedEvent::kTruncate;
    } else if (!event_["data"].is_null() && event_["isDdl"].text != "true") {
      return MakeInvalidEventError("Canal", "type");
    }
    next_row_ = 0;
    return event;
  }

  absl::StatusOr<bool> NextRow(FeedRow& row, ChangeMetadata& change) override {
    if (next_row_ == 0) ZIPPER_RETURN_IF_ERROR(BeginRows(change));
    if (next_row_ == rows_.members().size()) return false;
    const Cell& values = rows_.members()[next_row_].value;
    if (!values.text.starts_with('{')) return MakeInvalidEventError("Canal", "data");
    ZIPPER_RETURN_IF_ERROR(values_.ParseNested(values));
    const std::vector<JsonMember>& before_images = before_images_.members();
    const Cell old_values = before_images.empty() ? Cell{} : before_images[next_row_].value;
    ZIPPER_RETURN_IF_ERROR(before_image_.ParseNested(old_values));
    row = {values_.members(), before_image_.members(), encodings_.empty() ? nullptr : &encodings_};
    SetLogIdentity({}, {}, change.log);
    change.event_hash = HashTexts({old_values.text});
    ++next_row_;
    return true;
  }

 private:
  absl::Status BeginRows(ChangeMetadata& change) {
    const Cell data = event_["data"];
    if (data.kind != Cell::kNested || data.text[0] != '[') {
      return MakeInvalidEventError("Canal", "data");
    }
    const std::string_view type = event_["type"].text;
    ZIPPER_RETURN_IF_ERROR(rows_.Parse(data.text));
    ZIPPER_RETURN_IF_ERROR(before_images_.ParseNested(type == "UPDATE" ? event_["old"] : Cell{}));
    if (!before_images_.members().empty() &&
        before_images_.members().size() != rows_.members().size()) {
      return MakeError(Reason::kBadRow, "the event's data and old have different numbers of rows");
    }
    ZIPPER_ASSIGN_OR_RETURN(const int64_t micros, ParseEventTime(event_["es"], "es", 1000));
    change.time_micros = micros == 0 ? std::nullopt : std::optional(micros);
    change.deleted = type == "DELETE";
    change.is_update = type == "UPDATE";
    change.is_snapshot_row = type == "INIT";
    // A flat message has no binlog position. Its batch `id` restarts when Canal restarts, so `ts`,
    // the time at which Canal built the message, is compared first.
    change.position.clear();
    if (!event_["ts"].is_null()) {
      AppendPosition(event_["ts"].text, change.position);
      AppendPosition(event_["id"].text, change.position);
    }
    return ReadEncodings(event_["mysqlType"]);
  }

  // Finds the binary columns in `column_types`, whose values are such as "binary(16)".
  absl::Status ReadEncodings(const Cell& column_types) {
    if (column_types.text == parsed_types_text_) return absl::OkStatus();
    JsonNode types;
    ZIPPER_RETURN_IF_ERROR(types.ParseNested(column_types));
    parsed_types_text_ = column_types.text;
    encodings_.clear();
    for (const auto& [column, type] : types.members()) {
      const std::string declared_type = absl::AsciiStrToLower(ToAbsl(type.text));
      const std::string base_type = declared_type.substr(0, declared_type.find('('));
      if (!base_type.ends_with("binary") && !base_type.ends_with("blob")) continue;
      if (base_type.contains(' ')) continue;  // A text type with a binary collation.
      ValueEncoding& encoding = encodings_[ToAbsl(column)] = {ValueEncoding::kBinary};
      constexpr std::string_view kFixedPrefix = "binary(";
      if (!declared_type.starts_with(kFixedPrefix)) continue;
      uint8_t length = 0;
      std::from_chars(declared_type.data() + kFixedPrefix.size(),
                      declared_type.data() + declared_type.size(), length);
      encoding.length = length;
    }
    return absl::OkStatus();
  }

  std::string parsed_types_text_;
  ColumnEncodings encodings_;
  JsonNode event_;
  JsonNode rows_;
  JsonNode before_images_;
  JsonNode values_;
  JsonNode before_image_;
  size_t next_row_ = 0;
};

class MaxwellDecoder final : public FeedDecoder {
 public:
  absl::StatusOr<FeedEvent> ParseEvent(std::string_view json) override {
    ZIPPER_RETURN_IF_ERROR(event_.Parse(json));
    const std::string_view type = event_["type"].text;
    FeedEvent event{.database = event_["database"].text, .table = event_["table"].text};
    if (type == "insert" || type == "update" || type == "delete" || type == "bootstrap-insert") {
      event.kind = FeedEvent::kRows;
    } else if (type == "table-drop" || type == "truncate" || type == "table-truncate") {
      event.kind = FeedEvent::kTruncate;
    } else if (!type.starts_with("bootstrap-") && !type.starts_with("table-") &&
               !type.starts_with("database-") && type != "heartbeat" && type != "ddl") {
      return MakeInvalidEventError("Maxwell", "type");
    }
    row_consumed_ = false;
    return event;
  }

  absl::StatusOr<bool> NextRow(FeedRow& row, ChangeMetadata& change) override {
    if (std::exchange(row_consumed_, true)) return false;
    const std::string_view type = event_["type"].text;
    const Cell data = event_["data"];
    if (data.kind != Cell::kNested || data.text[0] != '{') {
      return MakeInvalidEventError("Maxwell", "data");
    }
    ZIPPER_RETURN_IF_ERROR(values_.Parse(data.text));
    const Cell old_values = type == "update" ? event_["old"] : Cell{};
    ZIPPER_RETURN_IF_ERROR(before_image_.ParseNested(old_values));
    row = {values_.members(), before_image_.members()};
    change.deleted = type == "delete";
    change.is_update = type == "update";
    change.is_snapshot_row = type == "bootstrap-insert";
    change.time_micros.reset();
    if (const Cell time = event_["ts"]; !change.is_snapshot_row || !time.is_null()) {
      ZIPPER_ASSIGN_OR_RETURN(const int64_t micros, ParseEventTime(time, "ts", 1'000'000));
      if (micros != 0) change.time_micros = micros;
    }
    // Such as "master.000006:800911". `xid` is no substitute: it orders transactions by their
    // start.
    const std::string_view position = event_["position"].text;
    const size_t colon = position.rfind(':');
    SetBinlogPosition({}, event_["server_id"].text, position.substr(0, colon),
                      position.substr(colon + 1), change.log, change.position);
    if (change.is_snapshot_row) TruncateToLogPrefix(change.log);
    change.event_hash = HashTexts({old_values.text, event_["xid"].text, event_["xoffset"].text});
    return true;
  }

 private:
  JsonNode event_;
  JsonNode values_;
  JsonNode before_image_;
  bool row_consumed_ = true;
};

}  // namespace

std::unique_ptr<FeedDecoder> MakeCanalDecoder() { return std::make_unique<CanalDecoder>(); }
std::unique_ptr<FeedDecoder> MakeMaxwellDecoder() { return std::make_unique<MaxwellDecoder>(); }

}  // namespace zipper::formats
