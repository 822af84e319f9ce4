#include "server/monitoring/job_registry.h"

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "model/atomic_file.h"
#include "model/error.h"
#include "model/limits.h"
#include "model/utf8.h"
#include "server/monitoring/log.h"
#include "server/monitoring/sampler.h"

namespace zipper::server {
namespace {

// Longer than the interval of a monthly job.
constexpr absl::Duration kJobLifetime = absl::Hours(35 * 24);
// A job that has never succeeded is often a mistyped command.
constexpr absl::Duration kUnprovenJobLifetime = absl::Hours(2 * 24);
// How often the reports of a running job are saved while its state does not change.
constexpr absl::Duration kJobSaveInterval = absl::Minutes(1);

// Returns true if the table that had `table_id` is no longer called `table`.
bool IsTableGone(const storage::StoreReader& store, const std::string& table, uint64_t table_id) {
  if (table_id == 0) return false;
  const absl::StatusOr<storage::TableView> view = store.GetView(table);
  return view.ok() ? view->table_id() != table_id : HasReason(view.status(), Reason::kUnknownTable);
}

// Returns the time of the last erase or lift in `table`, or the infinite future if it is unknown.
absl::Time GetLastErasureTime(const storage::StoreReader& store, const std::string& table) {
  constexpr size_t kPageSize = 1000;
  const absl::StatusOr<storage::TableView> view = store.GetView(table);
  absl::Time time = absl::InfinitePast();
  if (!view.ok()) return time;
  for (uint64_t offset = 0;; offset += kPageSize) {
    const absl::StatusOr<std::vector<Erasure>> erasures = view->ListErasures(offset, kPageSize);
    if (!erasures.ok()) return absl::InfiniteFuture();
    if (!erasures->empty()) time = erasures->back().at;
    if (erasures->size() < kPageSize) return time;
  }
}

}  // namespace

// Each line has: table, table id, kind, quoted name, time, time of the last success or 0, and
// whether the job has failed, is running and is retired.
JobRegistry::JobRegistry(std::string path) : path_(std::move(path)) {
  std::ifstream file(path_);
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string table;
    Job job;
    JobReport& report = job.report;
    int64_t micros = 0;
    int64_t success_micros = 0;
    bool failed = false;
    fields >> table >> job.table_id >> report.kind >> std::quoted(report.name) >> micros >>
        success_micros >> failed >> report.running >> report.retired;
    if (fields.fail() || !ValidateTableName(table).ok() || !ValidateReport(report).ok()) continue;
    report.at = absl::FromUnixMicros(micros);
    if (success_micros != 0) report.last_success_at = absl::FromUnixMicros(success_micros);
    if (failed) report.error = "see the job's output; the server has restarted since";
    jobs_[{table, report.kind, report.name}] = job;
  }
}

void JobRegistry::SaveJobs() {
  const MutexLock file_lock(file_mutex_);
  std::ostringstream text;
  {
    const MutexLock lock(mutex_);
    // Concurrent reports share one write.
    if (!std::exchange(has_unsaved_changes_, false)) return;
    for (const auto& [id, job] : jobs_) {
      const JobReport& report = job.report;
      text << id.table << ' ' << job.table_id << ' ' << id.kind << ' ' << std::quoted(id.name)
           << ' ' << absl::ToUnixMicros(report.at) << ' '
           << absl::ToUnixMicros(report.last_success_at.value_or(absl::UnixEpoch())) << ' '
           << !report.error.empty() << ' ' << report.running << ' ' << report.retired << '\n';
    }
  }
  // A full disk must not keep a failure from the metrics.
  const absl::Status status = WriteFileAtomically(PosixFileOperations(), path_, text.view());
  if (!status.ok()) Log(LogLevel::kError, "jobs_not_saved", {{"reason", ReasonOf(status)}});
}

absl::Status JobRegistry::ValidateReport(const JobReport& report) {
  if (report.kind != "sync" && report.kind != "consume" && report.kind != "publish") {
    return MakeError(Reason::kBadRequest, "a job's kind must be sync, consume or publish, not \"",
                     ToPrintable(report.kind), "\"");
  }
  if (report.name.size() > kMaxLabelBytes || !IsUtf8(report.name) ||
      std::ranges::any_of(report.name, absl::ascii_iscntrl)) {
    return MakeError(Reason::kBadRequest, "a job's name must have at most ", kMaxLabelBytes,
                     " bytes of UTF-8, without control characters");
  }
  return absl::OkStatus();
}

void JobRegistry::Record(const storage::StoreReader& store, const std::string& table,
                         JobReport report) {
  Job job;
  if (const absl::StatusOr<storage::TableView> view = store.GetView(table); view.ok()) {
    job.table_id = view->table_id();
  }
  if (report.retired) {
    report = {.kind = report.kind, .name = report.name, .at = report.at, .retired = true};
  }
  report.last_success_at.reset();
  job.report = report;
  job.report.error = std::string(GetUtf8Prefix(report.error, kMaxJobErrorBytes));
  job.report.error.shrink_to_fit();
  {
    const MutexLock lock(mutex_);
    const JobId id{table, report.kind, report.name};
    if (!jobs_.contains(id)) {
      RemoveExpiredJobs(report.at);
      EvictForNewJob(id);
    }
    Job& stored = jobs_[id];
    const bool is_heartbeat = report.running && stored.report.running &&
                              report.error.empty() == stored.report.error.empty();
    job.report.last_success_at =
        report.error.empty() && !report.retired ? report.at : stored.report.last_success_at;
    stored = std::move(job);
    if (is_heartbeat && report.at < last_save_time_ + kJobSaveInterval) return;
    last_save_time_ = report.at;
    has_unsaved_changes_ = true;
  }
  SaveJobs();
}

void JobRegistry::RemoveExpiredJobs(absl::Time now) {
  std::erase_if(jobs_, [&](const auto& entry) {
    const JobReport& report = entry.second.report;
    // A retirement must outlast the job's reports on other nodes.
    const bool is_proven = report.last_success_at || report.retired;
    return report.at + (is_proven ? kJobLifetime : kUnprovenJobLifetime) < now;
  });
}

void JobRegistry::EvictForNewJob(const JobId& id) {
  std::vector<decltype(jobs_)::iterator> candidates;
  std::map<std::string_view, size_t> job_counts;  // By table.
  for (auto entry = jobs_.begin(); entry != jobs_.end(); ++entry) {
    if (entry->first.kind != id.kind) continue;
    candidates.push_back(entry);
    ++job_counts[entry->first.table];
  }
  if (job_counts[id.table] >= kMaxJobsPerTableAndKind) {
    std::erase_if(candidates, [&](auto entry) { return entry->first.table != id.table; });
  } else if (candidates.size() < kMaxJobsPerKind) {
    return;
  }
  // The tables with the most jobs go first, so that one caller's jobs do not displace another's.
  jobs_.erase(std::ranges::min(candidates, {}, [&](auto entry) {
    const auto& [report, table_id] = entry->second;
    return std::tuple(kMaxJobsPerKind - job_counts[entry->first.table], !report.retired,
                      table_id != 0, !report.error.empty(), report.at);
  }));
}

std::map<JobRegistry::JobId, JobRegistry::Job> JobRegistry::CopyVisibleJobs(
    const storage::StoreReader& store, const std::string& table, absl::Time now) {
  std::map<JobId, Job> jobs;
  {
    const MutexLock lock(mutex_);
    RemoveExpiredJobs(now);
    for (const auto& [id, job] : jobs_) {
      if (table.empty() || id.table == table) jobs.emplace(id, job);
    }
  }
  // They are not removed, because a cluster node lacks a table while it rebuilds it.
  std::erase_if(jobs, [&](const auto& entry) {
    return IsTableGone(store, entry.first.table, entry.second.table_id);
  });
  return jobs;
}

std::vector<JobReport> JobRegistry::List(const storage::StoreReader& store,
                                         const std::string& table, absl::Time now) {
  std::vector<JobReport> reports;
  std::optional<absl::Time> last_erasure_time;
  for (auto& [id, job] : CopyVisibleJobs(store, table, now)) {
    JobReport& report = reports.emplace_back(std::move(job.report));
    if (report.error.empty()) continue;
    if (!last_erasure_time) last_erasure_time = GetLastErasureTime(store, table);
    if (report.at <= *last_erasure_time) {
      report.error = "see the job's output; keys have been erased since";
    }
  }
  return reports;
}

void JobRegistry::AddMetrics(const storage::StoreReader& store, absl::Time now,
                             prometheus::Registry& registry) {
  const auto to_seconds = [](absl::Time time) {
    return absl::ToDoubleSeconds(time - absl::UnixEpoch());
  };
  for (const auto& [id, job] : CopyVisibleJobs(store, "", now)) {
    const JobReport& report = job.report;
    const Sampler sampler(registry, {{"table", id.table}, {"kind", id.kind}, {"name", id.name}});
    sampler.AddGauge("zipper_job_last_report_timestamp_seconds", to_seconds(report.at),
                     "When the job last reported to this node, or was retired.");
    if (report.retired) continue;
    sampler.AddGauge("zipper_job_failed", !report.error.empty(),
                     "1 if the job's last report is a failure.");
    sampler.AddGauge("zipper_job_running", report.running,
                     "1 if the job's last report says that it keeps running.");
    if (report.last_success_at) {
      sampler.AddGauge("zipper_job_last_success_timestamp_seconds",
                       to_seconds(*report.last_success_at), "When the job last succeeded.");
    }
    if (report.lag) {
      sampler.AddGauge("zipper_job_lag", *report.lag,
                       "Events or commits that the job has yet to process.");
    }
  }
}

}  // namespace zipper::server
