#pragma once

#include <memory>

namespace rocksdb {
class FileSystem;
}  // namespace rocksdb

namespace zipper::storage {

// Returns a wrapper of `target`, for one RocksDB instance, that syncs each WAL before it creates
// the next. Otherwise a power loss could drop a commit that awaits a shared sync, yet keep a later
// one.
std::shared_ptr<rocksdb::FileSystem> AddWalSyncGuard(
    const std::shared_ptr<rocksdb::FileSystem>& target);

}  // namespace zipper::storage
