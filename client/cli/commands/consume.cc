// zipper consume: loads Kafka topics into tables.
#include <algorithm>

#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "client/cli/common/stop_signal.h"
#include "client/cli/common/write_results.h"
#include "client/cli/flags/consume_flags.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

absl::Status PrintConsumerResults(const Context& context,
                                  const std::vector<consume::ConsumerResult>& results,
                                  bool dry_run) {
  std::vector<ColumnDef> columns = {{"table"}, {"topic"}};
  columns.append_range(MakeIntColumns({"messages", "dead_letters", "loads", "rows", "inserted",
                                       "changed", "deleted", "unchanged"}));
  Report report(std::move(columns));
  std::vector<Receipt> receipts;
  for (const auto& [table, topic, totals, status] : results) {
    const Receipt& receipt = totals.receipt;
    report.AddRow({ToTextValue(table), ToTextValue(topic), ToIntValue(totals.message_count),
                   ToIntValue(totals.dead_letter_count), ToIntValue(totals.load_count),
                   ToIntValue(receipt.rows), ToIntValue(receipt.inserted),
                   ToIntValue(receipt.changed), ToIntValue(receipt.deleted),
                   ToIntValue(receipt.unchanged)});
    receipts.emplace_back(receipt).dry_run = dry_run;
  }
  ZIPPER_RETURN_IF_ERROR(report.Print(context));
  PrintReceiptNotes(receipts);
  return absl::OkStatus();
}

class ConsumeCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    parser_ = &AddSubcommand(
        app,
        {.name = "consume",
         .summary = "Load change events or JSON rows from Kafka, continuously",
         .details = "Each batch commits together with its offsets, so a consumer may be killed, or "
                    "run twice at once.\nIt runs until SIGTERM or SIGINT.",
         .examples = {"zipper consume users --brokers kafka:9092 --topic users --format json",
                      "zipper consume --brokers kafka:9092 --topic 'cdc.shop.*' --format debezium "
                      "--create",
                      "zipper consume --config shop.toml --until-end"}});
    AddOption(*parser_, "TABLE", &table_name_,
              "The table. Default: the part of each topic's name after its last dot");
    AddOption(*parser_, "--config FILE", &config_path_,
              "Read the topics and their options from the [consume] sections of this TOML file")
        ->excludes("TABLE");
    AddListOption(*parser_, "--only TABLES", &selected_tables_, "Run only these tables of --config")
        ->needs("--config");
    flags_.AddFlags(*parser_);
    return *parser_;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(std::vector<consume::Route> routes, ParseRoutes());
    for (consume::Route& route : routes) route.spec.print_notice = PrintMessage;
    // Less than the 30 seconds after which Kubernetes kills a pod.
    const CancellationFlag& stop = InstallStopHandler(/*grace_period_seconds=*/20);
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<consume::ConsumerResult> results,
                            consume::RunConsumers(context.client(), routes, stop));
    if (results.size() == 1 && results[0].totals.message_count == 0) {
      ZIPPER_RETURN_IF_ERROR(results[0].status);
    }
    const auto is_dry_run = [](const consume::Route& route) { return route.spec.dry_run; };
    ZIPPER_RETURN_IF_ERROR(
        PrintConsumerResults(context, results, std::ranges::all_of(routes, is_dry_run)));
    if (results.size() == 1) ZIPPER_RETURN_IF_ERROR(results[0].status);
    const auto failure_count = std::ranges::count_if(
        results, [](const consume::ConsumerResult& result) { return !result.status.ok(); });
    if (failure_count > 0) {
      return MakeError(Reason::kBadRequest, failure_count, " of ", results.size(),
                       " consumers failed");
    }
    const auto must_reach_end = [](const consume::Route& route) { return route.spec.until_end; };
    if (!stop || !std::ranges::all_of(routes, must_reach_end)) return absl::OkStatus();
    return MakeError(Reason::kCancelled, "a signal stopped the run before the end of the topics");
  }

 private:
  absl::StatusOr<std::vector<consume::Route>> ParseRoutes() const {
    std::vector<consume::Route> routes;
    if (config_path_.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(routes.emplace_back(), flags_.ParseRoute(table_name_));
      return routes;
    }
    ZIPPER_ASSIGN_OR_RETURN(routes, ReadConsumeConfig(config_path_, *parser_));
    for (const std::string& table : selected_tables_) {
      if (std::ranges::contains(routes, table,
                                [](const auto& route) { return route.spec.table; })) {
        continue;
      }
      return MakeError(Reason::kBadRequest, "--only: ", ToPrintable(config_path_),
                       " has no section [consume.tables.", ToPrintable(table), "]");
    }
    std::erase_if(routes, [&](const consume::Route& route) {
      return !selected_tables_.empty() &&
             !std::ranges::contains(selected_tables_, route.spec.table);
    });
    return routes;
  }

  CLI::App* parser_ = nullptr;
  std::string table_name_;
  std::string config_path_;
  std::vector<std::string> selected_tables_;
  ConsumeFlags flags_;
};

}  // namespace

Command AddConsumeCommand(CLI::App& app) { return AddClientCommand<ConsumeCommand>(app); }

}  // namespace zipper::cli
