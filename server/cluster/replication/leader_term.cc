#include "server/cluster/replication/leader_term.h"

#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "model/assert.h"
#include "model/async_task.h"
#include "model/error.h"
#include "server/monitoring/log.h"

namespace zipper::cluster {
namespace {

// The target size of a Kafka transaction. Other tables' commits can interleave between two.
constexpr size_t kTransactionBytes = size_t{3} << 20;

}  // namespace

// Holds the exclusive right to write one table to the log.
class LeaderTerm::TableWriteLock {
 public:
  TableWriteLock(LeaderTerm& term, std::string table) : term_(term), table_(std::move(table)) {
    const MutexLock lock(term_.mutex_);
    while (!term_.locked_tables_.insert(table_).second) term_.table_unlocked_.wait(term_.mutex_);
  }
  ~TableWriteLock() {
    const MutexLock lock(term_.mutex_);
    term_.locked_tables_.erase(table_);
    term_.table_unlocked_.notify_all();
  }
  TableWriteLock(const TableWriteLock&) = delete;
  TableWriteLock& operator=(const TableWriteLock&) = delete;

  std::optional<LastCommit> GetLastCommit() const {
    const MutexLock lock(term_.mutex_);
    const auto it = term_.last_commits_.find(table_);
    return it == term_.last_commits_.end() ? std::nullopt : std::optional(it->second);
  }

  absl::Status CheckNextCommit(const Header& header) const {
    const MutexLock lock(term_.mutex_);
    if (IsValidNextCommit(term_.last_commits_, header)) return absl::OkStatus();
    return MakeError(
        Reason::kConcurrentChange, "table ", table_,
        " was changed concurrently through another node; nothing was written, so try again");
  }

 private:
  LeaderTerm& term_;
  std::string table_;
};

// Writes one commit to the log. Ends the term if it is destroyed before MarkApplied, because the
// commit may then be in the log but not in the store, or remain pending on every replica.
class LeaderTerm::CommitWriter {
 public:
  CommitWriter(LeaderTerm& term, const Header& header)
      : term_(term), header_(header), chunk_writer_(stream_id_, header, [this](Record& record) {
          return EnqueueRecord(record);
        }) {
    term_.follower_.local_commits().Begin(stream_id_);
  }
  ~CommitWriter() {
    if (!is_applied_) term_.End();
    term_.follower_.local_commits().Complete(stream_id_, is_applied_);
  }
  CommitWriter(const CommitWriter&) = delete;
  CommitWriter& operator=(const CommitWriter&) = delete;

  uint64_t byte_count() const { return byte_count_; }
  absl::Status Add(const storage::Mutation& mutation) { return chunk_writer_.Add(mutation); }
  absl::Status Finish(const TableWriteLock& table_lock) {
    const std::optional<LastCommit> previous_last_commit = table_lock.GetLastCommit();
    return chunk_writer_.Finish(previous_last_commit ? &*previous_last_commit : nullptr);
  }
  void MarkApplied() {
    const MutexLock lock(term_.mutex_);
    ZIPPER_ASSERT(IsValidNextCommit(term_.last_commits_, header_));
    UpdateLastCommit(term_.last_commits_, header_);
    is_applied_ = true;
  }

 private:
  absl::Status EnqueueRecord(Record& record) {
    byte_count_ += queued_records_.emplace_back(term_.SerializeRecord(record)).size();
    if (!record.has_commit_end() && byte_count_ - sent_byte_count_ < kTransactionBytes)
      return absl::OkStatus();
    ZIPPER_RETURN_IF_ERROR(send_task_.Wait());
    sent_byte_count_ = byte_count_;
    if (record.has_commit_end()) return SendRecords(queued_records_, /*is_last=*/true);
    send_task_.Start([this, records = std::exchange(queued_records_, {})] {
      return SendRecords(records, /*is_last=*/false);
    });
    return absl::OkStatus();
  }

  absl::Status SendRecords(const std::vector<std::string>& records, bool is_last) const {
    if (term_.has_ended_) return term_.MakeNotLeaderError();
    const absl::Status status = term_.WriteTransaction(records).status();
    if (status.ok()) return absl::OkStatus();
    return MakeError(
        Reason::kUnavailable, "table ", header_.table(),
        is_last ? ": the write may or may not take effect; a retry with a load id is safe ("
                : ": nothing was written, so try again (",
        status.message(), ")");
  }

  LeaderTerm& term_;
  const Header header_;
  const uint64_t stream_id_ = GenerateRandomId();
  ChunkWriter chunk_writer_;
  std::vector<std::string> queued_records_;
  uint64_t byte_count_ = 0;
  uint64_t sent_byte_count_ = 0;
  bool is_applied_ = false;
  AsyncTask send_task_;  // Sends one transaction while the next is filled.
};

absl::Status LeaderTerm::Begin() {
  ZIPPER_ASSERT(!has_begun_);
  log_id_ = follower_.GetProgress().state.log_id();
  ZIPPER_ASSIGN_OR_RETURN(auto producer, TransactionalProducer::Open(
                                             context_.options, follower_.partition(), has_ended_));
  {
    const MutexLock lock(producer_mutex_);
    producer_ = std::move(producer);
  }
  ZIPPER_ASSIGN_OR_RETURN(const int64_t offset, WriteLeaderMarker(leader_marker_));
  ZIPPER_RETURN_IF_ERROR(WaitForFollower(offset));
  const FollowerProgress progress = follower_.GetProgress();
  if (!progress.is_serving || progress.state.term_id() != id_) return MakeNotLeaderError();
  log_id_ = progress.state.log_id();
  const MutexLock lock(mutex_);
  last_commits_ = progress.state.last_commits();
  has_begun_ = true;
  return absl::OkStatus();
}

absl::Status LeaderTerm::WaitForFollower(int64_t offset) const {
  const auto is_past_offset = [&](const FollowerProgress& progress) {
    return progress.state.next_offset() > offset;
  };
  while (!follower_.WaitUntil(is_past_offset, absl::Milliseconds(100))) {
    if (has_ended_) return MakeNotLeaderError();
    ZIPPER_RETURN_IF_ERROR(follower_.GetError());
  }
  return absl::OkStatus();
}

void LeaderTerm::Resign() {
  End();
  // If this fails, writes are forwarded to the old address until the next term begins.
  WriteLeaderMarker(LeaderMarker()).IgnoreError();
}

bool LeaderTerm::IsActive() const {
  return has_begun_ && !has_ended_ && follower_.TestProgress([&](const FollowerProgress& progress) {
    return progress.is_serving && progress.state.term_id() == id_;
  });
}

absl::Status LeaderTerm::MakeNotLeaderError() const {
  return MakeError(Reason::kNotOwner, "this node no longer owns partition ", follower_.partition(),
                   "; nothing was written, so try again");
}

std::string LeaderTerm::SerializeRecord(Record& record) const {
  record.set_format(kRecordFormat);
  record.set_log_id(log_id_);
  record.set_partition_count(context_.topic.partition_count());
  record.set_term_id(id_);
  record.set_segment_period((absl::Now() - absl::UnixEpoch()) /
                            context_.options.segment_duration());
  return record.SerializeAsString();
}

absl::StatusOr<int64_t> LeaderTerm::WriteTransaction(const std::vector<std::string>& records) {
  const MutexLock lock(producer_mutex_);
  if (!producer_) return MakeNotLeaderError();
  const Clock::time_point started_at = Clock::now();
  absl::StatusOr<int64_t> offset = producer_->WriteTransaction(records);
  if (offset.ok()) {
    confirmed_at_ = started_at;
  } else {
    End();
    producer_.reset();
    server::Log(
        server::LogLevel::kWarning, "log_write_failed",
        {{"partition", follower_.partition()}, {"message", ToStd(offset.status().message())}});
  }
  return offset;
}

absl::StatusOr<int64_t> LeaderTerm::WriteLeaderMarker(const LeaderMarker& marker) {
  Record record;
  *record.mutable_marker() = marker;
  return WriteTransaction({SerializeRecord(record)});
}

bool LeaderTerm::ConfirmLeadership(Clock::time_point since) {
  return confirmed_at_.load() > since || (IsActive() && WriteLeaderMarker(leader_marker_).ok());
}

absl::Status LeaderTerm::Append(storage::Commit& commit, absl::FunctionRef<absl::Status()> apply) {
  if (commit.header().kind != storage::CommitHeader::Kind::kDrop) return WriteCommit(commit, apply);
  return follower_.repairer().RunWithoutRepairs([&] { return WriteCommit(commit, apply); });
}

absl::Status LeaderTerm::WriteCommit(storage::Commit& commit,
                                     absl::FunctionRef<absl::Status()> apply) {
  Header header = ToLogHeader(commit.header());
  const TableWriteLock table_lock(*this, header.table());
  if (!IsActive()) return MakeNotLeaderError();
  // The drop of a quarantined table has no table id, which the other nodes need.
  if (const std::optional<LastCommit> last_commit = table_lock.GetLastCommit();
      last_commit && header.table_id() == 0 && IsQuarantined(context_.store, header.table())) {
    header.set_table_id(last_commit->table_id());
    header.set_commit_number(last_commit->commit_number() + 1);
  }
  ZIPPER_RETURN_IF_ERROR(table_lock.CheckNextCommit(header));
  CommitWriter writer(*this, header);
  ZIPPER_RETURN_IF_ERROR(
      commit.ForEach([&](const auto& mutation) { return writer.Add(mutation); }));
  ZIPPER_RETURN_IF_ERROR(writer.Finish(table_lock));
  if (const absl::Status status = apply(); !status.ok()) {
    return MakeError(Reason::kUnavailable, "table ", header.table(),
                     ": the write is committed in the log and will take effect, but this node "
                     "could not apply it (",
                     status.message(), ")");
  }
  writer.MarkApplied();
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> LeaderTerm::WriteTableImage(const std::string& table,
                                                     bool is_already_in_log) {
  const TableWriteLock table_lock(*this, table);
  if (!IsActive()) return MakeNotLeaderError();
  if (is_already_in_log && !table_lock.GetLastCommit())
    return 0;  // The table was dropped, or its creation failed.
  std::optional<CommitWriter> writer;
  ZIPPER_RETURN_IF_ERROR(context_.store.ExportImage(
      table,
      [&](const storage::CommitHeader& local_header) {
        Header header = ToLogHeader(local_header);
        header.set_copy(is_already_in_log);
        ZIPPER_RETURN_IF_ERROR(table_lock.CheckNextCommit(header));
        writer.emplace(*this, header);
        return absl::OkStatus();
      },
      [&](const storage::Mutation& mutation) { return writer->Add(mutation); }));
  ZIPPER_RETURN_IF_ERROR(writer->Finish(table_lock));
  writer->MarkApplied();
  return writer->byte_count();
}

absl::Status LeaderTerm::PublishTable(const std::string& table) {
  return WriteTableImage(table, /*is_already_in_log=*/false).status();
}

absl::Status LeaderTerm::WritePartitionImage() {
  Record record;
  PartitionImageEnd& image_end = *record.mutable_image_end();
  image_end.set_purge_cutoff_micros(
      absl::ToUnixMicros(absl::Now() - context_.options.segment_duration()));
  ZIPPER_ASSIGN_OR_RETURN(const int64_t begin_offset, WriteLeaderMarker(leader_marker_));
  image_end.set_begin_offset(begin_offset);
  ZIPPER_RETURN_IF_ERROR(WaitForFollower(begin_offset));
  const PartitionState state = follower_.GetProgress().state;
  if (state.last_purge_micros() > image_end.purge_cutoff_micros()) {
    image_end.set_pending_purge_micros(state.last_purge_micros());
  }
  // A clone's image may have begun before the marker, and not have ended yet. Any table that is
  // created later lies entirely after the marker.
  std::set<std::string> tables;
  {
    const MutexLock lock(mutex_);
    tables = locked_tables_;
    for (const auto& [table, last_commit] : last_commits_) tables.insert(table);
  }
  for (const std::string& table : tables) {
    ZIPPER_ASSIGN_OR_RETURN(const uint64_t bytes,
                            WriteTableImage(table, /*is_already_in_log=*/true));
    image_end.set_bytes(image_end.bytes() + bytes);
  }
  ZIPPER_ASSIGN_OR_RETURN(const int64_t last_offset, WriteTransaction({SerializeRecord(record)}));
  return WaitForFollower(last_offset);
}

}  // namespace zipper::cluster
