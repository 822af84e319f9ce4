#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "storage/commit.h"
#include "storage/engine/resources.h"
#include "storage/format/key_codec.h"
#include "storage/sort/external_sorter.h"

namespace rocksdb {
class SstFileWriter;
class WriteBatch;
}  // namespace rocksdb

namespace zipper::storage {

// The store's Commit implementation: one WriteBatch up to `max_batch_bytes`, if the store has
// buffer memory for it, else SST files in the staging directory.
class StagedCommit final : public Commit {
 public:
  // With `builds_pages`, the versions of a commit that is stored in files go directly into pages.
  // REQUIRES: if it is set, the table has no version records; see HasNoVersionRecords.
  StagedCommit(Resources& resources, CommitHeader header, bool builds_pages = false);
  ~StagedCommit() override;

  // Stores the commit in files once its batch would exceed `max_bytes`.
  void LimitBatchSize(uint64_t max_bytes) {
    max_batch_bytes_ = std::min(max_batch_bytes_, max_bytes);
  }

  const CommitHeader& header() const override { return header_; }
  absl::Status Add(const Mutation& mutation) override;
  absl::Status ForEach(MutationVisitor visit) override;

  // Finishes the open SST files. Call it after the last Add, and before the accessors below.
  absl::Status Seal();
  // Null if the commit is stored in SST files.
  rocksdb::WriteBatch* batch() const { return batch_.get(); }
  const std::vector<std::string>& sst_paths(ColumnFamily family) const {
    return families_.at(std::to_underlying(family)).paths;
  }
  const SegmentFiles& segment_files() const { return segment_files_; }
  // For a purge, the range from the first to the last business key that the commit changes.
  const KeyRange& changed_keys() const { return changed_keys_; }

 private:
  struct FamilyFiles {
    std::unique_ptr<rocksdb::SstFileWriter> writer;
    std::vector<std::string> paths;
    std::unique_ptr<ExternalSorter> deletes;  // RocksDB's SstFileReader skips tombstones.
  };

  bool TryReserveBatchMemory();
  absl::Status AddToBatch(const Mutation& mutation);
  absl::Status AddToFiles(const Mutation& mutation);
  absl::Status AddToPages(const Mutation& mutation);
  absl::Status FinishPages();
  absl::Status FinishFile(FamilyFiles& files);
  void ExtendChangedKeys(const Mutation& mutation);

  Resources& resources_;
  CommitHeader header_;
  Quota::Reservation staging_reservation_;
  Quota::Reservation batch_reservation_;
  std::unique_ptr<rocksdb::WriteBatch> batch_;
  std::array<FamilyFiles, kColumnFamilyCount> families_;
  const bool builds_pages_;
  uint64_t max_batch_bytes_;
  std::unique_ptr<SegmentWriter> segment_writer_;
  SegmentFiles segment_files_;
  uint64_t max_file_bytes_;
  KeyRange changed_keys_;
};

}  // namespace zipper::storage
