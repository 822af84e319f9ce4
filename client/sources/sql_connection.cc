#include "client/sources/sql_connection.h"

#include "absl/strings/match.h"
#include "model/error.h"

namespace zipper::sources {

absl::StatusOr<TextRows> SqlConnection::FetchAllRows(const std::string& sql,
                                                     const std::vector<std::string>& parameters) {
  TextRows rows;
  ZIPPER_RETURN_IF_ERROR(RunQuery(sql, parameters, [&](SourceRow row) {
    std::vector<std::string>& cells = rows.emplace_back();
    for (const Value& cell : row) cells.emplace_back(cell.text);
    return absl::OkStatus();
  }));
  return rows;
}

absl::Status MakeSqlError(std::string_view sql_state, bool is_transient, std::string_view message) {
  if (is_transient) return MakeErrorWithMessage(Reason::kUnavailable, message);
  // The standard classes "data exception" and "integrity constraint violation".
  const bool is_about_row = sql_state.starts_with("22") || sql_state.starts_with("23");
  return MakeErrorWithMessage(is_about_row ? Reason::kBadRow : Reason::kBadRequest, message);
}

absl::Status AddTlsHint(const SourceUrl& url, const absl::Status& status) {
  if (url.GetParameter("sslmode") != "verify-full" || !absl::StrContains(status.message(), "SSL")) {
    return status;
  }
  return ReplaceErrorMessage(
      status, absl::StrCat(status.message(),
                           "; in the URL, ?sslrootcert=FILE sets the CA certificate to trust, and "
                           "?sslmode=disable turns TLS off"));
}

}  // namespace zipper::sources
