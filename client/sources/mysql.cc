// The Database implementation for MySQL and MariaDB.
#include <algorithm>
#include <initializer_list>

#include "client/formats/text/sql_quoting.h"
#include "client/sources/database.h"
#include "client/sources/mysql_connection.h"
#include "model/error.h"
#include "model/limits.h"

#include <mysql.h>
#include <mysqld_error.h>

namespace zipper::sources {
namespace {

// Sets the type, format and SQL fragments of `column` from its `type_name`, which is in the syntax
// of SHOW COLUMNS, such as "bigint(20) unsigned".
void ResolveColumnType(SourceColumn& column) {
  const std::string& declared_type = column.type_name;
  const std::string base_type = declared_type.substr(0, declared_type.find_first_of("( "));
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::contains(names, base_type);
  };
  column.select_expression = column.quoted_name;
  column.null_condition = column.quoted_name + " IS NULL";
  if (is_one_of({"tinyint", "smallint", "mediumint", "int", "year"})) {
    column.type = Type::kInt;
  } else if (base_type == "bigint") {
    column.type = declared_type.contains("unsigned") ? Type::kDecimal : Type::kInt;
  } else if (base_type == "bit") {
    column.type = declared_type == "bit(64)" ? Type::kDecimal : Type::kInt;
    if (declared_type == "bit(1)") column.type = Type::kBool;
    column.select_expression = absl::StrCat("CAST(", column.quoted_name, " AS UNSIGNED)");
  } else if (base_type == "decimal") {
    column.type = Type::kDecimal;
  } else if (base_type == "double") {
    column.type = Type::kDouble;
  } else if (base_type == "float") {
    // MySQL prints a FLOAT with only six digits, so widen it to a double.
    column.type = Type::kDouble;
    column.format = CellFormat::kWidenedFloat;
    column.select_expression += " + 0e0";
  } else if (is_one_of({"date", "datetime", "timestamp"})) {
    column.type = base_type == "date" ? Type::kDate : Type::kTimestamp;
    if (base_type == "datetime") column.format = CellFormat::kLocalTime;
    if (base_type == "timestamp") column.format = CellFormat::kUtcTime;
    absl::StrAppend(&column.null_condition, " OR ", column.quoted_name, " = '0000-00-00'");
  } else if (base_type.ends_with("binary") || base_type.ends_with("blob")) {
    column.type = Type::kString;
    column.format = CellFormat::kBytes;
  } else if (base_type == "json") {
    column.type = Type::kJson;
  } else if (base_type.ends_with("char") || base_type.ends_with("text") ||
             is_one_of({"enum", "set", "time", "uuid", "inet4", "inet6"})) {
    column.type = Type::kString;
  }
  if (is_one_of({"mediumtext", "longtext", "mediumblob", "longblob", "json"})) {
    column.select_expression =
        absl::StrCat("LEFT(", column.quoted_name, ", ", kMaxRowBytes + 1, ")");
  }
}

class MySqlDatabase : public Database {
 public:
  absl::Status Open(const SourceUrl& url, const ConnectionOptions& options) {
    if (options.enable_row_security) {
      return MakeError(Reason::kBadRequest, "--enable-row-security applies only to PostgreSQL");
    }
    ZIPPER_RETURN_IF_ERROR(connection_.Open(url, options.password));
    // Override server settings that could pad strings, change the SQL grammar, truncate results, or
    // disconnect this client while it waits for the Zipper table's write lock.
    ZIPPER_RETURN_IF_ERROR(connection_.Execute(
        "SET sql_mode = '', sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, "
        "net_write_timeout = 86400, NAMES utf8mb4"));
    ZIPPER_RETURN_IF_ERROR(ReadClock(
        absl::StrCat("SELECT UTC_TIMESTAMP(6), TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW()), "
                     "TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP() - INTERVAL ",
                     SourceClock::kHalfYearSeconds, " SECOND, FROM_UNIXTIME(UNIX_TIMESTAMP() - ",
                     SourceClock::kHalfYearSeconds, "))")));
    ZIPPER_RETURN_IF_ERROR(connection_.Execute("SET time_zone = '+00:00'"));
    ZIPPER_RETURN_IF_ERROR(
        connection_.Execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"));
    return connection_.Execute("START TRANSACTION READ ONLY");
  }

  absl::StatusOr<SourceTable> DescribeTable(std::string_view name) override {
    SourceTable table{.quoted_name = QuoteTableName(name, '`')};
    // Acquires the metadata lock, which blocks ALTER TABLE until the transaction ends.
    ZIPPER_RETURN_IF_ERROR(
        connection_.FetchAllRows("SELECT 1 FROM " + table.quoted_name + " LIMIT 0").status());
    ZIPPER_ASSIGN_OR_RETURN(const TextRows columns,
                            connection_.FetchAllRows("SHOW COLUMNS FROM " + table.quoted_name));
    for (const std::vector<std::string>& row : columns) {
      table.columns.push_back(
          {.name = row[0], .type_name = row[1], .quoted_name = formats::QuoteSqlText(row[0], '`')});
      SourceColumn& column = table.columns.back();
      if (column.type_name == "longtext") {
        ZIPPER_ASSIGN_OR_RETURN(const bool is_json, HasJsonFormat(table, column));
        if (is_json) column.type_name = "json";
      }
      ResolveColumnType(column);
    }
    ZIPPER_ASSIGN_OR_RETURN(const TextRows keys,
                            connection_.FetchAllRows("SHOW KEYS FROM " + table.quoted_name +
                                                     " WHERE Key_name = 'PRIMARY'"));
    constexpr size_t kColumnNameIndex = 4;
    for (const std::vector<std::string>& row : keys) {
      table.primary_key.push_back(row[kColumnNameIndex]);
    }
    return table;
  }

  // All sessions share one AUTO_INCREMENT counter, and one cache of a MariaDB sequence.
  absl::StatusOr<std::optional<IdCache>> DescribeIdCache(const SourceTable& /*table*/,
                                                         const SourceColumn& /*column*/) override {
    return std::nullopt;
  }

  std::string FormatPlaceholder(size_t /*index*/, Type type) const override {
    // Without a cast, MySQL compares a string with a number as doubles.
    if (type == Type::kInt) return "CAST(? AS SIGNED)";
    if (type == Type::kDecimal) return "CAST(? AS DECIMAL(65, 30))";
    return "?";
  }

 private:
  SqlConnection& connection() override { return connection_; }

  // MariaDB declares a JSON column as LONGTEXT, and marks it only in the metadata of a result.
  absl::StatusOr<bool> HasJsonFormat(const SourceTable& table, const SourceColumn& column) {
    const absl::Status status = connection_.Execute("SELECT " + column.quoted_name + " FROM " +
                                                    table.quoted_name + " LIMIT 0");
    // A column that the user cannot read may still be ignored.
    if (mysql_errno(connection_.handle()) == ER_COLUMNACCESS_DENIED_ERROR) return false;
    ZIPPER_RETURN_IF_ERROR(status);
    const MySqlConnection::Result result(mysql_store_result(connection_.handle()),
                                         mysql_free_result);
    if (!result) return connection_.GetLastError();
    MARIADB_CONST_STRING format{};
    mariadb_field_attr(&format, mysql_fetch_field(result.get()), MARIADB_FIELD_ATTR_FORMAT_NAME);
    return std::string_view(format.str, format.length) == "json";
  }

  MySqlConnection connection_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> ConnectToMySql(const SourceUrl& url,
                                                         const ConnectionOptions& options) {
  auto database = std::make_unique<MySqlDatabase>();
  ZIPPER_RETURN_IF_ERROR(database->Open(url, options));
  return database;
}

}  // namespace zipper::sources
