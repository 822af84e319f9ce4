#include "storage/engine/metadata.h"

#include "model/bytes.h"
#include "storage/engine/cursor.h"
#include "storage/engine/database.h"
#include "storage/format/key_list.h"
#include "storage/sort/external_sorter.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {

absl::Status ParseMetadata(std::string_view value, google::protobuf::MessageLite& message) {
  if (message.ParseFromArray(value.data(), static_cast<int>(value.size()))) return absl::OkStatus();
  return MakeCorruptRecordError(message.GetTypeName());
}

absl::StatusOr<std::optional<std::string>> GetMetadata(const TableSnapshot& snapshot,
                                                       std::string_view key) {
  std::string value;
  const rocksdb::Status status = snapshot.database->db().Get(
      MakeReadOptions(snapshot), snapshot.database->family_handle(ColumnFamily::kMeta),
      ToSlice(key), &value);
  if (status.IsNotFound()) return std::nullopt;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(status));
  return value;
}

absl::Status ForEachMetadataRecord(
    const TableSnapshot& snapshot, std::string_view prefix,
    absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)> visit) {
  RawCursor cursor(snapshot, ColumnFamily::kMeta, KeyRange::WithPrefix(prefix));
  for (; cursor->Valid(); cursor->Next()) {
    ZIPPER_RETURN_IF_ERROR(visit(ToStringView(cursor->key()), ToStringView(cursor->value())));
  }
  return FromRocksDbStatus(cursor->status());
}

absl::StatusOr<StoredLoad> ReadLoad(const TableSnapshot& snapshot, LoadNumber load) {
  if (load == LoadNumber{} || Number(load) > snapshot.state.loads()) {
    return MakeError(Reason::kUnknownLoad, "there is no load ", Number(load),
                     "; the table's load count is ", snapshot.state.loads());
  }
  ZIPPER_ASSIGN_OR_RETURN(
      const std::optional<std::string> value,
      GetMetadata(snapshot, MakeMetadataKey(MetadataKind::kLoad, {Number(load)})));
  if (!value) return MakeCorruptRecordError("ledger entry");
  StoredLoad stored;
  ZIPPER_RETURN_IF_ERROR(ParseMetadata(*value, stored));
  return stored;
}

absl::Status ForEachLoad(const TableSnapshot& snapshot,
                         absl::FunctionRef<void(const StoredLoad&)> visit) {
  StoredLoad stored;
  return ForEachMetadataRecord(snapshot, MakeMetadataKey(MetadataKind::kLoad),
                               [&](std::string_view, std::string_view value) {
                                 ZIPPER_RETURN_IF_ERROR(ParseMetadata(value, stored));
                                 visit(stored);
                                 return snapshot.CheckNotAborted();
                               });
}

absl::StatusOr<std::vector<StoredLoad>> ReadLoadsWithId(const TableSnapshot& snapshot,
                                                        std::string_view id) {
  std::vector<StoredLoad> loads;
  ZIPPER_RETURN_IF_ERROR(ForEachMetadataRecord(
      snapshot, MakeLoadIdKey(id), [&](std::string_view key, std::string_view) {
        ZIPPER_ASSIGN_OR_RETURN(loads.emplace_back(),
                                ReadLoad(snapshot, LoadNumber{DecodeLastKeyComponent(key)}));
        return absl::OkStatus();
      }));
  return loads;
}

absl::StatusOr<StoredErasure> ReadErasure(const TableSnapshot& snapshot, uint64_t index) {
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<std::string> value,
                          GetMetadata(snapshot, MakeMetadataKey(MetadataKind::kErasure, {index})));
  if (!value) return MakeCorruptRecordError("erasure record");
  StoredErasure stored;
  ZIPPER_RETURN_IF_ERROR(ParseMetadata(*value, stored));
  return stored;
}

absl::Status ForEachListedKey(const TableSnapshot& snapshot, std::string_view prefix,
                              absl::FunctionRef<absl::Status(std::string_view key)> visit) {
  return ForEachMetadataRecord(snapshot, prefix, [&](std::string_view, std::string_view value) {
    KeyListReader list(value);
    while (list.Next()) {
      if (!list.key().empty()) ZIPPER_RETURN_IF_ERROR(visit(list.key()));
    }
    return list.ok() ? snapshot.CheckNotAborted() : MakeCorruptRecordError("list of keys");
  });
}

absl::Status AddTouchedKeys(const TableSnapshot& snapshot, LoadNumber load, ExternalSorter& keys) {
  return ForEachListedKey(snapshot, MakeMetadataKey(MetadataKind::kTouchedKeys, {Number(load)}),
                          [&](std::string_view key) { return keys.Add(key, ""); });
}

}  // namespace zipper::storage
