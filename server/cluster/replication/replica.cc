#include "server/cluster/replication/replica.h"

#include <algorithm>
#include <set>

#include "model/assert.h"
#include "model/error.h"

namespace zipper::cluster {

using Kind = storage::CommitHeader::Kind;

absl::StatusOr<std::optional<LastCommit>> GetLocalLastCommit(const storage::StoreReader& store,
                                                             std::string_view table) {
  const absl::StatusOr<storage::TableView> view = store.GetView(table);
  if (HasReason(view.status(), Reason::kUnknownTable)) return std::nullopt;
  if (!view.ok()) return view.status();
  LastCommit last_commit;
  last_commit.set_table_id(view->table_id());
  last_commit.set_commit_number(view->commit_number());
  return last_commit;
}

bool IsQuarantined(const storage::StoreReader& store, std::string_view table) {
  return HasReason(store.GetView(table).status(), Reason::kDamaged);
}

std::vector<std::string> ListQuarantinedTables(const storage::StoreReader& store,
                                               const LastCommitMap& last_commits) {
  std::vector<std::string> tables;
  for (const auto& [table, last_commit] : last_commits) {
    if (IsQuarantined(store, table)) tables.push_back(table);
  }
  std::ranges::sort(tables);
  return tables;
}

bool IsStoreBehind(const storage::StoreReader& store, const LastCommitMap& last_commits) {
  for (const auto& [table, last_commit] : last_commits) {
    const auto last_commit_or_error = GetLocalLastCommit(store, table);
    if (!last_commit_or_error.ok()) continue;
    const std::optional<LastCommit>& local_last_commit = *last_commit_or_error;
    if (!local_last_commit || (local_last_commit->table_id() == last_commit.table_id() &&
                               local_last_commit->commit_number() < last_commit.commit_number())) {
      return true;
    }
  }
  return false;
}

PartitionState MakeInitialState(uint64_t log_id) {
  PartitionState state;
  state.set_log_id(log_id);
  return state;
}

void LocalCommitTracker::Begin(uint64_t stream_id) {
  const MutexLock lock(mutex_);
  is_applied_by_stream_id_[stream_id] = false;
}

void LocalCommitTracker::Complete(uint64_t stream_id, bool applied) {
  const MutexLock lock(mutex_);
  if (applied) {
    is_applied_by_stream_id_[stream_id] = true;
  } else {
    is_applied_by_stream_id_.erase(stream_id);
  }
  commit_completed_.notify_all();
}

bool LocalCommitTracker::Contains(uint64_t stream_id) const {
  const MutexLock lock(mutex_);
  return is_applied_by_stream_id_.contains(stream_id);
}

bool LocalCommitTracker::WaitForCompletion(uint64_t stream_id) {
  const MutexLock lock(mutex_);
  ZIPPER_ASSERT(!has_waiter_);
  has_waiter_ = true;
  while (is_applied_by_stream_id_.contains(stream_id) && !is_applied_by_stream_id_[stream_id]) {
    commit_completed_.wait(mutex_);
  }
  has_waiter_ = false;
  return is_applied_by_stream_id_.erase(stream_id) == 1;
}

bool LocalCommitTracker::HasWaiter() const {
  const MutexLock lock(mutex_);
  return has_waiter_;
}

int64_t Replica::Restart(int64_t log_start_offset) {
  pending_commits_.clear();
  if (state_.resume_offset() < log_start_offset) {
    state_ = MakeInitialState(state_.log_id());
    state_.set_rebuilding_from(log_start_offset);
    SkipTo(log_start_offset);
  }
  ZIPPER_ASSERT(state_.resume_offset() <= state_.next_offset());
  return state_.resume_offset();
}

void Replica::SkipTo(int64_t offset) {
  // While records before `next_offset` are replayed, `pending_commits_` is incomplete.
  if (offset < state_.next_offset()) return;
  state_.set_next_offset(offset);
  for (const auto& [stream_id, pending] : pending_commits_)
    offset = std::min(offset, pending.first_offset);
  state_.set_resume_offset(offset);
}

absl::Status Replica::Consume(const Record& record, int64_t offset,
                              absl::FunctionRef<std::vector<std::string>()> list_local_tables) {
  if (state_.log_id() == 0) state_.set_log_id(GetLogId(record));
  if (offset < state_.next_offset()) {
    // This record is replayed only to recover the chunks of a pending commit.
    if (record.has_commit_end()) pending_commits_.erase(record.commit_end().stream_id());
    return record.has_chunk() ? ConsumeChunk(record.chunk(), offset) : absl::OkStatus();
  }
  if (record.has_marker()) {
    if (record.term_id() != state_.term_id())
      pending_commits_.clear();  // Their writer has been fenced.
    state_.set_term_id(record.term_id());
    *state_.mutable_marker() = record.marker();
  } else if (record.has_chunk()) {
    ZIPPER_RETURN_IF_ERROR(ConsumeChunk(record.chunk(), offset));
  } else if (record.has_commit_end()) {
    ZIPPER_RETURN_IF_ERROR(ConsumeCommitEnd(record.commit_end()));
  }
  state_.set_log_bytes(state_.log_bytes() + record.ByteSizeLong());
  if (record.segment_period() > state_.last_period())
    state_.set_period_count(state_.period_count() + 1);
  state_.set_last_period(record.segment_period());
  if (record.has_image_end())
    ZIPPER_RETURN_IF_ERROR(ConsumeImageEnd(record.image_end(), list_local_tables()));
  SkipTo(offset + 1);
  return absl::OkStatus();
}

bool Replica::ShouldApply(const Header& header) const {
  if (store_ == nullptr || (!only_table_.empty() && header.table() != only_table_)) return false;
  if (IsQuarantined(*store_, header.table())) return GetCommitKind(header) != Kind::kChange;
  const bool is_in_log = state_.last_commits().contains(header.table());
  if (GetCommitKind(header) == Kind::kImage ? is_in_log : !is_in_log) return false;
  // The local table may be an older one with the same name and id, if the table was dropped and
  // then restored from a backup.
  if (GetCommitKind(header) == Kind::kImage && state_.has_rebuilding_from()) return true;
  const auto last_commit_or_error = GetLocalLastCommit(*store_, header.table());
  if (!last_commit_or_error.ok())
    return true;  // Applying reopens a table that a failed write closed.
  const std::optional<LastCommit>& local_last_commit = *last_commit_or_error;
  // After a crash the store can be ahead of the saved state, even past a drop.
  if (!local_last_commit || local_last_commit->table_id() != header.table_id())
    return GetCommitKind(header) == Kind::kImage;
  return GetCommitKind(header) == Kind::kDrop ||
         local_last_commit->commit_number() < header.commit_number();
}

absl::Status Replica::ConsumeChunk(const Chunk& chunk, int64_t offset) {
  if (chunk.index() == 0) {
    PendingCommit pending{.first_offset = offset,
                          .is_local = local_commits_.Contains(chunk.stream_id())};
    if (!pending.is_local && ShouldApply(chunk.header())) {
      ZIPPER_ASSIGN_OR_RETURN(pending.staged_commit,
                              store_->NewCommit(ToCommitHeader(chunk.header())));
    }
    pending_commits_[chunk.stream_id()] = std::move(pending);
  }
  const auto it = pending_commits_.find(chunk.stream_id());
  if (it == pending_commits_.end() || !it->second.staged_commit) return absl::OkStatus();
  PendingCommit& pending = it->second;
  return pending.reader.Add(
      chunk, [&](const auto& mutation) { return pending.staged_commit->Add(mutation); });
}

absl::Status Replica::ConsumeCommitEnd(const CommitEnd& commit_end) {
  const Header& header = commit_end.header();
  if (header.purge() || GetCommitKind(header) == Kind::kDrop) {
    if (state_.first_purge_micros() == 0)
      state_.set_first_purge_micros(commit_end.commit_time_micros());
    state_.set_last_purge_micros(
        std::max(state_.last_purge_micros(), commit_end.commit_time_micros()));
  }
  auto pending = pending_commits_.extract(commit_end.stream_id());
  const auto last_commit = state_.last_commits().find(header.table());
  if (state_.has_rebuilding_from() && last_commit == state_.last_commits().end()) {
    // The table's image comes later in the log, and includes this commit.
    if (GetCommitKind(header) != Kind::kImage || !pending) return absl::OkStatus();
  } else if (!pending || !IsValidNextCommit(state_.last_commits(), header) ||
             (commit_end.has_previous_commit_number() &&
              (last_commit == state_.last_commits().end() ||
               commit_end.previous_commit_number() != last_commit->second.commit_number()))) {
    return MakeError(Reason::kDamaged, "commit ", header.commit_number(), " of table ",
                     ToPrintable(header.table()),
                     " in the log does not follow the table's previous commit");
  }
  ZIPPER_RETURN_IF_ERROR(ApplyCommit(commit_end, pending.mapped()));
  UpdateLastCommit(*state_.mutable_last_commits(), header);
  return absl::OkStatus();
}

absl::Status Replica::ApplyCommit(const CommitEnd& commit_end, PendingCommit& pending) {
  if (pending.is_local && !local_commits_.WaitForCompletion(commit_end.stream_id())) {
    return absl::AbortedError("a commit reached the log although its writer abandoned it");
  }
  if (!pending.staged_commit) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(pending.reader.Finish(commit_end));
  if (GetCommitKind(commit_end.header()) == Kind::kImage && state_.has_rebuilding_from()) {
    ZIPPER_RETURN_IF_ERROR(DropLocalTable(commit_end.header().table(), /*is_replaced=*/true));
  }
  const absl::Status status = store_->ApplyCommit(*pending.staged_commit);
  // The table may have been quarantined since the commit's first chunk.
  const bool is_skipped = !status.ok() && GetCommitKind(commit_end.header()) == Kind::kChange &&
                          IsQuarantined(*store_, commit_end.header().table());
  return is_skipped ? absl::OkStatus() : status;
}

absl::Status Replica::DropLocalTable(const std::string& table, bool is_replaced) {
  std::optional<LastCommit> local_last_commit = LastCommit();  // Any id drops a quarantined table.
  if (!IsQuarantined(*store_, table)) {
    ZIPPER_ASSIGN_OR_RETURN(local_last_commit, GetLocalLastCommit(*store_, table));
  }
  if (!local_last_commit) return absl::OkStatus();
  // Backup rotation treats a table as dropped only if the drop has a commit number.
  const uint64_t commit_number = is_replaced ? 0 : local_last_commit->commit_number() + 1;
  ZIPPER_ASSIGN_OR_RETURN(const auto drop_commit,
                          store_->NewCommit({.kind = Kind::kDrop,
                                             .table = table,
                                             .table_id = local_last_commit->table_id(),
                                             .commit_number = commit_number}));
  return store_->ApplyCommit(*drop_commit);
}

absl::Status Replica::ConsumeImageEnd(const PartitionImageEnd& image_end,
                                      const std::vector<std::string>& local_tables) {
  if (state_.has_rebuilding_from()) {
    if (image_end.begin_offset() < state_.rebuilding_from()) return absl::OkStatus();
    for (const std::string& table : local_tables) {
      if (!state_.last_commits().contains(table))
        ZIPPER_RETURN_IF_ERROR(DropLocalTable(table, /*is_replaced=*/false));
    }
    state_.clear_rebuilding_from();
  }
  state_.set_image_begin_offset(image_end.begin_offset());
  state_.set_image_bytes(image_end.bytes());
  state_.set_log_bytes(image_end.bytes());
  state_.set_period_count(0);
  const int64_t last_purge_micros =
      std::max(state_.last_purge_micros(), image_end.pending_purge_micros());
  const bool has_pending_purge = last_purge_micros > image_end.purge_cutoff_micros();
  state_.set_first_purge_micros(
      has_pending_purge ? std::max(state_.first_purge_micros(), image_end.purge_cutoff_micros())
                        : 0);
  state_.set_last_purge_micros(has_pending_purge ? last_purge_micros : 0);
  return absl::OkStatus();
}

absl::Status Replica::VerifyLastCommits(const std::vector<std::string>& local_tables) const {
  if (store_ == nullptr) return absl::OkStatus();
  std::set<std::string> tables(local_tables.begin(), local_tables.end());
  for (const auto& [table, last_commit] : state_.last_commits()) tables.insert(table);
  for (const std::string& table : tables) {
    if (state_.last_commits().contains(table) && IsQuarantined(*store_, table)) continue;
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<LastCommit> local_last_commit,
                            GetLocalLastCommit(*store_, table));
    const auto last_commit = state_.last_commits().find(table);
    if (!local_last_commit || last_commit == state_.last_commits().end() ||
        local_last_commit->table_id() != last_commit->second.table_id() ||
        local_last_commit->commit_number() != last_commit->second.commit_number()) {
      return MakeError(Reason::kDamaged, "table ", table,
                       " does not match the log; start this node on an empty data directory");
    }
  }
  return absl::OkStatus();
}

}  // namespace zipper::cluster
