#include "client/sources/job_reporter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "client/sources/sync_position.h"
#include "model/error.h"
#include "model/limits.h"
#include "model/utf8.h"

namespace zipper::sources {
namespace {

constexpr absl::Duration kMinReportInterval = absl::Seconds(10);
constexpr size_t kMaxReportedErrorBytes = 4096;  // More than the server keeps.

// Returns `name`, or its hash if the server would reject it.
std::string MakeValidJobName(const std::string& name) {
  if (name.size() <= kMaxLabelBytes && IsUtf8(name) &&
      std::ranges::none_of(name, absl::ascii_iscntrl)) {
    return name;
  }
  return absl::StrCat(ToPrintable(name.substr(0, 48)), "#", absl::Hex(HashName(name)));
}

std::string FormatJobError(const absl::Status& outcome) {
  // The reasons whose messages are about the schema, the request or a server, and not about a row.
  constexpr std::array kReasonsWithoutRowData = {
      Reason::kBadRequest,  Reason::kBadSchema,  Reason::kColumnMismatch, Reason::kUnknownTable,
      Reason::kTableExists, Reason::kMassDelete, Reason::kNewerFormat,    Reason::kConcurrentChange,
      Reason::kBusy,        Reason::kNoSpace,    Reason::kUnavailable,    Reason::kForbidden};
  if (outcome.ok()) return "";
  std::string reason = ReasonOf(outcome);
  if (reason.empty()) reason = absl::StatusCodeToString(outcome.code());
  const bool is_safe = std::ranges::any_of(
      kReasonsWithoutRowData, [&](Reason candidate) { return HasReason(outcome, candidate); });
  return absl::StrCat(reason, ": ", is_safe ? outcome.message() : "see the job's output");
}

}  // namespace

JobReporter::JobReporter(Client& client, std::string table, JobKind kind, const std::string& name)
    : client_(client), table_(std::move(table)) {
  constexpr std::array kKindNames = {"sync", "consume", "publish"};
  report_.kind = kKindNames.at(std::to_underlying(kind));
  report_.name = MakeValidJobName(name);
}

void JobReporter::ReportProgress(const absl::Status& outcome, std::optional<uint64_t> lag) {
  const bool has_changed = outcome.ok() != report_.error.empty() ||
                           (lag.value_or(0) > 0) != (report_.lag.value_or(0) > 0);
  if (has_changed || absl::Now() >= next_report_time_) SendReport(outcome, lag, /*running=*/true);
}

absl::Status JobReporter::ReportEnd(absl::Status outcome, std::optional<uint64_t> lag) {
  SendReport(outcome, lag, /*running=*/false);
  return outcome;
}

void JobReporter::SendReport(const absl::Status& outcome, std::optional<uint64_t> lag,
                             bool running) {
  report_.running = running;
  report_.error = FormatJobError(outcome).substr(0, kMaxReportedErrorBytes);
  report_.lag = lag;
  client_.ReportJob(table_, report_).IgnoreError();
  next_report_time_ = absl::Now() + kMinReportInterval;
}

}  // namespace zipper::sources
