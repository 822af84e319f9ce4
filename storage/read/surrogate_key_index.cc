#include "storage/read/surrogate_key_index.h"

#include "absl/functional/function_ref.h"
#include "storage/engine/database.h"
#include "storage/engine/metadata.h"
#include "storage/engine/past_view.h"
#include "storage/engine/version_iterator.h"
#include "storage/format/key_list.h"
#include "storage/read/version_block_builder.h"
#include "storage/table_view.h"

namespace zipper::storage {
namespace {

// Returns the latest version of `key` that satisfies `predicate`. Its row is valid until `cursor`
// moves.
absl::StatusOr<std::optional<Version>> FindMatchingVersion(
    const TableSnapshot& snapshot, std::string_view key,
    absl::FunctionRef<bool(const Version&)> predicate, VersionIterator& cursor) {
  Version version;
  for (cursor.SeekForward(key); cursor.IsAtKey(key); cursor.Next()) {
    ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
    if (!cursor.ReadVersion(version)) return MakeCorruptRecordError("version");
    if (predicate(version)) return version;
  }
  ZIPPER_RETURN_IF_ERROR(cursor.status());
  return std::nullopt;
}

// Adds the version of `key` that the one with `start` and `row` was merged into, or else a miss.
absl::Status AddSurvivingVersion(const TableSnapshot& snapshot, std::string_view key, Time start,
                                 std::string_view row, VersionBlockBuilder& block_builder) {
  const auto is_survivor = [&](const Version& version) {
    return version.Covers(start) &&
           snapshot.layout->row_rules.HaveSameTrackedValues(version.row, row);
  };
  VersionIterator cursor(snapshot, AccessPattern::kRandomCached);
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<Version> survivor,
                          FindMatchingVersion(snapshot, key, is_survivor, cursor));
  return survivor ? block_builder.Add(key, *survivor) : block_builder.AddMiss(Miss::kWithdrawn);
}

// Adds the version that the withdrawn `surrogate_key` of `key` was merged into, or else a miss.
absl::Status LookUpWithdrawnKey(const TableSnapshot& snapshot, std::string_view key,
                                SurrogateKey surrogate_key, VersionBlockBuilder& block_builder) {
  JournalCursor journal_cursor(snapshot, AccessPattern::kRandomCached);
  const uint64_t withdrawn_id =
      MakeRecordSuffix(WithdrawnSurrogateKey{.surrogate_key = surrogate_key}).id;
  for (journal_cursor.SeekForward(key); journal_cursor.IsAtKey(key); journal_cursor.Next()) {
    ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
    if (journal_cursor.suffix().id != withdrawn_id) continue;
    History history;
    if (!DecodeJournalRecord(journal_cursor.suffix(), journal_cursor.value(), history) ||
        history.withdrawn.empty()) {
      return MakeCorruptRecordError("withdrawn surrogate key");
    }
    const WithdrawnSurrogateKey& withdrawn = history.withdrawn.front();
    return AddSurvivingVersion(snapshot, key, withdrawn.start, withdrawn.row, block_builder);
  }
  ZIPPER_RETURN_IF_ERROR(journal_cursor.status());
  if (snapshot.past == nullptr) return block_builder.AddMiss(Miss::kPruned);

  // A later commit may have reclaimed it.
  const auto has_key = [&](const Version& version) {
    return version.surrogate_key == surrogate_key;
  };
  VersionIterator cursor(GetStoredSnapshot(snapshot), AccessPattern::kRandomCached);
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<Version> version,
                          FindMatchingVersion(snapshot, key, has_key, cursor));
  return version ? AddSurvivingVersion(snapshot, key, version->start, version->row, block_builder)
                 : block_builder.AddMiss(Miss::kPruned);
}

absl::Status MakeUntracedKeyError(const PastView& past, SurrogateKey surrogate_key) {
  return MakeError(Reason::kUnknownCommit, "surrogate key ", Number(surrogate_key),
                   " cannot be traced back to commit ", past.commit.commit,
                   "; look up the business key instead");
}

// Adds the version that `surrogate_key` resolves to, or else the reason for the miss.
absl::Status LookUpSurrogateKey(const TableSnapshot& snapshot, SurrogateKey surrogate_key,
                                SurrogateKeyIndex& index, VersionIterator& version_cursor,
                                VersionBlockBuilder& block_builder) {
  const PastView* past = snapshot.past.get();
  if (past != nullptr && !past->IsExact(surrogate_key)) {
    return past->surrogate_key_limit == 0 ? MakeUntracedKeyError(*past, surrogate_key)
                                          : block_builder.AddMiss(Miss::kUnknownSurrogateKey);
  }
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<std::string> key,
                          index.FindBusinessKey(surrogate_key));
  if (!key) return block_builder.AddMiss(Miss::kUnknownSurrogateKey);
  if (key->empty()) return block_builder.AddMiss(Miss::kErased);
  bool has_untraced_key = false;
  const auto has_key = [&](const Version& version) {
    has_untraced_key |= past != nullptr && !past->IsExact(version.surrogate_key);
    return version.surrogate_key == surrogate_key;
  };
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<Version> version,
                          FindMatchingVersion(snapshot, *key, has_key, version_cursor));
  if (version) return block_builder.Add(*key, *version);
  if (past != nullptr && has_untraced_key) return MakeUntracedKeyError(*past, surrogate_key);
  return LookUpWithdrawnKey(snapshot, *key, surrogate_key, block_builder);
}

}  // namespace

SurrogateKeyIndex::SurrogateKeyIndex(const TableSnapshot& snapshot)
    : list_iterator_(snapshot.database->db().NewIterator(
          MakeReadOptions(snapshot), snapshot.database->family_handle(ColumnFamily::kMeta))) {}

absl::StatusOr<std::optional<std::string>> SurrogateKeyIndex::FindBusinessKey(
    SurrogateKey surrogate_key) {
  const auto target = static_cast<uint64_t>(Number(surrogate_key));
  list_iterator_->Seek(MakeMetadataKey(MetadataKind::kSurrogateKeyIndex, {target}));
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(list_iterator_->status()));
  if (!list_iterator_->Valid() ||
      !list_iterator_->key().starts_with(MakeMetadataKey(MetadataKind::kSurrogateKeyIndex))) {
    return std::nullopt;
  }
  KeyListReader list(ToStringView(list_iterator_->value()));
  while (list.Next() && list.surrogate_key() <= target) {
    if (list.surrogate_key() == target) return std::string(list.key());
  }
  if (!list.ok()) return MakeCorruptRecordError("list of surrogate keys");
  return std::nullopt;
}

absl::Status TableView::LookUpSurrogateKeys(const Projection& projection,
                                            const std::vector<SurrogateKey>& surrogate_keys,
                                            const Sink<VersionBlock>& sink) const {
  return AnnotateWithTable(snapshot_->table_name, [&] {
    ZIPPER_ASSIGN_OR_RETURN(Projector projector, Projector::Make(*snapshot_->layout, projection));
    size_t request_index = 0;
    const Sink<VersionBlock> mark_merged = [&](VersionBlock& block) {
      for (size_t row = 0; row < block.size(); ++row, ++request_index) {
        const bool is_merged = block.misses[row] == Miss::kNone &&
                               block.surrogate_keys[row] != surrogate_keys[request_index];
        block.merged.push_back(is_merged ? 1 : 0);
      }
      return sink(block);
    };
    VersionBlockBuilder block_builder(*snapshot_, std::move(projector),
                                      AccessPattern::kRandomCached, true, mark_merged);
    SurrogateKeyIndex index(*snapshot_);
    VersionIterator version_cursor(*snapshot_, AccessPattern::kRandomCached);
    for (const SurrogateKey surrogate_key : surrogate_keys) {
      ZIPPER_RETURN_IF_ERROR(snapshot_->CheckNotAborted());
      ZIPPER_RETURN_IF_ERROR(
          LookUpSurrogateKey(*snapshot_, surrogate_key, index, version_cursor, block_builder));
    }
    return block_builder.Flush();
  }());
}

}  // namespace zipper::storage
