// A session with a SQL database, independent of its engine.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/sources/source_url.h"
#include "model/value.h"

namespace zipper::sources {

inline constexpr int kConnectTimeoutSeconds = 30;
// With the system's defaults, a client would wait two hours for a host that has disappeared.
inline constexpr int kKeepaliveIdleSeconds = 60;
inline constexpr int kKeepaliveIntervalSeconds = 10;

// The cells of a row as text, valid until the next row is read.
using SourceRow = std::span<const Value>;
using RowCallback = absl::FunctionRef<absl::Status(SourceRow)>;
using TextRows = std::vector<std::vector<std::string>>;

// An error has the reason UNAVAILABLE if a retry may succeed, BAD_ROW if its message may quote a
// cell, and otherwise BAD_REQUEST. Destroying the connection rolls back its transaction. Not
// thread-safe.
class SqlConnection {
 public:
  virtual ~SqlConnection() = default;

  // Runs a statement that returns no rows.
  virtual absl::Status Execute(const std::string& sql) = 0;
  // The number of rows that the last Execute inserted, updated or deleted.
  virtual uint64_t affected_row_count() const = 0;

  // Runs `sql` on one consistent snapshot and calls `on_row` for each row. Holds one row in memory
  // at a time.
  virtual absl::Status RunQuery(const std::string& sql, const std::vector<std::string>& parameters,
                                RowCallback on_row) = 0;
  // Returns all rows of a small result. NULL is returned as "".
  absl::StatusOr<TextRows> FetchAllRows(const std::string& sql,
                                        const std::vector<std::string>& parameters = {});

  // Appends `text` to `out` as a string literal.
  virtual void AppendLiteral(std::string_view text, std::string& out) const = 0;
};

// Returns the error for a failed statement or connection with the five-character `sql_state`.
absl::Status MakeSqlError(std::string_view sql_state, bool is_transient, std::string_view message);

// If the failure to connect to `url` is about TLS, returns `status` with the URL parameters that
// configure it. Otherwise returns `status` unchanged.
absl::Status AddTlsHint(const SourceUrl& url, const absl::Status& status);

}  // namespace zipper::sources
