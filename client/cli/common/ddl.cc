#include "client/cli/common/ddl.h"

#include <algorithm>
#include <array>
#include <format>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/formats/text/sql_quoting.h"
#include "client/publish/sql_types.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// Indexed by `Type`.
constexpr std::array kHiveTypeNames = {"STRING",  "BIGINT", "DECIMAL",   "DOUBLE",
                                       "BOOLEAN", "DATE",   "TIMESTAMP", "STRING"};
constexpr std::array kDuckDbTypeNames = {"VARCHAR", "BIGINT", "DECIMAL",     "DOUBLE",
                                         "BOOLEAN", "DATE",   "TIMESTAMPTZ", "JSON"};

std::string QuoteIdentifier(SqlEngine engine, const std::string& name) {
  return formats::QuoteSqlText(name, engine == SqlEngine::kHive ? '`' : '"');
}

std::string QuoteLiteral(SqlEngine engine, const std::string& text) {
  if (engine != SqlEngine::kHive) return formats::QuoteSqlText(text, '\'');
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}}), "'");
}

// Hive and DuckDB round decimals to 38 digits, so a wider column is declared as a string.
std::string FormatSqlType(SqlEngine engine, const ColumnDef& column,
                          formats::DecimalDigits digits) {
  if (engine == SqlEngine::kPostgres) {
    return publish::FormatColumnSqlType(publish::Dialect::kPostgres, column);
  }
  const auto& names = engine == SqlEngine::kHive ? kHiveTypeNames : kDuckDbTypeNames;
  if (column.type != Type::kDecimal) return names.at(static_cast<size_t>(column.type));
  if (!digits.FitsEngines()) return names.front();
  return formats::FormatDecimalSqlType(column, digits);
}

// The table that the script creates.
struct SqlTable {
  std::string name;
  std::string identifier;    // `name`, quoted.
  std::string column_list;   // The parenthesized column definitions.
  std::string column_names;  // Quoted, and separated by commas.
};

// The start of the comment of a table that a script has loaded. A script replaces no other table,
// since one of the same name may be the source of the data.
constexpr const char* kTableComment = "Zipper export";

std::string FormatForeignTableMessage(SqlEngine engine, const SqlTable& table) {
  return QuoteLiteral(engine, absl::StrCat("table ", table.name,
                                           " exists, and was not loaded by this script; drop or "
                                           "rename it, or use another schema"));
}

// Returns the clauses of CREATE EXTERNAL TABLE that describe the files.
std::string FormatHiveStorage(const DdlSpec& spec) {
  const std::string location =
      spec.location.empty() ? "" : "\nLOCATION " + QuoteLiteral(spec.engine, spec.location);
  if (spec.parquet) return "STORED AS PARQUET" + location;
  std::string out = R"(ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'
WITH SERDEPROPERTIES (
  'escape.delim' = '\\',
  'serialization.escape.crlf' = 'true')";
  if (std::ranges::count(spec.columns, Type::kTimestamp, &ColumnDef::type) > 0) {
    // Timestamps in the repeated hour of a DST transition are exported with a UTC offset.
    out += ",\n  'timestamp.formats' = 'yyyy-MM-dd HH:mm:ssZZ,yyyy-MM-dd HH:mm:ss.SSSSSSZZ'";
  }
  return out + "\n)\nSTORED AS TEXTFILE" + location;
}

// An external table copies no rows. It is never dropped, which would delete the data of a managed
// table of the same name.
std::string FormatHiveScript(const DdlSpec& spec, const SqlTable& table) {
  std::string out = absl::StrCat(
      "-- An existing table is kept. Drop it first to change its columns or its location.\n"
      "CREATE EXTERNAL TABLE IF NOT EXISTS ",
      table.identifier, " ", table.column_list,
      spec.daily ? "\nPARTITIONED BY (`dt` STRING)\n" : "\n", FormatHiveStorage(spec));
  absl::StrAppend(&out, ";\n-- Fails if an existing table has other columns.\nSELECT * FROM ",
                  table.identifier, " WHERE false UNION ALL\nSELECT ", table.column_names, " FROM ",
                  table.identifier, " WHERE false;\n");
  if (spec.daily && !spec.location.empty()) {
    absl::StrAppend(&out, "MSCK REPAIR TABLE ", table.identifier, ";\n");
  }
  return out;
}

// Sets every read_csv option that DuckDB would otherwise auto-detect, and keeps quoted empty
// strings distinct from NULL.
std::string FormatDuckDbReadCsv(const DdlSpec& spec) {
  std::vector<std::string> columns;
  for (size_t i = 0; i < spec.columns.size(); ++i) {
    const ColumnDef& column = spec.columns[i];
    columns.push_back(absl::StrCat(QuoteLiteral(spec.engine, column.name), ": '",
                                   FormatSqlType(spec.engine, column, spec.digits[i]), "'"));
  }
  return absl::StrCat(
      "read_csv(",
      QuoteLiteral(spec.engine, spec.daily ? spec.location + "/dt=*/*.csv" : spec.location),
      ",\n  auto_detect = false, header = true, allow_quoted_nulls = false, quote = '\"', escape = "
      "'\"',\n  max_line_size = 4000000, hive_partitioning = ",
      spec.daily ? "true, hive_types = {'dt': 'DATE'}" : "false", ",\n  columns = {",
      absl::StrJoin(columns, ", "), "})");
}

// Returns the table expression that reads the export.
std::string FormatDuckDbSource(const DdlSpec& spec, const SqlTable& table) {
  if (!spec.parquet) return FormatDuckDbReadCsv(spec);
  return std::format(
      "(SELECT {} FROM read_parquet({}, hive_partitioning = {}))", table.column_names,
      QuoteLiteral(spec.engine, spec.daily ? spec.location + "/dt=*/*.parquet" : spec.location),
      spec.daily ? "true, hive_types = {'dt': 'DATE'}" : "false");
}

// One statement replaces the table and reads the file, because DuckDB's shell continues after an
// error, and a missing file does not abort the transaction.
std::string FormatDuckDbLoad(const DdlSpec& spec, const SqlTable& table) {
  return std::format(R"(BEGIN;
SET VARIABLE zipper_check = (SELECT error({0})
  FROM duckdb_tables() WHERE database_name = current_database() AND schema_name = current_schema()
    AND lower(table_name) = lower({1}) AND comment IS DISTINCT FROM '{2}');
CREATE OR REPLACE TABLE {3} AS FROM {4};
COMMENT ON TABLE {3} IS '{2}';
COMMIT;
)",
                     FormatForeignTableMessage(spec.engine, table),
                     QuoteLiteral(spec.engine, table.name), kTableComment, table.identifier,
                     FormatDuckDbSource(spec, table));
}

// A table with unchanged columns is truncated instead of dropped, so that it keeps its views,
// indexes and grants. Without ON_ERROR_STOP, psql would commit that although the file is missing.
std::string FormatPostgresLoad(const DdlSpec& spec, const SqlTable& table) {
  return std::format(R"(\set ON_ERROR_STOP on
BEGIN;
DO $$
DECLARE existing regclass := to_regclass(format('%I.%I', current_schema(), {1}));
BEGIN
  IF obj_description(existing, 'pg_class') = '{2} {6:016x}' THEN TRUNCATE {3};
  ELSIF obj_description(existing, 'pg_class') LIKE '{2} %' THEN DROP TABLE {3};
  ELSIF existing IS NOT NULL THEN RAISE EXCEPTION {0};
  END IF;
END $$;
SET LOCAL client_min_messages = warning;
CREATE TABLE IF NOT EXISTS {3} {4};
COMMENT ON TABLE {3} IS '{2} {6:016x}';
\copy {3} FROM {5} (FORMAT csv, HEADER, ENCODING 'UTF8')
COMMIT;
)",
                     FormatForeignTableMessage(spec.engine, table),
                     QuoteLiteral(spec.engine, table.name), kTableComment, table.identifier,
                     table.column_list, QuoteLiteral(spec.engine, spec.location),
                     std::hash<std::string>()(table.column_list));
}

std::string FormatStatements(const DdlSpec& spec, const SqlTable& table) {
  if (spec.engine == SqlEngine::kHive) return FormatHiveScript(spec, table);
  if (spec.location.empty()) {
    return absl::StrCat("CREATE TABLE IF NOT EXISTS ", table.identifier, " ", table.column_list,
                        ";\n");
  }
  return spec.engine == SqlEngine::kDuckDb ? FormatDuckDbLoad(spec, table)
                                           : FormatPostgresLoad(spec, table);
}

absl::StatusOr<SqlTable> MakeSqlTable(const DdlSpec& spec) {
  if (spec.parquet && spec.engine == SqlEngine::kPostgres) {
    return MakeError(Reason::kBadRequest, "PostgreSQL cannot read Parquet; export CSV");
  }
  const bool is_hive = spec.engine == SqlEngine::kHive;
  std::vector<std::string> column_names;
  std::vector<std::string> column_definitions;
  for (size_t i = 0; i < spec.columns.size(); ++i) {
    const ColumnDef& column = spec.columns[i];
    if (spec.daily && absl::EqualsIgnoreCase(column.name, "dt")) {
      return MakeError(Reason::kBadRequest,
                       "the column dt has the same name as the partition column; omit it with "
                       "--columns, or rename it");
    }
    column_names.push_back(QuoteIdentifier(spec.engine, column.name));
    column_definitions.push_back(absl::StrCat("  ", column_names.back(), " ",
                                              FormatSqlType(spec.engine, column, spec.digits[i])));
  }
  if (spec.daily) column_names.push_back(QuoteIdentifier(spec.engine, "dt"));
  if (spec.daily && !is_hive) column_definitions.emplace_back("  \"dt\" DATE");
  std::string name = spec.daily ? spec.table + "_daily" : spec.table;
  if (is_hive) absl::StrReplaceAll({{"-", "_"}, {".", "_"}}, &name);
  return SqlTable{name, QuoteIdentifier(spec.engine, name),
                  absl::StrCat("(\n", absl::StrJoin(column_definitions, ",\n"), "\n)"),
                  absl::StrJoin(column_names, ", ")};
}

// Returns the comment that names the export, with `flags`, that a script reads.
std::string FormatScriptHeader(const DdlSpec& spec, const char* flags) {
  const char* text_format = spec.engine == SqlEngine::kHive ? "hive" : "csv";
  return absl::StrCat("-- Reads: zipper export ", spec.table, flags, " --output ",
                      spec.parquet ? "parquet" : text_format, "\n");
}

// The SQL fragments of a merge. The table has the alias t, and the file's rows the alias c.
struct MergeClauses {
  std::string changes_table;
  std::string same_key;      // The join condition.
  std::string new_versions;  // A query. A key without a chain is a row without a start.
};

// A text table has no row-level writes, so the script rewrites it.
std::string FormatHiveMerge(const DdlSpec& spec, const SqlTable& table, const MergeClauses& merge) {
  return std::format(R"(DROP TABLE IF EXISTS {0};
CREATE EXTERNAL TABLE {0} {1}
{2};
INSERT OVERWRITE TABLE {3}
SELECT * FROM (
  SELECT {4} FROM {3} t WHERE NOT EXISTS (SELECT 1 FROM {0} c WHERE {5})
  UNION ALL
  {6}) merged;
DROP TABLE {0};
)",
                     merge.changes_table, table.column_list, FormatHiveStorage(spec),
                     table.identifier, table.column_names, merge.same_key, merge.new_versions);
}

std::string FormatDeleteAndInsert(const SqlTable& table, const MergeClauses& merge) {
  return std::format("DELETE FROM {0} t USING {1} c WHERE {2};\nINSERT INTO {0} ({3})\n{4};\n",
                     table.identifier, merge.changes_table, merge.same_key, table.column_names,
                     merge.new_versions);
}

// The check aborts the transaction, unlike a missing column, which would fail only the INSERT. It
// also prevents rounding into a decimal that was declared before a wider value was loaded.
std::string FormatDuckDbMerge(const DdlSpec& spec, const SqlTable& table,
                              const MergeClauses& merge) {
  return std::format(R"(BEGIN;
CREATE TEMPORARY TABLE {0} AS FROM {1};
SET VARIABLE zipper_check = (SELECT error('column ' || column_name || ' of type ' || column_type || {2})
  FROM (SELECT column_name, column_type FROM (DESCRIBE {0})
    EXCEPT SELECT column_name, column_type FROM (DESCRIBE {3})));
{4}DROP TABLE {0};
COMMIT;
)",
                     merge.changes_table, FormatDuckDbSource(spec, table),
                     QuoteLiteral(spec.engine, absl::StrCat(" is not in table ", table.name,
                                                            "; load a full export")),
                     table.identifier, FormatDeleteAndInsert(table, merge));
}

std::string FormatPostgresMerge(const DdlSpec& spec, const SqlTable& table,
                                const MergeClauses& merge) {
  return std::format(R"(\set ON_ERROR_STOP on
BEGIN;
CREATE TEMPORARY TABLE {0} {1} ON COMMIT DROP;
\copy {0} FROM {2} (FORMAT csv, HEADER, ENCODING 'UTF8')
ANALYZE {0};
{3}COMMIT;
)",
                     merge.changes_table, table.column_list,
                     QuoteLiteral(spec.engine, spec.location), FormatDeleteAndInsert(table, merge));
}

}  // namespace

absl::StatusOr<std::string> MakeDdl(const DdlSpec& spec) {
  if (spec.daily && spec.engine == SqlEngine::kPostgres) {
    return MakeError(
        Reason::kBadRequest,
        "PostgreSQL cannot read a directory of partitions; export each day with --as-of");
  }
  ZIPPER_ASSIGN_OR_RETURN(const SqlTable table, MakeSqlTable(spec));
  return FormatScriptHeader(spec, spec.daily ? " --daily FROM..TO --into DIR" : "") +
         FormatStatements(spec, table);
}

absl::StatusOr<std::string> MakeMergeSql(DdlSpec spec, const Schema& schema) {
  const bool is_hive = spec.engine == SqlEngine::kHive;
  if (spec.location.empty()) {
    spec.location = spec.table + "_changes";
    if (!is_hive) spec.location += spec.parquet ? ".parquet" : ".csv";
  }
  std::vector<std::string> required_names = schema.key;
  required_names.push_back(schema.start_column);
  for (const std::string& name : required_names) {
    if (std::ranges::contains(spec.columns, name, &ColumnDef::name)) continue;
    return MakeError(Reason::kBadRequest, "--merge needs the key and the start; add \"",
                     ToPrintable(name), "\" to --columns");
  }
  ZIPPER_ASSIGN_OR_RETURN(const SqlTable table, MakeSqlTable(spec));
  MergeClauses merge = {
      .changes_table = QuoteIdentifier(spec.engine, "zipper_changes_" + table.name),
      .same_key =
          absl::StrJoin(schema.key, " AND ", [&](std::string* out, const std::string& name) {
            *out += std::format("t.{0} = c.{0}", QuoteIdentifier(spec.engine, name));
          })};
  merge.new_versions =
      std::format("SELECT {} FROM {} WHERE {} IS NOT NULL", table.column_names, merge.changes_table,
                  QuoteIdentifier(spec.engine, schema.start_column));
  const std::string header = FormatScriptHeader(spec, " --since-commit N");
  if (is_hive) return header + FormatHiveMerge(spec, table, merge);
  return header + (spec.engine == SqlEngine::kDuckDb ? FormatDuckDbMerge(spec, table, merge)
                                                     : FormatPostgresMerge(spec, table, merge));
}

}  // namespace zipper::cli
