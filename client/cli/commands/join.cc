// zipper join: a point-in-time join of fact files with a table.
#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands/commands.h"
#include "client/cli/common/fact_queue.h"
#include "client/cli/common/progress.h"
#include "client/cli/common/report.h"
#include "client/cli/common/system_time_flags.h"
#include "client/cli/common/table_handle.h"
#include "client/cli/common/version_layout.h"
#include "client/cli/flags/input_flags.h"
#include "client/cli/flags/named_values.h"
#include "client/formats/mapping/fact_reader.h"
#include "client/formats/text/name_index.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

constexpr size_t kMissKindCount = static_cast<size_t>(Miss::kUnknownSurrogateKey) + 1;

// Writes each fact row followed by the columns of its lookup result.
class JoinWriter {
 public:
  JoinWriter(VersionLayout layout, size_t fact_column_count,
             std::unique_ptr<formats::BlockWriter> writer)
      : layout_(std::move(layout)), facts_(fact_column_count), writer_(std::move(writer)) {}

  absl::Status Write(const VersionBlock& results, FactQueue& queue) {
    if (results.misses.size() != results.size() || !queue.Pop(results.size(), facts_)) {
      return MakeError(Reason::kInternal, "the server's results do not match the keys sent");
    }
    miss_column_.Clear();
    for (const Miss miss : results.misses) {
      ++counts_by_miss_kind_.at(static_cast<size_t>(miss));
      miss_column_.Append(miss == Miss::kNone ? Value::Null() : Value::Text(MissName(miss)));
    }
    ZIPPER_ASSIGN_OR_RETURN(const auto added_columns, layout_.ArrangeColumns(results));
    std::vector<const Column*> columns;
    for (const Column& column : facts_) columns.push_back(&column);
    columns.insert(columns.end(), {added_columns[0], &miss_column_});
    columns.insert(columns.end(), added_columns.begin() + 1, added_columns.end());
    return writer_->Write(columns);
  }

  absl::Status Finish() { return writer_->Finish(); }

  std::string FormatSummary() const {
    uint64_t miss_count = 0;
    std::vector<std::string> reasons;
    for (size_t miss = 1; miss < kMissKindCount; ++miss) {
      if (counts_by_miss_kind_[miss] == 0) continue;
      miss_count += counts_by_miss_kind_[miss];
      reasons.push_back(
          absl::StrCat(ToAbsl(MissName(static_cast<Miss>(miss))), " ", counts_by_miss_kind_[miss]));
    }
    return absl::StrCat(FormatCount(counts_by_miss_kind_[0] + miss_count, "fact"), ": ",
                        counts_by_miss_kind_[0], " matched, ", miss_count, " missed",
                        miss_count > 0 ? " (" + absl::StrJoin(reasons, ", ") + ")" : "");
  }

 private:
  VersionLayout layout_;
  Block facts_;
  Column miss_column_;
  std::array<uint64_t, kMissKindCount> counts_by_miss_kind_{};
  std::unique_ptr<formats::BlockWriter> writer_;
};

class JoinCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "join",
              .summary = "Add surrogate keys and column values to facts (point-in-time join)",
              .details = "Prints the facts in input order, adding surrogate_key (0 for a miss), "
                         "miss and --columns.",
              .examples = {
                  "zipper join users orders.csv --on userid --time-column ordered_at",
                  "zipper join users orders.csv --on buyer --as-of 2021-01-02 --columns addr"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "FACTS", &paths_,
              "A file, a directory of part files, or - for standard input")
        ->required();
    AddListOption(parser, "--on COLS", &join_columns_,
                  "The facts' key columns, or COL=KEY_COL. Default: the names of the key columns");
    AddOption(parser, "--time-column C", &fact_options_.time_column,
              "The column with each fact's time");
    AddOption(parser, "--as-of D", &as_of_, "One time for all facts. Default: the open versions")
        ->excludes("--time-column");
    AddOption(parser, "--scope COL=VALUE", &scope_,
              "The value of a key column that the facts lack");
    AddOption(parser, "--extend-first", &extend_first_,
              "Match a key's first version for times before its start");
    AddListOption(parser, "--columns COLS", &version_flags_.columns,
                  "Add these columns of the version");
    version_flags_.AddPreviousFlags(parser);
    AddOption(parser, "--surrogate-key-column NAME", &version_flags_.surrogate_key_column,
              "The name of the added surrogate key column. Default: surrogate_key");
    AddOption(parser, "--prefix TEXT", &prefix_, "A prefix for the name of each added column");
    system_time_flags_.AddFlags(parser);
    input_flags_.AddFlags(parser, /*allow_change_feeds=*/false);
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    ZIPPER_RETURN_IF_ERROR(ParseFlags(table));
    const formats::OutputFormat output_format = context.output_format();
    fact_options_.output_format = output_format;
    ZIPPER_ASSIGN_OR_RETURN(VersionLayout layout, VersionLayout::Make(table, version_flags_));
    LookupSpec spec{.projection = layout.projection(), .extend_first = extend_first_};
    ZIPPER_ASSIGN_OR_RETURN(spec.as_of, table.ParseRequestTime("--as-of", as_of_));
    ZIPPER_ASSIGN_OR_RETURN(spec.system_time, system_time_flags_.Resolve(context, table));
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<formats::InputFile> files,
                            formats::ListInputFiles(paths_));
    ZIPPER_ASSIGN_OR_RETURN(const auto reader, formats::FactReader::Open(files, fact_options_));
    // Unlike text, a Parquet file without rows is not empty.
    if (reader->column_names().empty() && output_format != formats::OutputFormat::kParquet) {
      PrintMessage("0 facts: the input is empty");
      return absl::OkStatus();
    }
    ZIPPER_ASSIGN_OR_RETURN(std::vector<ColumnDef> columns, MakeOutputColumns(*reader, layout));
    formats::WriterOptions writer_options = layout.GetWriterOptions(context);
    writer_options.fact_types = reader->column_types();
    // The start and end of a fact's version are no ranges to import.
    writer_options.exclusive_ends = false;
    if (output_format == formats::OutputFormat::kJson) {
      writer_options.preformatted_column_count = reader->column_names().size();
    }
    JoinWriter join_writer(
        std::move(layout), reader->column_names().size(),
        formats::MakeBlockWriter(std::move(columns), writer_options, MakeStdoutSink()));
    ZIPPER_ASSIGN_OR_RETURN(
        const uint64_t fact_count,
        LookUpFacts(context, spec, *reader, formats::GetTotalBytes(files), join_writer));
    ZIPPER_RETURN_IF_ERROR(join_writer.Finish());
    PrintMessage(join_writer.FormatSummary());
    for (const std::string& warning : reader->warnings()) PrintMessage(warning);
    uint64_t late_fact_count = reader->late_fact_count();
    if (!as_of_.empty() && fact_options_.last_day) {
      ZIPPER_ASSIGN_OR_RETURN(const Moment as_of, table.ParseTimeFlag("--as-of", as_of_));
      if (table.calendar().DayOf(as_of) > *fact_options_.last_day) late_fact_count = fact_count;
    }
    if (late_fact_count > 0) {
      PrintMessage(absl::StrCat(
          FormatCount(late_fact_count, "fact"), " later than the last day loaded, ",
          FormatDay(*fact_options_.last_day), "; a load for those days may change the results"));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ParseFlags(const TableHandle& table) {
    ZIPPER_ASSIGN_OR_RETURN(fact_options_.input, input_flags_.ParseInputOptions());
    fact_options_.input.zone = table.zone();
    fact_options_.values = input_flags_.MakeValueOptions();
    fact_options_.calendar = table.calendar();
    if (table.info().last_time) {
      fact_options_.last_day = table.calendar().DayOf(*table.info().last_time);
    }
    if (version_flags_.surrogate_key_column.empty()) {
      version_flags_.surrogate_key_column = "surrogate_key";
    }
    version_flags_.columns.insert(version_flags_.columns.begin(),
                                  version_flags_.surrogate_key_column);
    return ResolveKeySources(table.schema());
  }

  absl::Status ResolveKeySources(const Schema& schema) {
    const formats::NameIndex index(schema.key);
    std::vector<formats::KeySource>& keys = fact_options_.keys;
    for (const size_t column : schema.KeyColumns()) keys.push_back({schema.columns[column]});
    const auto is_unassigned = [](const formats::KeySource& key) {
      return !key.constant && key.fact_column.empty();
    };
    absl::Status mismatch_error = MakeError(
        Reason::kBadRequest, "--on and --scope must specify each column of the key once: ",
        formats::FormatNameList(schema.key));
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<NamedValue> scope,
                            ParseNamedValues("--scope", scope_));
    for (const auto& [column, value] : scope) {
      const std::optional<size_t> key = index.Find(column);
      if (!key || !is_unassigned(keys[*key])) return mismatch_error;
      keys[*key].constant = value;
    }
    // An --on entry that names a key column binds to it. The others bind to the remaining key
    // columns in order.
    std::vector<std::string> positional_columns;
    for (const std::string& mapping : join_columns_) {
      const size_t separator_index = mapping.find('=');
      const std::optional<size_t> key = index.Find(mapping.substr(separator_index + 1));
      if (key && is_unassigned(keys[*key])) {
        keys[*key].fact_column = mapping.substr(0, separator_index);
      } else if (key || separator_index != std::string::npos) {
        return mismatch_error;
      } else {
        positional_columns.push_back(mapping);
      }
    }
    auto next = positional_columns.begin();
    for (formats::KeySource& key : keys) {
      if (!is_unassigned(key)) continue;
      if (!join_columns_.empty() && next == positional_columns.end()) return mismatch_error;
      key.fact_column = join_columns_.empty() ? key.column.name : *next++;
    }
    return next == positional_columns.end() ? absl::OkStatus() : mismatch_error;
  }

  absl::StatusOr<std::vector<ColumnDef>> MakeOutputColumns(const formats::FactReader& reader,
                                                           const VersionLayout& layout) const {
    std::vector<ColumnDef> columns;
    for (const std::string& name : reader.column_names()) columns.push_back({name});
    std::vector<ColumnDef> added_columns = layout.columns();
    added_columns.insert(added_columns.begin() + 1, {"miss"});
    for (ColumnDef& column : added_columns) {
      column.name.insert(0, prefix_);
      const auto has_same_name = [&](const ColumnDef& other) {
        return absl::EqualsIgnoreCase(other.name, column.name);
      };
      if (std::ranges::any_of(columns, has_same_name)) {
        return MakeError(Reason::kBadRequest, "column \"", ToPrintable(column.name),
                         "\" would appear twice in the output; pass --prefix ", table_name_,
                         "_ to rename the added columns");
      }
      columns.push_back(column);
    }
    return columns;
  }

  // Returns the number of facts.
  absl::StatusOr<uint64_t> LookUpFacts(Context& context, const LookupSpec& spec,
                                       formats::FactReader& reader, uint64_t total_bytes,
                                       JoinWriter& join_writer) const {
    // On a terminal the rows themselves show the progress.
    std::optional<ProgressBar> progress;
    if (!context.IsTerminalTable()) progress.emplace(formats::FormatPath(paths_[0]), total_bytes);
    FactQueue queue;
    uint64_t fact_count = 0;
    const auto next_key_block = [&](KeyBlock& keys) -> absl::StatusOr<bool> {
      // On timeout, send an empty block instead of waiting longer: the write detects a failed RPC.
      if (!queue.WaitForCapacity()) {
        keys = reader.MakeEmptyBatch().keys;
        keys.defer = true;
        return true;
      }
      ZIPPER_ASSIGN_OR_RETURN(formats::FactBatch batch, reader.ReadBatch());
      if (batch.keys.rows == 0) return false;
      fact_count += batch.keys.rows;
      keys = std::move(batch.keys);
      keys.defer = queue.Push(std::move(batch.columns));
      if (progress) progress->Update(reader.position(), fact_count);
      return true;
    };
    const auto write_results = [&](VersionBlock& results) {
      return join_writer.Write(results, queue);
    };
    ZIPPER_RETURN_IF_ERROR(context.client().AsOf(table_name_, spec, next_key_block, write_results));
    if (!queue.empty()) {
      return MakeError(Reason::kInternal, "the server returned fewer results than the keys sent");
    }
    return fact_count;
  }

  std::string table_name_;
  std::vector<std::string> paths_;
  std::vector<std::string> join_columns_;
  std::vector<std::string> scope_;
  std::string as_of_;
  bool extend_first_ = false;
  VersionFlags version_flags_{.zero_surrogate_key_for_miss = true};
  SystemTimeFlags system_time_flags_;
  std::string prefix_;
  InputFlags input_flags_;
  formats::FactOptions fact_options_;
};

}  // namespace

Command AddJoinCommand(CLI::App& app) { return AddClientCommand<JoinCommand>(app); }

}  // namespace zipper::cli
