// A connection to MySQL or MariaDB, using libmariadb.
#pragma once

#include <memory>

#include "client/sources/sql_connection.h"

#include <mysql.h>

namespace zipper::sources {

class MySqlConnection : public SqlConnection {
 public:
  using Result = std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)>;

  // Without a `password`, libmariadb uses $MYSQL_PWD.
  absl::Status Open(const SourceUrl& url, const std::optional<std::string>& password);

  absl::Status Execute(const std::string& sql) override;
  uint64_t affected_row_count() const override { return mysql_affected_rows(handle()); }
  absl::Status RunQuery(const std::string& sql, const std::vector<std::string>& parameters,
                        RowCallback on_row) override;
  void AppendLiteral(std::string_view text, std::string& out) const override;

  MYSQL* handle() const { return connection_.get(); }
  // Returns the error of the last failed call on handle().
  absl::Status GetLastError() const;

 private:
  absl::Status ExecuteWithParameters(const std::string& sql, std::vector<std::string> parameters);

  std::unique_ptr<MYSQL, decltype(&mysql_close)> connection_{mysql_init(nullptr), mysql_close};
  Result result_{nullptr, mysql_free_result};
};

}  // namespace zipper::sources
