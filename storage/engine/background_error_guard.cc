#include "storage/engine/background_error_guard.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>
#include <rocksdb/listener.h>
#include <rocksdb/options.h>
#include <rocksdb/system_clock.h>

#include <atomic>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace zipper::storage {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

// After a failed switch to a new MANIFEST, RocksDB may delete the MANIFEST that CURRENT still
// names, or the files that the new one lists although CURRENT already names it. The database could
// then never be opened again. This file system skips such deletions; the next open removes whatever
// is obsolete.
class ManifestGuardFileSystem : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "zipper.ManifestGuardFileSystem"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    if (const uint64_t manifest_number = ParseManifestNumber(path); manifest_number != 0) {
      newest_manifest_ = manifest_number;
    }
    return target()->NewWritableFile(path, options, file, debug);
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    IOStatus status = target()->RenameFile(from, to, options, debug);
    if (to.ends_with("/CURRENT")) {
      current_manifest_ = newest_manifest_.load();
      if (!status.ok()) is_current_unknown_ = true;
    }
    return status;
  }

  IOStatus NewDirectory(const std::string& path, const IOOptions& options,
                        std::unique_ptr<rocksdb::FSDirectory>* directory,
                        IODebugContext* debug) override {
    IOStatus status = target()->NewDirectory(path, options, directory, debug);
    if (status.ok()) {
      *directory = std::make_unique<Directory>(std::move(*directory), is_current_unknown_);
    }
    return status;
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    const uint64_t manifest_number = ParseManifestNumber(path);
    if (is_current_unknown_ ||
        (manifest_number != 0 && (current_manifest_ == 0 || manifest_number == current_manifest_)))
      return IOStatus::OK();
    return target()->DeleteFile(path, options, debug);
  }

 private:
  class Directory : public rocksdb::FSDirectoryWrapper {
   public:
    Directory(std::unique_ptr<FSDirectory> directory, std::atomic<bool>& is_current_unknown)
        : FSDirectoryWrapper(std::move(directory)), is_current_unknown_(is_current_unknown) {}

    IOStatus FsyncWithDirOptions(const IOOptions& options, IODebugContext* debug,
                                 const rocksdb::DirFsyncOptions& fsync_options) override {
      IOStatus status = FSDirectoryWrapper::FsyncWithDirOptions(options, debug, fsync_options);
      if (!status.ok()) is_current_unknown_ = true;
      return status;
    }

   private:
    std::atomic<bool>& is_current_unknown_;
  };

  // Returns 0 if `path` is not a MANIFEST.
  static uint64_t ParseManifestNumber(const std::string& path) {
    absl::string_view name = absl::string_view(path).substr(path.rfind('/') + 1);
    uint64_t manifest_number = 0;
    return absl::ConsumePrefix(&name, "MANIFEST-") && absl::SimpleAtoi(name, &manifest_number)
               ? manifest_number
               : 0;
  }

  std::atomic<uint64_t> newest_manifest_ = 0;
  std::atomic<uint64_t> current_manifest_ = 0;    // 0 until the first switch.
  std::atomic<bool> is_current_unknown_ = false;  // CURRENT on disk may name either MANIFEST.
};

// A failed background job sleeps for a second, on a thread that all tables share, before a retry
// that never happens. This clock skips that sleep.
class SleepSkippingClock : public rocksdb::SystemClockWrapper {
 public:
  SleepSkippingClock(const std::shared_ptr<SystemClock>& clock,
                     const BackgroundErrorGuard& error_guard)
      : SystemClockWrapper(clock), error_guard_(error_guard) {}

  const char* Name() const override { return "zipper.SleepSkippingClock"; }
  void SleepForMicroseconds(int micros) override {
    if (!error_guard_.failed()) SystemClockWrapper::SleepForMicroseconds(micros);
  }

 private:
  const BackgroundErrorGuard& error_guard_;
};

class GuardedEnv : public rocksdb::EnvWrapper {
 public:
  GuardedEnv(const Env& env, const std::shared_ptr<rocksdb::FileSystem>& file_system,
             const BackgroundErrorGuard& error_guard)
      : EnvWrapper(
            rocksdb::NewCompositeEnv(std::make_shared<ManifestGuardFileSystem>(file_system))) {
    file_system_ = target()->GetFileSystem();
    system_clock_ = std::make_shared<SleepSkippingClock>(env.GetSystemClock(), error_guard);
  }
};

}  // namespace

// Makes every background error fatal, because RocksDB's automatic recovery from a full disk can
// falsely report success.
class BackgroundErrorGuard::Listener : public rocksdb::EventListener {
 public:
  void OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/,
                         rocksdb::Status* error) override {
    *error = rocksdb::Status(*error, rocksdb::Status::Severity::kFatalError);
    failed_ = true;
  }
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* recover) override {
    *recover = false;
  }

  bool failed() const { return failed_; }

 private:
  std::atomic<bool> failed_ = false;
};

BackgroundErrorGuard::BackgroundErrorGuard(rocksdb::DBOptions& options,
                                           const std::shared_ptr<rocksdb::FileSystem>& file_system)
    : listener_(std::make_shared<Listener>()),
      env_(std::make_unique<GuardedEnv>(*options.env, file_system, *this)) {
  options.env = env_.get();
  options.listeners.push_back(listener_);
}

BackgroundErrorGuard::~BackgroundErrorGuard() = default;

bool BackgroundErrorGuard::failed() const { return listener_->failed(); }

}  // namespace zipper::storage
