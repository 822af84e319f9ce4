// Resolves the sections of a config file into the tables to sync; see docs/sync-config.md.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags/config_file.h"
#include "client/cli/flags/password_flags.h"
#include "client/cli/flags/publish_flags.h"
#include "client/sources/sync_spec.h"

namespace zipper::cli {

// One section of [tables], or one source table that a section's pattern matches.
struct TableEntry {
  std::string section_key;
  std::string location;  // FILE:LINE of the section.
  std::string source_name;
  sources::SyncSpec spec;
  PasswordFlags password_flags;
  std::optional<PublishFlags> publish_flags;
};

// A section of [tables] that stands for every source table that matches `pattern`.
struct PatternEntry {
  TableEntry entry;  // Its `spec.table` and `spec.source_table` are placeholders.
  std::string pattern;
  std::vector<std::string> excluded_patterns;
  std::string prefix;  // Of the names of its Zipper tables.
};

struct SyncConfig {
  size_t parallelism = 4;
  std::vector<TableEntry> tables;
  std::vector<PatternEntry> patterns;
};

// Validates the whole file without connecting anywhere. The flags given to `command` override it.
absl::StatusOr<SyncConfig> ParseSyncConfig(const ConfigNode& root, const CLI::App& command);

}  // namespace zipper::cli
