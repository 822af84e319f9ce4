// The Target implementation for PostgreSQL, whose DDL is transactional. A table's id is its OID.
#include <algorithm>
#include <format>

#include "absl/strings/str_join.h"
#include "client/formats/output/row_encoder.h"
#include "client/publish/target.h"
#include "client/sources/postgres_connection.h"
#include "model/error.h"

namespace zipper::publish {
namespace {

constexpr const char* kPostgresRelationQuery = R"(
SELECT relkind = 'v', oid,
       CASE relkind WHEN 'v' THEN pg_get_viewdef(oid) ELSE obj_description(oid, 'pg_class') END
FROM pg_class WHERE oid = to_regclass($1))";

// Returns each privilege on relation $1 of a role other than its owner: the column, if any, the
// privilege, the quoted role and the grant option.
constexpr const char* kPrivilegesQuery = R"(
SELECT name, privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
       CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END
FROM pg_class,
     LATERAL (SELECT NULL, relacl UNION ALL
              SELECT attname::text, attacl FROM pg_attribute WHERE attrelid = pg_class.oid) a (name, acl),
     aclexplode(acl)
WHERE pg_class.oid = $1::regclass AND grantee <> relowner)";

// Returns a table that a write to table $1 can change, and how it depends on $1.
constexpr const char* kDependentTableQuery = R"(
SELECT conrelid::regclass, 'has a foreign key with an ON DELETE or ON UPDATE action to'
FROM pg_constraint
WHERE confrelid = $1::regclass AND NOT (confdeltype IN ('a', 'r') AND confupdtype IN ('a', 'r'))
UNION ALL SELECT inhrelid::regclass, 'inherits from' FROM pg_inherits WHERE inhparent = $1::regclass
LIMIT 1)";

// An incremental run merges its rows in batches of at least this size, so that PostgreSQL merges
// one batch while the server reads the next, and the temporary tables stay in memory.
constexpr size_t kMinMergeBatchRows = 4096;

constexpr const char* kStartStagingSql = "COPY pg_temp.zipper_publish_rows FROM STDIN";

std::vector<std::string> FormatKeyCells(const TableLayout& layout, const Block& rows, size_t row) {
  std::vector<std::string> cells;
  cells.reserve(layout.key_indexes.size());
  for (const size_t index : layout.key_indexes) {
    cells.push_back(FormatValue(rows[index].type, rows[index][row], absl::UTCTimeZone()));
  }
  return cells;
}

class PostgresTarget : public Target {
 public:
  explicit PostgresTarget(const TargetAddress& address) : Target(address, '"') {}

  absl::Status Open() {
    ZIPPER_RETURN_IF_ERROR(Connect(connection_));
    if (!address().schema.empty()) return absl::OkStatus();
    ZIPPER_ASSIGN_OR_RETURN(const sources::TextRows schema,
                            connection_.FetchAllRows("SELECT pg_catalog.current_schema()"));
    set_schema(schema.at(0).at(0));
    if (!address().schema.empty()) return absl::OkStatus();
    return MakeError(
        Reason::kBadRequest,
        "the user's search_path has no usable schema; pass --target-table SCHEMA.NAME");
  }

  Dialect dialect() const override { return Dialect::kPostgres; }

  // TRUNCATE keeps the table's grants and its users' views and indexes. FREEZE makes the new rows
  // visible to a reader with an older snapshot, which would otherwise see an empty table.
  absl::Status BeginReplace(const TableLayout& layout,
                            const std::optional<ColumnMapping>& mapping) override {
    if (!has_state_table()) ZIPPER_RETURN_IF_ERROR(CreateStateTable());
    if (mapping) ZIPPER_RETURN_IF_ERROR(CheckNoDependentTable());
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<Relation> view, FindOwnView());
    if (view) ZIPPER_RETURN_IF_ERROR(PrepareView(layout, mapping));
    ZIPPER_RETURN_IF_ERROR(mapping ? AlterTable(layout, *mapping) : CreateTable(layout));
    replaces_rows_ = true;
    return connection_.Execute(std::format("COPY {} ({}) FROM STDIN (FREEZE)", GetTable(),
                                           FormatColumns(layout, layout.GetAllIndexes(), "{0}")));
  }

  absl::Status FinishReplace(const TableLayout& layout) override {
    ZIPPER_RETURN_IF_ERROR(connection_.FinishCopy());
    std::string sql = std::format("ALTER TABLE {} ADD PRIMARY KEY ({})", GetTable(),
                                  FormatColumns(layout, layout.GetPrimaryKeyIndexes(), "{0}"));
    if (table_id().empty()) {
      sql += std::format(", ADD UNIQUE ({})", QuoteName(layout.columns.back().name));
    }
    return connection_.Execute(absl::StrCat(sql, "; ANALYZE ", GetTable()));
  }

  // Disabling the other scans makes an incremental run use the primary key even if the table's
  // statistics are stale. Otherwise each key could cost a scan of the table.
  absl::Status BeginMerge(const TableLayout& layout, bool has_all_keys) override {
    ZIPPER_RETURN_IF_ERROR(CheckNoDependentTable());
    merges_in_batches_ = !has_all_keys;
    return connection_.Execute(std::format(
        R"(SET LOCAL work_mem = '128MB'; SET LOCAL enable_seqscan = {0};
SET LOCAL enable_bitmapscan = {0};
CREATE TEMPORARY TABLE zipper_publish_rows ({1}) ON COMMIT DROP;
CREATE TEMPORARY TABLE zipper_publish_diff (row_id tid, {1}) ON COMMIT DROP; {2})",
        has_all_keys, FormatColumns(layout, layout.GetAllIndexes(), "{1} {2}"), kStartStagingSql));
  }

  absl::StatusOr<RowCounts> FinishMerge(const TableLayout& layout) override {
    ZIPPER_RETURN_IF_ERROR(MergeStagedRows(layout));
    // The statistics have sample values, which pg_stats shows. They may be those of an erased key.
    if (!merges_in_batches_ && counts_.deleted > 0) {
      ZIPPER_RETURN_IF_ERROR(connection_.Execute("ANALYZE " + GetTable()));
    }
    return counts_;
  }

  absl::Status WriteRows(const TableLayout& layout, const Block& rows) override {
    if (rows.front().empty()) return absl::OkStatus();
    if (merges_in_batches_) ZIPPER_RETURN_IF_ERROR(AddToBatch(layout, rows));
    if (!encoder_) {
      encoder_.emplace(layout.definitions,
                       formats::WriterOptions{.format = formats::OutputFormat::kTsv,
                                              .zone = layout.calendar.zone()});
    }
    std::vector<const Column*> columns;
    columns.reserve(rows.size());
    for (const Column& column : rows) columns.push_back(&column);
    return connection_.SendCopyData(encoder_->Encode(columns));
  }

  absl::Status Commit(const TableLayout& layout,
                      const std::optional<Publication>& publication) override {
    if (publication) {
      ZIPPER_ASSIGN_OR_RETURN(const std::optional<Relation> table, FindRelation(address().table));
      ZIPPER_RETURN_IF_ERROR(DeleteOtherPublications(table->id));
      ZIPPER_RETURN_IF_ERROR(WritePublication(*publication, table->id, address().table));
    }
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<Relation> view, FindOwnView());
    if (!view || replaces_rows_) ZIPPER_RETURN_IF_ERROR(CreateView(layout, view.has_value()));
    return connection_.Execute("COMMIT");
  }

 private:
  sources::SqlConnection& connection() override { return connection_; }
  std::string GetTable() const { return QualifyName(address().table); }
  std::string GetView() const { return QualifyName(GetViewName()); }

  // Begins a transaction on `connection`. SET LOCAL leaves no settings on a pooled connection. The
  // keepalives end the session, and release its locks, if this host disappears. A policy that hid
  // rows from the merge would keep them from being deleted, so row_security = off makes it an
  // error.
  absl::Status Connect(sources::PostgresConnection& connection) const {
    ZIPPER_RETURN_IF_ERROR(connection.Open(address().url, address().password, "zipper publish"));
    return connection.Execute(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0; "
        "SET LOCAL TimeZone = UTC; SET LOCAL jit = off; SET LOCAL tcp_keepalives_idle = 60; "
        "SET LOCAL tcp_keepalives_interval = 10; SET LOCAL row_security = off");
  }

  static absl::Status TakeLock(sources::PostgresConnection& connection, uint64_t lock_id) {
    ZIPPER_RETURN_IF_ERROR(connection.Execute(
        std::format("SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL lock_timeout = '{}s'",
                    kPublisherLockTimeoutSeconds)));
    ZIPPER_RETURN_IF_ERROR(
        connection.FetchAllRows(std::format("SELECT pg_advisory_xact_lock({})", lock_id >> 1))
            .status());
    return connection.Execute(
        std::format("SET LOCAL lock_timeout = '{}s'", kReaderLockTimeoutSeconds));
  }

  absl::Status LockAndBegin(uint64_t lock_id) override { return TakeLock(connection_, lock_id); }

  absl::StatusOr<std::optional<Relation>> FindRelation(const std::string& name) override {
    ZIPPER_ASSIGN_OR_RETURN(const sources::TextRows rows,
                            connection_.FetchAllRows(kPostgresRelationQuery, {QualifyName(name)}));
    if (rows.empty()) return std::nullopt;
    return Relation{.is_view = rows[0][0] == "t", .id = rows[0][1], .description = rows[0][2]};
  }

  // Commits on its own connection, so that the first publishers of other tables need not wait for
  // this run. A regclass is dumped by name, so it survives a dump and restore.
  absl::Status CreateStateTable() {
    constexpr uint64_t kStateTableLockId = 0x7a69'7070'6572'0000;
    sources::PostgresConnection connection;
    ZIPPER_RETURN_IF_ERROR(Connect(connection));
    ZIPPER_RETURN_IF_ERROR(TakeLock(connection, kStateTableLockId));
    ZIPPER_ASSIGN_OR_RETURN(
        const sources::TextRows existing,
        connection.FetchAllRows(kPostgresRelationQuery, {QualifyName(kStateTable)}));
    if (!existing.empty()) return absl::OkStatus();
    return connection.Execute(
        std::format("{}; COMMENT ON TABLE {} IS '{}'; COMMIT",
                    FormatCreateStateTable("text", "regclass", "text", "timestamptz"),
                    QualifyName(kStateTable), kStateTableComment));
  }

  absl::Status CheckNoDependentTable() {
    ZIPPER_ASSIGN_OR_RETURN(const sources::TextRows tables,
                            connection_.FetchAllRows(kDependentTableQuery, {GetTable()}));
    return tables.empty() ? absl::OkStatus() : MakeDependentTableError(tables[0][0], tables[0][1]);
  }

  // The free space in each page lets PostgreSQL close a version without updating any index.
  absl::Status CreateTable(const TableLayout& layout) {
    const auto append_definition = [&](std::string* out, const PublishedColumn& column) {
      *out += FormatDefinition(column);
    };
    return connection_.Execute(std::format("CREATE TABLE {} ({}) WITH (fillfactor = 92)",
                                           GetTable(),
                                           absl::StrJoin(layout.columns, ", ", append_definition)));
  }

  // Empties the table, drops its primary key, and changes its columns to those of `layout`.
  absl::Status AlterTable(const TableLayout& layout, const ColumnMapping& mapping) {
    ZIPPER_ASSIGN_OR_RETURN(
        const sources::TextRows primary_key,
        connection_.FetchAllRows(
            "SELECT conname FROM pg_constraint WHERE conrelid = $1::regclass AND contype = 'p'",
            {GetTable()}));
    std::string sql = "TRUNCATE " + GetTable() + ";";
    const auto add_action = [&](const auto&... parts) {
      absl::StrAppend(&sql, "ALTER TABLE ", GetTable(), " ", parts..., ";");
    };
    if (!primary_key.empty()) add_action("DROP CONSTRAINT ", QuoteName(primary_key[0][0]));
    for (const PublishedColumn& column : mapping.dropped)
      add_action("DROP ", QuoteName(column.name));
    sql += FormatRenames(GetTable(), layout, mapping);
    for (size_t i = 0; i < layout.columns.size(); ++i) {
      const PublishedColumn& column = layout.columns[i];
      const std::optional<PublishedColumn>& predecessor = mapping.predecessors[i];
      if (!predecessor) {
        add_action("ADD ", FormatDefinition(column));
        continue;
      }
      if (predecessor->sql_type != column.sql_type) {
        add_action("ALTER ", QuoteName(column.name), " TYPE ", column.sql_type, " USING NULL");
      }
      if (predecessor->is_required() && !column.is_required()) {
        add_action("ALTER ", QuoteName(column.name), " DROP NOT NULL");
      }
    }
    return AddErrorContext("cannot alter " + GetTable(), connection_.Execute(sql));
  }

  // Renames through temporary names, because a new name may be another column's old name.
  std::string FormatRenames(const std::string& relation, const TableLayout& layout,
                            const ColumnMapping& mapping) const {
    constexpr std::string_view kRename = "ALTER TABLE {} RENAME {} TO {};";
    std::string first_renames;
    std::string second_renames;
    for (size_t i = 0; i < layout.columns.size(); ++i) {
      const std::optional<PublishedColumn>& predecessor = mapping.predecessors[i];
      if (!predecessor || predecessor->name == layout.columns[i].name) continue;
      const std::string temporary_name = std::format("{}{}", kReservedPrefix, i);
      first_renames += std::format(kRename, relation, QuoteName(predecessor->name), temporary_name);
      second_renames +=
          std::format(kRename, relation, temporary_name, QuoteName(layout.columns[i].name));
    }
    return first_renames + second_renames;
  }

  // Locks the view before the table, as its readers do. A view can gain and rename columns in
  // place. For any other change it is dropped, and CreateView restores its grants and options.
  absl::Status PrepareView(const TableLayout& layout, const std::optional<ColumnMapping>& mapping) {
    bool keeps_view = mapping && mapping->dropped.empty();
    for (size_t i = 0; keeps_view && i < layout.columns.size(); ++i) {
      const std::optional<PublishedColumn>& predecessor = mapping->predecessors[i];
      keeps_view = !predecessor || predecessor->sql_type == layout.columns[i].sql_type;
    }
    ZIPPER_ASSIGN_OR_RETURN(
        const sources::TextRows options,
        connection_.FetchAllRows(
            "SELECT array_to_string(reloptions, ', ') FROM pg_class WHERE oid = $1::regclass",
            {GetView()}));
    if (!options.at(0).at(0).empty()) view_options_ = "WITH (" + options[0][0] + ")";
    if (keeps_view) {
      return connection_.Execute(
          absl::StrCat("LOCK TABLE ", GetView(), ";", FormatRenames(GetView(), layout, *mapping)));
    }
    ZIPPER_ASSIGN_OR_RETURN(view_grants_, FormatViewGrants(layout, mapping));
    return connection_.Execute("DROP VIEW " + GetView());
  }

  // Returns the statements that grant the view's present privileges on its successor.
  absl::StatusOr<std::string> FormatViewGrants(const TableLayout& layout,
                                               const std::optional<ColumnMapping>& mapping) {
    ZIPPER_ASSIGN_OR_RETURN(const sources::TextRows privileges,
                            connection_.FetchAllRows(kPrivilegesQuery, {GetView()}));
    std::string sql;
    for (const std::vector<std::string>& row : privileges) {
      std::string column_list;
      for (size_t i = 0; mapping && i < layout.columns.size(); ++i) {
        if (mapping->predecessors[i] && mapping->predecessors[i]->name == row[0]) {
          column_list = "(" + QuoteName(layout.columns[i].name) + ")";
        }
      }
      if (!row[0].empty() && column_list.empty()) continue;
      sql += std::format("GRANT {} {} ON {} TO {} {};", row[1], column_list, GetView(), row[2],
                         row[3]);
    }
    return sql;
  }

  absl::Status CreateView(const TableLayout& layout, bool replace_existing) {
    ZIPPER_RETURN_IF_ERROR(connection_.Execute(
        std::format("CREATE {} VIEW {} {} AS {}", replace_existing ? "OR REPLACE" : "", GetView(),
                    view_options_,
                    FormatViewQuery("*", "", layout.columns[layout.end_index()].name,
                                    layout.calendar.grain()))));
    if (!view_grants_) return absl::OkStatus();
    // Default privileges may have granted what an administrator had revoked on the dropped view.
    ZIPPER_ASSIGN_OR_RETURN(const sources::TextRows privileges,
                            connection_.FetchAllRows(kPrivilegesQuery, {GetView()}));
    std::string sql;
    for (const std::vector<std::string>& row : privileges) {
      sql += std::format("REVOKE {} ON {} FROM {};", row[1], GetView(), row[2]);
    }
    sql += *view_grants_;
    return sql.empty() ? absl::OkStatus() : connection_.Execute(sql);
  }

  // Counts `rows` in the batch. First merges a full batch, unless `rows` continue its last chain.
  absl::Status AddToBatch(const TableLayout& layout, const Block& rows) {
    if (batch_row_count_ >= kMinMergeBatchRows && FormatKeyCells(layout, rows, 0) != last_key_) {
      ZIPPER_RETURN_IF_ERROR(MergeStagedRows(layout));
      ZIPPER_RETURN_IF_ERROR(connection_.Execute(
          absl::StrCat("TRUNCATE pg_temp.zipper_publish_rows, pg_temp.zipper_publish_diff; ",
                       kStartStagingSql)));
      batch_row_count_ = 0;
    }
    batch_row_count_ += rows.front().size();
    last_key_ = FormatKeyCells(layout, rows, rows.front().size() - 1);
    return absl::OkStatus();
  }

  // Reads the table once, to find the rows that differ, and then addresses those by ctid. A row
  // whose primary key or surrogate key differs is deleted and inserted, so that no statement
  // violates a unique index, and an update changes no indexed column.
  absl::Status MergeStagedRows(const TableLayout& layout) {
    ZIPPER_RETURN_IF_ERROR(connection_.FinishCopy());
    const std::vector<size_t> all_indexes = layout.GetAllIndexes();
    const std::vector<size_t> updatable_indexes = layout.GetUpdatableIndexes();
    const std::string surrogate_key = FormatColumns(layout, {layout.surrogate_key_index()}, "{1}");
    ZIPPER_RETURN_IF_ERROR(connection_.Execute(std::format(
        R"(SET LOCAL enable_hashjoin = on; SET LOCAL enable_mergejoin = on;
INSERT INTO pg_temp.zipper_publish_diff SELECT t.row_id, s.* FROM ({0}) t
FULL JOIN (SELECT * FROM pg_temp.zipper_publish_rows WHERE {1} <> 0) s ON t.{1} = s.{1} AND {2}
WHERE {3};
SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off)",
        FormatOldRowsQuery(layout), surrogate_key,
        FormatColumns(layout, layout.GetPrimaryKeyIndexes(), "t.{1} = s.{1}", " AND "),
        FormatColumns(layout, updatable_indexes, "t.{1} IS DISTINCT FROM s.{1}", " OR "))));
    ZIPPER_ASSIGN_OR_RETURN(
        const uint64_t deleted_count,
        ExecuteAndCountRows(std::format("DELETE FROM {} t USING pg_temp.zipper_publish_diff s "
                                        "WHERE t.ctid = s.row_id AND s.{} IS NULL",
                                        GetTable(), surrogate_key)));
    ZIPPER_ASSIGN_OR_RETURN(
        const uint64_t updated_count,
        ExecuteAndCountRows(std::format(
            "UPDATE {} t SET {} FROM pg_temp.zipper_publish_diff s "
            "WHERE t.ctid = s.row_id AND s.row_id IS NOT NULL AND s.{} IS NOT NULL",
            GetTable(), FormatColumns(layout, updatable_indexes, "{0} = s.{1}"), surrogate_key)));
    ZIPPER_ASSIGN_OR_RETURN(
        const uint64_t inserted_count,
        ExecuteAndCountRows(std::format(
            "INSERT INTO {} ({}) SELECT {} FROM pg_temp.zipper_publish_diff WHERE row_id IS NULL",
            GetTable(), FormatColumns(layout, all_indexes, "{0}"),
            FormatColumns(layout, all_indexes, "{1}"))));
    counts_.deleted += deleted_count;
    counts_.updated += updated_count;
    counts_.inserted += inserted_count;
    return absl::OkStatus();
  }

  // Returns the query for the table's rows of the staged keys, or of all keys. OFFSET 0 makes the
  // planner probe the primary key once for each key, which it does in key order.
  std::string FormatOldRowsQuery(const TableLayout& layout) const {
    std::string all_rows =
        std::format("SELECT t.ctid AS row_id, {} FROM {} t",
                    FormatColumns(layout, layout.GetAllIndexes(), "t.{0} AS {1}"), GetTable());
    if (!merges_in_batches_) return all_rows;
    return std::format(
        "SELECT r.* FROM (SELECT DISTINCT {0} FROM pg_temp.zipper_publish_rows ORDER BY {0}) k, "
        "LATERAL ({1} WHERE {2} OFFSET 0) r",
        FormatColumns(layout, layout.key_indexes, "{1}"), all_rows,
        FormatColumns(layout, layout.key_indexes, "t.{0} = k.{1}", " AND "));
  }

  sources::PostgresConnection connection_;
  std::optional<formats::RowEncoder> encoder_;
  bool replaces_rows_ = false;
  bool merges_in_batches_ = false;  // Set for a merge of only the keys that it receives.
  size_t batch_row_count_ = 0;
  std::vector<std::string> last_key_;  // Of the batch.
  RowCounts counts_;
  std::string view_options_;
  std::optional<std::string> view_grants_;  // Set if this run has dropped the view.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> OpenPostgresTarget(const TargetAddress& address) {
  auto target = std::make_unique<PostgresTarget>(address);
  ZIPPER_RETURN_IF_ERROR(target->Open());
  return target;
}

}  // namespace zipper::publish
