// A connection to PostgreSQL, using libpq.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "client/sources/sql_connection.h"

#include <libpq-fe.h>

namespace zipper::sources {

class PostgresConnection : public SqlConnection {
 public:
  // `row_security_hint` is appended to the error of a query that a policy would affect.
  explicit PostgresConnection(std::string row_security_hint = "")
      : row_security_hint_(std::move(row_security_hint)) {}

  // Without a `password`, libpq uses its default sources, such as ~/.pgpass.
  absl::Status Open(const SourceUrl& url, const std::optional<std::string>& password,
                    const char* application_name);

  // `sql` may hold several statements. If the last is COPY FROM STDIN, only SendCopyData and
  // FinishCopy may be called until the latter returns.
  absl::Status Execute(const std::string& sql) override;
  uint64_t affected_row_count() const override { return affected_row_count_; }
  absl::Status RunQuery(const std::string& sql, const std::vector<std::string>& parameters,
                        RowCallback on_row) override;
  void AppendLiteral(std::string_view text, std::string& out) const override;

  absl::Status SendCopyData(std::string_view data);
  absl::Status FinishCopy();

 private:
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  // If `result` is null, returns the connection's last error.
  absl::Status MakeResultError(const PGresult* result) const;

  std::string row_security_hint_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  uint64_t affected_row_count_ = 0;
};

}  // namespace zipper::sources
