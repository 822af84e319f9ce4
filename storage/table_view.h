// Read access to one table as of one commit.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/commit_event.h"
#include "model/query.h"

namespace zipper::storage {

struct TableSnapshot;

// A stream of point-in-time lookups. Not thread-safe. After an error, it may only be destroyed.
class LookupStream {
 public:
  virtual ~LookupStream() = default;

  // Sends the results for `keys` and all earlier keys to the sink, unless the spec allows deferring
  // them and the memory budget has space for that.
  virtual absl::Status Add(const KeyBlock& keys) = 0;
  // Sends the results for all deferred keys to the sink.
  virtual absl::Status Flush() = 0;
};

// One table as of one commit: it sees only complete loads, and never waits for one. Cheap to copy,
// and thread-safe. It pins files on disk, so do not keep an idle one. An erase, a prune, a drop and
// the reopening of a failed table wait for it, and then make its reads fail with UNAVAILABLE.
// A read fails with CANCELLED soon after its thread is cancelled; see model/cancellation.h.
class TableView {
 public:
  explicit TableView(std::shared_ptr<const TableSnapshot> snapshot)
      : snapshot_(std::move(snapshot)) {}

  const Schema& schema() const;
  const Calendar& calendar() const;
  uint64_t table_id() const;
  uint64_t commit_number() const;
  TableInfo GetInfo() const;
  TablePosition position() const;
  // Returns the error that any further read would end with, if the view is revoked or the call is
  // cancelled.
  absl::Status CheckNotAborted() const;

  // Returns a view whose lookups, scans, counts and changes in a time range answer from the loads
  // that were active right after the commit that `system_time` names; this view if it is empty. A
  // surrogate key that cannot be traced back to that commit reads as 0. The reads themselves ignore
  // the `system_time` of their specs. Call no other read on the result.
  absl::StatusOr<TableView> AtSystemTime(const SystemTime& system_time) const;
  // Set in a result of AtSystemTime.
  std::optional<PastCommit> past_commit() const;

  // Sends one result for each of `keys` to `sink`, in order, in one or more blocks. A malformed key
  // or time is an error.
  absl::Status LookUpAsOf(const LookupSpec& spec, const KeyBlock& keys,
                          const Sink<VersionBlock>& sink) const;
  // Like LookUpAsOf, for several blocks of keys. The view and `sink` must outlive the stream.
  absl::StatusOr<std::unique_ptr<LookupStream>> BeginLookups(LookupSpec spec,
                                                             const Sink<VersionBlock>& sink) const;
  // Sends one result for each of `surrogate_keys`, in order: its version, or the reason why it has
  // none.
  absl::Status LookUpSurrogateKeys(const Projection& projection,
                                   const std::vector<SurrogateKey>& surrogate_keys,
                                   const Sink<VersionBlock>& sink) const;

  // These three send no block if the result is empty.
  absl::Status Scan(const ScanSpec& spec, const Sink<VersionBlock>& sink) const;
  absl::Status Count(const CountSpec& spec, const Sink<CountBlock>& sink) const;
  absl::Status ScanChanges(const ChangesSpec& spec, const Sink<ChangeBlock>& sink) const;

  // Divides the keys of `selection` into at most `max_ranges` ranges of about equal stored size,
  // and of about `min_range_bytes` or more. Returns the first key of each range but the first, as
  // values for Selection::key_from and key_to.
  absl::StatusOr<std::vector<std::vector<std::string>>> SplitKeys(const Selection& selection,
                                                                  uint32_t max_ranges,
                                                                  uint64_t min_range_bytes) const;

  // Returns the error that StoreWriter::BeginLoad would return for `spec`.
  absl::Status ValidateLoad(LoadSpec spec) const;
  // Fails with CONCURRENT_CHANGE if, after `position`, the table was replaced or restored, or has
  // had a commit of one of `kinds`.
  absl::Status CheckUnchangedSince(const TablePosition& position,
                                   const std::vector<CommitKind>& kinds) const;

  // Fails with RESYNC_REQUIRED unless `position` is certain to be a commit of this table.
  absl::Status CheckPosition(const TablePosition& position) const;
  // Has the contract of Client::ScanSince. After a prune or an unarchive, it may also send a chain
  // that later commits have touched, but left as it was.
  absl::Status ScanSince(const TablePosition& since, const Sink<TableInfo>& on_start,
                         const Sink<VersionBlock>& sink) const;

  // Returns up to `limit` commits of every kind, starting at `first_commit`.
  absl::StatusOr<std::vector<CommitEvent>> ListCommits(uint64_t first_commit, size_t limit) const;
  // Returns up to `limit` ledger entries, starting at load `first_load`.
  absl::StatusOr<std::vector<LedgerEntry>> ListLoads(LoadNumber first_load, size_t limit) const;
  // Returns up to `limit` records of erases and lifts, oldest first, after skipping `offset`.
  absl::StatusOr<std::vector<Erasure>> ListErasures(uint64_t offset, size_t limit) const;

  // Reads the entire table. Corruption is listed in the report, not returned as an error.
  absl::StatusOr<VerifyReport> Verify() const;

 private:
  std::shared_ptr<const TableSnapshot> snapshot_;
};

}  // namespace zipper::storage
