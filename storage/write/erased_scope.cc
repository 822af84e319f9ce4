#include "storage/write/erased_scope.h"

#include "storage/engine/history_reader.h"
#include "storage/engine/metadata.h"

namespace zipper::storage {

bool HaveSameScope(const TableSnapshot& base, const StoredLoad& a, const StoredLoad& b) {
  if ((a.erased_scope_size() > 0) == (b.erased_scope_size() > 0)) return a.scope() == b.scope();
  const StoredLoad& erased = a.erased_scope_size() > 0 ? a : b;
  const StoredLoad& plain = a.erased_scope_size() > 0 ? b : a;
  return KeyHasher(base.state).ComputeHashString(plain.scope()) == erased.scope();
}

absl::StatusOr<bool> HasStoredKeyInScope(const TableSnapshot& base, std::string_view scope) {
  HistoryReader reader(base, AccessPattern::kSequential);
  ZIPPER_ASSIGN_OR_RETURN(const std::string_view key, reader.SeekToKey(scope));
  return !key.empty() && key.starts_with(scope);
}

void EraseScope(const KeyHasher& hasher, StoredLoad& load) {
  load.set_erased_scope_size(static_cast<uint32_t>(load.scope().size()));
  load.set_scope(hasher.ComputeHashString(load.scope()));
  load.clear_load_id();
  load.clear_comment();
}

absl::Status UpdateSnapshotScope(const StoredLoad& load, CommitBuilder& builder) {
  const std::string record_key = MakeMetadataKey(MetadataKind::kSnapshot, {load.load()});
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<std::string> value,
                          GetMetadata(builder.base(), record_key));
  if (!value) return MakeCorruptRecordError("snapshot entry");
  StoredSnapshot snapshot;
  ZIPPER_RETURN_IF_ERROR(ParseMetadata(*value, snapshot));
  snapshot.set_scope(load.scope());
  snapshot.set_erased_scope_size(load.erased_scope_size());
  builder.state().set_ledger_commit(builder.commit_number());
  return builder.PutMetadata(record_key, snapshot.SerializeAsString());
}

absl::StatusOr<bool> EraseScopeOfEmptyLoad(const TableSnapshot& base, StoredLoad& load) {
  if (load.scope().empty() || load.rows() > load.dropped()) return false;
  ZIPPER_ASSIGN_OR_RETURN(const bool has_stored_key, HasStoredKeyInScope(base, load.scope()));
  if (has_stored_key) return false;
  bool has_erased_keys = load.dropped() > 0;
  if (!has_erased_keys && base.state.erasures() > 0) {
    ZIPPER_RETURN_IF_ERROR(ForEachLoad(base, [&](const StoredLoad& other) {
      has_erased_keys =
          has_erased_keys || (other.erased_scope_size() > 0 && HaveSameScope(base, other, load));
    }));
  }
  if (has_erased_keys) EraseScope(KeyHasher(base.state), load);
  return has_erased_keys;
}

}  // namespace zipper::storage
