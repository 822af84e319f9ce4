// The C++ client of a Zipper service.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "model/commit_event.h"
#include "model/job_report.h"
#include "model/load.h"
#include "model/query.h"

namespace zipper {

struct ClientOptions {
  std::string server = "127.0.0.1:50051";
  bool tls = false;       // Implied by any of the three files below.
  std::string ca_file;    // If empty, the system's root certificates are trusted.
  std::string cert_file;  // With `key_file`, for mutual TLS.
  std::string key_file;
  std::string token;
  absl::Duration timeout = absl::InfiniteDuration();  // Per call.
};

// A streamed load. Destroying it before Finish aborts the load and leaves the table unchanged. Not
// thread-safe.
class LoadStream {
 public:
  virtual ~LoadStream() = default;

  // Sends `block`, ideally of about kBlockBytes. Returns the server's error once the server has
  // rejected the load.
  virtual absl::Status Add(RowBlock block) = 0;
  // Commits the load.
  virtual absl::StatusOr<Receipt> Finish() = 0;
};

// Thread-safe. Errors carry the server's code and reason (see ReasonOf). Reads see this client's
// own earlier writes.
class Client {
 public:
  // Connects lazily: an unreachable server is reported by the first call.
  static absl::StatusOr<std::unique_ptr<Client>> Connect(const ClientOptions& options);
  virtual ~Client() = default;

  virtual absl::StatusOr<TableInfo> Create(std::string_view table, const Schema& schema) = 0;
  virtual absl::StatusOr<TableInfo> Alter(std::string_view table, const Alteration& alteration) = 0;
  virtual absl::StatusOr<TableInfo> Rename(std::string_view table, const NewNameSpec& spec) = 0;
  virtual absl::StatusOr<TableInfo> Clone(std::string_view table, const NewNameSpec& spec) = 0;
  virtual absl::Status Drop(std::string_view table) = 0;
  virtual absl::StatusOr<std::vector<TableInfo>> Tables() = 0;
  virtual absl::StatusOr<TableInfo> Describe(std::string_view table) = 0;

  virtual absl::StatusOr<std::unique_ptr<LoadStream>> BeginLoad(std::string_view table,
                                                                const LoadSpec& spec) = 0;
  virtual absl::StatusOr<Receipt> Undo(std::string_view table, const RepairSpec& spec) = 0;
  virtual absl::StatusOr<Receipt> Redo(std::string_view table, const RepairSpec& spec) = 0;
  // Returns the ledger from `first_load` on.
  virtual absl::StatusOr<std::vector<LedgerEntry>> ListLoads(std::string_view table,
                                                             LoadNumber first_load) = 0;
  // Returns the whole ledger.
  absl::StatusOr<std::vector<LedgerEntry>> Loads(std::string_view table) {
    return ListLoads(table, LoadNumber{1});
  }
  // Returns the commits of every kind from `first_commit` on.
  virtual absl::StatusOr<std::vector<CommitEvent>> ListCommits(std::string_view table,
                                                               uint64_t first_commit) = 0;
  virtual absl::StatusOr<PastCommit> ResolveSystemTime(std::string_view table,
                                                       const SystemTime& system_time) = 0;
  // Passes each commit after `since`, or after the latest one, to `sink` as it happens. Ends only
  // with an error, which is CANCELLED once `stop_token` is stopped.
  virtual absl::Status Watch(std::string_view table, const std::optional<TablePosition>& since,
                             const std::stop_token& stop_token, const Sink<WatchUpdate>& sink) = 0;
  virtual absl::Status ReportJob(std::string_view table, const JobReport& report) = 0;
  virtual absl::StatusOr<std::vector<JobReport>> ListJobs(std::string_view table) = 0;

  // Looks up every key on one consistent view of the table, and passes the results to `sink` in
  // request order. `next` fills a block of at most kMaxRequestBytes, or returns false at the end;
  // it may run concurrently with `sink`, on another thread. Large or deferred blocks are faster.
  virtual absl::Status AsOf(std::string_view table, const LookupSpec& spec,
                            const std::function<absl::StatusOr<bool>(KeyBlock&)>& next,
                            const Sink<VersionBlock>& sink) = 0;
  virtual absl::Status LookUpSurrogateKeys(std::string_view table, const Projection& projection,
                                           const SystemTime& system_time,
                                           const std::vector<SurrogateKey>& surrogate_keys,
                                           const Sink<VersionBlock>& sink) = 0;
  // Like LookUpSurrogateKeys, at the latest commit.
  absl::Status BySurrogateKey(std::string_view table, const Projection& projection,
                              const std::vector<SurrogateKey>& surrogate_keys,
                              const Sink<VersionBlock>& sink) {
    return LookUpSurrogateKeys(table, projection, {}, surrogate_keys, sink);
  }
  virtual absl::Status Scan(std::string_view table, const ScanSpec& spec,
                            const Sink<VersionBlock>& sink) = 0;
  // Passes the table as it is read to `on_start`, and then the chains that have changed after
  // `since` to `sink`: all of them if its commit is 0. A key that has no chain now is one row with
  // only its key columns, and Miss::kUnknownKey. May fail with RESYNC_REQUIRED before it calls
  // `on_start`.
  virtual absl::Status ScanSince(std::string_view table, const TablePosition& since,
                                 const Sink<TableInfo>& on_start,
                                 const Sink<VersionBlock>& sink) = 0;
  virtual absl::Status Count(std::string_view table, const CountSpec& spec,
                             const Sink<CountBlock>& sink) = 0;
  virtual absl::Status Changes(std::string_view table, const ChangesSpec& spec,
                               const Sink<ChangeBlock>& sink) = 0;
  virtual absl::StatusOr<VerifyReport> Verify(std::string_view table) = 0;

  virtual absl::StatusOr<RetentionResult> Prune(std::string_view table, const PruneSpec& spec) = 0;
  virtual absl::StatusOr<RetentionResult> Unarchive(std::string_view table) = 0;
  // Erases keys, or lifts their erasures, in one commit.
  virtual absl::StatusOr<RetentionResult> EraseKeys(std::string_view table,
                                                    const EraseSpec& spec) = 0;
  absl::StatusOr<RetentionResult> Erase(std::string_view table,
                                        const std::vector<std::string>& key) {
    return EraseKeys(table, {.keys = {key}});
  }
  // Returns the ledger's records of erases and lifts, oldest first.
  virtual absl::StatusOr<std::vector<Erasure>> ListErasures(std::string_view table) = 0;
  virtual absl::StatusOr<TableInfo> Compact(std::string_view table) = 0;
  virtual absl::StatusOr<BackupResult> Backup() = 0;
};

}  // namespace zipper
