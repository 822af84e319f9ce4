#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "model/commit_event.h"
#include "storage/engine/table_snapshot.h"

namespace zipper::storage {

struct CommitRecord {
  CommitEvent event;
  uint64_t first_surrogate_key = 0;  // As in StoredCommit, or 0 if it was not recorded.
};

// Reads a table's commits from its StoredLoad and StoredCommit records. Release 0.1.0 wrote no
// StoredCommit, so its other commits are derived from the ledger's repairs, the erasure markers and
// the archives, as far as they tell. Not thread-safe.
class CommitReader {
 public:
  // `snapshot` must outlive the reader.
  explicit CommitReader(const TableSnapshot& snapshot) : snapshot_(snapshot) {}

  // Visits up to `limit` commits in order, starting at `first_commit`.
  absl::Status ForEach(uint64_t first_commit, uint64_t limit,
                       absl::FunctionRef<void(CommitRecord&)> visit);
  // Returns the number of the commit that `system_time` names.
  // REQUIRES: `system_time` is not empty.
  absl::StatusOr<uint64_t> Resolve(const SystemTime& system_time);

 private:
  // Returns the number of the first load whose commit is at least `commit_number`. It is one more
  // than the load count if there is none.
  absl::StatusOr<uint64_t> FindFirstLoad(uint64_t commit_number) const;
  // REQUIRES: `commit_number` is not a load's.
  absl::StatusOr<CommitRecord> ReadRecord(uint64_t commit_number);
  absl::StatusOr<std::map<uint64_t, CommitEvent>> DeriveEvents() const;
  // Returns the time of `commit_number`, or of the last commit before it that has one.
  absl::StatusOr<absl::Time> ReadTime(uint64_t commit_number);
  absl::StatusOr<uint64_t> FindCommitKnownAt(const std::string& known_at);

  const TableSnapshot& snapshot_;
  std::optional<std::map<uint64_t, CommitEvent>> derived_events_;  // By commit; read lazily.
};

}  // namespace zipper::storage
