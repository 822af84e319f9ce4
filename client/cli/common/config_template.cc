#include "client/cli/common/config_template.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "client/cli/flags/config_file.h"
#include "client/formats/text/name_index.h"
#include "client/sources/column_mapping.h"
#include "client/sources/source_catalog.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

using sources::SourceColumn;
using sources::SourceTable;

// A connection keeps each table that it has described locked against schema changes.
constexpr size_t kTablesPerConnection = 32;

std::string FormatConfigKey(const std::string& key) {
  const auto is_bare = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
  return std::ranges::all_of(key, is_bare) ? key : QuoteConfigString(key);
}

std::string FormatConfigLine(const std::string& key, const std::string& value) {
  return absl::StrCat(key, " = ", QuoteConfigString(value), "\n");
}

// Only whole names count: `password_updated_at` would miss most updates.
const SourceColumn* FindUpdateTimeColumn(const SourceTable& table) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"updatedat",     "updatetime",     "updatedtime",      "updated",          "updatedon",
       "updateddate",   "updatedate",     "dateupdated",      "lastupdate",       "lastupdated",
       "lastupdatedat", "lastupdatetime", "lastupdatedate",   "modifiedat",       "modified",
       "modifiedon",    "modifiedtime",   "modifytime",       "modifieddate",     "datemodified",
       "lastmodified",  "lastmodifiedat", "lastmodifieddate", "lastmodifiedtime", "gmtmodified",
       "writedate",     "mtime"});
  for (const std::string_view name : kNames) {
    for (const SourceColumn& column : table.columns) {
      if ((column.type == Type::kTimestamp || column.type == Type::kDate) &&
          formats::IsSameName(column.name, name, formats::NameMatching::kHeader)) {
        return &column;
      }
    }
  }
  return nullptr;
}

bool IsValidColumnName(const std::string& name) {
  // The prefix keeps `name` from being a duplicate.
  const std::string prefix = name.starts_with('a') || name.starts_with('A') ? "b" : "a";
  const Schema schema{
      .columns = {{name}}, .key = {name}, .start_column = prefix + "1", .end_column = prefix + "2"};
  return schema.Validate().ok();
}

// Adds to `spec` the options without which a table for `table` cannot be created, and returns them.
std::string AddColumnOptions(const SourceTable& table, sources::SyncSpec& spec) {
  std::vector<std::string> names;
  std::vector<std::string> ignored;
  std::vector<std::string> mappings;
  for (const SourceColumn& column : table.columns) {
    names.push_back(column.name);
    const bool has_valid_name = IsValidColumnName(column.name);
    if (!column.type || (!has_valid_name && column.name.contains('='))) {
      spec.ignored_columns.push_back(column.name);
      ignored.push_back(QuoteConfigString(column.name));
    } else if (!has_valid_name) {
      const std::string name = sources::MakeTableName(column.name);
      spec.column_mappings.emplace_back(column.name, name);
      mappings.push_back(QuoteConfigString(column.name + "=" + name));
    }
  }
  std::string text;
  if (!ignored.empty()) {
    absl::StrAppend(&text, "ignore = [", absl::StrJoin(ignored, ", "),
                    "]  # Unsupported types or names.\n");
  }
  if (!mappings.empty()) absl::StrAppend(&text, "map = [", absl::StrJoin(mappings, ", "), "]\n");
  const Schema defaults;
  if (sources::ContainsName(names, defaults.start_column) ||
      sources::ContainsName(names, defaults.end_column)) {
    spec.new_table.start_column = "version_start";
    spec.new_table.end_column = "version_end";
    absl::StrAppend(&text, FormatConfigLine("start-column", spec.new_table.start_column),
                    FormatConfigLine("end-column", spec.new_table.end_column));
  }
  return text;
}

class ConfigTemplateWriter {
 public:
  ConfigTemplateWriter(sources::SyncSpec spec, sources::SourceUrl url)
      : spec_(std::move(spec)), url_(std::move(url)) {}

  absl::StatusOr<std::string> Write(const CLI::App& command) && {
    ZIPPER_RETURN_IF_ERROR(Connect());
    ZIPPER_RETURN_IF_ERROR(ResolveTimeZones());
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                            sources::ListSourceTables(*database_, url_.engine));
    if (names.empty()) {
      return MakeError(Reason::kBadRequest, url_.FormatLocation(),
                       " has no table that the user can see");
    }
    std::string text = FormatHeader(command);
    for (size_t i = 0; i < names.size(); ++i) {
      if (!database_ || (i + 1) % kTablesPerConnection == 0) ZIPPER_RETURN_IF_ERROR(Connect());
      absl::StrAppend(&text, "\n", FormatSection(names[i]));
    }
    return text;
  }

 private:
  absl::Status Connect() {
    database_.reset();
    auto database = sources::ConnectToDatabase(url_, {.password = spec_.password});
    if (!database.ok()) return AddErrorContext(url_.FormatLocation(), database.status());
    database_ = *std::move(database);
    return absl::OkStatus();
  }

  absl::Status ResolveTimeZones() {
    std::string& source_zone = spec_.source_time_zone;
    std::string& table_zone = spec_.new_table.time_zone;
    if (source_zone.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(source_zone, sources::FindSourceZoneName(*database_, url_.engine));
    }
    if (table_zone.empty()) table_zone = source_zone;
    if (table_zone.empty()) {
      return MakeError(Reason::kBadRequest,
                       "cannot tell the name of the source's time zone; pass --time-zone");
    }
    if (!source_zone.empty()) ZIPPER_RETURN_IF_ERROR(FindTimeZone(source_zone).status());
    return FindTimeZone(table_zone).status();
  }

  std::string FormatHeader(const CLI::App& command) const {
    const auto get_flag = [&](const char* name) {
      const CLI::results_t& values = command.get_option(name)->results();
      return values.empty() ? "" : values.front();
    };
    std::string text = "# Review this file, then run: zipper sync --config FILE\n\n[sources." +
                       FormatConfigKey(sources::MakeTableName(url_.GetParameter("dbname"))) +
                       "]\n" + FormatConfigLine("from", spec_.url);
    if (const std::string file = get_flag("--password-file"); !file.empty()) {
      std::error_code ignored;
      text += FormatConfigLine("password-file", std::filesystem::absolute(file, ignored));
    } else if (const std::string variable = get_flag("--password-env"); !variable.empty()) {
      text += FormatConfigLine("password-env", variable);
    } else {
      text +=
          "# The password is $ZIPPER_SOURCE_PASSWORD, unless password-env or password-file is "
          "set.\n";
    }
    if (!spec_.source_time_zone.empty() && spec_.source_time_zone != spec_.new_table.time_zone) {
      text += FormatConfigLine("source-time-zone", spec_.source_time_zone);
    }
    text += "\n[defaults]\n" + FormatConfigLine("time-zone", spec_.new_table.time_zone);
    const std::string grain = get_flag("--grain");
    return text + FormatConfigLine("grain", grain.empty() ? "day" : grain);
  }

  std::string FormatSection(const std::string& source_table) {
    sources::SyncSpec spec = spec_;
    spec.table = sources::MakeTableName(source_table);
    spec.source_table = source_table;
    std::vector<std::string> lines = {"[tables." + FormatConfigKey(spec.table) + "]\n"};
    if (spec.table != source_table) lines.push_back(FormatConfigLine("source-table", source_table));
    const absl::StatusOr<std::string> options = FormatTableOptions(spec);
    if (options.ok()) return absl::StrJoin(lines, "") + *options;
    database_.reset();  // It must not be used after an error.
    lines.insert(lines.end(),
                 {"key = [\"COLUMN\"]\n", "strategy = \"full\"\n", "date = \"now\"\n"});
    // Escaped, because a line break in a name would end the comment.
    const std::string reason = QuoteConfigString(ToStd(options.status().message()));
    return absl::StrCat("# Skipped: ", reason.substr(1, reason.size() - 2), "\n# ",
                        absl::StrJoin(lines, "# "));
  }

  absl::StatusOr<std::string> FormatTableOptions(sources::SyncSpec& spec) {
    ZIPPER_ASSIGN_OR_RETURN(const SourceTable table, database_->DescribeTable(spec.source_table));
    if (table.primary_key.empty()) {
      return MakeError(Reason::kBadSchema,
                       "the table has no primary key; name the columns that identify a row");
    }
    std::string text = AddColumnOptions(table, spec);
    ZIPPER_ASSIGN_OR_RETURN(const Schema schema, sources::MakeSchema(spec, table));
    const auto append_quoted = [](std::string* out, const std::string& name) {
      out->append(QuoteConfigString(name));
    };
    absl::StrAppend(&text, "key = [", absl::StrJoin(schema.key, ", ", append_quoted), "]\n");
    const SourceColumn* updated = FindUpdateTimeColumn(table);
    if (updated == nullptr) return text + "strategy = \"full\"\ndate = \"now\"\n";
    ZIPPER_ASSIGN_OR_RETURN(const bool has_missing_value,
                            sources::HasMissingValue(*database_, table, *updated));
    return absl::StrCat(
        text, "strategy = \"updated\"  # Check that every write sets the next column.\n",
        FormatConfigLine("updated-column", updated->name),
        has_missing_value ? "date = \"now\"  # Some rows have no update time.\n"
                          : FormatConfigLine("time-column", updated->name),
        has_missing_value && url_.engine == sources::Engine::kMySql ? "zero-dates = \"null\"\n"
                                                                    : "",
        "detect-deletes = true\n");
  }

  sources::SyncSpec spec_;
  const sources::SourceUrl url_;
  std::unique_ptr<sources::Database> database_;
};

}  // namespace

absl::StatusOr<std::string> MakeConfigTemplate(const sources::SyncSpec& spec,
                                               const CLI::App& command) {
  ZIPPER_ASSIGN_OR_RETURN(sources::SourceUrl url, sources::ParseSourceUrl(spec.url));
  return ConfigTemplateWriter(spec, std::move(url)).Write(command);
}

}  // namespace zipper::cli
