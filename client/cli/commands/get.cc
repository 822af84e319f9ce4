// zipper get: looks up a version by business key or by surrogate key.
#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "client/cli/common/system_time_flags.h"
#include "client/cli/common/version_layout.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

const char* DescribeMiss(Miss miss) {
  switch (miss) {
    case Miss::kUnknownKey:
      return "the table has no such key";
    case Miss::kBeforeFirst:
      return "its first version starts later";
    case Miss::kDeleted:
      return "it had been deleted";
    case Miss::kPruned:
      return "that history has been pruned";
    case Miss::kWithdrawn:
      return "a late load or an undo removed its version";
    case Miss::kErased:
      return "its key was erased";
    default:
      return "no version has this surrogate key";
  }
}

// Returns the rows of `block` that are not misses.
VersionBlock RemoveMisses(const VersionBlock& block) {
  VersionBlock hits;
  for (const Column& column : block.values) hits.values.emplace_back(column.type);
  for (size_t row = 0; row < block.size(); ++row) {
    if (row < block.misses.size() && block.misses[row] != Miss::kNone) continue;
    for (size_t i = 0; i < block.values.size(); ++i) hits.values[i].Append(block.values[i][row]);
    hits.starts.push_back(block.starts[row]);
    hits.ends.push_back(block.ends[row]);
    hits.surrogate_keys.push_back(block.surrogate_keys[row]);
  }
  return hits;
}

class GetCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "get",
              .summary = "Print a key's version at a point in time",
              .details = "If there is no such version, prints the reason and exits with 1.",
              .examples = {"zipper get users 008", "zipper get users 008 --as-of 2021-01-01",
                           "zipper get staff finance 2 --previous dept",
                           "zipper get users --surrogate-key 11"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "KEY", &key_, "A value for each key column");
    AddOption(parser, "--as-of D", &as_of_, "The business time. Default: the open version");
    AddOption(parser, "--extend-first", &extend_first_,
              "Match a key's first version for times before its start")
        ->needs("--as-of");
    AddListOption(parser, "--surrogate-key N", &surrogate_keys_,
                  "Look up these surrogate keys instead of a business key")
        ->excludes("--as-of");
    system_time_flags_.AddFlags(parser);
    version_flags_.AddFlags(parser);
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    ZIPPER_ASSIGN_OR_RETURN(VersionLayout layout, VersionLayout::Make(table, version_flags_));
    const auto writer = formats::MakeBlockWriter(layout.columns(), layout.GetWriterOptions(context),
                                                 MakeStdoutSink());
    std::vector<Miss> misses;
    bool found = false;
    ZIPPER_RETURN_IF_ERROR(LookUpVersions(
        context, table, layout.projection(), [&](VersionBlock& block) -> absl::Status {
          block.misses.resize(block.size());
          PrintMergeNotes(block, misses.size());
          misses.insert(misses.end(), block.misses.begin(), block.misses.end());
          const VersionBlock hits = RemoveMisses(block);
          if (hits.size() == 0) return absl::OkStatus();
          found = true;
          ZIPPER_ASSIGN_OR_RETURN(const auto columns, layout.ArrangeColumns(hits));
          return writer->Write(columns);
        }));
    if (found) ZIPPER_RETURN_IF_ERROR(writer->Finish());
    for (size_t i = 0; i < misses.size(); ++i) {
      if (misses[i] == Miss::kNone) continue;
      const std::string subject =
          i < surrogate_keys_.size()
              ? absl::StrCat("surrogate key ", surrogate_keys_[i])
              : absl::StrCat("key ", FormatKey(key_), as_of_.empty() ? "" : " as of ", as_of_);
      PrintMessage(
          absl::StrCat(subject, ": ", ToAbsl(MissName(misses[i])), ": ", DescribeMiss(misses[i])));
      context.SetNegativeResult();
    }
    return absl::OkStatus();
  }

 private:
  // `first_index` is the index in `surrogate_keys_` of the first row of `block`.
  void PrintMergeNotes(const VersionBlock& block, size_t first_index) const {
    for (size_t row = 0; row < block.merged.size(); ++row) {
      if (block.merged[row] == 0 || first_index + row >= surrogate_keys_.size()) continue;
      PrintMessage(absl::StrCat("surrogate key ", surrogate_keys_[first_index + row],
                                ": its version was merged with an equal neighbor, into the version "
                                "with surrogate key ",
                                Number(block.surrogate_keys.at(row))));
    }
  }

  absl::Status LookUpVersions(Context& context, const TableHandle& table,
                              const Projection& projection, const Sink<VersionBlock>& sink) const {
    ZIPPER_ASSIGN_OR_RETURN(const SystemTime system_time,
                            system_time_flags_.Resolve(context, table));
    if (!surrogate_keys_.empty()) {
      if (!key_.empty()) {
        return MakeError(Reason::kBadRequest, "specify either KEY or --surrogate-key, not both");
      }
      std::vector<SurrogateKey> surrogate_keys;
      surrogate_keys.reserve(surrogate_keys_.size());
      for (const uint64_t surrogate_key : surrogate_keys_) {
        surrogate_keys.push_back(static_cast<SurrogateKey>(surrogate_key));
      }
      return context.client().LookUpSurrogateKeys(table_name_, projection, system_time,
                                                  surrogate_keys, sink);
    }
    ZIPPER_RETURN_IF_ERROR(table.CheckKey(key_));
    LookupSpec spec = {
        .projection = projection, .extend_first = extend_first_, .system_time = system_time};
    ZIPPER_ASSIGN_OR_RETURN(spec.as_of, table.ParseRequestTime("--as-of", as_of_));
    bool sent = false;
    const auto next_key_block = [&](KeyBlock& block) {
      block = {.rows = 1};
      for (const std::string& key_value : key_) {
        block.keys.emplace_back().Append(ToTextValue(key_value));
      }
      return !std::exchange(sent, true);
    };
    return context.client().AsOf(table_name_, spec, next_key_block, sink);
  }

  std::string table_name_;
  std::vector<std::string> key_;
  std::string as_of_;
  bool extend_first_ = false;
  std::vector<uint64_t> surrogate_keys_;
  SystemTimeFlags system_time_flags_;
  VersionFlags version_flags_;
};

}  // namespace

Command AddGetCommand(CLI::App& app) { return AddClientCommand<GetCommand>(app); }

}  // namespace zipper::cli
