#include "storage/engine/wal_sync_guard.h"

#include <rocksdb/file_system.h>

#include <string>

namespace zipper::storage {
namespace {

class WalSyncFileSystem : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "zipper.WalSyncFileSystem"; }

  // RocksDB blocks all writes, and other switches, while it switches to a new WAL.
  rocksdb::IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* file,
                                    rocksdb::IODebugContext* debug) override {
    if (!path.ends_with(".log")) return target()->NewWritableFile(path, options, file, debug);
    rocksdb::IOStatus status;
    if (!wal_path_.empty()) {
      std::unique_ptr<rocksdb::FSRandomRWFile> wal;
      status = target()->NewRandomRWFile(wal_path_, {}, &wal, debug);
      if (status.ok()) status = wal->Sync({}, debug);
    }
    if (status.ok()) status = target()->NewWritableFile(path, options, file, debug);
    if (status.ok()) wal_path_ = path;
    return status;
  }

 private:
  std::string wal_path_;
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> AddWalSyncGuard(
    const std::shared_ptr<rocksdb::FileSystem>& target) {
  return std::make_shared<WalSyncFileSystem>(target);
}

}  // namespace zipper::storage
