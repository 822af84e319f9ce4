// The Database implementation for PostgreSQL.
#include "absl/strings/numbers.h"
#include "client/formats/text/sql_quoting.h"
#include "client/sources/database.h"
#include "client/sources/postgres_connection.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::sources {
namespace {

// Returns each column's name, its declared type, and the built-in type underlying any domains.
constexpr const char* kColumnsQuery = R"(
WITH RECURSIVE columns AS (
  SELECT attnum, attname, format_type(atttypid, atttypmod) AS declared, atttypid AS type
  FROM pg_catalog.pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT attnum, attname, declared, typbasetype
  FROM columns JOIN pg_catalog.pg_type t ON t.oid = type WHERE typtype = 'd')
SELECT attname, declared, CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname END
FROM columns JOIN pg_catalog.pg_type t ON t.oid = type WHERE typtype <> 'd' ORDER BY attnum)";

constexpr const char* kPrimaryKeyQuery = R"(
SELECT attname
FROM pg_catalog.pg_constraint, unnest(conkey) WITH ORDINALITY AS k(column_number, key_index),
     pg_catalog.pg_attribute
WHERE conrelid = $1::regclass AND contype = 'p' AND attrelid = conrelid AND attnum = column_number
ORDER BY key_index)";

// Returns the cache size of the sequence that column $2 of table $1 owns or has as its default. A
// view's column, or one that the application fills, may take its ids from any sequence.
constexpr const char* kSequenceCacheQuery = R"(
SELECT coalesce(max(seqcache) FILTER (WHERE seqrelid IN (
    SELECT objid FROM pg_catalog.pg_depend
    WHERE classid = 'pg_catalog.pg_class'::regclass AND refclassid = classid
      AND refobjid = attrelid AND refobjsubid = attnum
    UNION ALL
    SELECT refobjid FROM pg_catalog.pg_depend JOIN pg_catalog.pg_attrdef d ON d.oid = objid
    WHERE classid = 'pg_catalog.pg_attrdef'::regclass AND adrelid = attrelid AND adnum = attnum)),
  max(seqcache), 1)
FROM pg_catalog.pg_attribute, pg_catalog.pg_sequence WHERE attrelid = $1::regclass AND attname = $2)";

// Returns the start of the database's oldest other session in microseconds, or the current time if
// there is none. Returns NULL if a session's start is hidden, and on a replica, which does not see
// the sessions that write.
constexpr const char* kOldestSessionQuery = R"(
SELECT CASE WHEN count(*) = count(backend_start) AND NOT pg_is_in_recovery()
       THEN (extract(epoch FROM coalesce(min(backend_start), now())) * 1000000)::bigint END
FROM pg_catalog.pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid()
  AND backend_type IS DISTINCT FROM 'walsender')";

void ResolveColumnType(const std::string& base_type, SourceColumn& column) {
  const std::string& name = column.quoted_name;
  constexpr size_t kTruncationLength = kMaxRowBytes + 1;
  column.type = Type::kString;  // Every type has a lossless text form.
  column.select_expression = name;
  column.null_condition = name + " IS NULL";
  if (base_type == "bool") {
    column.type = Type::kBool;
  } else if (base_type == "int2" || base_type == "int4" || base_type == "int8" ||
             base_type == "oid") {
    column.type = Type::kInt;
  } else if (base_type == "numeric" || base_type == "money") {
    column.type = Type::kDecimal;
    if (base_type == "money") column.select_expression += "::numeric";
  } else if (base_type == "float4" || base_type == "float8") {
    column.type = Type::kDouble;
  } else if (base_type == "date") {
    column.type = Type::kDate;
  } else if (base_type == "timestamp" || base_type == "timestamptz") {
    column.type = Type::kTimestamp;
    if (base_type == "timestamp") column.format = CellFormat::kLocalTime;
  } else if (base_type == "bytea") {
    column.select_expression =
        absl::StrCat("encode(substr(", name, ", 1, ", kTruncationLength, "), 'hex')");
  } else if (base_type == "text" || base_type == "varchar") {
    // octet_length() takes constant time, whereas left() counts characters.
    column.select_expression =
        absl::StrCat("CASE WHEN octet_length(", name, ") < ", kTruncationLength, " THEN ", name,
                     " ELSE left(", name, ", ", kTruncationLength, ") END");
  } else if (base_type == "json" || base_type == "jsonb" || base_type == "xml") {
    if (base_type != "xml") column.type = Type::kJson;
    column.select_expression = absl::StrCat("left(", name, "::text, ", kTruncationLength, ")");
  }
  if (column.type == Type::kDate || column.type == Type::kTimestamp) {
    absl::StrAppend(&column.null_condition, " OR ", name, " = '-infinity'");
  }
}

class PostgresDatabase : public Database {
 public:
  absl::Status Open(const SourceUrl& url, const ConnectionOptions& options) {
    ZIPPER_RETURN_IF_ERROR(connection_.Open(url, options.password, "zipper sync"));
    // All rows come from one statement, and therefore from one snapshot. At a stricter isolation
    // level the snapshot would precede the table lock, and a table rewritten in between would
    // appear empty. SET LOCAL leaves no settings on a pooled connection.
    ZIPPER_RETURN_IF_ERROR(connection_.Execute(
        "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; SET LOCAL DateStyle = ISO; "
        "SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3; "
        "SET LOCAL bytea_output = hex"));
    // A row that a policy hides would be loaded as deleted, or never.
    ZIPPER_RETURN_IF_ERROR(connection_.Execute(options.enable_row_security
                                                   ? "SET LOCAL row_security = on"
                                                   : "SET LOCAL row_security = off"));
    ZIPPER_RETURN_IF_ERROR(ReadClock(absl::StrCat(
        "SELECT now(), extract(timezone FROM now())::int, extract(timezone FROM now() - interval '",
        SourceClock::kHalfYearSeconds, " seconds')::int")));
    return connection_.Execute("SET LOCAL TimeZone = UTC");
  }

  absl::StatusOr<SourceTable> DescribeTable(std::string_view name) override {
    SourceTable table{.quoted_name = QuoteTableName(name, '"')};
    // Acquires the table lock. Unlike LOCK TABLE, this also works with column-level privileges.
    ZIPPER_RETURN_IF_ERROR(
        connection_.FetchAllRows("SELECT FROM " + table.quoted_name + " LIMIT 0").status());
    ZIPPER_ASSIGN_OR_RETURN(const TextRows columns,
                            connection_.FetchAllRows(kColumnsQuery, {table.quoted_name}));
    for (const std::vector<std::string>& row : columns) {
      table.columns.push_back(
          {.name = row[0], .type_name = row[1], .quoted_name = formats::QuoteSqlText(row[0], '"')});
      ResolveColumnType(row[2], table.columns.back());
    }
    ZIPPER_ASSIGN_OR_RETURN(const TextRows key,
                            connection_.FetchAllRows(kPrimaryKeyQuery, {table.quoted_name}));
    for (const std::vector<std::string>& row : key) table.primary_key.push_back(row[0]);
    return table;
  }

  absl::StatusOr<std::optional<IdCache>> DescribeIdCache(const SourceTable& table,
                                                         const SourceColumn& column) override {
    IdCache cache;
    ZIPPER_ASSIGN_OR_RETURN(
        const TextRows size,
        connection_.FetchAllRows(kSequenceCacheQuery, {table.quoted_name, column.name}));
    if (!absl::SimpleAtoi(size.at(0).at(0), &cache.size) || cache.size <= 1) return std::nullopt;
    ZIPPER_ASSIGN_OR_RETURN(const TextRows start, connection_.FetchAllRows(kOldestSessionQuery));
    if (int64_t micros = 0; absl::SimpleAtoi(start.at(0).at(0), &micros)) {
      cache.oldest_session_start = micros;
    }
    return cache;
  }

  std::string FormatPlaceholder(size_t index, Type type) const override {
    // Without the cast, the parameter takes the column's type, which may be too narrow for a gap's
    // bound.
    return absl::StrCat("$", index + 1, type == Type::kInt ? "::bigint" : "");
  }

 private:
  SqlConnection& connection() override { return connection_; }

  PostgresConnection connection_{
      ", or pass --enable-row-security to treat the hidden rows as absent"};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> ConnectToPostgres(const SourceUrl& url,
                                                            const ConnectionOptions& options) {
  auto database = std::make_unique<PostgresDatabase>();
  ZIPPER_RETURN_IF_ERROR(database->Open(url, options));
  return database;
}

}  // namespace zipper::sources
