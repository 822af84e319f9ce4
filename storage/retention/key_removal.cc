#include "storage/retention/key_removal.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "storage/engine/history_reader.h"
#include "storage/engine/metadata.h"
#include "storage/retention/ledger_erasure.h"
#include "storage/retention/pruned_key_writer.h"

namespace zipper::storage {
namespace {

class KeyRemover {
 public:
  KeyRemover(std::span<const std::string> keys, CommitBuilder& builder)
      : keys_(keys), builder_(builder), base_(builder.base()), was_found_(keys.size()) {
    for (size_t i = 0; i < keys.size(); ++i) key_indexes_[keys[i]] = i;
  }

  absl::StatusOr<RetentionResult> Run() && {
    ZIPPER_ASSIGN_OR_RETURN(erased_scopes_, FindEmptiedScopes(base_, keys_));
    ZIPPER_RETURN_IF_ERROR(RemoveHistories());
    ZIPPER_RETURN_IF_ERROR(RemoveFromKeyLists(MetadataKind::kSurrogateKeyIndex));
    ZIPPER_RETURN_IF_ERROR(RemoveFromKeyLists(MetadataKind::kTouchedKeys));
    ZIPPER_RETURN_IF_ERROR(EraseFromLedger(keys_, erased_scopes_, builder_));
    result_.keys = std::ranges::count(was_found_, true);
    return result_;
  }

 private:
  absl::Status RemoveHistories() {
    HistoryReader reader(base_, AccessPattern::kRandom);
    Arena arena;
    StoredHistory stored;
    MutationBuffer mutations;
    for (size_t i = 0; i < keys_.size(); ++i) {
      ZIPPER_RETURN_IF_ERROR(base_.CheckNotAborted());
      arena.Reset();
      ZIPPER_RETURN_IF_ERROR(reader.Read(keys_[i], Time::Beginning(), arena, stored));
      was_found_[i] = !stored.history.statements.empty() || !stored.history.corrections.empty();
      result_.versions += stored.history.versions.size();
      result_.statements += stored.history.statements.size();
      if (builder_.is_discarded()) continue;
      mutations.RewriteHistory(keys_[i], stored, {});
      ZIPPER_RETURN_IF_ERROR(builder_.DrainBuffer(mutations));
      if (base_.state.has_pruned()) {
        ZIPPER_RETURN_IF_ERROR(DeletePrunedKeyRecords(keys_[i], builder_));
      }
    }
    return absl::OkStatus();
  }

  // Returns whether `key` is one of `keys_`. Any other key keeps the scopes that contain it.
  bool VisitListedKey(std::string_view key) {
    if (const auto found = key_indexes_.find(ToAbsl(key)); found != key_indexes_.end()) {
      was_found_[found->second] = true;
      return true;
    }
    if (!erased_scopes_.empty()) erased_scopes_.RemovePrefixesOf(key);
    return false;
  }

  // The surrogate key index keeps the entries with an empty business key, so that a lookup can
  // report ERASED.
  absl::Status RemoveFromKeyLists(MetadataKind kind) {
    KeyListWriter rewritten_list;
    const auto rewrite_list = [&](std::string_view list_key, std::string_view value) {
      ZIPPER_RETURN_IF_ERROR(base_.CheckNotAborted());
      KeyListReader search_reader(value);
      bool contains_key = false;
      while (!contains_key && search_reader.Next()) {
        contains_key = VisitListedKey(search_reader.key());
      }
      if (!contains_key) {
        return search_reader.ok() ? absl::OkStatus() : MakeCorruptRecordError("list of keys");
      }
      rewritten_list.Clear();
      KeyListReader list(value);
      while (list.Next()) {
        if (!VisitListedKey(list.key())) {
          rewritten_list.Add(list.key(), list.surrogate_key());
        } else if (kind == MetadataKind::kSurrogateKeyIndex) {
          rewritten_list.Add("", list.surrogate_key());
        }
      }
      if (!list.ok()) return MakeCorruptRecordError("list of keys");
      return builder_.PutMetadata(list_key, rewritten_list.encoded());
    };
    return ForEachMetadataRecord(base_, MakeMetadataKey(kind), rewrite_list);
  }

  std::span<const std::string> keys_;
  CommitBuilder& builder_;
  const TableSnapshot& base_;
  absl::flat_hash_map<absl::string_view, size_t> key_indexes_;
  std::vector<bool> was_found_;  // Parallel to `keys_`.
  ScopeSet erased_scopes_;
  RetentionResult result_;
};

}  // namespace

absl::Status ForEachListedKey(const TableSnapshot& snapshot,
                              absl::FunctionRef<void(std::string_view key)> visit) {
  for (const MetadataKind kind : {MetadataKind::kSurrogateKeyIndex, MetadataKind::kTouchedKeys}) {
    ZIPPER_RETURN_IF_ERROR(ForEachMetadataRecord(
        snapshot, MakeMetadataKey(kind), [&](std::string_view, std::string_view value) {
          KeyListReader list(value);
          while (list.Next()) visit(list.key());
          return list.ok() ? snapshot.CheckNotAborted() : MakeCorruptRecordError("list of keys");
        }));
  }
  return absl::OkStatus();
}

absl::StatusOr<RetentionResult> RemoveKeys(std::span<const std::string> keys,
                                           CommitBuilder& builder) {
  return KeyRemover(keys, builder).Run();
}

}  // namespace zipper::storage
