// zipper erase: removes keys, or lifts their erasures.
#include <algorithm>
#include <ranges>

#include "absl/strings/str_join.h"
#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "client/cli/common/table_handle.h"
#include "client/cli/common/write_results.h"
#include "client/cli/flags/input_flags.h"
#include "client/cli/flags/named_values.h"
#include "client/formats/mapping/key_reader.h"
#include "client/formats/text/shell_quoting.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

constexpr size_t kMaxNamedMissingKeys = 10;

// Appends the options that were given to `parser`, except those that skip the confirmation.
void AppendGivenOptions(const CLI::App& parser, std::vector<std::string>& words) {
  for (const CLI::Option* option : parser.get_options()) {
    const std::string name = option->get_name();
    if (option->get_positional() || name == "--yes" || name == "--dry-run") continue;
    for (const std::string& value : option->results()) {
      words.push_back(name);
      // The parser marks a literal value with a trailing NUL.
      if (TakesValue(*option)) words.push_back(value.substr(0, value.find('\0')));
    }
  }
}

class EraseCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app,
        {.name = "erase",
         .summary = "Remove keys and all their history, irreversibly",
         .details = "Neither undo, unarchive nor the restore of a backup brings the history "
                    "back. Later loads drop a key's rows that are dated, or were last "
                    "updated, at or before the erase. A later row adds the key again.",
         .examples = {"zipper erase users 008", "zipper erase staff finance 2 --permanent --yes",
                      "zipper erase users --keys-from requests.csv --dry-run",
                      "zipper erase users 008 --lift"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "KEY", &key_, "A value for each key column");
    CLI::Option* keys_from =
        AddOption(parser, "--keys-from FILE", &keys_path_,
                  "Take the keys from a file, a directory of part files, or - for standard input");
    AddOption(parser, "--permanent", &is_permanent_, "Also drop the keys' rows after the erase");
    AddOption(parser, "--lift", &is_lift_, "Admit erased keys' rows again; restores nothing")
        ->excludes("--permanent");
    AddOption(parser, "--dry-run", &spec_.dry_run, "Print the counts, and change nothing");
    AddYesFlag(parser, confirmed_);
    const size_t general_option_count = parser.get_options().size();
    AddOption(parser, "--allow-missing", &allows_missing_,
              "Erase the file's keys even if the table lacks some of them");
    AddListOption(parser, "--map FILE_COL=COL", &renames_,
                  "The file's name for a key column, if it differs");
    input_flags_.AddFlags(parser, /*allow_change_feeds=*/false);
    for (CLI::Option* option : parser.get_options() | std::views::drop(general_option_count)) {
      option->needs(keys_from);
    }
    parser_ = &parser;
    return parser;
  }

  absl::Status Run(Context& context) {
    if (key_.empty() == keys_path_.empty()) {
      return MakeError(Reason::kBadRequest,
                       "specify either KEY or --keys-from; see zipper erase --help");
    }
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    ZIPPER_RETURN_IF_ERROR(ReadKeys(table));
    if (spec_.keys.empty()) {
      PrintMessage(formats::FormatPath(keys_path_) + " has no keys; nothing was changed.");
      return PrintRetentionResult(context, RetentionResult());
    }
    if (is_permanent_) spec_.kind = ErasureKind::kPermanent;
    if (is_lift_) spec_.kind = ErasureKind::kLift;
    if (RequiresEveryKey()) ZIPPER_RETURN_IF_ERROR(CheckNoKeyIsMissing(context.client()));
    ZIPPER_RETURN_IF_ERROR(Context::Confirm(
        confirmed_ || is_lift_ || spec_.dry_run,
        absl::StrCat(
            "Erase ",
            key_.empty() ? FormatCount(spec_.keys.size(), "key") : "key " + FormatKey(key_),
            spec_.keys.size() == 1 ? " and all its" : " and all their", " history from ",
            table_name_, "? This cannot be undone.")));
    ZIPPER_ASSIGN_OR_RETURN(const RetentionResult result,
                            context.client().EraseKeys(table_name_, spec_));
    ZIPPER_RETURN_IF_ERROR(PrintRetentionResult(context, result));
    if (is_lift_) {
      PrintLiftNotes(result);
    } else {
      PrintEraseNotes(result);
    }
    if (spec_.dry_run) PrintMessage("Dry run: nothing was written.");
    return absl::OkStatus();
  }

 private:
  absl::Status ReadKeys(const TableHandle& table) {
    if (!key_.empty()) {
      spec_.keys = {key_};
      return table.CheckKey(key_);
    }
    formats::KeyListOptions options{.zone = table.zone()};
    ZIPPER_ASSIGN_OR_RETURN(options.input, input_flags_.ParseInputOptions());
    options.input.zone = table.zone();
    options.values = input_flags_.MakeValueOptions();
    ZIPPER_ASSIGN_OR_RETURN(options.renames, ParseNamePairs("--map", renames_));
    for (const size_t column : table.schema().KeyColumns()) {
      options.key_columns.push_back(table.schema().columns[column]);
    }
    ZIPPER_ASSIGN_OR_RETURN(const auto files, formats::ListInputFiles({keys_path_}));
    ZIPPER_ASSIGN_OR_RETURN(const formats::KeyList list, formats::ReadKeyList(files, options));
    for (const std::string& warning : list.warnings) PrintMessage(warning);
    spec_.keys.assign_range(list.keys);
    return absl::OkStatus();
  }

  bool RequiresEveryKey() const { return !keys_path_.empty() && !is_lift_ && !allows_missing_; }

  // A missing key may be a misread one, whose real history would remain. Only before the erase can
  // the two kinds of keys be distinguished.
  absl::Status CheckNoKeyIsMissing(Client& client) const {
    EraseSpec dry_run_spec = spec_;
    dry_run_spec.dry_run = true;
    ZIPPER_ASSIGN_OR_RETURN(const RetentionResult result,
                            client.EraseKeys(table_name_, dry_run_spec));
    if (result.keys >= spec_.keys.size()) return absl::OkStatus();
    const size_t missing_count = spec_.keys.size() - result.keys;
    ZIPPER_ASSIGN_OR_RETURN(
        const std::vector<std::string> examples,
        FindKeysWithoutVersions(client, std::min(missing_count, kMaxNamedMissingKeys)));
    return MakeError(Reason::kBadRequest, formats::FormatPath(keys_path_), ": ", table_name_,
                     " lacks ", missing_count, " of the ", FormatCount(spec_.keys.size(), "key"),
                     " (", absl::StrJoin(examples, "; "),
                     missing_count > examples.size() ? "; ..." : "",
                     "), so nothing was erased. Correct the file, or pass --allow-missing if "
                     "they were never loaded or are already erased");
  }

  // Returns the first `max_count` of them, formatted for a message.
  absl::StatusOr<std::vector<std::string>> FindKeysWithoutVersions(Client& client,
                                                                   size_t max_count) const {
    std::vector<std::string> keys;
    for (const std::vector<std::string>& key : spec_.keys) {
      if (keys.size() == max_count) break;
      size_t version_count = 0;
      ZIPPER_RETURN_IF_ERROR(
          client.Scan(table_name_, {.selection = {.key_prefix = key}}, [&](VersionBlock& block) {
            version_count += block.size();
            return absl::OkStatus();
          }));
      if (version_count == 0) keys.push_back(FormatKey(key));
    }
    return keys;
  }

  bool has_one_key() const { return spec_.keys.size() == 1; }

  // Returns "key 008", or "2 of the 5,000 keys".
  std::string DescribeKeys(uint64_t count) const {
    if (has_one_key()) return "key " + FormatKey(spec_.keys.front());
    return absl::StrCat(count, " of the ", FormatCount(spec_.keys.size(), "key"));
  }

  void PrintEraseNotes(const RetentionResult& result) const {
    if (result.keys < spec_.keys.size()) {
      PrintMessage(absl::StrCat(
          table_name_, has_one_key() ? " has no " : " lacks ",
          DescribeKeys(spec_.keys.size() - result.keys), ".",
          spec_.dry_run ? "" : " The erasure still applies to later loads; --lift removes it."));
    }
    if (result.clones.empty()) return;
    PrintMessage(absl::StrCat("An erase covers one table. Related tables still hold ",
                              has_one_key() ? "this key" : "some of these keys",
                              "; to erase there too, run:"));
    for (const std::string& clone : result.clones) PrintMessage("  " + FormatCommand(clone));
  }

  void PrintLiftNotes(const RetentionResult& result) const {
    if (const uint64_t other_count = spec_.keys.size() - result.keys; other_count > 0) {
      PrintMessage(absl::StrCat("In ", table_name_, ", ", DescribeKeys(other_count),
                                other_count == 1 ? " is" : " are", " not erased."));
    }
    if (result.keys > 0 && !spec_.dry_run) {
      PrintMessage(absl::StrCat("Loads may add ", DescribeKeys(result.keys),
                                " again. No history is restored."));
    }
  }

  // Returns this command for another table.
  std::string FormatCommand(const std::string& table) const {
    std::vector<std::string> words = {"zipper", "erase", table};
    AppendGivenOptions(*parser_, words);
    // A related table need not have every key.
    if (RequiresEveryKey()) words.emplace_back("--allow-missing");
    AppendGivenOptions(*parser_->get_parent(), words);
    if (std::ranges::any_of(key_, [](const auto& value) { return value.starts_with('-'); })) {
      words.emplace_back("--");
    }
    words.append_range(key_);
    std::ranges::transform(words, words.begin(), formats::QuoteForShell);
    return absl::StrJoin(words, " ");
  }

  const CLI::App* parser_ = nullptr;
  std::string table_name_;
  std::vector<std::string> key_;
  std::string keys_path_;
  std::vector<std::string> renames_;
  InputFlags input_flags_;
  EraseSpec spec_;
  bool is_permanent_ = false;
  bool is_lift_ = false;
  bool allows_missing_ = false;
  bool confirmed_ = false;
};

}  // namespace

Command AddEraseCommand(CLI::App& app) { return AddClientCommand<EraseCommand>(app); }

}  // namespace zipper::cli
