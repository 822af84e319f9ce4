// The flags that describe the target of a publish, on the command line or in a configuration file.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/cli/flags/options.h"
#include "client/cli/flags/password_flags.h"
#include "client/publish/publish.h"

namespace zipper::cli {

class PublishFlags {
 public:
  void AddFlags(CLI::App& parser);
  // Reads the password, and validates the flags for publishing `table`.
  absl::StatusOr<publish::PublishSpec> MakeSpec(const std::string& table) const;

 private:
  publish::PublishSpec spec_;
  PasswordFlags password_flags_{publish::kPasswordVariable};
};

}  // namespace zipper::cli
