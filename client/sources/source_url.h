// Parses the connection URL of a source or target database.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace zipper::sources {

enum class Engine { kMySql, kPostgres };

struct SourceUrl {
  // Returns "" if the parameter `name` is not set.
  std::string GetParameter(const std::string& name) const;
  // Returns null if the parameter `name` is not set.
  const char* FindParameter(const std::string& name) const;
  // Returns ENGINE://HOST[:PORT]/DATABASE, which identifies the database regardless of the user and
  // connection options.
  std::string FormatLocation() const;

  Engine engine = Engine::kMySql;
  // Keyed by libpq's parameter names, for both engines. Always contains "sslmode", and never a
  // password.
  std::map<std::string, std::string> parameters;
};

// Where a URL and its password come from, for error messages.
struct UrlOrigin {
  std::string name = "--from";
  std::string password_variable = "ZIPPER_SOURCE_PASSWORD";
};

// Parses SCHEME://[USER@][HOST][:PORT]/DATABASE[?K=V&...], where SCHEME is mysql, mariadb, postgres
// or postgresql. For a remote host, sslmode defaults to verify-full. Rejects a URL that contains a
// password. No error message contains the URL.
absl::StatusOr<SourceUrl> ParseSourceUrl(std::string_view text, const UrlOrigin& origin = {});

}  // namespace zipper::sources
