#include "storage/engine/descriptor_budget.h"

#include <rocksdb/file_system.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include "model/error.h"
#include "model/mutex.h"

namespace zipper::storage {
namespace {

// The share of the limit that one table requires. Of every 8 descriptors, 4 are a table's LOCK,
// MANIFEST, WAL and COMMITTED, 1 is for SST files, and 3 are left for connections and for the files
// that loads, compactions and backups open temporarily.
constexpr uint64_t kDescriptorsPerTable = 8;
constexpr uint64_t kPermanentDescriptorsPerTable = 4;
constexpr uint64_t kSpareDescriptorsPerTable = 3;

uint64_t GetDescriptorLimit() {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

uint64_t GetMaxOpenSstFiles(uint64_t descriptor_limit, uint64_t max_tables) {
  const uint64_t table_capacity = descriptor_limit / kDescriptorsPerTable;
  return descriptor_limit - (table_capacity * kSpareDescriptorsPerTable) -
         (std::min(max_tables, table_capacity) * kPermanentDescriptorsPerTable);
}

// Stays open once it can reserve a descriptor from `quota`. Until then, each read opens `path`,
// which is safe because RocksDB does not delete a file while it is in use.
class BudgetedFile final : public rocksdb::FSRandomAccessFile {
 public:
  BudgetedFile(std::shared_ptr<rocksdb::FileSystem> file_system, std::string path,
               const rocksdb::FileOptions& options, Quota& quota)
      : file_system_(std::move(file_system)),
        path_(std::move(path)),
        options_(options),
        reservation_(quota) {}

  // Opens the file and passes it to `use`.
  template <typename Function>
  rocksdb::IOStatus OpenAndUse(const Function& use) const {
    std::unique_ptr<FSRandomAccessFile> file;
    rocksdb::IOStatus status = file_system_->NewRandomAccessFile(path_, options_, &file, nullptr);
    if (!status.ok()) return status;
    status = use(*file);
    const MutexLock lock(mutex_);
    if (owned_file_ == nullptr && reservation_.TryReserve(1)) {
      owned_file_ = std::move(file);
      open_file_ = owned_file_.get();
    }
    return status;
  }

  rocksdb::IOStatus Read(uint64_t offset, size_t size, const rocksdb::IOOptions& options,
                         rocksdb::Slice* result, char* scratch,
                         rocksdb::IODebugContext* debug) const override {
    const auto read = [&](const FSRandomAccessFile& file) {
      return file.Read(offset, size, options, result, scratch, debug);
    };
    const FSRandomAccessFile* file = open_file_;
    return file != nullptr ? read(*file) : OpenAndUse(read);
  }

  rocksdb::IOStatus Prefetch(uint64_t offset, size_t size, const rocksdb::IOOptions& options,
                             rocksdb::IODebugContext* debug) override {
    FSRandomAccessFile* file = open_file_;
    return file != nullptr ? file->Prefetch(offset, size, options, debug)
                           : rocksdb::IOStatus::NotSupported();
  }

  void Hint(AccessPattern pattern) override {
    if (FSRandomAccessFile* file = open_file_; file != nullptr) file->Hint(pattern);
  }

 private:
  const std::shared_ptr<rocksdb::FileSystem> file_system_;
  const std::string path_;
  const rocksdb::FileOptions options_;
  mutable Mutex mutex_;
  mutable Quota::Reservation reservation_ ABSL_GUARDED_BY(mutex_);
  mutable std::unique_ptr<FSRandomAccessFile> owned_file_ ABSL_GUARDED_BY(mutex_);
  // Equals `owned_file_`, for reads without the lock.
  mutable std::atomic<FSRandomAccessFile*> open_file_ = nullptr;
};

// Is open only during a sync. RocksDB would keep four descriptors of each table's directory open.
class OnDemandDirectory final : public rocksdb::FSDirectory {
 public:
  OnDemandDirectory(std::shared_ptr<rocksdb::FileSystem> file_system, std::string path)
      : file_system_(std::move(file_system)), path_(std::move(path)) {}

  rocksdb::IOStatus Fsync(const rocksdb::IOOptions& options,
                          rocksdb::IODebugContext* debug) override {
    return FsyncWithDirOptions(options, debug, {});
  }

  rocksdb::IOStatus FsyncWithDirOptions(const rocksdb::IOOptions& options,
                                        rocksdb::IODebugContext* debug,
                                        const rocksdb::DirFsyncOptions& fsync_options) override {
    std::unique_ptr<FSDirectory> directory;
    const rocksdb::IOStatus status = file_system_->NewDirectory(path_, options, &directory, debug);
    return status.ok() ? directory->FsyncWithDirOptions(options, debug, fsync_options) : status;
  }

  rocksdb::IOStatus Close(const rocksdb::IOOptions& /*options*/,
                          rocksdb::IODebugContext* /*debug*/) override {
    return rocksdb::IOStatus::OK();
  }

 private:
  const std::shared_ptr<rocksdb::FileSystem> file_system_;
  const std::string path_;
};

class BudgetedFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  BudgetedFileSystem(const std::shared_ptr<FileSystem>& target, Quota& open_sst_files)
      : FileSystemWrapper(target), open_sst_files_(open_sst_files) {}

  const char* Name() const override { return "zipper.BudgetedFileSystem"; }

  rocksdb::IOStatus NewRandomAccessFile(const std::string& path,
                                        const rocksdb::FileOptions& options,
                                        std::unique_ptr<rocksdb::FSRandomAccessFile>* result,
                                        rocksdb::IODebugContext* /*debug*/) override {
    auto file = std::make_unique<BudgetedFile>(target_, path, options, open_sst_files_);
    rocksdb::IOStatus status =
        file->OpenAndUse([](const auto& /*file*/) { return rocksdb::IOStatus::OK(); });
    if (status.ok()) *result = std::move(file);
    return status;
  }

  rocksdb::IOStatus NewDirectory(const std::string& path, const rocksdb::IOOptions& /*options*/,
                                 std::unique_ptr<rocksdb::FSDirectory>* result,
                                 rocksdb::IODebugContext* /*debug*/) override {
    *result = std::make_unique<OnDemandDirectory>(target_, path);
    return rocksdb::IOStatus::OK();
  }

 private:
  Quota& open_sst_files_;
};

}  // namespace

DescriptorBudget::DescriptorBudget(uint32_t max_tables)
    : max_tables_(max_tables),
      descriptor_limit_(GetDescriptorLimit()),
      open_sst_files_(GetMaxOpenSstFiles(descriptor_limit_, max_tables)) {}

absl::Status DescriptorBudget::CheckTableCount(size_t table_count) const {
  if (table_count > max_tables_) {
    return MakeError(Reason::kBusy, "the server has reached its limit of ", max_tables_, " tables");
  }
  if (table_count <= descriptor_limit_ / kDescriptorsPerTable) return absl::OkStatus();
  return MakeError(Reason::kBusy, "the server's limit of ", descriptor_limit_,
                   " file descriptors allows ", descriptor_limit_ / kDescriptorsPerTable,
                   " tables; for ", max_tables_,
                   " tables, restart it with a hard limit (ulimit -Hn) of at least ",
                   max_tables_ * kDescriptorsPerTable);
}

std::shared_ptr<rocksdb::FileSystem> DescriptorBudget::WrapFileSystem(
    const std::shared_ptr<rocksdb::FileSystem>& target) {
  return std::make_shared<BudgetedFileSystem>(target, open_sst_files_);
}

}  // namespace zipper::storage
