// The Target implementation for MySQL and MariaDB, where every DDL statement commits. So a table
// with new columns is filled under another name, and swapped in by one RENAME TABLE. A table's id
// is its comment, which has a random token. The state table is keyed by that id, so the swap also
// selects the position that was committed with the new rows.
#include <algorithm>
#include <format>
#include <random>

#include "absl/strings/str_join.h"
#include "client/publish/target.h"
#include "client/sources/mysql_connection.h"
#include "model/error.h"

namespace zipper::publish {
namespace {

constexpr std::string_view kTableCommentPrefix = "zipper publish ";
constexpr const char* kTableOptions = "ENGINE InnoDB ROW_FORMAT DYNAMIC CHARACTER SET utf8mb4";
// An INSERT is sent once it exceeds this size. With its last row it stays below 4 MiB, the smallest
// default of max_allowed_packet.
constexpr size_t kInsertBytes = size_t{512} << 10;

class MySqlTarget : public Target {
 public:
  explicit MySqlTarget(const TargetAddress& address) : Target(address, '`') {}
  MySqlTarget(const MySqlTarget&) = delete;
  MySqlTarget& operator=(const MySqlTarget&) = delete;

  // If this fails, or the process is killed, the next run that commits drops the tables.
  ~MySqlTarget() override {
    if (new_table_id_.empty()) return;
    if (connection_.Execute("ROLLBACK").ok()) DropSwapTables().IgnoreError();
  }

  absl::Status Open() {
    ZIPPER_RETURN_IF_ERROR(connection_.Open(address().url, address().password));
    dialect_ = mariadb_connection(connection_.handle()) != 0 ? Dialect::kMariaDb : Dialect::kMySql;
    if (address().schema.empty()) set_schema(address().url.GetParameter("dbname"));
    // Overrides the server settings that could change values, the grammar or results. Without
    // foreign key checks, no delete cascades to a user's table. wait_timeout releases the locks if
    // this host disappears.
    ZIPPER_RETURN_IF_ERROR(connection_.Execute(std::format(
        "SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1, "
        "completion_type = 0, time_zone = '+00:00', sql_select_limit = 18446744073709551615, "
        "sql_auto_is_null = 0, sql_safe_updates = 0, sql_big_selects = 1, lock_wait_timeout = {}, "
        "foreign_key_checks = 0, wait_timeout = {}, {} = 0, NAMES utf8mb4",
        kReaderLockTimeoutSeconds, kPublisherLockTimeoutSeconds / 2,
        dialect_ == Dialect::kMariaDb ? "max_statement_time" : "max_execution_time")));
    // Takes no gap locks, which would block the publishers of other tables in the state table.
    ZIPPER_RETURN_IF_ERROR(
        connection_.Execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"));
    return connection_.Execute("USE " + QuoteName(address().schema));
  }

  Dialect dialect() const override { return dialect_; }

  absl::Status BeginReplace(const TableLayout& layout,
                            const std::optional<ColumnMapping>& mapping) override {
    if (!has_state_table()) {
      ZIPPER_RETURN_IF_ERROR(connection_.Execute(std::format(
          "{} {} COLLATE utf8mb4_bin COMMENT '{}'",
          FormatCreateStateTable("VARCHAR(128)", "VARCHAR(64)", "MEDIUMTEXT", "DATETIME(6)"),
          kTableOptions, kStateTableComment)));
    }
    ZIPPER_RETURN_IF_ERROR(DropSwapTables());
    if (mapping) ZIPPER_RETURN_IF_ERROR(CheckNoReferencingTable());
    std::random_device random;
    new_table_id_ = std::format("{}{:08x}{:08x}", kTableCommentPrefix, random(), random());
    mapping_ = mapping;
    ZIPPER_RETURN_IF_ERROR(mapping ? CreateAlteredTable(layout, *mapping) : CreateTable(layout));
    insert_prefix_ = std::format("INSERT INTO {} ({}) VALUES ", QualifyName(new_table_name_),
                                 FormatColumns(layout, layout.GetAllIndexes(), "{0}"));
    return connection_.Execute("START TRANSACTION");
  }

  absl::Status FinishReplace(const TableLayout& /*layout*/) override { return FlushInsert(); }

  absl::Status BeginMerge(const TableLayout& layout, bool has_all_keys) override {
    has_all_keys_ = has_all_keys;
    insert_prefix_ = "INSERT INTO zipper_publish_rows VALUES ";
    return CreateStagingTable("zipper_publish_rows", layout, layout.GetAllIndexes(),
                              layout.GetPrimaryKeyIndexes());
  }

  // A row whose surrogate key differs is deleted and inserted, so that no statement violates its
  // unique index. Every join forces the primary key: just after a swap the table has the statistics
  // of an empty one, and the optimizer would scan it once for each staged row.
  absl::StatusOr<RowCounts> FinishMerge(const TableLayout& layout) override {
    ZIPPER_RETURN_IF_ERROR(FlushInsert());
    const std::string table = QualifyName(address().table);
    const auto format_join = [&](const std::vector<size_t>& indexes) {
      return FormatColumns(layout, indexes, "t.{0} = s.{1}", " AND ");
    };
    const std::string same_primary_key = format_join(layout.GetPrimaryKeyIndexes());
    const std::vector<size_t> surrogate_key = {layout.surrogate_key_index()};
    const std::vector<size_t> updatable_indexes = layout.GetUpdatableIndexes();
    const std::string indexed_table = table + " t FORCE INDEX (PRIMARY)";
    std::string old_rows = indexed_table;
    if (!has_all_keys_) {
      ZIPPER_RETURN_IF_ERROR(StageKeys(layout));
      old_rows = std::format("zipper_publish_keys k STRAIGHT_JOIN {} ON {}", old_rows,
                             FormatColumns(layout, layout.key_indexes, "t.{0} = k.{1}", " AND "));
    }
    RowCounts counts;
    ZIPPER_ASSIGN_OR_RETURN(
        counts.deleted,
        ExecuteAndCountRows(
            std::format("DELETE t FROM {} LEFT JOIN zipper_publish_rows s FORCE INDEX (PRIMARY) "
                        "ON {} AND {} WHERE {}",
                        old_rows, same_primary_key, format_join(surrogate_key),
                        FormatColumns(layout, surrogate_key, "s.{1} IS NULL"))));
    ZIPPER_ASSIGN_OR_RETURN(
        counts.updated,
        ExecuteAndCountRows(
            std::format("UPDATE zipper_publish_rows s STRAIGHT_JOIN {} ON {} SET {} WHERE NOT ({})",
                        indexed_table, same_primary_key,
                        FormatColumns(layout, updatable_indexes, "t.{0} = s.{1}"),
                        FormatColumns(layout, updatable_indexes, "t.{0} <=> s.{1}", " AND "))));
    ZIPPER_ASSIGN_OR_RETURN(
        counts.inserted,
        ExecuteAndCountRows(std::format(
            "INSERT INTO {} ({}) SELECT s.* FROM zipper_publish_rows s LEFT JOIN {} ON {} WHERE {}",
            table, FormatColumns(layout, layout.GetAllIndexes(), "{0}"), indexed_table,
            same_primary_key,
            FormatColumns(layout, surrogate_key, "t.{0} IS NULL AND s.{1} <> 0"))));
    return counts;
  }

  // LOAD DATA LOCAL is faster, but it is often disabled, and it turns errors into warnings.
  absl::Status WriteRows(const TableLayout& /*layout*/, const Block& rows) override {
    for (size_t row = 0; row < rows.front().size(); ++row) {
      insert_ += insert_.empty() ? std::string_view(insert_prefix_) : ",";
      for (const Column& column : rows) {
        insert_ += &column == &rows.front() ? '(' : ',';
        AppendCell(column.type, column[row]);
      }
      insert_ += ')';
      if (insert_.size() >= kInsertBytes) ZIPPER_RETURN_IF_ERROR(FlushInsert());
    }
    return absl::OkStatus();
  }

  absl::Status Commit(const TableLayout& layout,
                      const std::optional<Publication>& publication) override {
    const bool is_swap = !new_table_id_.empty();
    const std::string id = is_swap ? new_table_id_ : table_id();
    if (publication) {
      ZIPPER_RETURN_IF_ERROR(
          WritePublication(*publication, id, is_swap ? new_table_name_ : address().table));
    }
    ZIPPER_RETURN_IF_ERROR(connection_.Execute("COMMIT"));
    if (is_swap) ZIPPER_RETURN_IF_ERROR(SwapTables(layout));
    // The remaining steps also complete a run that was killed after its swap.
    ZIPPER_RETURN_IF_ERROR(UpdateView(FormatColumns(layout, layout.GetAllIndexes(), "{0}"),
                                      "_" + id.substr(kTableCommentPrefix.size()),
                                      layout.columns[layout.end_index()].name,
                                      layout.calendar.grain()));
    new_table_id_.clear();
    ZIPPER_RETURN_IF_ERROR(DropSwapTables());
    return DeleteOtherPublications(id);
  }

 private:
  sources::SqlConnection& connection() override { return connection_; }

  absl::Status LockAndBegin(uint64_t lock_id) override {
    new_table_name_ = std::format("{}new_{:016x}", kReservedPrefix, lock_id);
    old_table_name_ = std::format("{}old_{:016x}", kReservedPrefix, lock_id);
    ZIPPER_ASSIGN_OR_RETURN(
        const sources::TextRows is_locked,
        connection_.FetchAllRows(std::format("SELECT GET_LOCK('{}{:016x}', {})", kReservedPrefix,
                                             lock_id, kPublisherLockTimeoutSeconds)));
    if (is_locked.at(0).at(0) != "1") {
      return MakeError(Reason::kUnavailable, "timed out waiting for another publisher of ",
                       ToPrintable(address().table));
    }
    return connection_.Execute("START TRANSACTION");
  }

  absl::StatusOr<std::optional<Relation>> FindRelation(const std::string& name) override {
    const std::string condition = std::format("WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {}",
                                              QuoteLiteral(address().schema), QuoteLiteral(name));
    ZIPPER_ASSIGN_OR_RETURN(
        sources::TextRows rows,
        connection_.FetchAllRows("SELECT VIEW_DEFINITION FROM information_schema.VIEWS " +
                                 condition));
    if (!rows.empty()) return Relation{.is_view = true, .description = rows[0][0]};
    ZIPPER_ASSIGN_OR_RETURN(
        rows, connection_.FetchAllRows("SELECT TABLE_COMMENT FROM information_schema.TABLES " +
                                       condition));
    if (rows.empty()) return std::nullopt;
    return Relation{.id = rows[0][0], .description = rows[0][0]};
  }

  // RENAME TABLE would redirect a foreign key to the old table, which is then dropped.
  absl::Status CheckNoReferencingTable() {
    ZIPPER_ASSIGN_OR_RETURN(
        const sources::TextRows tables,
        connection_.FetchAllRows(std::format(
            "SELECT CONCAT(TABLE_SCHEMA, '.', TABLE_NAME) FROM information_schema.KEY_COLUMN_USAGE "
            "WHERE REFERENCED_TABLE_SCHEMA = {} AND REFERENCED_TABLE_NAME = {} LIMIT 1",
            QuoteLiteral(address().schema), QuoteLiteral(address().table))));
    if (tables.empty()) return absl::OkStatus();
    return MakeDependentTableError(tables[0][0], "has a foreign key to");
  }

  absl::Status CreateTable(const TableLayout& layout) {
    const auto append_definition = [&](std::string* out, const PublishedColumn& column) {
      *out += FormatDefinition(column);
    };
    return connection_.Execute(std::format(
        "CREATE TABLE {} ({}, PRIMARY KEY ({}), UNIQUE KEY {}surrogate_key ({})) {} COMMENT '{}'",
        QualifyName(new_table_name_), absl::StrJoin(layout.columns, ", ", append_definition),
        FormatColumns(layout, layout.GetPrimaryKeyIndexes(), "{0}"), kReservedPrefix,
        QuoteName(layout.columns.back().name), kTableOptions, new_table_id_));
  }

  // Alters an empty copy of the table, which has the indexes that users have added.
  absl::Status CreateAlteredTable(const TableLayout& layout, const ColumnMapping& mapping) {
    ZIPPER_RETURN_IF_ERROR(connection_.Execute(std::format(
        "CREATE TABLE {} LIKE {}", QualifyName(new_table_name_), QualifyName(address().table))));
    std::string actions = "DROP PRIMARY KEY";
    for (const PublishedColumn& column : mapping.dropped)
      actions += ", DROP " + QuoteName(column.name);
    for (size_t i = 0; i < layout.columns.size(); ++i) {
      const std::optional<PublishedColumn>& predecessor = mapping.predecessors[i];
      absl::StrAppend(&actions, predecessor ? ", CHANGE " + QuoteName(predecessor->name) : ", ADD",
                      " ", FormatDefinition(layout.columns[i]),
                      i == 0 ? " FIRST" : " AFTER " + QuoteName(layout.columns[i - 1].name));
    }
    return connection_.Execute(std::format(
        "ALTER TABLE {} {}, ADD PRIMARY KEY ({}), COMMENT '{}'", QualifyName(new_table_name_),
        actions, FormatColumns(layout, layout.GetPrimaryKeyIndexes(), "{0}"), new_table_id_));
  }

  absl::Status SwapTables(const TableLayout& layout) {
    const std::string table = QualifyName(address().table);
    const std::string new_table = QualifyName(new_table_name_);
    if (!mapping_)
      return connection_.Execute(std::format("RENAME TABLE {} TO {}", new_table, table));
    // A reader whose snapshot began while the new table was filled would see it empty. After a
    // rebuild, InnoDB makes that reader retry its transaction instead.
    ZIPPER_RETURN_IF_ERROR(connection_.Execute("ALTER TABLE " + new_table + " FORCE"));
    ZIPPER_RETURN_IF_ERROR(CheckTableIsUnchanged());
    ZIPPER_RETURN_IF_ERROR(RestrictViewToKeptColumns(layout));
    return connection_.Execute(std::format("RENAME TABLE {0} TO {1}, {2} TO {0}", table,
                                           QualifyName(old_table_name_), new_table));
  }

  // A view fails if it names a missing column, and cannot be replaced together with its table. So
  // during the swap it has only the columns that both tables have.
  absl::Status RestrictViewToKeptColumns(const TableLayout& layout) {
    std::vector<size_t> kept_indexes;
    bool loses_name = !mapping_->dropped.empty();
    for (size_t i = 0; i < layout.columns.size(); ++i) {
      const std::optional<PublishedColumn>& predecessor = mapping_->predecessors[i];
      if (!predecessor) continue;
      if (predecessor->name == layout.columns[i].name) {
        kept_indexes.push_back(i);
      } else {
        loses_name = true;
      }
    }
    if (!loses_name || !std::ranges::contains(kept_indexes, layout.end_index())) {
      return absl::OkStatus();
    }
    return UpdateView(FormatColumns(layout, kept_indexes, "{0}"), "_swap",
                      layout.columns[layout.end_index()].name, layout.calendar.grain());
  }

  // Creates or replaces the view, unless its definition already has `alias_suffix`.
  absl::Status UpdateView(const std::string& select_list, const std::string& alias_suffix,
                          const std::string& end_column, Grain grain) {
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<Relation> view, FindOwnView());
    if (view && view->description.contains("view" + alias_suffix)) return absl::OkStatus();
    return connection_.Execute(
        std::format("CREATE {} VIEW {} AS {}", view ? "OR REPLACE" : "", QualifyName(GetViewName()),
                    FormatViewQuery(select_list, alias_suffix, end_column, grain)));
  }

  absl::Status DropSwapTables() {
    for (const std::string& name : {new_table_name_, old_table_name_}) {
      ZIPPER_ASSIGN_OR_RETURN(const std::optional<Relation> table, FindRelation(name));
      if (!table || !table->id.starts_with(kTableCommentPrefix)) continue;
      ZIPPER_RETURN_IF_ERROR(connection_.Execute("DROP TABLE " + QualifyName(name)));
    }
    return absl::OkStatus();
  }

  // Creating a temporary table does not commit.
  absl::Status CreateStagingTable(std::string_view name, const TableLayout& layout,
                                  const std::vector<size_t>& indexes,
                                  const std::vector<size_t>& primary_key_indexes) {
    return connection_.Execute(std::format("CREATE TEMPORARY TABLE {} ({}, PRIMARY KEY ({})) {}",
                                           name, FormatColumns(layout, indexes, "{1} {2}"),
                                           FormatColumns(layout, primary_key_indexes, "{1}"),
                                           kTableOptions));
  }

  // The keys need their own table, because a statement of MySQL opens a temporary table only once.
  absl::Status StageKeys(const TableLayout& layout) {
    ZIPPER_RETURN_IF_ERROR(
        CreateStagingTable("zipper_publish_keys", layout, layout.key_indexes, layout.key_indexes));
    return connection_.Execute(
        std::format("INSERT INTO zipper_publish_keys SELECT DISTINCT {} FROM zipper_publish_rows",
                    FormatColumns(layout, layout.key_indexes, "{1}")));
  }

  void AppendCell(Type type, Value value) {
    const size_t offset = insert_.size();
    if (value.null) {
      insert_ += "NULL";
    } else if (type == Type::kString || type == Type::kJson) {
      connection_.AppendLiteral(value.text, insert_);
    } else if (type == Type::kDate || type == Type::kTimestamp) {
      insert_ += '\'';
      AppendValue(type, value, absl::UTCTimeZone(), insert_);
      if (type == Type::kTimestamp) insert_.pop_back();  // The "Z".
      insert_ += '\'';
    } else {
      AppendValue(type, value, absl::UTCTimeZone(), insert_);
      // Without an exponent, the literal would be a decimal.
      if (type == Type::kDouble && insert_.find('e', offset) == std::string::npos) insert_ += "e0";
    }
  }

  absl::Status FlushInsert() {
    if (insert_.empty()) return absl::OkStatus();
    ZIPPER_RETURN_IF_ERROR(connection_.Execute(insert_));
    insert_.clear();
    return absl::OkStatus();
  }

  sources::MySqlConnection connection_;
  Dialect dialect_ = Dialect::kMariaDb;
  // The names of the new table before a swap, and of the old table after it.
  std::string new_table_name_;
  std::string old_table_name_;
  std::string new_table_id_;  // Not empty from BeginReplace until the swap is complete.
  std::optional<ColumnMapping> mapping_;
  bool has_all_keys_ = false;
  std::string insert_prefix_;
  std::string insert_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> OpenMySqlTarget(const TargetAddress& address) {
  auto target = std::make_unique<MySqlTarget>(address);
  ZIPPER_RETURN_IF_ERROR(target->Open());
  return target;
}

}  // namespace zipper::publish
