#include "client/cli/common/pattern_expander.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "client/sources/source_catalog.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

absl::StatusOr<std::vector<std::string>> ListTablesOfSource(const TableEntry& entry) {
  ZIPPER_ASSIGN_OR_RETURN(const sources::SourceUrl url, sources::ParseSourceUrl(entry.spec.url));
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<std::string> password,
                          entry.password_flags.ReadPassword());
  const auto database = sources::ConnectToDatabase(url, {.password = password});
  if (!database.ok()) return AddErrorContext(url.FormatLocation(), database.status());
  return sources::ListSourceTables(**database, url.engine);
}

absl::Status AddMatchingTables(const PatternEntry& pattern,
                               const std::vector<std::string>& source_tables,
                               std::vector<TableEntry>& tables) {
  absl::Status status;
  bool has_match = false;
  for (const std::string& source_table : source_tables) {
    const auto matches = [&](const std::string& glob) {
      return fnmatch(glob.c_str(), source_table.c_str(), 0) == 0;
    };
    if (!matches(pattern.pattern)) continue;
    has_match = true;
    const auto has_same_source = [&](const TableEntry& other) {
      return other.source_name == pattern.entry.source_name &&
             other.spec.source_table == source_table;
    };
    if (std::ranges::any_of(pattern.excluded_patterns, matches) ||
        std::ranges::any_of(tables, has_same_source)) {
      continue;
    }
    TableEntry entry = pattern.entry;
    entry.spec.source_table = source_table;
    entry.spec.table = pattern.prefix + sources::MakeTableName(source_table);
    // Sources share a table through their scopes.
    const auto conflict = std::ranges::find_if(tables, [&](const TableEntry& other) {
      return other.spec.table == entry.spec.table &&
             (entry.spec.scope.empty() || other.spec.scope == entry.spec.scope);
    });
    if (conflict == tables.end()) {
      tables.push_back(std::move(entry));
      continue;
    }
    status.Update(MakeError(Reason::kBadRequest, "table ", entry.spec.table,
                            " already has a source at ", conflict->location,
                            "; set prefix or exclude"));
  }
  if (has_match) return status;
  return MakeError(Reason::kBadRequest, "no table of source ",
                   ToPrintable(pattern.entry.source_name), " matches ",
                   ToPrintable(pattern.pattern));
}

}  // namespace

std::vector<PatternFailure> ExpandPatterns(SyncConfig& config) {
  std::vector<PatternFailure> failures;
  std::map<std::string, absl::StatusOr<std::vector<std::string>>> tables_by_source;
  for (const PatternEntry& pattern : config.patterns) {
    const TableEntry& entry = pattern.entry;
    const auto [listing, is_new] = tables_by_source.try_emplace(entry.source_name);
    absl::StatusOr<std::vector<std::string>>& source_tables = listing->second;
    if (is_new) source_tables = ListTablesOfSource(entry);
    const absl::Status status = source_tables.ok()
                                    ? AddMatchingTables(pattern, *source_tables, config.tables)
                                    : source_tables.status();
    if (status.ok()) continue;
    failures.push_back({entry.section_key, AddErrorContext(entry.location, status)});
  }
  return failures;
}

}  // namespace zipper::cli
