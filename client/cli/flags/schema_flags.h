// The flags that define columns, shared by create and alter.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags/options.h"
#include "model/schema.h"

namespace zipper::cli {

// Parses each element of `definitions` as "name" or "name:type".
absl::StatusOr<std::vector<ColumnDef>> ParseColumnDefinitions(
    const std::vector<std::string>& definitions);

// --overwrite, --fixed and --track.
class PolicyFlags {
 public:
  // Adds the first two flags.
  void AddFlags(CLI::App& parser);
  void AddTrackFlag(CLI::App& parser);

  bool empty() const;
  // Whether a flag has the value "all".
  bool has_all() const;
  // Returns the policy of each column that the flags name. "all" names those of `columns` that are
  // neither in `key` nor named by another flag.
  absl::StatusOr<std::map<std::string, Policy>> GetPolicies(
      const std::vector<std::string>& key, const std::vector<ColumnDef>& columns) const;

 private:
  std::vector<std::string>& GetNames(Policy policy) {
    return names_by_policy_.at(std::to_underlying(policy));
  }

  std::array<std::vector<std::string>, 3> names_by_policy_;
};

// Sets `policies` in `columns`, and returns those that name none of them.
std::map<std::string, Policy> SetPolicies(std::map<std::string, Policy> policies,
                                          std::vector<ColumnDef>& columns);

void AddMassDeleteShareFlag(CLI::App& parser, std::optional<double>& share);

}  // namespace zipper::cli
