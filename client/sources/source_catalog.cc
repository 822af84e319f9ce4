#include "client/sources/source_catalog.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/sources/sync_position.h"
#include "model/error.h"
#include "model/schema.h"

namespace zipper::sources {
namespace {

// In both engines a name with a period is qualified, because the first period ends the schema.
constexpr const char* kPostgresTablesQuery = R"(
SELECT CASE WHEN pg_table_is_visible(c.oid) AND strpos(relname, '.') = 0 THEN relname::text
       ELSE nspname || '.' || relname END
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND NOT relispartition
  AND nspname <> 'information_schema' AND nspname !~ '^pg_')";

constexpr const char* kMySqlTablesQuery = R"(
SELECT IF(LOCATE('.', table_name) = 0, table_name, CONCAT(table_schema, '.', table_name))
FROM information_schema.tables
WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED'))";

// Returns the default of column $2 of table $1 if it is a literal with optional casts. PostgreSQL
// prints any other expression with a leading parenthesis or name.
constexpr const char* kPostgresDefaultQuery = R"sql(
SELECT pg_get_expr(adbin, adrelid)
FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE attrelid = $1::regclass AND attname = $2 AND attgenerated = '' AND pg_get_expr(adbin, adrelid) ~
  $$^([(]?[0-9.]+[)]?|true|false|'([^']|'')*')(::([^()']|[(][0-9,]+[)])+)?$$)sql";

// Returns a row if the column's default is a literal. Only MariaDB quotes a string here.
constexpr const char* kMySqlDefaultQuery = R"sql(
SELECT 1 FROM information_schema.columns
WHERE table_schema = IF(? = '', DATABASE(), ?) AND table_name = ? AND column_name = ?
  AND extra NOT LIKE '%GENERATED%'
  AND IF(VERSION() LIKE '%MariaDB%', column_default REGEXP '^(-?[0-9.]+(e-?[0-9]+)?$|[bx]?'')',
         column_default NOT LIKE 'CURRENT_TIMESTAMP%'))sql";

// Returns the first cell of each row, except NULL.
absl::StatusOr<std::vector<std::string>> FetchFirstColumn(
    Database& database, const std::string& sql, const std::vector<std::string>& parameters = {}) {
  std::vector<std::string> cells;
  ZIPPER_RETURN_IF_ERROR(database.RunQuery(sql, parameters, [&](SourceRow row) {
    if (!row[0].null) cells.emplace_back(row[0].text);
    return absl::OkStatus();
  }));
  return cells;
}

// Returns a query for the default of `column`, or "" unless it is a constant.
absl::StatusOr<std::string> MakeDefaultQuery(Database& database, Engine engine,
                                             const std::string& table_name,
                                             const SourceTable& table, const SourceColumn& column) {
  if (engine == Engine::kPostgres) {
    ZIPPER_ASSIGN_OR_RETURN(
        const std::vector<std::string> literals,
        FetchFirstColumn(database, kPostgresDefaultQuery, {table.quoted_name, column.name}));
    if (literals.empty()) return "";
    return absl::StrCat("SELECT ", column.select_expression, " FROM (SELECT (", literals[0],
                        ")::", column.type_name, " AS ", column.quoted_name, ") AS defaults");
  }
  const size_t period = table_name.find('.');
  const std::string schema = period == std::string::npos ? "" : table_name.substr(0, period);
  const std::string name = period == std::string::npos ? table_name : table_name.substr(period + 1);
  ZIPPER_ASSIGN_OR_RETURN(
      const std::vector<std::string> matches,
      FetchFirstColumn(database, kMySqlDefaultQuery, {schema, schema, name, column.name}));
  if (matches.empty()) return "";
  // The catalog's text of the default lacks the characters outside Unicode's first plane.
  const std::string expression = absl::StrReplaceAll(
      column.select_expression, {{column.quoted_name, "DEFAULT(" + column.quoted_name + ")"}});
  return absl::StrCat("SELECT ", expression, " FROM ", table.quoted_name, " LIMIT 1");
}

// Returns true if at least half of the first rows of `table` have `cell` in `column`. Compares in
// the client, because SQL's equality depends on a collation, and some types have none.
absl::StatusOr<bool> IsMajorityCell(Database& database, const SourceTable& table,
                                    const SourceColumn& column, const std::string& cell) {
  size_t row_count = 0;
  size_t match_count = 0;
  ZIPPER_RETURN_IF_ERROR(
      database.RunQuery(absl::StrCat("SELECT ", column.select_expression, " FROM ",
                                     table.quoted_name, " LIMIT 10000"),
                        {}, [&](SourceRow row) {
                          ++row_count;
                          if (row[0].text == cell) ++match_count;
                          return absl::OkStatus();
                        }));
  return 2 * match_count >= row_count;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListSourceTables(Database& database, Engine engine) {
  ZIPPER_ASSIGN_OR_RETURN(
      std::vector<std::string> names,
      FetchFirstColumn(database,
                       engine == Engine::kPostgres ? kPostgresTablesQuery : kMySqlTablesQuery));
  std::ranges::sort(names);
  return names;
}

absl::StatusOr<std::optional<std::string>> ReadDefaultCell(Database& database, Engine engine,
                                                           const std::string& table_name,
                                                           const SourceTable& table,
                                                           const SourceColumn& column) {
  ZIPPER_ASSIGN_OR_RETURN(const std::string sql,
                          MakeDefaultQuery(database, engine, table_name, table, column));
  if (sql.empty()) return std::nullopt;
  ZIPPER_ASSIGN_OR_RETURN(const bool has_missing_value, HasMissingValue(database, table, column));
  if (has_missing_value) return std::nullopt;
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> cells, FetchFirstColumn(database, sql));
  if (cells.empty()) return std::nullopt;
  ZIPPER_ASSIGN_OR_RETURN(const bool is_majority,
                          IsMajorityCell(database, table, column, cells.front()));
  if (!is_majority) return std::nullopt;
  return cells.front();
}

absl::StatusOr<std::string> FindSourceZoneName(Database& database, Engine engine) {
  ZIPPER_ASSIGN_OR_RETURN(
      std::vector<std::string> names,
      FetchFirstColumn(database,
                       engine == Engine::kPostgres
                           ? "SELECT reset_val FROM pg_catalog.pg_settings WHERE name = 'TimeZone'"
                           : "SELECT @@global.time_zone"));
  const SourceClock& clock = database.clock();
  // The names under Etc have the opposite sign.
  const int hours_west = -clock.utc_offsets.front() / 3600;
  names.push_back(hours_west == 0 ? "UTC" : absl::StrFormat("Etc/GMT%+d", hours_west));
  const absl::Time now = absl::FromUnixMicros(clock.now_micros);
  for (const std::string& name : names) {
    const absl::StatusOr<absl::TimeZone> zone = FindTimeZone(name);
    if (zone.ok() && zone->At(now).offset == clock.utc_offsets.front() &&
        zone->At(now - absl::Seconds(SourceClock::kHalfYearSeconds)).offset ==
            clock.utc_offsets.back()) {
      return name;
    }
  }
  return "";
}

absl::StatusOr<bool> HasMissingValue(Database& database, const SourceTable& table,
                                     const SourceColumn& column) {
  ZIPPER_ASSIGN_OR_RETURN(
      const std::vector<std::string> rows,
      FetchFirstColumn(database, absl::StrCat("SELECT 1 FROM ", table.quoted_name, " WHERE ",
                                              column.null_condition, " LIMIT 1")));
  return !rows.empty();
}

std::string MakeTableName(const std::string& source_name) {
  if (ValidateTableName(source_name).ok()) return source_name;
  std::string name;
  for (const char c : source_name.substr(0, 64)) {
    if (absl::ascii_isalnum(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.empty()) name = "table";
  return absl::StrCat(name, name.back() == '_' ? "" : "_",
                      absl::Hex(HashName(source_name) >> 32, absl::kZeroPad8));
}

}  // namespace zipper::sources
