// Bearer token authentication, and authorization by role and table.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/mutex.h"

namespace zipper::server {

// Each role includes the permissions of the roles before it.
enum class Role { kRead, kWrite, kAdmin };

// An authenticated client and its permissions.
struct Caller {
  bool CanAccessTable(std::string_view table) const;
  absl::Status CheckRole(Role required_role) const;
  // An empty `table` requires access to all tables.
  absl::Status CheckTable(std::string_view table) const;

  std::string name;  // The token's name. Empty if the server has no token file.
  Role role = Role::kAdmin;
  std::vector<std::string> tables;  // The accessible tables. Empty means all.
};

// Maps bearer tokens to callers, as listed in a token file. Error messages never quote the file's
// contents. Thread-safe.
class TokenAuthenticator {
 public:
  // Loads `token_file`. If it is "", every request is authenticated as an anonymous admin.
  static absl::StatusOr<std::unique_ptr<TokenAuthenticator>> Open(const std::string& token_file);
  explicit TokenAuthenticator(std::string token_file) : token_file_(std::move(token_file)) {}

  // `authorization` is the value of the request's authorization header.
  absl::StatusOr<std::shared_ptr<const Caller>> Authenticate(std::string_view authorization) const;

  // Reloads the token file if its contents changed. If it is malformed or missing, logs an error
  // and keeps the current tokens. REQUIRES: no concurrent call to Reload.
  void Reload();

 private:
  struct Token {
    std::string secret;
    std::shared_ptr<const Caller> caller;
  };

  absl::Status ReplaceTokens(const absl::StatusOr<std::string>& file_contents);

  const std::string token_file_;
  const std::shared_ptr<const Caller> anonymous_admin_ = std::make_shared<Caller>();
  absl::StatusOr<std::string> last_file_contents_;
  mutable Mutex mutex_;
  std::vector<Token> tokens_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace zipper::server
