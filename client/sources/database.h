// The interface to a source database, independent of its engine.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/sources/source_url.h"
#include "client/sources/sql_connection.h"
#include "model/value.h"

namespace zipper::sources {

// How the text of a column's cells differs from the input format of ParseValue.
enum class CellFormat {
  kPlain,
  kLocalTime,     // A local time, in a zone that the database does not record.
  kUtcTime,       // A UTC timestamp without the offset suffix.
  kBytes,         // Raw bytes.
  kWidenedFloat,  // A 32-bit float, printed with the precision of a double.
};

struct SourceColumn {
  std::string name;
  std::string type_name;     // The engine's name of the type.
  std::optional<Type> type;  // Absent if the type is unsupported.
  CellFormat format = CellFormat::kPlain;
  // SQL fragments. `select_expression` truncates a cell that may be very large, but only beyond
  // kMaxRowBytes, so that the row is still rejected. `null_condition` is true for a cell without a
  // value.
  std::string quoted_name;
  std::string select_expression;
  std::string null_condition;
};

struct SourceTable {
  std::string quoted_name;
  std::vector<SourceColumn> columns;
  std::vector<std::string> primary_key;  // Empty if there is none.
};

struct SourceClock {
  static constexpr int64_t kHalfYearSeconds = int64_t{182} * 86'400;

  int64_t now_micros = 0;  // Since the Unix epoch.
  // Seconds east of UTC in the source's time zone: now, and kHalfYearSeconds ago.
  std::array<int, 2> utc_offsets{};
};

// A sequence from which each session reserves several ids at once, and may insert them at any later
// time.
struct IdCache {
  int64_t size = 0;  // The number of ids that a session reserves.
  // The start of the oldest other session, in microseconds since the Unix epoch. Absent if the user
  // cannot see all sessions.
  std::optional<int64_t> oldest_session_start;
};

struct ConnectionOptions {
  // If absent, the engine's client library uses its default sources, such as ~/.pgpass.
  std::optional<std::string> password;
  // If false, a query fails if a row-level security policy applies to it. Only for PostgreSQL.
  bool enable_row_security = false;
};

// One read-only transaction. Not thread-safe. Must not be used after an error.
class Database {
 public:
  virtual ~Database() = default;

  // The source's clock, read before the transaction's first table access.
  const SourceClock& clock() const { return clock_; }

  // `name` is TABLE or SCHEMA.TABLE. Locks the table against schema changes until the transaction
  // ends.
  virtual absl::StatusOr<SourceTable> DescribeTable(std::string_view name) = 0;

  // Returns the cache of the sequence that may supply the ids in `column`, or nullopt if ids are
  // allocated in ascending order across sessions.
  virtual absl::StatusOr<std::optional<IdCache>> DescribeIdCache(const SourceTable& table,
                                                                 const SourceColumn& column) = 0;

  // Returns the SQL placeholder of the bound parameter `index` (from 0), for comparison with a
  // column of `type`.
  virtual std::string FormatPlaceholder(size_t index, Type type) const = 0;

  // See SqlConnection::RunQuery.
  absl::Status RunQuery(const std::string& sql, const std::vector<std::string>& parameters,
                        RowCallback on_row) {
    return connection().RunQuery(sql, parameters, on_row);
  }

 protected:
  virtual SqlConnection& connection() = 0;

  // Sets clock(). `sql` must return one row with the members of SourceClock, in declaration order.
  absl::Status ReadClock(const std::string& sql);

  static std::string QuoteTableName(std::string_view name, char quote);

 private:
  SourceClock clock_;
};

absl::StatusOr<std::unique_ptr<Database>> ConnectToDatabase(const SourceUrl& url,
                                                            const ConnectionOptions& options);

// The engine-specific implementations of ConnectToDatabase.
absl::StatusOr<std::unique_ptr<Database>> ConnectToMySql(const SourceUrl& url,
                                                         const ConnectionOptions& options);
absl::StatusOr<std::unique_ptr<Database>> ConnectToPostgres(const SourceUrl& url,
                                                            const ConnectionOptions& options);

}  // namespace zipper::sources
