#include "client/cli/flags/consume_flags.h"

#include <algorithm>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/flags/config_options.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

absl::StatusOr<consume::MessageId> ParseMessageId(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, ':');
  consume::MessageId id{parts[0]};
  if (parts.size() == 3 && absl::SimpleAtoi(parts[1], &id.partition) &&
      absl::SimpleAtoi(parts[2], &id.offset) && id.partition >= 0 && id.offset >= 0) {
    return id;
  }
  return MakeError(Reason::kBadRequest, "--skip takes TOPIC:PARTITION:OFFSET, not \"",
                   ToPrintable(text), "\"");
}

// `table_section` is null for a section without tables.
absl::StatusOr<consume::Route> ReadConfigRoute(const ConfigNode& section,
                                               const ConfigNode* table_section,
                                               const CLI::App& command) {
  CLI::App parser;
  ConsumeFlags flags;
  flags.AddFlags(parser);
  ZIPPER_RETURN_IF_ERROR(CopyGivenOptions(command, parser));
  if (table_section != nullptr) {
    if (const ConfigNode* nested = table_section->Find("tables")) {
      return nested->MakeLocatedError("unknown key tables");
    }
  }
  ZIPPER_RETURN_IF_ERROR(ApplyConfigSections({table_section, &section}, parser, {"tables"}));
  absl::StatusOr<consume::Route> route =
      flags.ParseRoute(table_section != nullptr ? table_section->key : "");
  if (route.ok()) return route;
  return AddErrorContext((table_section != nullptr ? *table_section : section).FormatLocation(),
                         route.status());
}

}  // namespace

void ConsumeFlags::AddFlags(CLI::App& parser) {
  AddOption(parser, "--brokers HOST:PORT,...", &spec_.connection.brokers, "The Kafka brokers");
  AddListOption(parser, "--topic NAMES", &topics_, "The topics to read; * matches any text");
  input_flags_.AddMessageFlags(parser);
  AddOption(parser, "--until-end", &spec_.until_end, "Exit at the end of the topics");
  AddOption(parser, "--batch-size N", &spec_.max_batch_messages,
            "The most messages in one load. Default: 100000");
  AddOption(parser, "--batch-time SECONDS", &batch_seconds_,
            "How long to collect the messages of one load. Default: 5");
  AddOption(parser, "--dead-letter-topic NAME", &spec_.dead_letter_topic,
            "Copy invalid messages to this topic and continue, instead of stopping");
  AddOption(parser, "--max-consecutive-errors N", &spec_.max_consecutive_errors,
            "Stop despite --dead-letter-topic at more invalid messages in a row. Default: 100");
  AddListOption(parser, "--skip TOPIC:PARTITION:OFFSET", &skipped_messages_,
                "Do not load this message");
  AddOption(parser, "--allow-offset-reset", &spec_.allow_offset_reset,
            "If a partition no longer has the table's offset, continue at its first message");
  AddOption(parser, "--allow-future", &spec_.allow_future,
            "Accept times more than two days in the future");
  AddOption(parser, "--dry-run", &spec_.dry_run,
            "Check the messages up to the end of the topics, and write nothing");
  AddOption(parser, "--patch", &patch_,
            "The rows are partial updates: a column that a row lacks keeps its value");
  column_flags_.AddFlags(parser);
  AddTableFlags(parser);
  AddOption(parser, "--kafka-tls", &spec_.connection.tls, kafka::kTlsFlagDescription);
  for (const kafka::SecurityFlag& flag : kafka::kSecurityFlags) {
    AddOption(parser, absl::StrCat(flag.name, " ", flag.value_name),
              &(spec_.connection.*flag.member), flag.description);
  }
}

void ConsumeFlags::AddTableFlags(CLI::App& parser) {
  AddOption(parser, "--add-columns", &spec_.add_columns,
            "Add the columns that appear in Debezium's schemas");
  AddOption(parser, "--create", &spec_.create,
            "Create a missing table from Debezium's schema, with the next seven flags");
  AddListOption(parser, "--key COLS", &spec_.new_table.key,
                "The business key. Default: the columns of the message key");
  AddOption(parser, "--grain GRAIN", &grain_, "The unit of business time. Default: day")
      ->check(MakeChoiceValidator({"day", "timestamp"}));
  AddOption(parser, "--time-zone ZONE", &spec_.new_table.time_zone,
            "The zone of day boundaries and of times without an offset. Default: UTC");
  AddListOption(parser, "--overwrite COLS|all", &spec_.policies.overwrite,
                "Columns that are updated in place (SCD type 1)");
  AddListOption(parser, "--fixed COLS|all", &spec_.policies.fixed,
                "Columns that must not change (SCD type 0)");
  AddOption(parser, "--start-column NAME", &spec_.new_table.start_column,
            "The valid-from column. Default: start_date");
  AddOption(parser, "--end-column NAME", &spec_.new_table.end_column,
            "The valid-to column. Default: end_date");
}

absl::Status ConsumeFlags::CheckCombinations(const consume::ConsumeSpec& spec) const {
  for (const auto& [flag, is_absent] :
       {std::pair("--brokers", spec.connection.brokers.empty()),
        std::pair("--topic", topics_.empty()),
        std::pair("--format", spec.input.format == formats::InputFormat::kDetect)}) {
    if (is_absent) return MakeError(Reason::kBadRequest, flag, " is required");
  }
  if (spec.max_batch_messages == 0 || spec.max_batch_time <= absl::ZeroDuration() ||
      spec.max_batch_time > absl::Hours(24)) {
    return MakeError(Reason::kBadRequest,
                     "--batch-size must be at least 1, and --batch-time above 0 and at most 86400");
  }
  if ((spec.create || spec.add_columns) && spec.input.format != formats::InputFormat::kDebezium) {
    return MakeError(Reason::kBadRequest, spec.create ? "--create" : "--add-columns",
                     " needs --format debezium, whose events have a schema");
  }
  const bool defines_table = spec.new_table != Schema{} || !grain_.empty();
  const bool has_policies = !spec.policies.overwrite.empty() || !spec.policies.fixed.empty();
  if (!spec.create && (defines_table || (has_policies && !spec.add_columns))) {
    return MakeError(Reason::kBadRequest,
                     "--key, --grain, --time-zone, --overwrite, --fixed, --start-column and "
                     "--end-column need --create");
  }
  return spec.table.empty() ? absl::OkStatus() : ValidateTableName(spec.table);
}

absl::StatusOr<consume::Route> ConsumeFlags::ParseRoute(const std::string& table) const {
  consume::Route route{topics_, spec_};
  consume::ConsumeSpec& spec = route.spec;
  spec.table = table;
  ZIPPER_ASSIGN_OR_RETURN(spec.input, input_flags_.ParseInputOptions());
  spec.values = input_flags_.MakeValueOptions();
  ZIPPER_ASSIGN_OR_RETURN(spec.columns, column_flags_.Parse(spec.input.format));
  spec.columns.patch = patch_;
  spec.until_end |= spec.dry_run;
  if (batch_seconds_) spec.max_batch_time = absl::Seconds(*batch_seconds_);
  if (grain_ == "timestamp") spec.new_table.grain = Grain::kTimestamp;
  for (const std::string& text : skipped_messages_) {
    ZIPPER_ASSIGN_OR_RETURN(spec.skipped_messages.emplace_back(), ParseMessageId(text));
  }
  ZIPPER_RETURN_IF_ERROR(CheckCombinations(spec));
  return route;
}

absl::StatusOr<std::vector<consume::Route>> ReadConsumeConfig(const std::string& path,
                                                              const CLI::App& command) {
  ZIPPER_ASSIGN_OR_RETURN(const ConfigNode root, ReadConfigFile(path));
  std::span<const ConfigNode> sections;
  if (const ConfigNode* node = root.Find("consume")) {
    sections = node->kind == ConfigNode::Kind::kArray ? node->children : std::span(node, 1);
  }
  std::vector<consume::Route> routes;
  for (const ConfigNode& section : sections) {
    ZIPPER_RETURN_IF_ERROR(section.CheckKind(ConfigNode::Kind::kTable));
    const ConfigNode* tables = section.Find("tables");
    if (tables == nullptr) {
      ZIPPER_ASSIGN_OR_RETURN(routes.emplace_back(), ReadConfigRoute(section, nullptr, command));
      continue;
    }
    ZIPPER_RETURN_IF_ERROR(tables->CheckKind(ConfigNode::Kind::kTable));
    for (const ConfigNode& table : tables->children) {
      ZIPPER_RETURN_IF_ERROR(table.CheckKind(ConfigNode::Kind::kTable));
      ZIPPER_ASSIGN_OR_RETURN(routes.emplace_back(), ReadConfigRoute(section, &table, command));
    }
  }
  if (routes.empty()) {
    return MakeError(Reason::kBadRequest, ToPrintable(path),
                     " has no [consume] section with a topic");
  }
  return routes;
}

}  // namespace zipper::cli
