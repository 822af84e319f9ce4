#include "server/auth/token_authenticator.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "model/error.h"
#include "model/limits.h"
#include "model/schema.h"
#include "model/utf8.h"
#include "proto/channel.h"
#include "server/monitoring/log.h"

#include <openssl/crypto.h>

namespace zipper::server {
namespace {

constexpr size_t kMinTokenBytes = 16;
constexpr std::array<absl::string_view, 3> kRoleNames = {"read", "write", "admin"};

absl::Status MakeFormatError(const char* message) {
  return MakeError(Reason::kBadRequest, message);
}

absl::StatusOr<Caller> ParseCaller(const std::vector<std::string>& fields) {
  if (fields.size() < 3 || fields.size() > 4) {
    return MakeFormatError(
        "expected NAME ROLE TOKEN [TABLE,...], with no spaces in the table list");
  }
  if (fields[0].size() > kMaxNameBytes || !IsUtf8(fields[0])) {
    return MakeFormatError("NAME must be at most 128 bytes of UTF-8");
  }
  const auto* role = std::ranges::find(kRoleNames, fields[1]);
  if (role == kRoleNames.end()) {
    return MakeFormatError("ROLE (field 2) must be read, write or admin");
  }
  if (fields[2].size() < kMinTokenBytes || !std::ranges::all_of(fields[2], absl::ascii_isgraph)) {
    return MakeFormatError(
        "TOKEN must be at least 16 printable ASCII characters; generate one with `openssl rand "
        "-hex 32`");
  }
  Caller caller{.name = fields[0], .role = static_cast<Role>(role - kRoleNames.begin())};
  if (fields.size() == 4) caller.tables = absl::StrSplit(fields[3], ',');
  for (const std::string& table : caller.tables) {
    if (!ValidateTableName(table).ok()) {
      return MakeFormatError("field 4 must be a comma-separated list of valid table names");
    }
  }
  return caller;
}

}  // namespace

bool Caller::CanAccessTable(std::string_view table) const {
  return tables.empty() || std::ranges::contains(tables, table);
}

absl::Status Caller::CheckRole(Role required_role) const {
  if (role >= required_role) return absl::OkStatus();
  return MakeError(Reason::kForbidden, "this call requires role ",
                   kRoleNames.at(std::to_underlying(required_role)), ", but token ", name,
                   " has role ", kRoleNames.at(std::to_underlying(role)));
}

absl::Status Caller::CheckTable(std::string_view table) const {
  if (CanAccessTable(table)) return absl::OkStatus();
  return MakeError(Reason::kForbidden, "token ", name, " has no access to ",
                   table.empty() ? "the whole server (it is restricted to specific tables)"
                                 : "table " + ToPrintable(table));
}

absl::StatusOr<std::unique_ptr<TokenAuthenticator>> TokenAuthenticator::Open(
    const std::string& token_file) {
  auto authenticator = std::make_unique<TokenAuthenticator>(token_file);
  if (token_file.empty()) return authenticator;
  authenticator->last_file_contents_ = proto::ReadSmallFile(token_file);
  ZIPPER_RETURN_IF_ERROR(authenticator->ReplaceTokens(authenticator->last_file_contents_));
  if (const MutexLock lock(authenticator->mutex_); authenticator->tokens_.empty()) {
    return AddErrorContext(token_file, MakeFormatError("the file contains no token"));
  }
  return authenticator;
}

absl::StatusOr<std::shared_ptr<const Caller>> TokenAuthenticator::Authenticate(
    std::string_view authorization) const {
  if (token_file_.empty()) return anonymous_admin_;
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(ToAbsl(authorization), kScheme)) {
    return MakeError(Reason::kUnauthenticated, "this server requires a bearer token");
  }
  const std::string_view client_secret = authorization.substr(kScheme.size());
  const MutexLock lock(mutex_);
  for (const auto& [secret, caller] : tokens_) {
    if (secret.size() == client_secret.size() &&
        CRYPTO_memcmp(secret.data(), client_secret.data(), client_secret.size()) == 0) {
      return caller;
    }
  }
  return MakeError(Reason::kUnauthenticated, "unknown bearer token");
}

void TokenAuthenticator::Reload() {
  if (token_file_.empty()) return;
  absl::StatusOr<std::string> file_contents = proto::ReadSmallFile(token_file_);
  if (file_contents == last_file_contents_) return;
  last_file_contents_ = std::move(file_contents);
  if (const absl::Status status = ReplaceTokens(last_file_contents_); status.ok()) {
    Log(LogLevel::kInfo, "tokens_reloaded");
  } else {
    Log(LogLevel::kError, "tokens_kept", {{"message", ToStd(status.message())}});
  }
}

absl::Status TokenAuthenticator::ReplaceTokens(const absl::StatusOr<std::string>& file_contents) {
  if (!file_contents.ok()) return file_contents.status();
  std::vector<Token> tokens;
  int line_number = 0;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripPrefix(*file_contents, "\xEF\xBB\xBF"), '\n')) {
    const std::string location = absl::StrCat(token_file_, ":", ++line_number);
    std::vector<std::string> fields =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    fields.erase(std::ranges::find_if(fields, [](auto& field) { return field[0] == '#'; }),
                 fields.end());
    if (fields.empty()) continue;
    absl::StatusOr<Caller> caller = ParseCaller(fields);
    if (!caller.ok()) return AddErrorContext(location, caller.status());
    if (std::ranges::contains(tokens, fields[2], &Token::secret)) {
      return AddErrorContext(location, MakeFormatError("TOKEN duplicates an earlier line"));
    }
    tokens.push_back({fields[2], std::make_shared<Caller>(*std::move(caller))});
  }
  const MutexLock lock(mutex_);
  tokens_ = std::move(tokens);
  return absl::OkStatus();
}

}  // namespace zipper::server
