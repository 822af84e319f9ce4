#include "storage/past/past_snapshot.h"

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "model/assert.h"
#include "storage/engine/past_view.h"
#include "storage/engine/snapshot_cache.h"
#include "storage/past/commit_reader.h"
#include "storage/past/past_state.h"
#include "storage/segment/page_directory.h"

namespace zipper::storage {
namespace {

// A view that has refolded this many keys one by one is likely to read many more.
constexpr uint64_t kMaxSinglyRefoldedKeys = 16'384;

// The source of the shadow records of one view. Thread-safe.
class ShadowSource {
 public:
  ShadowSource(const TableSnapshot& snapshot, std::shared_ptr<PastState> state)
      : snapshot_(snapshot), state_(std::move(state)) {
    PinRecords(state_->FindRecords());
  }

  const TableSnapshot& snapshot() const { return snapshot_; }
  const PastLedger& ledger() const { return state_->ledger(); }
  // The records of all keys, or null while keys are refolded one by one.
  const ShadowRecords* records() const { return records_; }

  // Sets records(), unless it costs less to refold the keys of `access_pattern` one by one.
  absl::Status PrepareRecords(AccessPattern access_pattern) {
    if (records() != nullptr || (access_pattern == AccessPattern::kRandomCached &&
                                 refolded_key_count_ <= kMaxSinglyRefoldedKeys)) {
      return absl::OkStatus();
    }
    ZIPPER_ASSIGN_OR_RETURN(auto built_records, state_->GetOrBuildRecords(snapshot_));
    PinRecords(std::move(built_records));
    return absl::OkStatus();
  }

  void CountRefoldedKey() { ++refolded_key_count_; }

 private:
  // While one object is pinned, `state_` returns no other.
  void PinRecords(std::shared_ptr<const ShadowRecords> records) {
    records_ = records.get();
    pinned_records_ = std::move(records);
  }

  const TableSnapshot& snapshot_;
  const std::shared_ptr<PastState> state_;
  std::atomic<std::shared_ptr<const ShadowRecords>> pinned_records_;
  std::atomic<const ShadowRecords*> records_ = nullptr;  // Cheaper to read than `pinned_records_`.
  std::atomic<uint64_t> refolded_key_count_ = 0;
};

// Has the contract of the result of VersionShadow::MergeWithOverlay.
class ShadowedOverlayIterator final : public rocksdb::Iterator {
 public:
  ShadowedOverlayIterator(ShadowSource& source, std::unique_ptr<rocksdb::Iterator> overlay,
                          AccessPattern access_pattern, const KeyRange& range, absl::Status& status)
      : source_(source),
        overlay_(std::move(overlay)),
        is_sequential_(IsSequential(access_pattern)),
        range_(range),
        status_(status) {
    status_ = source.PrepareRecords(access_pattern);
    if (const ShadowRecords* records = source.records()) {
      shadow_.emplace(records->run);
    } else {
      refolder_.emplace(source.snapshot(), source.ledger(), AccessPattern::kRandomCached);
    }
  }

  bool Valid() const override { return is_in_shadow_ || is_in_overlay_; }
  rocksdb::Slice key() const override {
    return is_in_shadow_ ? ToSlice(shadow_->key()) : overlay_->key();
  }
  rocksdb::Slice value() const override {
    return is_in_shadow_ ? ToSlice(shadow_->value()) : overlay_->value();
  }
  rocksdb::Status status() const override { return overlay_->status(); }

  void Seek(const rocksdb::Slice& target) override {
    overlay_->Seek(target);
    ReadOverlayState();
    if (PrepareShadow(ToStringView(target))) shadow_->Seek(ToStringView(target));
    SelectSource(/*is_forward=*/true);
  }

  void SeekForPrev(const rocksdb::Slice& target) override {
    overlay_->SeekForPrev(target);
    ReadOverlayState();
    if (PrepareShadow(ToStringView(target))) shadow_->SeekForPrev(ToStringView(target));
    SelectSource(/*is_forward=*/false);
  }

  void Next() override {
    if (is_in_shadow_) shadow_->Next();
    if (is_in_overlay_) {
      overlay_->Next();
      ReadOverlayState();
    }
    SelectSource(/*is_forward=*/true);
  }

  void SeekToFirst() override { RejectCall(); }
  void SeekToLast() override { RejectCall(); }
  void Prev() override { RejectCall(); }

 private:
  void ReadOverlayState() {
    has_overlay_record_ = overlay_->Valid();
    has_overlay_error_ = !has_overlay_record_ && !overlay_->status().ok();
  }

  // Makes `shadow_` cover the record key `target`. Returns false after an error.
  bool PrepareShadow(std::string_view target) {
    if (is_sequential_ || !status_.ok()) return status_.ok();
    const std::string_view key = GetBusinessKey(ColumnFamily::kVersions, target);
    if (key == sought_key_) return true;
    sought_key_ = key;
    if (!refolder_) return true;
    source_.CountRefoldedKey();
    shadow_.emplace(key_records_.emplace(source_.snapshot().resources()));
    status_ = AddShadowRecords(key, source_.ledger(), *refolder_,
                               std::bind_front(&RecordRun::Add, &*key_records_));
    return status_.ok();
  }

  // Like the overlay, the shadow shows only `range_`, or the key of the last seek.
  bool HasShadowRecord() const {
    if (!shadow_->valid()) return false;
    return is_sequential_ ? !range_.EndsAtOrBefore(shadow_->key())
                          : GetBusinessKey(ColumnFamily::kVersions, shadow_->key()) == sought_key_;
  }

  void SelectSource(bool is_forward) {
    is_in_shadow_ = is_in_overlay_ = false;
    if (status_.ok() && !shadow_->valid()) status_ = shadow_->status();
    if (!status_.ok() || has_overlay_error_) return;
    is_in_shadow_ = HasShadowRecord();
    is_in_overlay_ = has_overlay_record_;
    if (!is_in_shadow_ || !is_in_overlay_) return;
    const int order = shadow_->key().compare(ToStringView(overlay_->key()));
    if (order == 0) return;
    is_in_shadow_ = (order < 0) == is_forward;
    is_in_overlay_ = !is_in_shadow_;
  }

  void RejectCall() {
    is_in_shadow_ = is_in_overlay_ = false;
    status_ = MakeError(Reason::kInternal, "an earlier commit is read only by seeks to a key");
  }

  ShadowSource& source_;
  const std::unique_ptr<rocksdb::Iterator> overlay_;
  const bool is_sequential_;
  const KeyRange& range_;
  absl::Status& status_;
  std::string sought_key_;  // Only for a random access pattern.
  // These two are set if keys are refolded one by one.
  std::optional<KeyRefolder> refolder_;
  std::optional<RecordRun> key_records_;  // Of `sought_key_`.
  std::optional<RecordRun::Iterator> shadow_;
  bool has_overlay_record_ = false;
  bool has_overlay_error_ = false;
  // If both are set, the shadow's record replaces the overlay's.
  bool is_in_shadow_ = false;
  bool is_in_overlay_ = false;
};

class RefoldingShadow final : public VersionShadow {
 public:
  RefoldingShadow(const TableSnapshot& snapshot, std::shared_ptr<PastState> state)
      : source_(snapshot, std::move(state)) {}

  bool MayContain(std::string_view key) const override {
    const ShadowRecords* records = source_.records();
    return records == nullptr || records->keys.MayContain(key);
  }

  std::unique_ptr<rocksdb::Iterator> MergeWithOverlay(std::unique_ptr<rocksdb::Iterator> overlay,
                                                      AccessPattern access_pattern,
                                                      const KeyRange& range,
                                                      absl::Status& status) const override {
    // The overlay may still hold records that are in the pages, which a current read also skips.
    if (IsSequential(access_pattern) && !source_.snapshot().pages->MayHaveOverlay(range)) {
      overlay.reset(rocksdb::NewEmptyIterator());
    }
    return std::make_unique<ShadowedOverlayIterator>(source_, std::move(overlay), access_pattern,
                                                     range, status);
  }

 private:
  mutable ShadowSource source_;
};

absl::StatusOr<std::shared_ptr<PastState>> GetPastState(const TableSnapshot& snapshot,
                                                        uint64_t commit_number) {
  if (auto state = snapshot.cache->FindOrAdd(commit_number, nullptr)) return state;
  ZIPPER_ASSIGN_OR_RETURN(PastLedger ledger, PastLedger::Read(snapshot, commit_number));
  ZIPPER_RETURN_IF_ERROR(AddErrorContext(absl::StrCat("cannot read as of commit ", commit_number),
                                         ledger.pruned_status));
  return snapshot.cache->FindOrAdd(commit_number, std::make_shared<PastState>(std::move(ledger)));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const TableSnapshot>> MakePastSnapshot(
    const TableSnapshot& snapshot, const SystemTime& system_time) {
  ZIPPER_ASSERT(snapshot.past == nullptr);
  ZIPPER_ASSIGN_OR_RETURN(const uint64_t commit_number,
                          CommitReader(snapshot).Resolve(system_time));
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<PastState> state,
                          GetPastState(snapshot, commit_number));
  const PastLedger& ledger = state->ledger();
  auto past = std::make_shared<PastView>();
  past->commit = {commit_number, snapshot.state.conversion_commit() > commit_number};
  past->surrogate_key_limit = ledger.surrogate_key_limit;
  past->stored_snapshot = snapshot;
  past->stored_snapshot.active_loads = ledger.active_loads;
  if (ledger.earliest_time != Time::Open()) {
    past->shadow = std::make_unique<RefoldingShadow>(past->stored_snapshot, state);
  }
  auto past_snapshot = std::make_shared<TableSnapshot>(past->stored_snapshot);
  past_snapshot->past = std::move(past);
  return past_snapshot;
}

}  // namespace zipper::storage
