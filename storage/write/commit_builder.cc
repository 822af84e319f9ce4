#include "storage/write/commit_builder.h"

#include <utility>

#include "absl/time/clock.h"
#include "model/assert.h"
#include "model/cancellation.h"
#include "model/error.h"
#include "storage/catalog/pending_rename.h"
#include "storage/catalog/table.h"
#include "storage/engine/cursor.h"
#include "storage/engine/metadata.h"

namespace zipper::storage {
namespace {

// Target sizes of the stored key lists. A lookup scans one index list from its start, so those are
// small; lists of touched keys are only read in full.
constexpr size_t kIndexListBytes = 2048;
constexpr size_t kTouchedListBytes = 16384;

}  // namespace

CommitBuilder::CommitBuilder(const TableSnapshot& base)
    : base_(base),
      state_(base.state),
      header_{.table = base.table_name,
              .table_id = state_.table_id(),
              .commit_number = state_.commit() + 1},
      mutation_sorter_(base.resources()),
      imported_surrogate_keys_(base.resources().MakeSorter()) {
  state_.set_commit(header_.commit_number);
}

absl::Status CommitBuilder::AddMutation(const Mutation& mutation) {
  if (discarded_) return absl::OkStatus();
  const bool needs_sorting = mutation.family == ColumnFamily::kMeta || unsorted_touched_keys_;
  return needs_sorting ? mutation_sorter_.Add(mutation) : AddSortedMutation(mutation);
}

absl::Status CommitBuilder::AddSortedMutation(const Mutation& mutation) {
  if (commit_ == nullptr) {
    commit_ =
        std::make_unique<StagedCommit>(base_.resources(), header_, HasNoVersionRecords(base_));
    commit_->LimitBatchSize(max_batch_bytes_);
  }
  return commit_->Add(mutation);
}

absl::Status CommitBuilder::DrainBuffer(MutationBuffer& buffer) {
  ZIPPER_RETURN_IF_ERROR(
      buffer.Replay([&](const MutationBuffer::Entry& entry) { return AddBufferEntry(entry); }));
  state_.set_versions(state_.versions() + buffer.version_count_delta());
  state_.set_live_keys(state_.live_keys() + buffer.live_key_count_delta());
  buffer.Clear();
  return absl::OkStatus();
}

absl::Status CommitBuilder::AddBufferEntry(const MutationBuffer::Entry& entry) {
  using Kind = MutationBuffer::Entry::Kind;
  switch (entry.kind) {
    case Kind::kPut:
      return AddMutation({entry.family, entry.key, entry.value});
    case Kind::kDelete:
      return AddMutation({entry.family, entry.key, std::nullopt});
    case Kind::kReserveSurrogateKeys:
      for (uint64_t i = 0; i < entry.operand; ++i) {
        reserved_surrogate_key_ = state_.next_surrogate_key();
        if (reserved_surrogate_key_ >= kSignBit) {
          return MakeError(Reason::kTooLarge, "the table has exhausted its 63-bit surrogate keys");
        }
        state_.set_next_surrogate_key(reserved_surrogate_key_ + 1);
        ZIPPER_RETURN_IF_ERROR(AddIndexEntry(entry.key, reserved_surrogate_key_));
      }
      return absl::OkStatus();
    case Kind::kNewVersion:
      ZIPPER_ASSERT(reserved_surrogate_key_ > 0);
      scratch_.Clear();
      scratch_.WriteVarint(reserved_surrogate_key_--);
      scratch_.WriteBytes(entry.value);
      return AddMutation({entry.family, entry.key, scratch_.view()});
    case Kind::kTouchedKey:
      return unsorted_touched_keys_
                 ? AddUnsortedTouchedKey(entry.key, {entry.operand, commit_number()})
                 : AddTouchedKey(entry.key, {entry.operand, commit_number()});
    case Kind::kImportedSurrogateKey:
      scratch_.Clear();
      scratch_.WriteBigEndian(entry.operand);
      return imported_surrogate_keys_.Add(scratch_.view(), entry.key);
  }
  return MakeError(Reason::kInternal, "unknown kind of mutation buffer entry");
}

absl::Status CommitBuilder::AddTouchedKey(std::string_view key, TouchedKeysId id) {
  KeyListWriter& keys = touched_keys_[id];
  ZIPPER_ASSERT(keys.last_key() <= key);
  if (keys.last_key() == key) return absl::OkStatus();
  // Flush before adding, so that last_key() can still detect a duplicate of `key`.
  if (keys.encoded().size() >= kTouchedListBytes)
    ZIPPER_RETURN_IF_ERROR(FlushTouchedKeys(id, keys));
  keys.Add(key);
  return absl::OkStatus();
}

absl::Status CommitBuilder::FlushTouchedKeys(TouchedKeysId id, KeyListWriter& keys) {
  if (keys.encoded().empty()) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(
      PutMetadata(MakeMetadataKey(MetadataKind::kTouchedKeys,
                                  {id.load_number, id.commit_number, touched_list_count_++}),
                  keys.encoded()));
  keys.Clear();
  return absl::OkStatus();
}

absl::Status CommitBuilder::FlushAllTouchedKeys() {
  for (auto& [id, keys] : touched_keys_) ZIPPER_RETURN_IF_ERROR(FlushTouchedKeys(id, keys));
  touched_keys_.clear();
  return absl::OkStatus();
}

absl::Status CommitBuilder::AddUnsortedTouchedKey(std::string_view key, TouchedKeysId id) {
  ZIPPER_ASSERT(unsorted_touched_keys_.has_value());
  if (discarded_ || !unsorted_touched_keys_) return absl::OkStatus();
  scratch_.Clear();
  scratch_.WriteBigEndian(id.load_number);
  scratch_.WriteBigEndian(id.commit_number);
  scratch_.WriteBytes(key);
  return unsorted_touched_keys_->Add(scratch_.view(), "");
}

absl::Status CommitBuilder::SortTouchedKeys() {
  if (!unsorted_touched_keys_) return absl::OkStatus();
  return unsorted_touched_keys_->Drain([&](const ExternalSorter::Record& record) {
    ByteReader in(record.key);
    const TouchedKeysId id{.load_number = in.ReadBigEndian(), .commit_number = in.ReadBigEndian()};
    if (!touched_keys_.contains(id)) ZIPPER_RETURN_IF_ERROR(FlushAllTouchedKeys());
    return AddTouchedKey(in.remaining(), id);
  });
}

absl::Status CommitBuilder::AddIndexEntry(std::string_view key, uint64_t surrogate_key) {
  index_list_.Add(key, surrogate_key);
  return index_list_.encoded().size() < kIndexListBytes ? absl::OkStatus() : FlushIndexList();
}

absl::Status CommitBuilder::FlushIndexList() {
  if (index_list_.encoded().empty()) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(PutMetadata(
      MakeMetadataKey(MetadataKind::kSurrogateKeyIndex, {index_list_.last_surrogate_key()}),
      index_list_.encoded()));
  index_list_.Clear();
  return absl::OkStatus();
}

absl::Status CommitBuilder::IndexImportedSurrogateKeys() {
  std::string previous_key;
  return imported_surrogate_keys_.Drain([&](const ExternalSorter::Record& record) {
    const uint64_t surrogate_key = ByteReader(record.key).ReadBigEndian();
    if (surrogate_key < state_.next_surrogate_key()) {
      return MakeError(Reason::kConflictingRows, "surrogate key ", surrogate_key,
                       " is used by two rows, of key ", base_.layout->FormatKey(previous_key),
                       " and of key ", base_.layout->FormatKey(record.value));
    }
    state_.set_next_surrogate_key(surrogate_key + 1);
    previous_key = record.value;
    return AddIndexEntry(record.value, surrogate_key);
  });
}

absl::Status CommitBuilder::PutMetadata(std::string_view key, std::string_view value) {
  return AddMutation({ColumnFamily::kMeta, key, value});
}

absl::Status CommitBuilder::DeleteMetadata(std::string_view key) {
  return AddMutation({ColumnFamily::kMeta, key, std::nullopt});
}

absl::Status CommitBuilder::RecordCommit(CommitKind kind, const std::string& author,
                                         const std::string& description, StoredCommit record) {
  record.set_first_surrogate_key(base_.state.next_surrogate_key());
  record.set_kind(std::to_underlying(kind));
  record.set_author(author);
  record.set_at_micros(absl::ToUnixMicros(absl::Now()));
  record.set_description(description);
  return PutMetadata(MakeMetadataKey(MetadataKind::kCommit, {commit_number()}),
                     record.SerializeAsString());
}

absl::StatusOr<std::unique_ptr<StagedCommit>> CommitBuilder::Finish() {
  ZIPPER_RETURN_IF_ERROR(IndexImportedSurrogateKeys());
  ZIPPER_RETURN_IF_ERROR(FlushIndexList());
  ZIPPER_RETURN_IF_ERROR(SortTouchedKeys());
  ZIPPER_RETURN_IF_ERROR(FlushAllTouchedKeys());
  ZIPPER_RETURN_IF_ERROR(
      PutMetadata(MakeMetadataKey(MetadataKind::kTableState), state_.SerializeAsString()));
  if (discarded_) return nullptr;
  ZIPPER_RETURN_IF_ERROR(mutation_sorter_.Drain(
      [&](const Mutation& mutation) { return AddSortedMutation(mutation); }));
  ZIPPER_ASSERT(commit_ != nullptr);  // Every commit has at least the table state.
  ZIPPER_RETURN_IF_ERROR(commit_->Seal());
  return std::move(commit_);
}

absl::Status LogCommit(Resources& resources, StagedCommit& commit,
                       absl::FunctionRef<absl::Status()> apply) {
  ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
  const CancellationScope uncancellable(nullptr);  // A logged commit must be applied.
  CommitLog* log = resources.options().commit_log;
  return log != nullptr ? log->Append(commit, apply) : apply();
}

namespace {

absl::Status BuildAndApplyCommit(Table& table,
                                 absl::FunctionRef<absl::Status(CommitBuilder&)> build,
                                 PendingSync& pending_sync) {
  if (!table.LockWriter()) return MakeCancelledError();
  const MutexLock write_lock(table.writer_mutex(), std::adopt_lock);
  ZIPPER_RETURN_IF_ERROR(table.Recover());
  std::unique_ptr<StagedCommit> commit;
  Resources* resources = nullptr;
  {
    // Release the snapshot before applying the commit, which may wait for the table's readers.
    ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<const TableSnapshot> base,
                            table.GetWriteSnapshot(pending_sync));
    resources = &base->resources();
    CommitBuilder builder(*base);
    ZIPPER_RETURN_IF_ERROR(build(builder));
    ZIPPER_ASSIGN_OR_RETURN(commit, builder.Finish());
  }
  if (commit == nullptr) return absl::OkStatus();
  return LogCommit(*resources, *commit, [&] { return table.ApplyCommit(*commit, &pending_sync); });
}

}  // namespace

absl::Status WriteTable(Table& table, absl::FunctionRef<absl::Status(CommitBuilder&)> build,
                        bool allow_pending_rename) {
  const auto check_and_build = [&](CommitBuilder& builder) {
    if (!allow_pending_rename) ZIPPER_RETURN_IF_ERROR(CheckNoPendingRename(builder.base()));
    return build(builder);
  };
  PendingSync pending_sync;
  absl::Status status = BuildAndApplyCommit(table, check_and_build, pending_sync);
  status.Update(table.WaitForSync(pending_sync));
  return status;
}

}  // namespace zipper::storage
