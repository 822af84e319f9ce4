#include "client/publish/table_layout.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "model/error.h"

namespace zipper::publish {
namespace {

// InnoDB limits an index key to 3,072 bytes, and counts 4 bytes for each character. The string key
// columns share equally what the other key columns and the start leave.
size_t ComputeMaxKeyCharacters(const Schema& schema) {
  constexpr int64_t kMaxIndexKeyBytes = 3072;
  constexpr int64_t kMaxFixedColumnBytes = 32;
  const std::vector<size_t> key_columns = schema.KeyColumns();
  const int64_t string_count = std::ranges::count_if(
      key_columns, [&](size_t column) { return schema.columns[column].type == Type::kString; });
  const int64_t fixed_bytes = kMaxFixedColumnBytes * (std::ssize(key_columns) - string_count + 1);
  return std::max<int64_t>(
      1, (kMaxIndexKeyBytes - fixed_bytes) / 4 / std::max<int64_t>(1, string_count));
}

absl::Status CheckColumnNames(const TableLayout& layout) {
  const auto engine =
      layout.dialect == Dialect::kPostgres ? sources::Engine::kPostgres : sources::Engine::kMySql;
  const std::string& surrogate_key_name = layout.columns.back().name;
  ZIPPER_RETURN_IF_ERROR(
      AddErrorContext("--surrogate-key-column", CheckIdentifier(engine, surrogate_key_name, 0)));
  for (size_t i = 0; i < layout.surrogate_key_index(); ++i) {
    const std::string& name = layout.columns[i].name;
    if (const absl::Status status = CheckIdentifier(engine, name, 0); !status.ok()) {
      return MakeError(Reason::kBadSchema, status.message(),
                       "; rename the column with `zipper alter --rename`");
    }
    if (absl::EqualsIgnoreCase(name, surrogate_key_name)) {
      return MakeError(Reason::kBadSchema, "the table has a column \"", name,
                       "\"; choose another name with --surrogate-key-column");
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<size_t> TableLayout::GetPrimaryKeyIndexes() const {
  std::vector<size_t> indexes = key_indexes;
  indexes.push_back(start_index());
  return indexes;
}

std::vector<size_t> TableLayout::GetUpdatableIndexes() const {
  std::vector<size_t> indexes = {end_index()};
  for (size_t i = 0; i < start_index(); ++i) {
    if (columns[i].key_position == 0) indexes.push_back(i);
  }
  return indexes;
}

std::vector<size_t> TableLayout::GetAllIndexes() const {
  std::vector<size_t> indexes(columns.size());
  std::ranges::iota(indexes, 0);
  return indexes;
}

absl::StatusOr<TableLayout> MakeTableLayout(Dialect dialect, const Schema& schema,
                                            const std::string& surrogate_key_column) {
  TableLayout layout = {.dialect = dialect,
                        .key_indexes = std::vector<size_t>(schema.key.size()),
                        .max_key_characters = ComputeMaxKeyCharacters(schema)};
  ZIPPER_ASSIGN_OR_RETURN(layout.calendar, schema.MakeCalendar());
  const auto add_column = [&](int id, const ColumnDef& definition) -> PublishedColumn& {
    layout.definitions.push_back(definition);
    return layout.columns.emplace_back(id, 0, definition.name,
                                       FormatColumnSqlType(dialect, definition));
  };
  for (const size_t index : schema.LiveColumns()) {
    const ColumnDef& definition = schema.columns[index];
    PublishedColumn& column = add_column(static_cast<int>(index), definition);
    if (!schema.IsKey(index)) continue;
    column.key_position = std::ranges::find(schema.key, column.name) - schema.key.begin() + 1;
    layout.key_indexes[column.key_position - 1] = layout.columns.size() - 1;
    if (definition.type == Type::kString) {
      column.sql_type = FormatStringKeySqlType(dialect, layout.max_key_characters);
    }
  }
  const Type time_type = schema.grain == Grain::kDay ? Type::kDate : Type::kTimestamp;
  add_column(kStartColumnId, {.name = schema.start_column, .type = time_type});
  add_column(kEndColumnId, {.name = schema.end_column, .type = time_type});
  add_column(kSurrogateKeyColumnId, {.name = surrogate_key_column, .type = Type::kInt});
  ZIPPER_RETURN_IF_ERROR(CheckColumnNames(layout));
  return layout;
}

// One line for each column, with tabs between its fields. A name has no control characters.
std::string SerializeColumns(const std::vector<PublishedColumn>& columns) {
  std::string text;
  for (const PublishedColumn& column : columns) {
    absl::StrAppend(&text, column.id, "\t", column.key_position, "\t", column.name, "\t",
                    column.sql_type, "\n");
  }
  return text;
}

std::optional<std::vector<PublishedColumn>> ParseColumns(std::string_view text) {
  std::vector<PublishedColumn> columns;
  for (const absl::string_view line : absl::StrSplit(ToAbsl(text), '\n', absl::SkipEmpty())) {
    const std::vector<std::string> fields = absl::StrSplit(line, '\t');
    PublishedColumn& column = columns.emplace_back();
    if (fields.size() != 4 || !absl::SimpleAtoi(fields[0], &column.id) ||
        !absl::SimpleAtoi(fields[1], &column.key_position)) {
      return std::nullopt;
    }
    column.name = fields[2];
    column.sql_type = fields[3];
  }
  if (columns.empty() || columns.back().id != kSurrogateKeyColumnId) return std::nullopt;
  return columns;
}

ColumnMapping MapColumns(const std::vector<PublishedColumn>& old_columns,
                         const std::vector<PublishedColumn>& new_columns, bool is_same_table) {
  ColumnMapping mapping = {.dropped = old_columns};
  mapping.predecessors.resize(new_columns.size());
  for (const bool match_by_id : {true, false}) {
    for (size_t i = 0; i < new_columns.size(); ++i) {
      if (mapping.predecessors[i]) continue;
      const PublishedColumn& column = new_columns[i];
      const auto match = std::ranges::find_if(mapping.dropped, [&](const PublishedColumn& old) {
        if (!match_by_id) return old.name == column.name;
        return old.id == column.id && (is_same_table || column.id < 0);
      });
      if (match == mapping.dropped.end()) continue;
      mapping.predecessors[i] = *match;
      mapping.dropped.erase(match);
    }
  }
  return mapping;
}

}  // namespace zipper::publish
