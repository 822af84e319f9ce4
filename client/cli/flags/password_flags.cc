#include "client/cli/flags/password_flags.h"

#include <cstdlib>

#include "model/error.h"
#include "model/secret_file.h"

namespace zipper::cli {

void PasswordFlags::AddFlags(CLI::App& parser) {
  AddOption(parser, "--password-file FILE", &file_, "A file whose first line is the password");
  AddOption(parser, "--password-env NAME", &variable_,
            "The environment variable with the password. Default: " + default_variable_);
}

absl::StatusOr<std::optional<std::string>> PasswordFlags::ReadPassword() const {
  if (!file_.empty()) {
    if (std::optional<std::string> password = ReadSecretFile(file_)) return password;
    return MakeError(Reason::kBadRequest,
                     "--password-file: the file is missing, unreadable or empty");
  }
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets any variable.
  const char* password = std::getenv((variable_.empty() ? default_variable_ : variable_).c_str());
  if (password != nullptr) return password;
  if (variable_.empty()) return std::nullopt;
  return MakeError(Reason::kBadRequest, "--password-env: the environment variable is not set");
}

}  // namespace zipper::cli
