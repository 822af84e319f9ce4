#include "storage/engine/pruned_key_reader.h"

#include "storage/engine/database.h"
#include "storage/engine/metadata.h"

namespace zipper::storage {

std::string MakePrunedKeyPrefix(std::string_view key) {
  return MakeMetadataKey(MetadataKind::kPrunedKey).append(key);
}

absl::StatusOr<std::optional<SlotSet>> PrunedKeyReader::ReadPrunedSlots(std::string_view key) {
  std::optional<SlotSet> slots;
  if (!snapshot_.state.has_pruned()) return slots;
  if (iterator_ == nullptr) {
    const Database& database = *snapshot_.database;
    iterator_.reset(database.db().NewIterator(MakeReadOptions(snapshot_),
                                              database.family_handle(ColumnFamily::kMeta)));
  }
  const std::string prefix = MakePrunedKeyPrefix(key);
  for (iterator_->Seek(prefix); iterator_->Valid() && iterator_->key().starts_with(prefix);
       iterator_->Next()) {
    (slots ? *slots : slots.emplace()).AddAll(ToStringView(iterator_->value()));
  }
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(iterator_->status()));
  return slots;
}

}  // namespace zipper::storage
