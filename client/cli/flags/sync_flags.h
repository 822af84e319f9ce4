// The options of one table's sync, which are both flags and keys of a config file.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags/options.h"
#include "client/cli/flags/password_flags.h"
#include "client/sources/sync_spec.h"

namespace zipper::cli {

class SyncFlags {
 public:
  void AddFlags(CLI::App& parser);

  // Returns the spec for `table`, without a password. Fails if a value is malformed, but does not
  // check that the required options are set.
  absl::StatusOr<sources::SyncSpec> MakeSpec(const std::string& table) const;
  const PasswordFlags& password_flags() const { return password_flags_; }

 private:
  void AddSourceFlags(CLI::App& parser);
  void AddColumnFlags(CLI::App& parser);
  void AddNewTableFlags(CLI::App& parser);

  sources::SyncSpec spec_;
  PasswordFlags password_flags_{"ZIPPER_SOURCE_PASSWORD"};
  std::string strategy_;
  std::string overlap_;
  std::string zero_dates_;
  std::string infinite_dates_;
  std::string grain_;
  std::vector<std::string> scope_;
  std::vector<std::string> column_mappings_;
};

}  // namespace zipper::cli
