#include "tests/faults/fault_injection_disk.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>
#include <stdexcept>

namespace zipper::test {
namespace {

namespace fs = std::filesystem;
using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

// A file or a directory.
struct Node {
  struct State {
    std::string bytes;
    std::map<std::string, std::shared_ptr<Node>> children;
  };

  bool is_directory = false;
  State current;
  State synced;
};

void AddToImage(const Node& node, const std::string& path, FaultInjectionDisk::DataLoss loss,
                DiskImage& image) {
  const Node::State& state =
      loss == FaultInjectionDisk::DataLoss::kAll ? node.synced : node.current;
  if (!node.is_directory) {
    const size_t size = loss == FaultInjectionDisk::DataLoss::kTorn
                            ? (node.synced.bytes.size() + node.current.bytes.size()) / 2
                            : state.bytes.size();
    image[path] = state.bytes.substr(0, size);
    return;
  }
  const std::string prefix = path.empty() ? "" : path + "/";
  if (!prefix.empty()) image[prefix] = "";
  for (const auto& [name, child] : state.children) AddToImage(*child, prefix + name, loss, image);
}

uint64_t GetTotalBytes(const Node& node) {
  uint64_t bytes = node.current.bytes.size();
  for (const auto& [name, child] : node.current.children) bytes += GetTotalBytes(*child);
  return bytes;
}

// Prefers tmpfs, since a test creates thousands of files.
std::string CreateTempDirectory() {
  for (const fs::path& parent : {fs::path("/dev/shm"), fs::temp_directory_path()}) {
    std::string path = parent / "zipper-disk-XXXXXX";
    if (mkdtemp(path.data()) != nullptr) return path;
  }
  throw std::runtime_error("cannot create a temporary directory");
}

}  // namespace

// Syncs only update the tracked state; syncing the real disk would just slow the tests down.
class FaultInjectionDisk::TrackingFileSystem : public rocksdb::FileSystemWrapper {
 public:
  TrackingFileSystem(std::string root, const DiskImage& image)
      : FileSystemWrapper(FileSystem::Default()), root_path_(std::move(root)) {
    for (const auto& [name, bytes] : image) {
      const bool is_directory = name.ends_with('/');
      const std::string path =
          root_path_ + "/" + name.substr(0, name.size() - (is_directory ? 1 : 0));
      if (is_directory) fs::create_directory(path);
      if (!is_directory) std::ofstream(path, std::ios::binary) << bytes;
      GetDirectoryEntry(path) = std::make_shared<Node>(Node{is_directory, {bytes}, {bytes}});
      GetParentNode(path).synced = GetParentNode(path).current;
    }
  }

  const char* Name() const override { return "zipper.TestDisk"; }

  DiskImage CaptureImage(DataLoss loss) {
    const std::scoped_lock lock(mutex_);
    DiskImage image;
    AddToImage(*root_, "", loss, image);
    return image;
  }
  void SetFaultHook(FaultHook hook) {
    const std::scoped_lock lock(mutex_);
    fault_hook_ = std::move(hook);
  }
  void SetCreateHook(CreateHook hook) {
    const std::scoped_lock lock(mutex_);
    create_hook_ = std::move(hook);
  }
  void SetFreeSpace(const std::string& directory, uint64_t bytes) {
    const std::scoped_lock lock(mutex_);
    limited_directory_ = root_path_ + "/" + directory;
    capacity_ = GetTotalBytes(*GetOrCreateNode(limited_directory_)) + bytes;
  }
  void IgnoreSyncs(const std::string& suffix) {
    const std::scoped_lock lock(mutex_);
    unsynced_suffix_ = suffix;
  }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    std::unique_lock lock(mutex_);
    const CreateHook create_hook = create_hook_;
    lock.unlock();
    if (create_hook) create_hook(GetRelativePath(path));
    return RunOperation("create", path, [&] {
      if (GetAvailableBytes(path) == 0) return IOStatus::NoSpace(path);
      IOStatus status = target()->NewWritableFile(path, options, file, debug);
      if (!status.ok()) return status;
      GetDirectoryEntry(path) = std::make_shared<Node>();
      *file = std::make_unique<TrackedWritableFile>(std::move(*file), *this, path);
      return status;
    });
  }
  IOStatus ReopenWritableFile(const std::string& path, const FileOptions& options,
                              std::unique_ptr<rocksdb::FSWritableFile>* file,
                              IODebugContext* debug) override {
    const std::scoped_lock lock(mutex_);
    IOStatus status = target()->ReopenWritableFile(path, options, file, debug);
    if (status.ok()) *file = std::make_unique<TrackedWritableFile>(std::move(*file), *this, path);
    return status;
  }
  IOStatus NewRandomRWFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSRandomRWFile>* file,
                           IODebugContext* debug) override {
    const std::scoped_lock lock(mutex_);
    IOStatus status = target()->NewRandomRWFile(path, options, file, debug);
    if (status.ok()) *file = std::make_unique<TrackedRandomRWFile>(std::move(*file), *this, path);
    return status;
  }
  IOStatus NewDirectory(const std::string& path, const IOOptions& options,
                        std::unique_ptr<rocksdb::FSDirectory>* directory,
                        IODebugContext* debug) override {
    const std::scoped_lock lock(mutex_);
    IOStatus status = target()->NewDirectory(path, options, directory, debug);
    if (status.ok()) {
      *directory = std::make_unique<TrackedDirectory>(std::move(*directory), *this, path);
    }
    return status;
  }
  IOStatus CreateDirIfMissing(const std::string& path, const IOOptions& options,
                              IODebugContext* debug) override {
    if (fs::exists(path)) return IOStatus::OK();
    return RunOperation("mkdir", path, [&] {
      if (GetAvailableBytes(path) == 0) return IOStatus::NoSpace(path);
      IOStatus status = target()->CreateDirIfMissing(path, options, debug);
      if (status.ok()) GetDirectoryEntry(path) = std::make_shared<Node>(Node{.is_directory = true});
      return status;
    });
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return RunOperation("rename", to, [&] {
      IOStatus status = target()->RenameFile(from, to, options, debug);
      if (status.ok()) GetDirectoryEntry(to) = GetOrCreateNode(from);
      return RemoveEntryIfOk(from, status);
    });
  }
  IOStatus LinkFile(const std::string& from, const std::string& to, const IOOptions& options,
                    IODebugContext* debug) override {
    return RunOperation("link", to, [&] {
      IOStatus status = target()->LinkFile(from, to, options, debug);
      if (status.ok()) GetDirectoryEntry(to) = GetOrCreateNode(from);
      return status;
    });
  }
  IOStatus DeleteFile(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    return RunOperation("delete", path, [&] {
      return RemoveEntryIfOk(path, target()->DeleteFile(path, options, debug));
    });
  }
  IOStatus DeleteDir(const std::string& path, const IOOptions& options,
                     IODebugContext* debug) override {
    return RunOperation("delete", path, [&] {
      return RemoveEntryIfOk(path, target()->DeleteDir(path, options, debug));
    });
  }

 private:
  struct FileHandle {
    FileHandle(TrackingFileSystem& file_system, const std::string& path)
        : file_system(file_system), path(path), node(file_system.GetOrCreateNode(path)) {}

    IOStatus Sync() const {
      return file_system.RunOperation("sync", path, [&] {
        const std::optional<std::string>& ignored_suffix = file_system.unsynced_suffix_;
        if (!ignored_suffix || !path.ends_with(*ignored_suffix)) node->synced = node->current;
        return IOStatus::OK();
      });
    }

    // A failed write still writes some of its bytes.
    IOStatus Write(uint64_t offset, Slice data, const std::function<IOStatus(Slice)>& write) const {
      const std::scoped_lock lock(file_system.mutex_);
      std::string& bytes = node->current.bytes;
      IOStatus status = file_system.RunOperation("write", path, [] { return IOStatus::OK(); });
      if (!status.ok()) data.remove_suffix(offset < bytes.size() ? data.size() : data.size() / 2);
      if (const uint64_t writable_bytes =
              bytes.size() - offset + file_system.GetAvailableBytes(path);
          writable_bytes < data.size()) {
        data.remove_suffix(data.size() - writable_bytes);
        status = IOStatus::NoSpace(path);
      }
      bytes.replace(offset, data.size(), data.data(), data.size());
      const IOStatus write_status = write(data);
      return status.ok() ? write_status : status;
    }

    TrackingFileSystem& file_system;
    std::string path;
    std::shared_ptr<Node> node;
  };

  class TrackedWritableFile : public rocksdb::FSWritableFileOwnerWrapper {
   public:
    TrackedWritableFile(std::unique_ptr<FSWritableFile> file, TrackingFileSystem& file_system,
                        const std::string& path)
        : FSWritableFileOwnerWrapper(std::move(file)), handle_(file_system, path) {}

    IOStatus Append(const Slice& data, const IOOptions& options, IODebugContext* debug) override {
      return handle_.Write(handle_.node->current.bytes.size(), data,
                           [&](Slice part) { return target()->Append(part, options, debug); });
    }
    IOStatus Append(const Slice& data, const IOOptions& options,
                    const rocksdb::DataVerificationInfo& /*checksum*/,
                    IODebugContext* debug) override {
      return Append(data, options, debug);
    }
    IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
      return handle_.Sync();
    }
    IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
      return Sync(options, debug);
    }

   private:
    FileHandle handle_;
  };

  class TrackedRandomRWFile : public rocksdb::FSRandomRWFileOwnerWrapper {
   public:
    TrackedRandomRWFile(std::unique_ptr<FSRandomRWFile> file, TrackingFileSystem& file_system,
                        const std::string& path)
        : FSRandomRWFileOwnerWrapper(std::move(file)), handle_(file_system, path) {}

    IOStatus Write(uint64_t offset, const Slice& data, const IOOptions& options,
                   IODebugContext* debug) override {
      return handle_.Write(
          offset, data, [&](Slice part) { return target()->Write(offset, part, options, debug); });
    }
    IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
      return handle_.Sync();
    }

   private:
    FileHandle handle_;
  };

  class TrackedDirectory : public rocksdb::FSDirectoryWrapper {
   public:
    TrackedDirectory(std::unique_ptr<FSDirectory> directory, TrackingFileSystem& file_system,
                     const std::string& path)
        : FSDirectoryWrapper(std::move(directory)), handle_(file_system, path) {}

    IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
      return handle_.Sync();
    }
    IOStatus FsyncWithDirOptions(const IOOptions& options, IODebugContext* debug,
                                 const rocksdb::DirFsyncOptions& /*why*/) override {
      return Fsync(options, debug);
    }

   private:
    FileHandle handle_;
  };

  IOStatus RunOperation(const std::string& operation, const std::string& path,
                        const std::function<IOStatus()>& run) {
    const std::scoped_lock lock(mutex_);
    if (fault_hook_ && !fault_hook_(operation, GetRelativePath(path))) {
      return IOStatus::IOError("injected fault", path);
    }
    return run();
  }

  std::string GetRelativePath(const std::string& path) const {
    return fs::path(path).lexically_normal().lexically_relative(root_path_);
  }

  // RocksDB creates its lock files without calling this class, so `path` may not be tracked yet.
  std::shared_ptr<Node> GetOrCreateNode(const std::string& path) {
    if (GetRelativePath(path) == ".") return root_;
    std::shared_ptr<Node>& node = GetDirectoryEntry(path);
    if (node == nullptr) node = std::make_shared<Node>();
    return node;
  }
  Node& GetParentNode(const std::string& path) {
    return *GetOrCreateNode(fs::path(path).parent_path());
  }
  std::shared_ptr<Node>& GetDirectoryEntry(const std::string& path) {
    return GetParentNode(path).current.children[fs::path(path).filename()];
  }
  IOStatus RemoveEntryIfOk(const std::string& path, IOStatus status) {
    if (status.ok()) GetParentNode(path).current.children.erase(fs::path(path).filename());
    return status;
  }

  uint64_t GetAvailableBytes(const std::string& path) {
    if (limited_directory_.empty() || !path.starts_with(limited_directory_)) return UINT32_MAX;
    return capacity_ - std::min(capacity_, GetTotalBytes(*GetOrCreateNode(limited_directory_)));
  }

  const std::string root_path_;
  std::recursive_mutex mutex_;
  const std::shared_ptr<Node> root_ = std::make_shared<Node>(Node{.is_directory = true});
  FaultHook fault_hook_;
  CreateHook create_hook_;
  std::string limited_directory_;
  uint64_t capacity_ = 0;
  std::optional<std::string> unsynced_suffix_;
};

FaultInjectionDisk::FaultInjectionDisk(const DiskImage& image)
    : root_(CreateTempDirectory()),
      file_system_(std::make_shared<TrackingFileSystem>(root_, image)),
      env_(rocksdb::NewCompositeEnv(file_system_)) {}

FaultInjectionDisk::~FaultInjectionDisk() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

DiskImage FaultInjectionDisk::CaptureImage(DataLoss loss) const {
  return file_system_->CaptureImage(loss);
}
void FaultInjectionDisk::SetFaultHook(FaultHook hook) {
  file_system_->SetFaultHook(std::move(hook));
}
void FaultInjectionDisk::SetCreateHook(CreateHook hook) {
  file_system_->SetCreateHook(std::move(hook));
}
void FaultInjectionDisk::SetFreeSpace(const std::string& directory, uint64_t bytes) {
  file_system_->SetFreeSpace(directory, bytes);
}
void FaultInjectionDisk::IgnoreSyncs(const std::string& suffix) {
  file_system_->IgnoreSyncs(suffix);
}

}  // namespace zipper::test
