#include "client/formats/cdc/event_inspector.h"

#include "client/formats/cdc/debezium_schema.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

// Returns the JSON object at the start of `message`, as a view into `input`.
absl::StatusOr<std::string_view> ScanFirstObject(std::string_view message, TextInput& input) {
  ZIPPER_RETURN_IF_ERROR(input.AssignText(message));
  ZIPPER_ASSIGN_OR_RETURN(const JsonScanner::Item item, JsonScanner().Next(input));
  if (item.text.starts_with('{')) return item.text;
  return MakeError(Reason::kBadRow, "the message is not a JSON object");
}

}  // namespace

std::optional<EventTable> EventTableReader::Read(std::string_view message) {
  const absl::StatusOr<std::string_view> json = ScanFirstObject(message, input_);
  if (!json.ok()) return std::nullopt;
  const absl::StatusOr<FeedEvent> event = decoder_->ParseEvent(*json);
  if (!event.ok() || event->kind == FeedEvent::kIgnored) return std::nullopt;
  EventTable table{std::string(event->table)};
  FormatQualifiedName(*event, table.qualified_name);
  return table;
}

absl::StatusOr<std::vector<ColumnDef>> ReadDebeziumColumns(std::string_view message) {
  TextInput input;
  ZIPPER_ASSIGN_OR_RETURN(const std::string_view json, ScanFirstObject(message, input));
  JsonNode node;
  ZIPPER_RETURN_IF_ERROR(node.Parse(json));
  const Cell schema = node["schema"];
  ZIPPER_RETURN_IF_ERROR(node.ParseNested(node["payload"]));
  ZIPPER_RETURN_IF_ERROR(node.ParseNested(node["source"]));
  const bool is_postgres = node["lsn"].kind != Cell::kAbsent;
  ZIPPER_ASSIGN_OR_RETURN(std::vector<ColumnDef> columns,
                          ParseDebeziumColumns(schema, is_postgres));
  if (!columns.empty()) return columns;
  return MakeError(Reason::kBadSchema,
                   "the event has no schema to take column types from; set "
                   "value.converter.schemas.enable=true in Debezium, or define the columns with "
                   "zipper create or zipper alter");
}

std::vector<std::string> ReadDebeziumKeyColumns(std::string_view key) {
  TextInput input;
  const absl::StatusOr<std::string_view> json = ScanFirstObject(key, input);
  JsonNode node;
  if (!json.ok() || !node.Parse(*json).ok()) return {};
  const bool has_envelope = node["schema"].kind == Cell::kNested && node.members().size() == 2 &&
                            node["payload"].kind != Cell::kAbsent;
  if (has_envelope && !node.ParseNested(node["payload"]).ok()) return {};
  std::vector<std::string> names;
  names.reserve(node.members().size());
  for (const JsonMember& member : node.members()) names.emplace_back(member.name);
  return names;
}

}  // namespace zipper::formats
