// Reports the outcomes of a sync, a consumer or a publisher to the server, for its alerts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/client.h"

namespace zipper::sources {

enum class JobKind { kSync, kConsume, kPublish };

// Reports one job of one table. A dry run must not report. A report that cannot be delivered does
// not fail the job. The message of an error that may quote a row is replaced by its reason, so that
// the server never holds an erased key. Not thread-safe.
class JobReporter {
 public:
  // `name` distinguishes the table's jobs of `kind`, such as a topic or a target's location. It
  // must be the same in every run, and hold no credential and no row data. `client` must outlive
  // this.
  JobReporter(Client& client, std::string table, JobKind kind, const std::string& name);

  // For a job that keeps running: call it after each batch and each failed attempt, and at least
  // once a minute while idle. Cheap: it sends at most one report in 10 seconds, unless the job has
  // begun or ceased to fail or to lag. `lag` counts the events or commits yet to process.
  void ReportProgress(const absl::Status& outcome, std::optional<uint64_t> lag = std::nullopt);

  // Call it once, when the job ends for any reason; a requested stop is OK. Returns `outcome`.
  absl::Status ReportEnd(absl::Status outcome, std::optional<uint64_t> lag = std::nullopt);

 private:
  void SendReport(const absl::Status& outcome, std::optional<uint64_t> lag, bool running);

  Client& client_;
  const std::string table_;
  JobReport report_;  // The last one sent.
  absl::Time next_report_time_ = absl::InfinitePast();
};

}  // namespace zipper::sources
