// --password-file and --password-env, which name where a password is stored.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/flags/options.h"

namespace zipper::cli {

class PasswordFlags {
 public:
  // `default_variable` is the environment variable that is read if neither flag is given.
  explicit PasswordFlags(std::string default_variable)
      : default_variable_(std::move(default_variable)) {}

  void AddFlags(CLI::App& parser);
  // Returns nullopt if neither flag is given and the default variable is not set. No error contains
  // a flag's value, which may be the password itself, passed by mistake.
  absl::StatusOr<std::optional<std::string>> ReadPassword() const;

 private:
  std::string default_variable_;
  std::string file_;
  std::string variable_;
};

}  // namespace zipper::cli
