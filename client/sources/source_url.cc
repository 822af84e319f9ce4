#include "client/sources/source_url.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "model/error.h"

#include <libpq-fe.h>

namespace zipper::sources {
namespace {

template <typename... Parts>
absl::Status MakeUrlError(const Parts&... parts) {
  return MakeError(Reason::kBadRequest, parts...);
}

absl::Status MakeMalformedUrlError() {
  return MakeUrlError(
      "malformed URL; expected mysql://USER@HOST:PORT/DATABASE or "
      "postgresql://USER@HOST:PORT/DATABASE, with only supported parameters and with special "
      "characters percent-encoded");
}

absl::Status MakePasswordInUrlError(const UrlOrigin& origin) {
  return MakeUrlError(
      "a password in the URL would be visible in process lists and shell history; put it in ",
      origin.password_variable, " or a --password-file (and encode any other @ as %40)");
}

bool IsLocalHost(const std::string& host) {
  const bool is_socket = host.starts_with('/') && !host.contains(',');
  return host.empty() || is_socket || host == "localhost" || host == "127.0.0.1" || host == "::1";
}

// libpq would read these variables itself, but they also determine the default sslmode and the
// checkpoint name.
void AddPostgresEnvironment(SourceUrl& url) {
  constexpr auto kVariables = std::to_array<std::pair<const char*, const char*>>({
      {"host", "PGHOST"},
      {"hostaddr", "PGHOSTADDR"},
      {"port", "PGPORT"},
      {"dbname", "PGDATABASE"},
      {"service", "PGSERVICE"},
      {"sslmode", "PGSSLMODE"},
      {"sslrootcert", "PGSSLROOTCERT"},
  });
  for (const auto& [name, variable] : kVariables) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') url.parameters.emplace(name, value);
  }
}

// PostgreSQL accepts a list of hosts with a list of ports, in which entries may be empty.
bool HasValidPorts(const SourceUrl& url) {
  const std::vector<std::string> ports =
      absl::StrSplit(url.GetParameter("port"), ',', absl::SkipEmpty());
  return (ports.size() <= 1 || url.engine == Engine::kPostgres) &&
         std::ranges::all_of(ports, [](const std::string& port) {
           int port_number = 0;
           return absl::SimpleAtoi(port, &port_number) && port_number >= 1 && port_number <= 65535;
         });
}

absl::Status ValidateMySqlParameters(const SourceUrl& url) {
  constexpr auto kSupportedParameters = std::to_array<std::string_view>(
      {"host", "port", "user", "dbname", "sslmode", "sslrootcert", "sslcert", "sslkey"});
  for (const auto& [name, value] : url.parameters) {
    if (!std::ranges::contains(kSupportedParameters, name)) {
      return MakeUrlError("parameter ", name, " is not supported for MySQL");
    }
  }
  const std::string ssl_mode = url.GetParameter("sslmode");
  if (ssl_mode != "disable" && ssl_mode != "require" && ssl_mode != "verify-ca" &&
      ssl_mode != "verify-full") {
    return MakeUrlError("sslmode for MySQL must be disable, require, verify-ca or verify-full");
  }
  // With the system's CAs, the certificate of any public host would be accepted.
  if (ssl_mode == "verify-ca" && url.GetParameter("sslrootcert").empty()) {
    return MakeUrlError(
        "sslmode=verify-ca needs sslrootcert, the CA that signed the server's certificate");
  }
  return absl::OkStatus();
}

absl::StatusOr<SourceUrl> ParseUrl(std::string_view text, const UrlOrigin& origin) {
  const size_t scheme_end = text.find("://");
  if (scheme_end == std::string_view::npos) return MakeMalformedUrlError();
  const std::string scheme = absl::AsciiStrToLower(ToAbsl(text.substr(0, scheme_end)));
  const std::string_view after_scheme = text.substr(scheme_end + 3);
  // Check before parsing: after a "/" in a password, the remainder would parse as the database
  // name.
  if (const size_t at_sign_index = after_scheme.rfind('@');
      at_sign_index != std::string_view::npos && after_scheme.find(':') < at_sign_index) {
    return MakePasswordInUrlError(origin);
  }
  SourceUrl url;
  if (scheme == "postgres" || scheme == "postgresql") {
    url.engine = Engine::kPostgres;
  } else if (scheme != "mysql" && scheme != "mariadb") {
    return MakeMalformedUrlError();
  }

  const std::string uri =
      "postgresql://" +
      absl::StrReplaceAll(ToAbsl(after_scheme), {{"?socket=", "?host="}, {"&socket=", "&host="}});
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(uri.c_str(), nullptr), PQconninfoFree);
  if (!options) return MakeMalformedUrlError();
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) url.parameters[option->keyword] = option->val;
  }
  if (url.parameters.contains("password") || url.parameters.contains("sslpassword")) {
    return MakePasswordInUrlError(origin);
  }

  if (url.engine == Engine::kPostgres) AddPostgresEnvironment(url);
  if (!HasValidPorts(url)) return MakeUrlError("the port must be a number from 1 to 65535");
  if (url.GetParameter("dbname").empty()) {
    return MakeUrlError("the URL has no database name; expected HOST/DATABASE");
  }
  const bool is_local_without_certificates =
      IsLocalHost(url.GetParameter("host")) && IsLocalHost(url.GetParameter("hostaddr")) &&
      !url.parameters.contains("service") && !url.parameters.contains("sslrootcert") &&
      !url.parameters.contains("sslcert");
  const char* local_ssl_mode = url.engine == Engine::kPostgres ? "prefer" : "disable";
  url.parameters.emplace("sslmode", is_local_without_certificates ? local_ssl_mode : "verify-full");
  if (url.engine == Engine::kMySql) ZIPPER_RETURN_IF_ERROR(ValidateMySqlParameters(url));
  return url;
}

}  // namespace

std::string SourceUrl::GetParameter(const std::string& name) const {
  const char* value = FindParameter(name);
  return value == nullptr ? "" : value;
}

const char* SourceUrl::FindParameter(const std::string& name) const {
  const auto found = parameters.find(name);
  return found == parameters.end() ? nullptr : found->second.c_str();
}

std::string SourceUrl::FormatLocation() const {
  std::string host;
  for (const char* name : {"host", "hostaddr", "service"}) {
    if (host.empty()) host = GetParameter(name);
  }
  return absl::StrCat(engine == Engine::kMySql ? "mysql://" : "postgresql://", host,
                      parameters.contains("port") ? ":" : "", GetParameter("port"), "/",
                      GetParameter("dbname"));
}

absl::StatusOr<SourceUrl> ParseSourceUrl(std::string_view text, const UrlOrigin& origin) {
  absl::StatusOr<SourceUrl> url = ParseUrl(text, origin);
  if (!url.ok()) return AddErrorContext(origin.name, url.status());
  return url;
}

}  // namespace zipper::sources
