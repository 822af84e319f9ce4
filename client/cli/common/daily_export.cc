#include "client/cli/common/daily_export.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "client/cli/common/progress.h"
#include "client/cli/common/report.h"
#include "client/cli/common/stop_signal.h"
#include "client/formats/output/parquet_writer.h"
#include "client/formats/output/partition_writer.h"
#include "client/formats/output/row_encoder.h"
#include "model/error.h"
#include "model/pruning.h"

namespace zipper::cli {
namespace {

constexpr size_t kMaxPartitions = 50'000;

bool IsMonthEnd(int64_t day) { return ToCivilDay(day + 1).day() == 1; }

absl::Status CheckDayReadable(const TableHandle& table, int64_t day) {
  const TableInfo& info = table.info();
  const Calendar& calendar = table.calendar();
  if (!info.last_time) return MakeError(Reason::kBadRequest, info.name, " has no load yet");
  if (const int64_t last_day = calendar.DayOf(*info.last_time); day > last_day) {
    return MakeError(Reason::kBadRequest, FormatDay(day), " is after ", FormatDay(last_day),
                     ", the last day loaded into ", info.name,
                     "; load that day first, with an empty file if nothing changed");
  }
  const Time end_of_day = calendar.EndOfDay(day);
  const bool month_ends_kept = info.month_ends_from && end_of_day >= *info.month_ends_from;
  if (!info.pruned_before ||
      IsReadableAfterPrune(calendar, end_of_day, info.pruned_before, info.month_ends_from)) {
    return absl::OkStatus();
  }
  return MakeError(Reason::kPruned, FormatDay(day), " is pruned: ", info.name,
                   " has complete history only from ", calendar.Format(*info.pruned_before),
                   month_ends_kept ? "; --month-ends exports the month ends that were kept" : "");
}

absl::StatusOr<std::vector<int64_t>> SelectDays(const TableHandle& table,
                                                const DailyExportSpec& request) {
  std::vector<int64_t> days;
  for (int64_t day = request.days.first; day <= request.days.last; ++day) {
    if (request.month_ends_only && !IsMonthEnd(day)) continue;
    ZIPPER_RETURN_IF_ERROR(CheckDayReadable(table, day));
    if (days.size() == kMaxPartitions) {
      return MakeError(Reason::kTooLarge, "one export writes at most ",
                       FormatCount(kMaxPartitions, "partition"));
    }
    days.push_back(day);
  }
  if (days.empty()) {
    return MakeError(Reason::kBadRequest, "--month-ends: the --daily range contains no month end");
  }
  return days;
}

std::string MakePartFileName(formats::OutputFormat format) {
  if (format == formats::OutputFormat::kExcel) format = formats::OutputFormat::kCsv;
  return "part-00000." + formats::GetOutputFormatNames().at(static_cast<size_t>(format));
}

}  // namespace

absl::Status ExportDaily(Context& context, const TableHandle& table, VersionLayout& layout,
                         const DailyExportSpec& request) {
  formats::WriterOptions options = layout.GetWriterOptions(context);
  if (!context.has_explicit_format()) options.format = formats::OutputFormat::kHive;
  if (options.format == formats::OutputFormat::kTable) {
    return MakeError(
        Reason::kBadRequest,
        "--output must be hive, csv, tsv, json, excel or parquet with --daily, not table");
  }
  std::optional<formats::ParquetConverter> parquet;
  formats::PartitionWriter::Converter convert;
  if (options.format == formats::OutputFormat::kParquet) {
    ZIPPER_RETURN_IF_ERROR(parquet.emplace(layout.columns(), options).Validate());
    convert = std::bind_front(&formats::ParquetConverter::Convert, &*parquet);
  }
  formats::RowEncoder encoder =
      parquet ? parquet->MakeEncoder() : formats::RowEncoder(layout.columns(), options);

  ZIPPER_ASSIGN_OR_RETURN(const std::vector<int64_t> days, SelectDays(table, request));
  formats::PartitionWriter::Layout partition_layout = {
      request.output_directory, {}, MakePartFileName(options.format), encoder.header()};
  std::vector<Time> day_ends;
  for (const int64_t day : days) {
    partition_layout.directories.push_back("dt=" + FormatDay(day));
    day_ends.push_back(table.calendar().EndOfDay(day));
  }
  ZIPPER_ASSIGN_OR_RETURN(const auto partition_writer,
                          formats::PartitionWriter::Open(std::move(partition_layout)));
  const TerminationCleanup cleanup([&] { partition_writer->RemoveUnpublishedData(); });

  ScanSpec spec = {.projection = layout.projection(),
                   .selection = request.selection,
                   .system_time = request.system_time};
  // The server rejects a range that includes pruned time, so month ends from before the cutoff are
  // selected from all retained versions.
  const Time first_time = table.calendar().ToTime({days.front(), false});
  if (first_time >= table.info().pruned_before.value_or(Time::Beginning())) {
    spec.from = FormatDay(days.front());
    spec.to = FormatDay(days.back());
  }
  uint64_t row_count = 0;
  {
    ProgressBar progress(table.info().name);
    ZIPPER_RETURN_IF_ERROR(
        context.client().Scan(table.info().name, spec, [&](VersionBlock& block) -> absl::Status {
          ZIPPER_ASSIGN_OR_RETURN(const auto columns, layout.ArrangeColumns(block));
          const std::string_view text = encoder.Encode(columns);
          for (size_t row = 0, begin = 0; row < block.size(); ++row) {
            const std::string_view line = text.substr(begin, encoder.row_ends()[row] - begin);
            begin += line.size();
            size_t day_index =
                std::ranges::lower_bound(day_ends, block.starts[row]) - day_ends.begin();
            const uint64_t previous_row_count = row_count;
            for (; day_index < day_ends.size() && day_ends[day_index] < block.ends[row];
                 ++day_index, ++row_count) {
              ZIPPER_RETURN_IF_ERROR(partition_writer->Append(day_index, line));
            }
            if (parquet && row_count > previous_row_count) {
              ZIPPER_RETURN_IF_ERROR(parquet->AddRow(columns, row));
            }
          }
          progress.Update(0, row_count);
          return absl::OkStatus();
        }));
  }
  // A prune that committed just before the scan would have removed rows from a scan without a
  // range, so validate the days again.
  ZIPPER_ASSIGN_OR_RETURN(const TableHandle current_table,
                          TableHandle::Fetch(context, table.info().name));
  ZIPPER_RETURN_IF_ERROR(SelectDays(current_table, request).status());
  ZIPPER_RETURN_IF_ERROR(partition_writer->Publish(convert));
  PrintMessage(absl::StrCat("Wrote ", FormatCount(days.size(), "partition"), " with ",
                            FormatCount(row_count, "row"), " into ", request.output_directory,
                            "."));
  return absl::OkStatus();
}

}  // namespace zipper::cli
