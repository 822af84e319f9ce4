#include "client/consume/schema_inference.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/match.h"
#include "client/formats/cdc/event_inspector.h"
#include "client/formats/reader_factory.h"
#include "client/formats/text/name_index.h"
#include "model/error.h"

namespace zipper::consume {
namespace {

// Returns the table's name for the source's column `name`, or nullopt if it is ignored.
std::optional<std::string> MapColumnName(const formats::ColumnOptions& options,
                                         const std::string& name) {
  const auto sources = std::ranges::to<std::vector>(std::views::keys(options.map));
  if (const auto index = formats::NameIndex(sources).Find(name)) return options.map[*index].second;
  return formats::NameIndex(options.ignore).Find(name) ? std::nullopt : std::optional(name);
}

absl::StatusOr<std::vector<ColumnDef>> ReadMappedColumns(const ConsumeSpec& spec,
                                                         const TopicMessage& message) {
  ZIPPER_ASSIGN_OR_RETURN(std::vector<ColumnDef> source_columns,
                          formats::ReadDebeziumColumns(message.value()));
  std::vector<ColumnDef> columns;
  for (ColumnDef& column : source_columns) {
    const std::optional<std::string> name = MapColumnName(spec.columns, column.name);
    if (!name) continue;
    column.name = *name;
    column.policy = spec.policies.GetPolicy(*name);
    columns.push_back(std::move(column));
  }
  return columns;
}

absl::StatusOr<std::vector<std::string>> InferKey(const ConsumeSpec& spec,
                                                  const TopicMessage& message) {
  if (!spec.new_table.key.empty()) return spec.new_table.key;
  std::vector<std::string> key = formats::ReadDebeziumKeyColumns(message.key());
  if (key.empty()) {
    return MakeError(Reason::kBadSchema, "the message's key names no columns; pass --key");
  }
  for (std::string& name : key) name = MapColumnName(spec.columns, name).value_or(name);
  return key;
}

absl::StatusOr<Schema> InferSchemaFromEvent(const ConsumeSpec& spec, const TopicMessage& message) {
  Schema schema = spec.new_table;
  ZIPPER_ASSIGN_OR_RETURN(schema.columns, ReadMappedColumns(spec, message));
  ZIPPER_ASSIGN_OR_RETURN(schema.key, InferKey(spec, message));
  for (const NamedValue& scope_value : std::views::reverse(spec.columns.scope)) {
    const std::string& name = scope_value.column;
    if (!schema.Find(name)) schema.columns.insert(schema.columns.begin(), {name});
    std::erase(schema.key, name);
    schema.key.insert(schema.key.begin(), name);
  }
  for (ColumnDef& column : schema.columns) {
    if (!std::ranges::contains(schema.key, column.name)) continue;
    column.policy = Policy::kTracked;
    if (column.type == Type::kJson) column.type = Type::kString;
  }
  for (const auto* names : {&spec.policies.overwrite, &spec.policies.fixed}) {
    for (const std::string& name : *names) {
      if (IsAllColumns(*names) || schema.Find(name)) continue;
      return MakeError(Reason::kBadSchema, "--overwrite or --fixed names ", ToPrintable(name),
                       ", which is not a column of the event");
    }
  }
  return schema;
}

}  // namespace

std::string GetTopicSuffix(const std::string& topic) { return topic.substr(topic.rfind('.') + 1); }

absl::StatusOr<std::optional<std::string>> SelectSourceTable(const ConsumeSpec& spec,
                                                             std::span<const TopicMessage> messages,
                                                             bool is_first_load) {
  const std::string topic_suffix = GetTopicSuffix(spec.topic);
  formats::EventTableReader table_reader(spec.input.format);
  std::vector<std::string> other_tables;
  for (const TopicMessage& message : messages) {
    if (message.is_skipped) continue;
    const std::optional<formats::EventTable> table = table_reader.Read(message.value());
    if (!table) continue;
    if (table->name.empty() || absl::EqualsIgnoreCase(table->name, spec.table) ||
        table->name == topic_suffix) {
      return table->qualified_name;
    }
    constexpr size_t kMaxListedTables = 3;
    if (other_tables.size() < kMaxListedTables &&
        !std::ranges::contains(other_tables, table->qualified_name)) {
      other_tables.push_back(table->qualified_name);
    }
  }
  if (other_tables.empty()) return std::nullopt;
  if (other_tables.size() == 1 && is_first_load) return other_tables[0];
  return MakeError(Reason::kBadRequest, "topic ", spec.topic,
                   " starts with no event of a table named ", spec.table, ", only those of ",
                   formats::FormatNameList(other_tables),
                   "; pass --source-table with the table to load, or --source-table ", spec.table,
                   " to skip them");
}

absl::StatusOr<std::optional<Schema>> InferSchema(const ConsumeSpec& spec,
                                                  const formats::InputOptions& input,
                                                  std::span<const TopicMessage> messages) {
  absl::Status first_error;
  for (const TopicMessage& message : messages) {
    if (message.is_skipped) continue;
    const formats::Message text{message.value()};
    ZIPPER_ASSIGN_OR_RETURN(const auto reader,
                            formats::OpenMessageReader({&text, 1}, input, spec.table));
    const absl::StatusOr<bool> has_row = reader->Next();
    if (!has_row.ok()) {
      first_error.Update(AddErrorContext(message.FormatLocation(), has_row.status()));
    } else if (*has_row) {
      absl::StatusOr<Schema> schema = InferSchemaFromEvent(spec, message);
      if (!schema.ok()) return AddErrorContext(message.FormatLocation(), schema.status());
      return *std::move(schema);
    }
  }
  ZIPPER_RETURN_IF_ERROR(first_error);
  return std::nullopt;
}

absl::StatusOr<std::vector<ColumnDef>> InferNewColumns(const ConsumeSpec& spec,
                                                       const Schema& schema,
                                                       const TopicMessage& message) {
  ZIPPER_ASSIGN_OR_RETURN(std::vector<ColumnDef> columns, ReadMappedColumns(spec, message));
  std::vector<std::string> names;
  for (const size_t column : schema.LiveColumns()) names.push_back(schema.columns[column].name);
  const formats::NameIndex index(names);
  std::erase_if(columns,
                [&](const ColumnDef& column) { return index.Find(column.name).has_value(); });
  return columns;
}

}  // namespace zipper::consume
