#include "storage/engine/table_image.h"

#include "storage/engine/version_iterator.h"
#include "storage/format/metadata_keys.h"

namespace zipper::storage {
namespace {

absl::Status VisitFamily(const TableSnapshot& snapshot, ColumnFamily family,
                         MutationVisitor visit) {
  const RawCursor cursor(snapshot, family, {});
  for (; cursor->Valid(); cursor->Next()) {
    ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
    const Mutation record{family, ToStringView(cursor->key()), ToStringView(cursor->value())};
    if (!IsLocalRecord(family, record.key)) ZIPPER_RETURN_IF_ERROR(visit(record));
  }
  return FromRocksDbStatus(cursor->status());
}

absl::Status VisitVersions(const TableSnapshot& snapshot, MutationVisitor visit) {
  VersionIterator versions(snapshot, AccessPattern::kSequential);
  ByteWriter record_key;
  for (versions.SeekToFirst(); versions.valid(); versions.Next()) {
    ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
    record_key.Clear();
    AppendRecordKey(ColumnFamily::kVersions, versions.key(), versions.suffix(), record_key);
    ZIPPER_RETURN_IF_ERROR(visit({ColumnFamily::kVersions, record_key.view(), versions.value()}));
  }
  return versions.status();
}

}  // namespace

absl::Status ForEachImageRecord(const TableSnapshot& snapshot, MutationVisitor visit) {
  ZIPPER_RETURN_IF_ERROR(VisitFamily(snapshot, ColumnFamily::kMeta, visit));
  ZIPPER_RETURN_IF_ERROR(VisitVersions(snapshot, visit));
  return VisitFamily(snapshot, ColumnFamily::kJournal, visit);
}

}  // namespace zipper::storage
