#include "storage/engine/sst_verifier.h"

#include <rocksdb/convenience.h>

#include <algorithm>
#include <vector>

#include "model/cancellation.h"
#include "storage/engine/database.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

std::vector<rocksdb::LiveFileMetaData> ListLiveSstFiles(rocksdb::DB& db) {
  std::vector<rocksdb::LiveFileMetaData> files;
  db.GetLiveFilesMetaData(&files);
  return files;
}

}  // namespace

absl::Status VerifySstChecksums(const Database& database) {
  rocksdb::DB& db = database.db();
  for (const rocksdb::LiveFileMetaData& file : ListLiveSstFiles(db)) {
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    const rocksdb::Options options =
        db.GetOptions(database.FindFamilyHandle(file.column_family_name));
    const rocksdb::Status status = rocksdb::VerifySstFileChecksum(
        options, rocksdb::EnvOptions(options), {}, file.db_path + file.name, file.largest_seqno);
    if (status.ok()) continue;
    // A compaction may have replaced the file since it was listed, and verified it by reading it.
    if (!std::ranges::contains(ListLiveSstFiles(db), file.name, &rocksdb::LiveFileMetaData::name)) {
      continue;
    }
    // A table that has recovered has a new database, whose compactions delete this one's files.
    return status.IsPathNotFound()
               ? AddErrorContext(
                     "a file is missing; if the table has just recovered from a failed "
                     "write, verify again",
                     FromRocksDbStatus(status))
               : FromRocksDbStatus(status);
  }
  return absl::OkStatus();
}

}  // namespace zipper::storage
