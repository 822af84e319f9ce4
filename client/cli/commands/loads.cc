// zipper loads: prints the ledger and the days without a load.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "client/cli/commands/commands.h"
#include "client/cli/common/ledger_report.h"
#include "client/cli/common/report.h"
#include "client/cli/common/table_handle.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// Returns the ranges of days that no active load covers, between the first and the last active
// load. A load covers its date or, without one, the time range of its rows.
std::vector<DayRange> FindGaps(const std::vector<LedgerEntry>& ledger, const Calendar& calendar) {
  std::vector<DayRange> covered_ranges;
  for (const LedgerEntry& load : ledger) {
    // A correction brings no day's changes, so it covers no day.
    if (load.undone() || load.correction || !GetFirstTime(load)) continue;
    covered_ranges.push_back({calendar.DayOf(load.date.value_or(*GetFirstTime(load))),
                              calendar.DayOf(load.date.value_or(*GetLastTime(load)))});
  }
  std::ranges::sort(covered_ranges, {}, &DayRange::first);
  std::vector<DayRange> gaps;
  int64_t next_uncovered_day = covered_ranges.empty() ? 0 : covered_ranges.front().first;
  for (const DayRange& range : covered_ranges) {
    if (range.first > next_uncovered_day) gaps.push_back({next_uncovered_day, range.first - 1});
    next_uncovered_day = std::max(next_uncovered_day, range.last + 1);
  }
  return gaps;
}

void PrintGapSummary(const std::vector<DayRange>& gaps) {
  constexpr size_t kMaxListedGaps = 10;
  std::vector<std::string> listed_gaps;
  uint64_t day_count = 0;
  for (const DayRange& gap : gaps) {
    day_count += gap.last - gap.first + 1;
    if (listed_gaps.size() == kMaxListedGaps) continue;
    listed_gaps.push_back(FormatDay(gap.first) +
                          (gap.last > gap.first ? ".." + FormatDay(gap.last) : ""));
  }
  if (gaps.empty()) return;
  PrintMessage(absl::StrCat(
      "No load on ", FormatCount(day_count, "day"), ": ", absl::StrJoin(listed_gaps, ", "),
      gaps.size() > kMaxListedGaps ? ", and more; --gaps lists them all." : "."));
}

// Returns no items from a server that lacks the RPC.
template <typename Item>
absl::StatusOr<std::vector<Item>> IgnoreUnimplemented(absl::StatusOr<std::vector<Item>> items) {
  if (absl::IsUnimplemented(items.status())) return std::vector<Item>();
  return items;
}

class LoadsCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "loads",
              .summary = "Print a table's ledger, and the days that have no load",
              .details = "Also lists each undo, redo, alter, prune, unarchive, erase, lift, rename "
                         "and clone, in commit order and without a load number.",
              .examples = {"zipper loads users", "zipper loads users --last 7",
                           "zipper loads users --gaps"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "--last N", &max_load_count_,
              "Only the last N loads, and the other operations after the first of them");
    AddOption(parser, "--loads-only", &loads_only_, "Omit the operations that are not loads");
    AddOption(parser, "--gaps", &gaps_only_, "Print the days without an active load instead")
        ->excludes("--last", "--loads-only");
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    const uint64_t load_count = table.info().loads;
    const LoadNumber first_load{load_count + 1 -
                                std::min(load_count, max_load_count_.value_or(load_count))};
    ZIPPER_ASSIGN_OR_RETURN(std::vector<LedgerEntry> ledger,
                            context.client().ListLoads(table_name_, first_load));
    if (gaps_only_) {
      Report report({{"from", Type::kDate}, {"to", Type::kDate}, {"days", Type::kInt}});
      for (const auto [first, last] : FindGaps(ledger, table.calendar())) {
        report.AddRow({Value::Int(first), Value::Int(last), Value::Int(last - first + 1)});
      }
      return report.Print(context);
    }
    // A load may have committed meanwhile, and release 0.1.0 ignores `first_load`.
    if (max_load_count_ && *max_load_count_ < ledger.size()) {
      ledger.erase(ledger.begin(), ledger.end() - static_cast<ptrdiff_t>(*max_load_count_));
    }
    const bool is_whole_ledger =
        ledger.empty() ? load_count == 0 : ledger.front().receipt.load == LoadNumber{1};
    ZIPPER_RETURN_IF_ERROR(PrintLedger(context, table, ledger, is_whole_ledger));
    // An omitted load may cover any day.
    if (is_whole_ledger) PrintGapSummary(FindGaps(ledger, table.calendar()));
    return absl::OkStatus();
  }

 private:
  absl::Status PrintLedger(Context& context, const TableHandle& table,
                           const std::vector<LedgerEntry>& ledger, bool is_whole_ledger) const {
    std::vector<CommitEvent> commits;
    std::vector<Erasure> erasures;
    if (!loads_only_ && (is_whole_ledger || !ledger.empty())) {
      Client& client = context.client();
      const uint64_t first_commit = is_whole_ledger ? 1 : ledger.front().commit;
      ZIPPER_ASSIGN_OR_RETURN(commits,
                              IgnoreUnimplemented(client.ListCommits(table_name_, first_commit)));
      ZIPPER_ASSIGN_OR_RETURN(erasures, IgnoreUnimplemented(client.ListErasures(table_name_)));
      std::erase_if(erasures, [&](const Erasure& erasure) {
        return !is_whole_ledger && erasure.after_load < ledger.front().receipt.load;
      });
    }
    return MakeLedgerReport(ledger, commits, erasures, GetTimeType(table.schema()))
        .Print(context, table.zone());
  }

  std::string table_name_;
  std::optional<uint64_t> max_load_count_;
  bool loads_only_ = false;
  bool gaps_only_ = false;
};

}  // namespace

Command AddLoadsCommand(CLI::App& app) { return AddClientCommand<LoadsCommand>(app); }

}  // namespace zipper::cli
