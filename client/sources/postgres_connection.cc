#include "client/sources/postgres_connection.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "client/formats/text/sql_quoting.h"
#include "model/error.h"

namespace zipper::sources {
namespace {

// Returns true if the certificate must be verified but no CA file is configured. libpq 15 reads
// only ~/.postgresql/root.crt, and not the system's CA bundle.
bool NeedsSystemCaBundle(const SourceUrl& url) {
  if (url.GetParameter("sslmode") != "verify-full" || url.parameters.contains("sslrootcert")) {
    return false;
  }
  const char* home = std::getenv("HOME");
  std::error_code ignored;
  return home == nullptr ||
         !std::filesystem::exists(std::string(home) + "/.postgresql/root.crt", ignored);
}

std::string JoinMessageLines(absl::string_view message) {
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(message), {{"\n\t", " "}, {"\n", " "}});
}

// Returns "" if `result` lacks the field.
std::string GetErrorField(const PGresult* result, int field) {
  const char* value = PQresultErrorField(result, field);
  return value == nullptr ? "" : value;
}

}  // namespace

absl::Status PostgresConnection::Open(const SourceUrl& url,
                                      const std::optional<std::string>& password,
                                      const char* application_name) {
  std::map<std::string, std::string> parameters = url.parameters;
  if (password) parameters["password"] = *password;
  if (NeedsSystemCaBundle(url)) parameters["sslrootcert"] = "/etc/ssl/certs/ca-certificates.crt";
  parameters["client_encoding"] = "UTF8";
  parameters.emplace("connect_timeout", absl::StrCat(kConnectTimeoutSeconds));
  parameters.emplace("keepalives_idle", absl::StrCat(kKeepaliveIdleSeconds));
  parameters.emplace("keepalives_interval", absl::StrCat(kKeepaliveIntervalSeconds));
  parameters.emplace("fallback_application_name", application_name);
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : parameters) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  connection_.reset(PQconnectdbParams(names.data(), values.data(), 0));
  if (PQstatus(connection_.get()) == CONNECTION_OK) {
    // By default libpq prints notices to stderr.
    PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
    return absl::OkStatus();
  }
  // libpq gives no SQLSTATE here. A server that asked for a password is up, and has rejected the
  // user, the password or the database, unless it then ran out of connections or stopped.
  constexpr std::array kTransientMessages = {"too many connections", "connection slots",
                                             "closed the connection", "timeout expired"};
  const std::string message = JoinMessageLines(PQerrorMessage(connection_.get()));
  const bool is_transient = PQconnectionUsedPassword(connection_.get()) == 0 ||
                            std::ranges::any_of(kTransientMessages, [&](const char* text) {
                              return message.contains(text);
                            });
  return AddTlsHint(url, MakeSqlError("08001", is_transient, message));
}

absl::Status PostgresConnection::Execute(const std::string& sql) {
  const Result result(PQexec(connection_.get(), sql.c_str()), PQclear);
  const ExecStatusType status = PQresultStatus(result.get());
  if (status != PGRES_COMMAND_OK && status != PGRES_COPY_IN) return MakeResultError(result.get());
  if (!absl::SimpleAtoi(PQcmdTuples(result.get()), &affected_row_count_)) affected_row_count_ = 0;
  return absl::OkStatus();
}

absl::Status PostgresConnection::RunQuery(const std::string& sql,
                                          const std::vector<std::string>& parameters,
                                          RowCallback on_row) {
  PGconn* connection = connection_.get();
  std::vector<const char*> parameter_pointers;
  parameter_pointers.reserve(parameters.size());
  for (const std::string& value : parameters) parameter_pointers.push_back(value.c_str());
  if (PQsendQueryParams(connection, sql.c_str(), static_cast<int>(parameter_pointers.size()),
                        nullptr, parameter_pointers.data(), nullptr, nullptr, 0) == 0 ||
      PQsetSingleRowMode(connection) == 0) {
    return MakeResultError(nullptr);
  }
  std::vector<Value> cells;
  while (const Result result{PQgetResult(connection), PQclear}) {
    const PGresult* row = result.get();
    if (PQresultStatus(row) == PGRES_TUPLES_OK) continue;
    if (PQresultStatus(row) != PGRES_SINGLE_TUPLE) return MakeResultError(row);
    cells.resize(PQnfields(row));
    for (int i = 0; i < std::ssize(cells); ++i) {
      const auto size = static_cast<size_t>(PQgetlength(row, 0, i));
      cells[i] = size == 0 && PQgetisnull(row, 0, i) != 0
                     ? Value::Null()
                     : Value::Text({PQgetvalue(row, 0, i), size});
    }
    ZIPPER_RETURN_IF_ERROR(on_row(cells));
  }
  return absl::OkStatus();
}

void PostgresConnection::AppendLiteral(std::string_view text, std::string& out) const {
  // An escape string has the same meaning under any standard_conforming_strings.
  absl::StrAppend(&out, "E",
                  formats::QuoteSqlText(absl::StrReplaceAll(ToAbsl(text), {{"\\", "\\\\"}}), '\''));
}

absl::Status PostgresConnection::SendCopyData(std::string_view data) {
  const bool is_sent =
      PQputCopyData(connection_.get(), data.data(), static_cast<int>(data.size())) == 1;
  return is_sent ? absl::OkStatus() : MakeResultError(nullptr);
}

absl::Status PostgresConnection::FinishCopy() {
  if (PQputCopyEnd(connection_.get(), nullptr) != 1) return MakeResultError(nullptr);
  while (const Result result{PQgetResult(connection_.get()), PQclear}) {
    if (PQresultStatus(result.get()) != PGRES_COMMAND_OK) return MakeResultError(result.get());
  }
  return absl::OkStatus();
}

absl::Status PostgresConnection::MakeResultError(const PGresult* result) const {
  const std::string sql_state = GetErrorField(result, PG_DIAG_SQLSTATE);
  if (sql_state.empty()) {
    return MakeError(Reason::kUnavailable, JoinMessageLines(PQerrorMessage(connection_.get())));
  }
  std::string message = GetErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  // The message may be translated, and its SQLSTATE is that of any missing privilege.
  if (GetErrorField(result, PG_DIAG_SOURCE_FUNCTION) == "check_enable_rls") {
    absl::StrAppend(&message, "; connect as a user with BYPASSRLS", row_security_hint_);
  }
  // The detail of these errors names the dependent objects. That of others may quote a row.
  if (const std::string detail = GetErrorField(result, PG_DIAG_MESSAGE_DETAIL);
      !detail.empty() && (sql_state == "2BP01" || sql_state == "0A000")) {
    absl::StrAppend(&message, " (", detail, ")");
  }
  // Connection failures, rollbacks, exhausted resources, lock timeouts and shutdowns.
  constexpr std::array kTransientStates = {"08", "40", "53", "55P03", "57"};
  const bool is_transient = std::ranges::any_of(
      kTransientStates, [&](const char* prefix) { return sql_state.starts_with(prefix); });
  return MakeSqlError(sql_state, is_transient, JoinMessageLines(message));
}

}  // namespace zipper::sources
