// A workload of concurrent loads, undos and reads on one table, which records the acknowledged
// writes.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "model/query.h"

namespace zipper::test {

// Returns the integer in the environment variable `name`, or `default_value` if it is unset.
int GetEnvInt(const char* name, int default_value);

// Returns a schema with the columns `id` (the key) and `value`.
Schema MakeIdValueSchema();
// Returns `key_count` rows with consecutive keys starting at `first_key`, all with `value`.
RowBlock MakeIdValueRows(int first_key, int key_count, const std::string& value);
// Returns the spec of a delta dated `day` days after 1999-12-31, with `day` as its load ID.
LoadSpec MakeDeltaSpec(int day);

// The operations on one table, either in a local store or on a server.
struct TableClient {
  std::function<absl::StatusOr<Receipt>(const LoadSpec&, RowBlock)> load;
  std::function<absl::StatusOr<Receipt>(const RepairSpec&)> undo;
  std::function<absl::Status(const Sink<VersionBlock>&)> scan;
  std::function<absl::StatusOr<std::vector<LedgerEntry>>()> list_loads;
  std::function<absl::StatusOr<VerifyReport>()> verify;
};

// Each load sets the same keys to a unique value, its load ID. The table is therefore correct if
// every key has one version for each active load, and no other.
class Workload {
 public:
  ~Workload() { Stop(); }

  // Runs two load threads, an undo thread and a read thread until Stop. A failed call fails the
  // test.
  void Start(const TableClient& client);
  // Allows calls to fail from now on. A thread exits when its call fails.
  void AllowFailures() { may_fail_ = true; }
  void Stop();
  // Waits until `load_count` more loads are acknowledged.
  void WaitForLoads(size_t load_count);

  // The IDs of acknowledged loads, by load number, and the load numbers of acknowledged undos.
  struct AcknowledgedWrites {
    std::map<uint64_t, std::string> loads;
    std::set<uint64_t> undos;
  };
  AcknowledgedWrites GetAcknowledgedWrites();
  // Checks that an idle table passes Verify, matches its own ledger, and contains all of
  // `required`.
  void CheckTable(const TableClient& client, const AcknowledgedWrites& required);
  // Resends the loads that were not acknowledged.
  void RetryUnacknowledgedLoads(const TableClient& client);

 private:
  void StartLoopThread(const std::function<absl::Status()>& call);
  absl::Status LoadDay(const TableClient& client, int day);
  absl::Status UndoLoads(const TableClient& client);
  // Returns the distinct values in the table.
  absl::StatusOr<std::set<std::string>> ReadValues(const TableClient& client);

  std::vector<std::thread> threads_;
  std::atomic<bool> stop_ = false;
  std::atomic<bool> may_fail_ = false;
  std::atomic<int> last_day_ = 0;
  std::mutex mutex_;  // Guards the members below.
  AcknowledgedWrites acknowledged_;
  std::set<int> unacknowledged_days_;
  std::map<int64_t, std::string> rows_by_surrogate_key_;  // Of every version read so far.
};

}  // namespace zipper::test
