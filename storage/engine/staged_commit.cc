#include "storage/engine/staged_commit.h"

#include <rocksdb/db.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/write_batch.h>

#include <utility>

#include "model/cancellation.h"
#include "storage/format/history_codec.h"
#include "storage/format/metadata_keys.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

// A batch reserves memory in steps of this size, and a smaller batch needs none.
constexpr size_t kBatchReservationBytes = size_t{256} << 10;
// Above this size, building pages costs less than a batch and its later compaction.
constexpr uint64_t kMaxBatchBytesBeforePages = uint64_t{1} << 20;

// Returns the mutation that a stored record represents.
Mutation ToMutation(ColumnFamily family, const rocksdb::Slice& key, const rocksdb::Slice& value) {
  if (family == ColumnFamily::kVersions && IsTombstone(ToStringView(value))) {
    return {family, ToStringView(key), std::nullopt};
  }
  return {family, ToStringView(key), ToStringView(value)};
}

// Returns the value to store for `mutation`, or nullopt if it is a RocksDB delete.
std::optional<std::string_view> GetStoredValue(const Mutation& mutation) {
  return mutation.family == ColumnFamily::kVersions ? mutation.value.value_or("") : mutation.value;
}

// Identifies a column family in a WriteBatch without a database, which a new table does not have
// yet. In every database, the column family IDs equal the values of ColumnFamily.
class DetachedFamilyHandle : public rocksdb::ColumnFamilyHandle {
 public:
  explicit DetachedFamilyHandle(ColumnFamily family) : id_(std::to_underlying(family)) {}

  uint32_t GetID() const override { return id_; }
  const std::string& GetName() const override { return rocksdb::kDefaultColumnFamilyName; }
  const rocksdb::Comparator* GetComparator() const override { return nullptr; }
  rocksdb::Status GetDescriptor(rocksdb::ColumnFamilyDescriptor* /*descriptor*/) override {
    return rocksdb::Status::NotSupported();
  }

 private:
  uint32_t id_;
};

class BatchVisitor : public rocksdb::WriteBatch::Handler {
 public:
  explicit BatchVisitor(MutationVisitor visit) : visit_(visit) {}

  absl::Status VisitBatch(const rocksdb::WriteBatch& batch) {
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(batch.Iterate(this)));
    return status_;
  }

  rocksdb::Status PutCF(uint32_t family, const rocksdb::Slice& key,
                        const rocksdb::Slice& value) override {
    status_ = visit_(ToMutation(static_cast<ColumnFamily>(family), key, value));
    return {};
  }
  rocksdb::Status DeleteCF(uint32_t family, const rocksdb::Slice& key) override {
    status_ = visit_({static_cast<ColumnFamily>(family), ToStringView(key), std::nullopt});
    return {};
  }
  bool Continue() override { return status_.ok(); }

 private:
  MutationVisitor visit_;
  absl::Status status_;
};

// Reads the puts in the SST files of one column family.
class PutReader {
 public:
  PutReader(const Resources& resources, ColumnFamily family, std::span<const std::string> paths)
      : options_(resources.MakeDatabaseOptions(), resources.MakeColumnFamilyOptions(family)),
        family_(family),
        paths_(paths) {}

  absl::Status VisitBefore(std::optional<std::string_view> limit, MutationVisitor visit) {
    while (true) {
      for (; iterator_ != nullptr && iterator_->Valid(); iterator_->Next()) {
        if (limit && ToStringView(iterator_->key()) >= *limit) return absl::OkStatus();
        const Mutation mutation = ToMutation(family_, iterator_->key(), iterator_->value());
        if (!IsLocalRecord(family_, mutation.key)) ZIPPER_RETURN_IF_ERROR(visit(mutation));
      }
      if (iterator_ != nullptr) ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(iterator_->status()));
      if (paths_.empty()) return absl::OkStatus();
      ZIPPER_RETURN_IF_ERROR(OpenNextFile());
    }
  }

 private:
  absl::Status OpenNextFile() {
    iterator_.reset();
    file_ = std::make_unique<rocksdb::SstFileReader>(options_);
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file_->Open(paths_.front())));
    paths_ = paths_.subspan(1);
    rocksdb::ReadOptions read_options;
    read_options.total_order_seek = true;
    read_options.fill_cache = false;
    iterator_.reset(file_->NewIterator(read_options));
    iterator_->SeekToFirst();
    return absl::OkStatus();
  }

  rocksdb::Options options_;
  ColumnFamily family_;
  std::span<const std::string> paths_;
  std::unique_ptr<rocksdb::SstFileReader> file_;
  std::unique_ptr<rocksdb::Iterator> iterator_;
};

}  // namespace

StagedCommit::StagedCommit(Resources& resources, CommitHeader header, bool builds_pages)
    : resources_(resources),
      header_(std::move(header)),
      staging_reservation_(resources.staging_area().quota()),
      batch_reservation_(resources.memory_budget().buffer_memory()),
      batch_(std::make_unique<rocksdb::WriteBatch>()),
      builds_pages_(builds_pages),
      max_batch_bytes_(resources.options().max_batch_bytes),
      max_file_bytes_(resources.memory_budget().sst_file_bytes()) {
  if (builds_pages) LimitBatchSize(kMaxBatchBytesBeforePages);
}

StagedCommit::~StagedCommit() {
  for (FamilyFiles& files : families_) {
    files.writer.reset();
    // An ingested file has already been moved.
    for (const std::string& path : files.paths) {
      resources_.env().DeleteFile(path).PermitUncheckedError();
    }
  }
}

absl::Status StagedCommit::Add(const Mutation& mutation) {
  if (std::to_underlying(mutation.family) >= kColumnFamilyCount ||
      IsLocalRecord(mutation.family, mutation.key)) {
    return MakeCorruptRecordError("commit");
  }
  if (header_.purge) ExtendChangedKeys(mutation);
  if (batch_ == nullptr) return AddToFiles(mutation);
  ZIPPER_RETURN_IF_ERROR(AddToBatch(mutation));
  if (TryReserveBatchMemory()) return absl::OkStatus();
  const std::unique_ptr<rocksdb::WriteBatch> batch = std::move(batch_);
  const auto add_to_files = [&](const Mutation& batched) { return AddToFiles(batched); };
  absl::Status status = BatchVisitor(add_to_files).VisitBatch(*batch);
  batch_reservation_.Release();
  return status;
}

bool StagedCommit::TryReserveBatchMemory() {
  const size_t size = batch_->GetDataSize();
  // The buffer grows by doubling, which briefly leaves two copies of up to `size` bytes.
  return size <= max_batch_bytes_ && batch_reservation_.TryGrowTo(size / kBatchReservationBytes *
                                                                  kBatchReservationBytes * 3 / 2);
}

absl::Status StagedCommit::AddToBatch(const Mutation& mutation) {
  DetachedFamilyHandle family(mutation.family);
  const std::optional<std::string_view> value = GetStoredValue(mutation);
  return FromRocksDbStatus(value ? batch_->Put(&family, ToSlice(mutation.key), ToSlice(*value))
                                 : batch_->Delete(&family, ToSlice(mutation.key)));
}

absl::Status StagedCommit::AddToPages(const Mutation& mutation) {
  if (!mutation.value) return absl::OkStatus();  // The table has nothing to delete.
  if (mutation.key.size() <= GetSuffixSize(mutation.family)) return MakeCorruptRecordError("key");
  if (segment_writer_ == nullptr) {
    segment_writer_ = std::make_unique<SegmentWriter>(resources_.MakeSegmentWriterOptions());
  }
  const std::string_view key = GetBusinessKey(mutation.family, mutation.key);
  const RecordSuffix suffix{ByteReader(mutation.key.substr(key.size())).ReadBigEndian()};
  return segment_writer_->Add(key, suffix.time(), *mutation.value);
}

// The segment list is ingested with the commit's metadata, which makes the pages part of the
// commit.
absl::Status StagedCommit::FinishPages() {
  ZIPPER_ASSIGN_OR_RETURN(segment_files_, std::exchange(segment_writer_, nullptr)->Finish());
  std::vector<SegmentId> ids;
  for (const std::unique_ptr<SegmentFile>& file : segment_files_) ids.push_back(file->id());
  return AddToFiles(
      {ColumnFamily::kMeta, MakeMetadataKey(MetadataKind::kSegmentList), EncodeSegmentList(ids)});
}

absl::Status StagedCommit::AddToFiles(const Mutation& mutation) {
  if (builds_pages_ && mutation.family == ColumnFamily::kVersions) return AddToPages(mutation);
  const std::optional<std::string_view> value = GetStoredValue(mutation);
  FamilyFiles& files = families_[std::to_underlying(mutation.family)];
  if (files.writer == nullptr) {
    files.writer = std::make_unique<rocksdb::SstFileWriter>(
        rocksdb::EnvOptions(),
        rocksdb::Options(resources_.MakeDatabaseOptions(),
                         resources_.MakeColumnFamilyOptions(mutation.family)),
        nullptr, /*invalidate_page_cache=*/false);
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(
        files.writer->Open(files.paths.emplace_back(resources_.staging_area().NewPath()))));
  }
  if (!value) {
    if (files.deletes == nullptr) {
      files.deletes =
          std::make_unique<ExternalSorter>(resources_.memory_budget(), resources_.staging_area());
    }
    ZIPPER_RETURN_IF_ERROR(files.deletes->Add(mutation.key, ""));
  }
  ZIPPER_RETURN_IF_ERROR(
      FromRocksDbStatus(value ? files.writer->Put(ToSlice(mutation.key), ToSlice(*value))
                              : files.writer->Delete(ToSlice(mutation.key))));
  return files.writer->FileSize() < max_file_bytes_ ? absl::OkStatus() : FinishFile(files);
}

absl::Status StagedCommit::FinishFile(FamilyFiles& files) {
  const std::unique_ptr<rocksdb::SstFileWriter> writer = std::move(files.writer);
  ZIPPER_RETURN_IF_ERROR(
      resources_.staging_area().Reserve(staging_reservation_, writer->FileSize()));
  return FromRocksDbStatus(writer->Finish());
}

absl::Status StagedCommit::Seal() {
  if (segment_writer_ != nullptr) ZIPPER_RETURN_IF_ERROR(FinishPages());
  for (FamilyFiles& files : families_) {
    if (files.writer != nullptr) ZIPPER_RETURN_IF_ERROR(FinishFile(files));
  }
  return absl::OkStatus();
}

void StagedCommit::ExtendChangedKeys(const Mutation& mutation) {
  if (mutation.family == ColumnFamily::kMeta) return;
  const std::string_view key = GetBusinessKey(mutation.family, mutation.key);
  const bool is_first = changed_keys_.from.empty();
  if (is_first || key < changed_keys_.from) changed_keys_.from = key;
  if (is_first || changed_keys_.EndsAtOrBefore(key)) {
    changed_keys_.to = KeyRange::WithPrefix(key).to;
  }
}

absl::Status StagedCommit::ForEach(MutationVisitor visit) {
  // A commit that is being written to a log must be written completely.
  const CancellationScope uncancellable(nullptr);
  ZIPPER_RETURN_IF_ERROR(Seal());
  if (batch_ != nullptr) return BatchVisitor(visit).VisitBatch(*batch_);
  for (const ColumnFamily family :
       {ColumnFamily::kMeta, ColumnFamily::kVersions, ColumnFamily::kJournal}) {
    PutReader puts(resources_, family, sst_paths(family));
    if (const std::unique_ptr<ExternalSorter>& deletes =
            families_[std::to_underlying(family)].deletes) {
      ZIPPER_RETURN_IF_ERROR(deletes->Drain([&](const ExternalSorter::Record& deleted) {
        ZIPPER_RETURN_IF_ERROR(puts.VisitBefore(deleted.key, visit));
        return visit({family, deleted.key, std::nullopt});
      }));
    }
    ZIPPER_RETURN_IF_ERROR(puts.VisitBefore(std::nullopt, visit));
    if (family != ColumnFamily::kVersions) continue;
    for (const std::unique_ptr<SegmentFile>& file : segment_files_) {
      ZIPPER_RETURN_IF_ERROR(ForEachRecordInSegmentFile(
          resources_.MakeSegmentWriterOptions().file_options, file->path(),
          [&](std::string_view key, std::string_view value) {
            return visit({family, key, value});
          }));
    }
  }
  return absl::OkStatus();
}

}  // namespace zipper::storage
