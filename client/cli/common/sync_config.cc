#include "client/cli/common/sync_config.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/numbers.h"
#include "client/cli/flags/config_options.h"
#include "client/cli/flags/sync_flags.h"
#include "client/sources/source_url.h"
#include "client/sources/sync.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

constexpr size_t kMaxSyncParallelism = 64;

using Sections = std::vector<const ConfigNode*>;

// Fails if `section` has one of `keys`, which belong in `expected_location`.
absl::Status RejectMisplacedKeys(const ConfigNode& section, std::initializer_list<const char*> keys,
                                 const char* expected_location) {
  for (const char* key : keys) {
    if (const ConfigNode* node = section.Find(key)) {
      return node->MakeLocatedError(key, " belongs in ", expected_location);
    }
  }
  return absl::OkStatus();
}

// Returns the index of the first of `sections` that has `key`, or their number.
size_t FindSectionWithKey(const Sections& sections, const char* key) {
  return std::ranges::find_if(sections,
                              [&](const ConfigNode* section) { return section->Find(key); }) -
         sections.begin();
}

// Returns the first occurrence of `key`, which must be a string, or nullptr if it is absent or "".
absl::StatusOr<const ConfigNode*> FindStringNode(const Sections& sections, const char* key) {
  const size_t index = FindSectionWithKey(sections, key);
  if (index == sections.size()) return nullptr;
  const ConfigNode* node = sections[index]->Find(key);
  ZIPPER_RETURN_IF_ERROR(node->CheckKind(ConfigNode::Kind::kString));
  return node->text.empty() ? nullptr : node;
}

absl::StatusOr<std::string> GetStringOr(const ConfigNode& section, const char* key,
                                        const std::string& default_value) {
  ZIPPER_ASSIGN_OR_RETURN(const ConfigNode* node, FindStringNode({&section}, key));
  return node == nullptr ? default_value : node->text;
}

class SyncConfigParser {
 public:
  SyncConfigParser(const ConfigNode& root, const CLI::App& command)
      : root_(root), command_(command), empty_section_{.file = root.file, .line = 1} {}

  absl::StatusOr<SyncConfig> Parse() && {
    ZIPPER_RETURN_IF_ERROR(ParseParallelism());
    for (const char* key : {"sources", "targets", "defaults", "tables"}) {
      ZIPPER_RETURN_IF_ERROR(GetSection(key).CheckKind(ConfigNode::Kind::kTable));
    }
    for (const ConfigNode& source : GetSection("sources").children) {
      ZIPPER_RETURN_IF_ERROR(ValidateSource(source));
    }
    for (const ConfigNode& target : GetSection("targets").children) {
      ZIPPER_RETURN_IF_ERROR(ValidateTarget(target));
    }
    ZIPPER_RETURN_IF_ERROR(RejectConnectionKeys(GetSection("defaults")));
    ZIPPER_RETURN_IF_ERROR(ValidateSharedSection(GetSection("defaults"), {"source", "publish"}));
    for (const ConfigNode& table : GetSection("tables").children) {
      ZIPPER_RETURN_IF_ERROR(ParseTableSection(table));
    }
    if (config_.tables.empty() && config_.patterns.empty()) {
      return MakeError(Reason::kBadRequest, root_.file, ": the file has no [tables.NAME] section");
    }
    return std::move(config_);
  }

 private:
  const ConfigNode& GetSection(const char* key) const {
    const ConfigNode* section = root_.Find(key);
    return section == nullptr ? empty_section_ : *section;
  }

  absl::Status ParseParallelism() {
    const ConfigNode* node = root_.Find("parallelism");
    if (node == nullptr) return absl::OkStatus();
    ZIPPER_RETURN_IF_ERROR(node->CheckKind(ConfigNode::Kind::kInteger));
    if (!absl::SimpleAtoi(node->text, &config_.parallelism) || config_.parallelism < 1 ||
        config_.parallelism > kMaxSyncParallelism) {
      return node->MakeLocatedError("parallelism must be from 1 to ", kMaxSyncParallelism);
    }
    return absl::OkStatus();
  }

  // Otherwise a password could be sent to another source than its own.
  static absl::Status RejectConnectionKeys(const ConfigNode& section) {
    return RejectMisplacedKeys(section, {"from", "password-file", "password-env"},
                               "[sources.NAME]");
  }

  // Checks every value of `section`, including those that each table overrides.
  static absl::Status ValidateSharedSection(const ConfigNode& section,
                                            const std::vector<std::string>& other_keys) {
    ZIPPER_RETURN_IF_ERROR(
        RejectMisplacedKeys(section, {"source-table", "target-table"}, "[tables.NAME]"));
    CLI::App parser;
    SyncFlags flags;
    flags.AddFlags(parser);
    return ApplyConfigSections({&section}, parser, other_keys);
  }

  static absl::Status ValidateUrl(const ConfigNode& section, const char* key) {
    ZIPPER_ASSIGN_OR_RETURN(const ConfigNode* url, FindStringNode({&section}, key));
    if (url == nullptr) {
      return section.MakeLocatedError(ToPrintable(section.key), " needs a URL: ", key,
                                      " = \"...\"");
    }
    const sources::UrlOrigin origin{.name = absl::StrCat(url->FormatLocation(), ": ", key),
                                    .password_variable = "the variable that password-env names"};
    return sources::ParseSourceUrl(url->text, origin).status();
  }

  static absl::Status ValidateSource(const ConfigNode& source) {
    ZIPPER_RETURN_IF_ERROR(ValidateSharedSection(source, {"publish"}));
    return ValidateUrl(source, "from");
  }

  absl::Status ValidateTarget(const ConfigNode& target) const {
    ZIPPER_RETURN_IF_ERROR(RejectMisplacedKeys(target, {"target-table"}, "[tables.NAME]"));
    ZIPPER_RETURN_IF_ERROR(MakePublishFlags(target, empty_section_).status());
    return ValidateUrl(target, "to");
  }

  absl::StatusOr<PublishFlags> MakePublishFlags(const ConfigNode& target,
                                                const ConfigNode& table) const {
    ConfigNode overrides = empty_section_;
    if (const ConfigNode* node = table.Find("target-table")) overrides.children.push_back(*node);
    CLI::App parser;
    PublishFlags flags;
    flags.AddFlags(parser);
    ZIPPER_RETURN_IF_ERROR(ApplyConfigSections({&overrides, &target}, parser));
    return flags;
  }

  // Returns the section of `group` that `reference` names.
  absl::StatusOr<const ConfigNode*> ResolveReference(const ConfigNode& reference,
                                                     const char* group) const {
    if (const ConfigNode* section = GetSection(group).Find(reference.text)) return section;
    // The value is not quoted, because it may be a URL with a password.
    return reference.MakeLocatedError(reference.key, " must be the NAME of a [", group,
                                      ".NAME] section");
  }

  absl::StatusOr<const ConfigNode*> FindSource(const ConfigNode& table) const {
    ZIPPER_ASSIGN_OR_RETURN(const ConfigNode* reference,
                            FindStringNode({&table, &GetSection("defaults")}, "source"));
    if (reference != nullptr) return ResolveReference(*reference, "sources");
    const std::vector<ConfigNode>& sources = GetSection("sources").children;
    if (sources.size() == 1) return &sources.front();
    return table.MakeLocatedError(sources.empty() ? "the file has no [sources.NAME] section"
                                                  : "the file has several sources; set source");
  }

  // Returns the entry of `table`, whose source and Zipper tables are named by the caller.
  absl::StatusOr<TableEntry> ParseEntry(const ConfigNode& table) const {
    ZIPPER_RETURN_IF_ERROR(RejectConnectionKeys(table));
    ZIPPER_ASSIGN_OR_RETURN(const ConfigNode* source, FindSource(table));
    const Sections sections = {&table, source, &GetSection("defaults")};
    CLI::App parser;
    SyncFlags flags;
    flags.AddFlags(parser);
    ZIPPER_RETURN_IF_ERROR(CopyGivenOptions(command_, parser));
    ZIPPER_RETURN_IF_ERROR(ApplyConfigSections(
        sections, parser,
        {"source", "publish", "table", "target-table", "match", "exclude", "prefix"}));
    if (parser.count("--strategy") == 0) {
      return table.MakeLocatedError("set strategy to full, updated or append");
    }
    absl::StatusOr<sources::SyncSpec> spec = flags.MakeSpec("");
    if (!spec.ok()) return AddErrorContext(table.FormatLocation(), spec.status());
    ResolveTimeConflict(sections, *spec);
    TableEntry entry{.section_key = table.key,
                     .location = table.FormatLocation(),
                     .source_name = source->key,
                     .spec = *std::move(spec),
                     .password_flags = flags.password_flags()};
    ZIPPER_ASSIGN_OR_RETURN(const ConfigNode* publish, FindStringNode(sections, "publish"));
    if (publish != nullptr) {
      ZIPPER_ASSIGN_OR_RETURN(const ConfigNode* target, ResolveReference(*publish, "targets"));
      ZIPPER_ASSIGN_OR_RETURN(entry.publish_flags, MakePublishFlags(*target, table));
    } else if (const ConfigNode* target_table = table.Find("target-table")) {
      return target_table->MakeLocatedError("target-table needs publish");
    }
    return entry;
  }

  // An incremental sync takes either a date or a time column, so the more specific one applies.
  // --date on the command line only replaces a date.
  void ResolveTimeConflict(const Sections& sections, sources::SyncSpec& spec) const {
    if (spec.strategy == sources::Strategy::kFull || spec.date.empty() ||
        spec.time_column.empty()) {
      return;
    }
    if (command_.count("--time-column") > 0) {
      if (command_.count("--date") == 0) spec.date.clear();
      return;
    }
    const size_t date_index = FindSectionWithKey(sections, "date");
    const size_t time_column_index = FindSectionWithKey(sections, "time-column");
    if (date_index > time_column_index) spec.date.clear();
    if (date_index < time_column_index) spec.time_column.clear();
  }

  absl::Status ParseTableSection(const ConfigNode& table) {
    ZIPPER_ASSIGN_OR_RETURN(TableEntry entry, ParseEntry(table));
    if (table.Find("match") != nullptr || table.key.find_first_of("*?[") != std::string::npos) {
      return ParsePattern(table, {.entry = std::move(entry)});
    }
    ZIPPER_RETURN_IF_ERROR(
        RejectMisplacedKeys(table, {"exclude", "prefix"}, "a section with a pattern"));
    sources::SyncSpec& spec = entry.spec;
    ZIPPER_ASSIGN_OR_RETURN(spec.table, GetStringOr(table, "table", table.key));
    if (spec.source_table.empty()) spec.source_table = table.key;
    ZIPPER_RETURN_IF_ERROR(AddErrorContext(entry.location, sources::ValidateSyncSpec(spec)));
    config_.tables.push_back(std::move(entry));
    return absl::OkStatus();
  }

  absl::Status ParsePattern(const ConfigNode& table, PatternEntry pattern) {
    ZIPPER_RETURN_IF_ERROR(RejectMisplacedKeys(table, {"table", "source-table", "target-table"},
                                               "a section without a pattern"));
    ZIPPER_ASSIGN_OR_RETURN(pattern.pattern, GetStringOr(table, "match", table.key));
    ZIPPER_ASSIGN_OR_RETURN(pattern.prefix, GetStringOr(table, "prefix", ""));
    if (const ConfigNode* exclude = table.Find("exclude")) {
      ZIPPER_RETURN_IF_ERROR(exclude->CheckKind(ConfigNode::Kind::kArray));
      for (const ConfigNode& element : exclude->children) {
        ZIPPER_RETURN_IF_ERROR(element.CheckKind(ConfigNode::Kind::kString));
        pattern.excluded_patterns.push_back(element.text);
      }
    }
    pattern.entry.spec.table = pattern.prefix + "table";
    ZIPPER_RETURN_IF_ERROR(
        AddErrorContext(pattern.entry.location, sources::ValidateSyncSpec(pattern.entry.spec)));
    config_.patterns.push_back(std::move(pattern));
    return absl::OkStatus();
  }

  const ConfigNode& root_;
  const CLI::App& command_;
  const ConfigNode empty_section_;
  SyncConfig config_;
};

}  // namespace

absl::StatusOr<SyncConfig> ParseSyncConfig(const ConfigNode& root, const CLI::App& command) {
  return SyncConfigParser(root, command).Parse();
}

}  // namespace zipper::cli
