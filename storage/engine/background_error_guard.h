#pragma once

#include <memory>

namespace rocksdb {
class Env;
class FileSystem;
struct DBOptions;
}  // namespace rocksdb

namespace zipper::storage {

// Records that a RocksDB instance has failed to write, and prevents it from deleting needed files
// or resuming afterwards. Must outlive that instance. Thread-safe.
class BackgroundErrorGuard {
 public:
  // Installs an event listener in `options`, and an Env whose files are in `file_system`.
  BackgroundErrorGuard(rocksdb::DBOptions& options,
                       const std::shared_ptr<rocksdb::FileSystem>& file_system);
  ~BackgroundErrorGuard();

  // Once true, the database still serves reads, but rejects writes.
  bool failed() const;

 private:
  class Listener;

  std::shared_ptr<Listener> listener_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace zipper::storage
