#pragma once

#include <memory>

namespace rocksdb {
class FileSystem;
}  // namespace rocksdb

namespace zipper::storage {

// Returns a wrapper of `target` that fails to open an SST file whose properties block does not
// match its checksum. RocksDB 7.8 parses that block before it verifies it, and Debian's build then
// aborts on an assertion.
std::shared_ptr<rocksdb::FileSystem> AddSstPropertiesGuard(
    const std::shared_ptr<rocksdb::FileSystem>& target);

}  // namespace zipper::storage
