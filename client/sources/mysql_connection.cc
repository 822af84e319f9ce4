#include "client/sources/mysql_connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/sources/mysql_tls.h"
#include "model/error.h"

#include <errmsg.h>
#include <mysqld_error.h>

namespace zipper::sources {
namespace {

absl::Status MakeMySqlError(unsigned code, const char* sql_state, const char* message) {
  constexpr auto kTransientServerErrors = std::to_array<unsigned>(
      {ER_CON_COUNT_ERROR, ER_TOO_MANY_USER_CONNECTIONS, ER_USER_LIMIT_REACHED, ER_OUT_OF_RESOURCES,
       ER_DISK_FULL, ER_RECORD_FILE_FULL, ER_NET_READ_ERROR, ER_NET_READ_INTERRUPTED,
       ER_NET_ERROR_ON_WRITE, ER_NET_WRITE_INTERRUPTED, ER_SERVER_SHUTDOWN, ER_LOCK_WAIT_TIMEOUT,
       ER_LOCK_DEADLOCK, ER_TABLE_DEF_CHANGED, ER_QUERY_INTERRUPTED, ER_CONNECTION_KILLED});
  const bool is_transient = (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR) ||
                            std::ranges::contains(kTransientServerErrors, code);
  return MakeSqlError(sql_state, is_transient, message);
}

// libmariadb has no options for these. A failure leaves the system's defaults.
void EnableTcpKeepalive(int socket) {
  constexpr int kEnabled = 1;
  setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &kEnabled, sizeof(int));
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &kKeepaliveIdleSeconds, sizeof(int));
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &kKeepaliveIntervalSeconds, sizeof(int));
}

}  // namespace

absl::Status MySqlConnection::Open(const SourceUrl& url,
                                   const std::optional<std::string>& password) {
  MYSQL* mysql = connection_.get();
  const std::string host = url.GetParameter("host");
  const bool use_socket = host.empty() || host.starts_with('/');
  const unsigned protocol = use_socket ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
  const unsigned timeout_seconds = kConnectTimeoutSeconds;
  const unsigned allow_local_infile = 0;
  mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &timeout_seconds);
  mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &allow_local_infile);
  mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  ConfigureMySqlTls(url, mysql);
  unsigned port = 0;
  if (!absl::SimpleAtoi(url.GetParameter("port"), &port)) port = 0;
  if (mysql_real_connect(mysql, use_socket ? "localhost" : url.FindParameter("host"),
                         url.FindParameter("user"), password ? password->c_str() : nullptr,
                         url.FindParameter("dbname"), port,
                         use_socket ? url.FindParameter("host") : nullptr, 0) == nullptr) {
    return AddTlsHint(url, GetLastError());
  }
  if (!use_socket) EnableTcpKeepalive(mysql_get_socket(mysql));
  return absl::OkStatus();
}

absl::Status MySqlConnection::Execute(const std::string& sql) {
  return mysql_real_query(handle(), sql.data(), sql.size()) == 0 ? absl::OkStatus()
                                                                 : GetLastError();
}

absl::Status MySqlConnection::RunQuery(const std::string& sql,
                                       const std::vector<std::string>& parameters,
                                       RowCallback on_row) {
  ZIPPER_RETURN_IF_ERROR(parameters.empty() ? Execute(sql)
                                            : ExecuteWithParameters(sql, parameters));
  result_.reset(mysql_use_result(connection_.get()));
  if (!result_) return GetLastError();
  std::vector<Value> cells(mysql_num_fields(result_.get()));
  while (MYSQL_ROW row = mysql_fetch_row(result_.get())) {
    const auto* sizes = mysql_fetch_lengths(result_.get());
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = row[i] == nullptr ? Value::Null() : Value::Text({row[i], sizes[i]});
    }
    if (absl::Status status = on_row(cells); !status.ok()) {
      // Without this, freeing the result would first read all remaining rows.
      mariadb_cancel(connection_.get());
      return status;
    }
  }
  // mysql_fetch_row returns null both after the last row and on a broken connection.
  if (mysql_errno(connection_.get()) != 0) return GetLastError();
  result_.reset();
  return absl::OkStatus();
}

void MySqlConnection::AppendLiteral(std::string_view text, std::string& out) const {
  out += '\'';
  const size_t offset = out.size();
  out.resize(offset + (2 * text.size()) + 1);
  out.resize(offset + mysql_real_escape_string(handle(), &out[offset], text.data(), text.size()));
  out += '\'';
}

absl::Status MySqlConnection::GetLastError() const {
  return MakeMySqlError(mysql_errno(handle()), mysql_sqlstate(handle()), mysql_error(handle()));
}

// Binds `parameters` through session variables, so that rows still arrive in the text protocol,
// which needs no result buffers.
absl::Status MySqlConnection::ExecuteWithParameters(const std::string& sql,
                                                    std::vector<std::string> parameters) {
  std::vector<std::string> variables;
  variables.reserve(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) variables.push_back(absl::StrCat("@value", i));
  const std::string set_statement =
      "SET " + absl::StrJoin(variables, " = ?, ") + " = ?, @query = ?";
  parameters.push_back(sql);
  std::vector<MYSQL_BIND> binds(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    binds[i].buffer_type = MYSQL_TYPE_STRING;
    binds[i].buffer = parameters[i].data();
    binds[i].buffer_length = parameters[i].size();
  }
  std::unique_ptr<MYSQL_STMT, decltype(&mysql_stmt_close)> statement(
      mysql_stmt_init(connection_.get()), mysql_stmt_close);
  if (!statement) return GetLastError();
  if (mysql_stmt_prepare(statement.get(), set_statement.data(), set_statement.size()) != 0 ||
      mysql_stmt_bind_param(statement.get(), binds.data()) != 0 ||
      mysql_stmt_execute(statement.get()) != 0) {
    return MakeMySqlError(mysql_stmt_errno(statement.get()), mysql_stmt_sqlstate(statement.get()),
                          mysql_stmt_error(statement.get()));
  }
  statement.reset();  // Closing sends a command, so it must precede the query's rows.
  ZIPPER_RETURN_IF_ERROR(Execute("PREPARE zipper FROM @query"));
  return Execute("EXECUTE zipper USING " + absl::StrJoin(variables, ", "));
}

}  // namespace zipper::sources
