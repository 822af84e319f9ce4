// A simulated disk that can fail operations, run out of space and lose power.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace zipper::test {

// File contents by relative path. A directory's path ends with a slash.
using DiskImage = std::map<std::string, std::string>;

// A directory of real files that tracks which bytes and directory entries have been synced.
// Thread-safe.
class FaultInjectionDisk {
 public:
  // How much of the unsynced state a crash loses.
  enum class DataLoss {
    kAll,   // All of it.
    kTorn,  // Half of the bytes appended since the last sync, but no directory entry.
    kNone,  // None of it, as when only the process dies.
  };
  // Called before each mutating operation, such as ("sync", "data/FORMAT"). The operation fails if
  // it returns false. Calls never overlap, and may use the disk.
  using FaultHook = std::function<bool(const std::string& operation, const std::string& path)>;
  using CreateHook = std::function<void(const std::string& path)>;

  explicit FaultInjectionDisk(const DiskImage& image = {});
  ~FaultInjectionDisk();

  rocksdb::Env* env() const { return env_.get(); }
  std::string operator/(const std::string& path) const { return root_ + "/" + path; }

  // Returns the disk's contents after a crash at this instant.
  DiskImage CaptureImage(DataLoss loss) const;
  void SetFaultHook(FaultHook hook);
  // `hook` runs before each file is created, without blocking other threads.
  void SetCreateHook(CreateHook hook);
  // Lets the contents of `directory` grow by at most `bytes`. Deleting files frees space.
  void SetFreeSpace(const std::string& directory, uint64_t bytes);
  // Makes syncs of files whose names end with `suffix` succeed without effect.
  void IgnoreSyncs(const std::string& suffix);

 private:
  class TrackingFileSystem;

  std::string root_;
  std::shared_ptr<TrackingFileSystem> file_system_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace zipper::test
