#include "client/cli/common/file_loader.h"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "client/cli/common/progress.h"
#include "client/cli/common/report.h"
#include "client/formats/io/input_files.h"
#include "client/formats/mapping/unterminated_input.h"
#include "client/formats/reader_factory.h"
#include "model/error.h"
#include "model/error_list.h"
#include "model/limits.h"
#include "model/snapshot_time.h"
#include "model/utf8.h"

namespace zipper::cli {
namespace {

// Returns the ledger comment for a load of `paths`. Keeps the end if it exceeds kMaxLabelBytes.
std::string MakeLoadComment(const std::vector<std::string>& paths) {
  std::string comment = formats::FormatPath(paths[0]);
  if (paths.size() > 1) absl::StrAppend(&comment, " and ", paths.size() - 1, " more");
  if (comment.size() <= kMaxLabelBytes) return comment;
  return "..." + std::string(GetUtf8Suffix(comment, kMaxLabelBytes - 3));
}

// Checks that every row of the snapshot `block` has the time `date` and an open end, then clears
// `block.ends`. An empty `date` is set from the first row that has a time.
absl::Status ResolveSnapshotTime(const Calendar& calendar, RowBlock& block, std::string& date) {
  if (block.times.empty()) return absl::OkStatus();
  for (size_t row = 0; row < block.rows && date.empty(); ++row) {
    if (block.times[row].null) continue;
    date = FormatValue(block.times.type, block.times[row], calendar.zone());
  }
  if (date.empty()) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(const Time snapshot_time, calendar.Parse(date));
  for (size_t row = 0; row < block.rows; ++row) {
    const Value row_value = block.times[row];
    Time row_time = row_value.null
                        ? snapshot_time
                        : calendar.ToTime({row_value.number, block.times.type != Type::kDate});
    if (!row_value.text.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(row_time, calendar.Parse(row_value.text));
    }
    const bool has_closed_end = !block.ends.empty() && !block.ends[row].null;
    const absl::Status status = CheckSnapshotRow(calendar, snapshot_time, row_time, has_closed_end);
    if (status.ok()) continue;
    return MakeError(Reason::kBadRow, block.origin, ":", block.lines[row], ": ", status.message(),
                     "; to give all rows one date, --ignore the file's time columns; to keep their "
                     "times, set both --date and --time-column, or else drop --snapshot");
  }
  block.ends = {};
  return absl::OkStatus();
}

// The state of one load. The stream starts with the first block, which may supply a snapshot's
// date.
class FileLoader {
 public:
  FileLoader(Context& context, const FileLoadOptions& options,
             const formats::ColumnMatcher& matcher, LoadSpec spec)
      : context_(context), options_(options), matcher_(matcher), spec_(std::move(spec)) {}

  absl::StatusOr<Receipt> Run(const std::vector<formats::InputFile>& files) {
    ProgressBar progress(spec_.comment, formats::GetTotalBytes(files));
    for (size_t i = 0; i < files.size(); ++i) {
      absl::Status status = SendFile(files[i], std::span(files).subspan(i + 1), progress);
      if (status.ok()) continue;
      if (row_errors_.empty()) return status;
      row_errors_.MarkIncomplete();
      break;
    }
    ZIPPER_RETURN_IF_ERROR(row_errors_.ToStatus());
    if (options_.expected_row_count && row_count_ != *options_.expected_row_count) {
      return MakeError(Reason::kRowCountMismatch, spec_.comment, " has ",
                       FormatCount(row_count_, "row"), ", but --expect-rows is ",
                       *options_.expected_row_count, "; nothing was loaded");
    }
    ZIPPER_RETURN_IF_ERROR(BeginStream());
    if (!unterminated_location_.empty()) {
      ZIPPER_RETURN_IF_ERROR(stream_->Add({.unterminated = unterminated_location_}));
    }
    progress.ShowPhase(spec_.dry_run ? "comparing" : "committing");
    return stream_->Finish();
  }

  void PrintWarnings() {
    warnings_.resize(std::min(warnings_.size(), kMaxRowsInError));
    for (const std::string& warning : warnings_) PrintMessage(warning);
  }

 private:
  absl::Status BeginStream() {
    if (!stream_) {
      ZIPPER_ASSIGN_OR_RETURN(stream_, context_.client().BeginLoad(options_.table_name, spec_));
    }
    return absl::OkStatus();
  }

  // Returns whether `file` is an export or has no ends. A pipe cannot be read twice, so it yields
  // false. SendFile reports any error.
  bool HasOnlyExportedRanges(const formats::InputFile& file) const {
    if (file.path == "-" || !file.size_bytes) return false;
    auto records = formats::OpenRecordReader(file, options_.input, matcher_.GetExpectedColumns());
    if (!records.ok()) return false;
    if ((*records)->is_typed()) return (*records)->has_exclusive_ends();
    formats::RowReader reader(*std::move(records), matcher_, options_.rows);
    const absl::StatusOr<RowBlock> block = reader.ReadBlock();
    return block.ok() && (block->ends.empty() || reader.has_exported_ranges());
  }

  // Declares the ends of exports exclusive, since the server rejects undeclared ends if their gaps
  // resemble those of inclusive ends. `reader` has returned the load's first block.
  void InferEnds(const formats::RowReader& reader,
                 std::span<const formats::InputFile> remaining_files) {
    if (spec_.ends == Ends::kUnspecified && !spec_.snapshot &&
        options_.rows.calendar.grain() == Grain::kTimestamp && reader.has_exported_ranges() &&
        std::ranges::all_of(remaining_files,
                            [&](const auto& file) { return HasOnlyExportedRanges(file); })) {
      spec_.ends = Ends::kExclusive;
    }
  }

  // A directory of daily loads has a partition column that the table lacks.
  absl::Status AddPartitionHint(const absl::Status& error, const formats::InputFile& file) const {
    if (!HasReason(error, Reason::kColumnMismatch) || file.partition_values.empty()) return error;
    const std::string& name = file.partition_values.front().column;
    if (std::ranges::contains(matcher_.GetExpectedColumns().names, name)) return error;
    return ReplaceErrorMessage(
        error, absl::StrCat(error.message(), "\n  if each directory is the load of one date: pass ",
                            "--partition ", ToPrintable(name)));
  }

  // Adds invalid rows to `row_errors_`, and does not fail for them. After the first, only
  // validates.
  absl::Status SendFile(const formats::InputFile& file,
                        std::span<const formats::InputFile> remaining_files,
                        ProgressBar& progress) {
    ZIPPER_ASSIGN_OR_RETURN(auto records, formats::OpenRecordReader(file, options_.input,
                                                                    matcher_.GetExpectedColumns()));
    formats::RowReader reader(std::move(records), matcher_, options_.rows);
    while (true) {
      absl::StatusOr<RowBlock> block = reader.ReadBlock();
      if (!block.ok()) {
        if (reader.row_errors().empty()) return AddPartitionHint(block.status(), file);
        row_errors_.Add(reader.row_errors());
        stream_.reset();
        return absl::OkStatus();
      }
      if (block->rows == 0) break;
      if (row_count_ == 0) InferEnds(reader, remaining_files);
      row_count_ += block->rows;
      if (row_errors_.empty()) ZIPPER_RETURN_IF_ERROR(SendBlock(*std::move(block)));
      progress.Update(bytes_read_ + reader.position(), row_count_);
    }
    bytes_read_ += reader.position();
    warnings_.append_range(reader.GetWarnings());
    if (const auto unterminated = formats::FindUnterminatedInput(reader.file(), options_.input)) {
      // Prefer a large file's location, and list its notice first, since `warnings_` is truncated.
      if (!unterminated->notice.empty()) warnings_.insert(warnings_.begin(), unterminated->notice);
      if (!unterminated->notice.empty() || unterminated_location_.empty()) {
        unterminated_location_ = unterminated->location;
      }
    }
    return absl::OkStatus();
  }

  absl::Status SendBlock(RowBlock block) {
    if (spec_.snapshot && !options_.has_snapshot_row_times) {
      ZIPPER_RETURN_IF_ERROR(ResolveSnapshotTime(options_.rows.calendar, block, spec_.date));
    }
    ZIPPER_RETURN_IF_ERROR(BeginStream());
    return stream_->Add(std::move(block));
  }

  Context& context_;
  const FileLoadOptions& options_;
  const formats::ColumnMatcher& matcher_;
  LoadSpec spec_;
  std::unique_ptr<LoadStream> stream_;
  uint64_t row_count_ = 0;
  uint64_t bytes_read_ = 0;
  RowErrorList row_errors_;
  std::vector<std::string> warnings_;
  std::string unterminated_location_;
};

}  // namespace

absl::StatusOr<std::string> FileLoadOptions::ParseRequestTime(std::string_view location,
                                                              std::string_view text) const {
  const absl::TimeZone zone = rows.calendar.zone();
  const absl::StatusOr<Moment> moment =
      formats::ParseMomentLeniently(text, zone, rows.values.date_order);
  if (!moment.ok()) return AddErrorContext(location, moment.status());
  return FormatMoment(*moment, zone);
}

absl::StatusOr<Receipt> LoadFiles(Context& context, const FileLoadOptions& options,
                                  const formats::ColumnMatcher& matcher,
                                  const std::vector<std::string>& paths, LoadSpec spec) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<formats::InputFile> files,
                          formats::ListInputFiles(paths));
  spec.comment = MakeLoadComment(paths);
  FileLoader loader(context, options, matcher, std::move(spec));
  absl::StatusOr<Receipt> receipt = loader.Run(files);
  if (receipt.ok()) loader.PrintWarnings();
  return receipt;
}

}  // namespace zipper::cli
