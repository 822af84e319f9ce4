#include "storage/engine/sst_properties_guard.h"

#include <rocksdb/file_system.h>
#include <rocksdb/table.h>
#include <xxhash.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "model/bytes.h"

namespace zipper::storage {
namespace {

// The footer holds the checksum type, then the offset and size of the metaindex block.
constexpr uint64_t kFooterBytes = 53;
// A block is followed by its compression type and its checksum.
constexpr uint64_t kTrailerBytes = 5;
constexpr uint64_t kMaxMetaBlockBytes = uint64_t{1} << 20;
// RocksDB multiplies the compression type by this, and XORs it into the checksum.
constexpr uint32_t kCompressionTypeFactor = 0x6b9083d9;
// In the metaindex block, this key is followed by the offset and size of the properties block.
constexpr std::string_view kPropertiesKey = "rocksdb.properties";

// Returns "" unless all `size` bytes can be read.
std::string ReadFileRange(const rocksdb::FSRandomAccessFile& file, uint64_t offset, uint64_t size) {
  std::string scratch(size, '\0');
  rocksdb::Slice bytes;
  const bool is_read = file.Read(offset, size, {}, &bytes, scratch.data(), nullptr).ok();
  return is_read && bytes.size() == size ? bytes.ToString() : "";
}

// Returns the block whose offset and size `handle` starts with, and its trailer; or else "".
std::string ReadMetaBlock(const rocksdb::FSRandomAccessFile& file, std::string_view handle) {
  ByteReader in(handle);
  const uint64_t offset = in.ReadVarint();
  const uint64_t size = in.ReadVarint();
  return size <= kMaxMetaBlockBytes ? ReadFileRange(file, offset, size + kTrailerBytes) : "";
}

// If the block cannot be found, RocksDB reports the cause itself.
bool HasCorruptProperties(const rocksdb::FSRandomAccessFile& file, uint64_t file_size) {
  if (file_size < kFooterBytes) return false;
  const std::string footer = ReadFileRange(file, file_size - kFooterBytes, kFooterBytes);
  if (!footer.starts_with(static_cast<char>(rocksdb::kXXH3))) return false;
  const std::string metaindex = ReadMetaBlock(file, footer.substr(1));
  const size_t key_offset = metaindex.find(kPropertiesKey);
  if (key_offset == std::string::npos) return false;
  const std::string block =
      ReadMetaBlock(file, metaindex.substr(key_offset + kPropertiesKey.size()));
  if (block.empty()) return false;
  const size_t size = block.size() - kTrailerBytes;
  uint32_t checksum = 0;
  std::memcpy(&checksum, &block[size + 1], sizeof checksum);
  return checksum != (static_cast<uint32_t>(XXH3_64bits(block.data(), size)) ^
                      (static_cast<uint8_t>(block[size]) * kCompressionTypeFactor));
}

class SstPropertiesFileSystem : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "zipper.SstPropertiesFileSystem"; }

  rocksdb::IOStatus NewRandomAccessFile(const std::string& path,
                                        const rocksdb::FileOptions& options,
                                        std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                                        rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewRandomAccessFile(path, options, file, debug);
    if (!status.ok() || !path.ends_with(".sst")) return status;
    uint64_t file_size = 0;
    status = target()->GetFileSize(path, {}, &file_size, debug);
    if (!status.ok() || !HasCorruptProperties(**file, file_size)) return status;
    return rocksdb::IOStatus::Corruption("properties block checksum mismatch", path);
  }
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> AddSstPropertiesGuard(
    const std::shared_ptr<rocksdb::FileSystem>& target) {
  return std::make_shared<SstPropertiesFileSystem>(target);
}

}  // namespace zipper::storage
