// The latest report of each client-side job that has reached this node.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "model/job_report.h"
#include "model/mutex.h"
#include "storage/store.h"

namespace prometheus {
class Registry;
}  // namespace prometheus

namespace zipper::server {

// Each kind has its own limits, because a reader may report a publisher but no other job.
inline constexpr size_t kMaxJobsPerKind = 2048;
inline constexpr size_t kMaxJobsPerTableAndKind = 64;
inline constexpr size_t kMaxJobErrorBytes = 1024;

// Reports survive a restart, except for their error messages, which may quote rows and so are never
// written to disk. A report expires 35 days after it arrived, or 2 days if its job has never
// succeeded, and is hidden once its table is dropped or renamed. Thread-safe.
class JobRegistry {
 public:
  // Reads the reports that are saved at `path`, and skips any that is corrupt.
  explicit JobRegistry(std::string path);

  static absl::Status ValidateReport(const JobReport& report);

  // Replaces the report of the same job. At a limit, evicts the job that matters least to alerts.
  // REQUIRES: `table` and `report` are valid, and `report.at` is the current time.
  void Record(const storage::StoreReader& store, const std::string& table, JobReport report);

  // Returns the reports of `table`, including retired jobs, sorted by kind and name. Replaces the
  // message of an error that precedes an erase.
  std::vector<JobReport> List(const storage::StoreReader& store, const std::string& table,
                              absl::Time now);

  void AddMetrics(const storage::StoreReader& store, absl::Time now,
                  prometheus::Registry& registry);

 private:
  struct JobId {
    std::string table;
    std::string kind;
    std::string name;
    friend auto operator<=>(const JobId&, const JobId&) = default;
  };
  struct Job {
    JobReport report;
    uint64_t table_id = 0;  // 0 if the table did not exist.
  };

  void RemoveExpiredJobs(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EvictForNewJob(const JobId& id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns the jobs of `table`, or of all tables if it is empty, that are not hidden.
  std::map<JobId, Job> CopyVisibleJobs(const storage::StoreReader& store, const std::string& table,
                                       absl::Time now) ABSL_LOCKS_EXCLUDED(mutex_);
  void SaveJobs() ABSL_LOCKS_EXCLUDED(file_mutex_, mutex_);

  const std::string path_;
  Mutex file_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  Mutex mutex_;
  std::map<JobId, Job> jobs_ ABSL_GUARDED_BY(mutex_);
  bool has_unsaved_changes_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Time last_save_time_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace zipper::server
