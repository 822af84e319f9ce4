// The options of one route of `zipper consume`, from the command line or from a config file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/flags/column_flags.h"
#include "client/cli/flags/input_flags.h"
#include "client/consume/consumer_pool.h"

namespace zipper::cli {

class ConsumeFlags {
 public:
  void AddFlags(CLI::App& parser);
  // Validates the flags. `table` may be empty; see consume::Route.
  absl::StatusOr<consume::Route> ParseRoute(const std::string& table) const;

 private:
  void AddTableFlags(CLI::App& parser);
  absl::Status CheckCombinations(const consume::ConsumeSpec& spec) const;

  consume::ConsumeSpec spec_;
  std::vector<std::string> topics_;
  std::vector<std::string> skipped_messages_;
  std::optional<double> batch_seconds_;
  std::string grain_;
  bool patch_ = false;
  InputFlags input_flags_;
  ColumnFlags column_flags_;
};

// Returns the routes of the `consume` sections of the file at `path`. The flags that were given to
// `command` override them.
absl::StatusOr<std::vector<consume::Route>> ReadConsumeConfig(const std::string& path,
                                                              const CLI::App& command);

}  // namespace zipper::cli
