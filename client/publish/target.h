// A published table in its database, with its view of the current rows and its stored position.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/publish/publish_spec.h"
#include "client/publish/table_layout.h"
#include "client/sources/sql_connection.h"
#include "model/block.h"

namespace zipper::publish {

// The prefix of every auxiliary table, index and alias.
inline constexpr std::string_view kReservedPrefix = "zipper_publish_";
inline constexpr std::string_view kViewSuffix = "_current";

struct TargetAddress {
  // Returns [SCHEMA.]TABLE.
  std::string FormatTableName() const { return schema.empty() ? table : schema + "." + table; }

  sources::SourceUrl url;
  std::optional<std::string> password;
  std::string schema;  // If empty, the connection's default.
  std::string table;
};

// What the target stores about a published table.
struct Publication {
  std::string source_table;
  TablePosition position;
  std::vector<PublishedColumn> columns;
  // The table's highest surrogate key is not the one that the last run left. Not stored.
  bool is_modified = false;
};

// One transaction. The calls are, in order:
//
//   LockAndReadPublication
//   BeginReplace, WriteRows..., FinishReplace; or BeginMerge, WriteRows..., FinishMerge; or neither
//   Commit
//
// Readers see no change until Commit, and destroying the target earlier changes nothing. Must not
// be used after an error. Not thread-safe.
class Target {
 public:
  virtual ~Target() = default;

  virtual Dialect dialect() const = 0;

  // Waits for other publishers of the table. Returns nullopt if the table does not exist. Fails if
  // the name of the table, its view or the state table belongs to a relation of someone else.
  absl::StatusOr<std::optional<Publication>> LockAndReadPublication();

  // Starts to fill the table anew. With a `mapping` the table exists, and gets the columns of
  // `layout`; without one it is created.
  virtual absl::Status BeginReplace(const TableLayout& layout,
                                    const std::optional<ColumnMapping>& mapping) = 0;
  virtual absl::Status FinishReplace(const TableLayout& layout) = 0;

  // Starts to receive complete chains. By the end of FinishMerge, the table's rows for their keys,
  // or for all keys if `has_all_keys`, equal those chains. Only the rows that differ are written.
  virtual absl::Status BeginMerge(const TableLayout& layout, bool has_all_keys) = 0;
  virtual absl::StatusOr<RowCounts> FinishMerge(const TableLayout& layout) = 0;

  // `rows` come from RowConverter, in (key, start) order.
  virtual absl::Status WriteRows(const TableLayout& layout, const Block& rows) = 0;

  // Stores `publication`, if there is one, and creates the view if it is missing.
  virtual absl::Status Commit(const TableLayout& layout,
                              const std::optional<Publication>& publication) = 0;

 protected:
  // The table with one row for each published table of its schema, and its comment.
  static constexpr const char* kStateTable = "zipper_publish_state";
  static constexpr const char* kStateTableComment = "The positions of zipper publish";
  // How long a publisher waits for another one.
  static constexpr int kPublisherLockTimeoutSeconds = 3600;
  // How long a schema change waits for readers, during which it blocks new readers.
  static constexpr int kReaderLockTimeoutSeconds = 30;

  struct Relation {
    bool is_view = false;
    std::string id;           // Differs for a table that was dropped and recreated.
    std::string description;  // A view's definition, or else the comment.
  };

  // `quote` encloses identifiers.
  Target(TargetAddress address, char quote) : address_(std::move(address)), quote_(quote) {}

  virtual sources::SqlConnection& connection() = 0;
  // Takes the lock named `lock_id` until the connection closes, and begins the transaction.
  virtual absl::Status LockAndBegin(uint64_t lock_id) = 0;
  virtual absl::StatusOr<std::optional<Relation>> FindRelation(const std::string& name) = 0;

  const TargetAddress& address() const { return address_; }
  void set_schema(std::string schema) { address_.schema = std::move(schema); }
  std::string GetViewName() const { return address_.table + std::string(kViewSuffix); }
  bool has_state_table() const { return has_state_table_; }
  // The id of the existing table, or "" if there is none.
  const std::string& table_id() const { return table_id_; }

  std::string QuoteName(std::string_view name) const;
  // Returns the quoted `name` in the target's schema.
  std::string QualifyName(std::string_view name) const;
  std::string QuoteLiteral(std::string_view text);
  // Returns `pattern` for each of the columns at `indexes`, joined by `separator`. In `pattern`,
  // {0} is the column's quoted name, {1} its name in a staging table, and {2} its type.
  std::string FormatColumns(const TableLayout& layout, const std::vector<size_t>& indexes,
                            std::string_view pattern, std::string_view separator = ", ") const;
  // Returns the name and the type of `column`, and NOT NULL if it is required.
  std::string FormatDefinition(const PublishedColumn& column) const;
  // Returns the view's query, in which the table's alias marks the view as a publisher's.
  std::string FormatViewQuery(std::string_view select_list, std::string_view alias_suffix,
                              const std::string& end_column, Grain grain) const;
  // Returns the statement that creates the state table unless it exists, up to its options.
  std::string FormatCreateStateTable(std::string_view name_type, std::string_view id_type,
                                     std::string_view text_type, std::string_view time_type) const;

  // Returns the view if it exists. Fails if it is not a publisher's.
  absl::StatusOr<std::optional<Relation>> FindOwnView();
  // Returns the error for a user's table that a write to the published table would change.
  // `dependency` is the verb phrase that relates the two.
  absl::Status MakeDependentTableError(std::string_view name, std::string_view dependency) const;
  // Fails unless the table still has table_id().
  absl::Status CheckTableIsUnchanged();
  // Stores `publication` for the table with the id `relation_id`, whose rows are in `table`.
  absl::Status WritePublication(const Publication& publication, const std::string& relation_id,
                                const std::string& table);
  // Deletes the publications of earlier tables of the same name.
  absl::Status DeleteOtherPublications(const std::string& relation_id);
  // Runs `sql` and returns the number of rows that it affected.
  absl::StatusOr<uint64_t> ExecuteAndCountRows(const std::string& sql);

 private:
  absl::Status MakeForeignRelationError(const std::string& name) const;
  absl::StatusOr<Publication> ReadPublication();
  std::string FormatMaxSurrogateKeyQuery(const Publication& publication,
                                         const std::string& table) const;

  TargetAddress address_;
  const char quote_;
  bool has_state_table_ = false;
  std::string table_id_;
};

absl::StatusOr<std::unique_ptr<Target>> OpenPostgresTarget(const TargetAddress& address);
absl::StatusOr<std::unique_ptr<Target>> OpenMySqlTarget(const TargetAddress& address);

}  // namespace zipper::publish
