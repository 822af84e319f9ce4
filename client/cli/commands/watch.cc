// zipper watch: prints each commit of a table as it happens.
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "client/cli/commands/commands.h"
#include "client/cli/common/commit_text.h"
#include "client/cli/common/report.h"
#include "client/cli/common/table_handle.h"
#include "client/cli/common/table_position.h"
#include "client/formats/text/terminal_text.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

constexpr uint64_t kDefaultReconnectSeconds = 600;
constexpr absl::Duration kReconnectInterval = absl::Milliseconds(250);

// Whether a watch that ended with `status` may be resumed once the server, or another, is ready.
bool CanResumeWatch(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) ||
         HasReason(status, Reason::kIdle) || HasReason(status, Reason::kBusy);
}

std::vector<ColumnDef> MakeEventColumns() {
  return {{"commit", Type::kInt},
          {"kind"},
          {"load", Type::kInt},
          {"inserted", Type::kInt},
          {"changed", Type::kInt},
          {"deleted", Type::kInt},
          {"author"},
          {"committed_at", Type::kTimestamp},
          {"description"},
          {"position"}};
}

absl::Status WriteEventRow(const CommitEvent& event, const TablePosition& position,
                           formats::BlockWriter& writer) {
  const Receipt receipt = event.receipt.value_or(Receipt());
  const auto to_count = [&](uint64_t count) {
    return HasCounts(event) ? ToIntValue(count) : Value::Null();
  };
  const std::string description = DescribeCommit(event);
  const std::string position_text = FormatTablePosition(position);
  const std::vector<Value> values = {
      ToIntValue(event.commit),
      ToTextValue(GetCommitKindName(event.kind)),
      event.kind == CommitKind::kLoad ? ToIntValue(Number(receipt.load)) : Value::Null(),
      to_count(receipt.inserted),
      to_count(receipt.changed),
      to_count(receipt.deleted),
      ToTextOrNull(event.author),
      event.at ? Value::Int(absl::ToUnixMicros(*event.at)) : Value::Null(),
      ToTextOrNull(description),
      ToTextValue(position_text)};
  Block row;
  for (const ColumnDef& column : MakeEventColumns()) {
    const Value value = values.at(row.size());
    row.emplace_back(column.type).Append(value);
  }
  return writer.WriteBlock(row);
}

// A table is aligned a page at a time, so a terminal gets one sentence for each event instead.
absl::Status PrintEventLine(const CommitEvent& event, absl::TimeZone zone) {
  std::string text = absl::StrCat("commit ", event.commit);
  if (event.at) absl::StrAppend(&text, absl::FormatTime(" at %Y-%m-%d %H:%M:%S", *event.at, zone));
  if (!event.author.empty()) absl::StrAppend(&text, " by ", event.author);
  absl::StrAppend(&text, ": ", ToAbsl(GetCommitKindName(event.kind)));
  const Receipt receipt = event.receipt.value_or(Receipt());
  if (event.kind == CommitKind::kLoad) absl::StrAppend(&text, " ", Number(receipt.load));
  if (const std::string description = DescribeCommit(event); !description.empty()) {
    absl::StrAppend(&text, " (", description, ")");
  }
  if (HasCounts(event)) {
    absl::StrAppend(&text, ", ", receipt.inserted, " inserted, ", receipt.changed, " changed, ",
                    receipt.deleted, " deleted");
  }
  std::string line;
  formats::AppendForTerminal(text, line);
  return MakeStdoutSink()(line + "\n");
}

class WatchCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app,
        {.name = "watch",
         .summary = "Print each commit of a table as it happens",
         .details =
             "Runs until it is interrupted, and reconnects by itself. To continue in a later "
             "run, pass the last `position` that it printed to --since-commit.",
         .examples = {"zipper watch users", "zipper watch users --since-commit 0 --output json",
                      "zipper watch users --since-commit 7 --limit 1"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "--since-commit N", &since_,
              "Start after this commit or position. Default: after the latest commit");
    AddOption(parser, "--limit N", &limit_, "Exit after N commits");
    AddOption(parser, "--reconnect-timeout SECONDS", &reconnect_seconds_,
              "Fail if a lost watch cannot be resumed within this time. Default: 600");
    return parser;
  }

  absl::Status Run(Context& context) {
    if (context.output_format() == formats::OutputFormat::kParquet && !limit_) {
      return MakeError(Reason::kBadRequest,
                       "--output parquet needs --limit, because a Parquet file is readable only "
                       "once it is complete");
    }
    if (!since_.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(position_, ParseTablePosition(since_));
    }
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    zone_ = table.zone();
    if (context.output_format() != formats::OutputFormat::kTable) {
      writer_ = context.MakeOutputWriter(MakeEventColumns(), zone_);
    }
    absl::Status status = WatchWithReconnects(context.client());
    if (limit_ == event_count_ && has_started_) {
      return writer_ != nullptr ? writer_->Finish() : absl::OkStatus();
    }
    if (!has_started_ || !position_ || HasReason(status, Reason::kResyncRequired)) return status;
    return ReplaceErrorMessage(status, absl::StrCat(status.message(), "; the watch ended after ",
                                                    FormatTablePosition(*position_)));
  }

 private:
  // Returns the status of the last call.
  absl::Status WatchWithReconnects(Client& client) {
    const absl::Duration timeout =
        absl::Seconds(static_cast<double>(reconnect_seconds_.value_or(kDefaultReconnectSeconds)));
    for (absl::Time deadline = absl::InfinitePast();; absl::SleepFor(kReconnectInterval)) {
      is_connected_ = false;
      absl::Status status = client.Watch(table_name_, position_, {},
                                         [&](WatchUpdate& update) { return PrintUpdate(update); });
      if (is_connected_) deadline = absl::Now() + timeout;
      if (is_finished_ || !CanResumeWatch(status) || absl::Now() >= deadline) return status;
      if (is_connected_) PrintMessage(absl::StrCat("Reconnecting: ", status.message()));
    }
  }

  // Returns an error to end the call.
  absl::Status PrintUpdate(const WatchUpdate& update) {
    if (update.event) {
      absl::Status status = writer_ != nullptr
                                ? WriteEventRow(*update.event, update.position, *writer_)
                                : PrintEventLine(*update.event, zone_);
      is_finished_ = !status.ok();
      if (is_finished_) return status;
      ++event_count_;
    } else {
      PrintMessage(absl::StrCat("Watching ", table_name_, " after ",
                                FormatTablePosition(update.position), "."));
    }
    has_started_ = is_connected_ = true;
    position_ = update.position;
    is_finished_ = limit_ == event_count_;
    return is_finished_ ? absl::CancelledError() : absl::OkStatus();
  }

  std::string table_name_;
  std::string since_;
  std::optional<uint64_t> limit_;
  std::optional<uint64_t> reconnect_seconds_;

  absl::TimeZone zone_;
  std::unique_ptr<formats::BlockWriter> writer_;  // Null if events are printed as sentences.
  std::optional<TablePosition> position_;
  uint64_t event_count_ = 0;
  bool has_started_ = false;
  bool is_connected_ = false;  // The current call has received its first response.
  bool is_finished_ = false;   // The limit is reached, or the output has failed.
};

}  // namespace

Command AddWatchCommand(CLI::App& app) { return AddClientCommand<WatchCommand>(app); }

}  // namespace zipper::cli
