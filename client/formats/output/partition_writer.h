// Writes many Hive partitions at once, one file each.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/output/block_writer.h"

namespace zipper::formats {

// Writes the partitions in a hidden staging directory and publishes each atomically by a rename.
// Uses a bounded buffer and two file descriptors, regardless of the partition count. Not
// thread-safe.
class PartitionWriter {
 public:
  static constexpr size_t kDefaultBufferBytes = size_t{32} << 20;

  struct Layout {
    std::filesystem::path root;
    std::vector<std::string> directories;  // Such as "dt=2021-01-02".
    std::string file_name;                 // The name of the one file in each directory.
    std::string header;                    // The text that starts each file.
  };

  // Fails if a partition directory contains a data file other than `layout.file_name`, because
  // readers would read both. Removes staging directories that killed writers left under
  // `layout.root`.
  static absl::StatusOr<std::unique_ptr<PartitionWriter>> Open(
      Layout layout, size_t max_buffer_bytes = kDefaultBufferBytes);
  PartitionWriter(const PartitionWriter&) = delete;
  PartitionWriter& operator=(const PartitionWriter&) = delete;
  // Removes any unpublished data.
  ~PartitionWriter();

  absl::Status Append(size_t partition_index, std::string_view text) {
    buffers_[partition_index] += text;
    buffered_bytes_ += text.size();
    return buffered_bytes_ < max_buffer_bytes_ ? absl::OkStatus() : Flush(/*is_final=*/false);
  }

  // Reads a partition's appended text from a descriptor, and passes its final content to a sink.
  using Converter = std::function<absl::Status(int descriptor, const TextSink&)>;

  // Applies `convert`, if set, to every partition and syncs them to disk. Then renames each into
  // place, replacing any existing file.
  absl::Status Publish(const Converter& convert = nullptr);

  // Removes the staging directory, after which only the destructor may be called.
  // Async-signal-safe.
  void RemoveUnpublishedData() const;

 private:
  PartitionWriter(Layout layout, size_t max_buffer_bytes);

  absl::Status CreateStagingDirectories();
  absl::Status Flush(bool is_final);
  std::filesystem::path GetRelativePath(size_t partition_index) const;
  // Calls `write` with a sink that appends to the partition's staged file.
  absl::Status AppendToFile(size_t partition_index,
                            const std::function<absl::Status(const TextSink&)>& write);
  absl::Status ConvertFile(size_t partition_index, const Converter& convert);

  const Layout layout_;
  const size_t max_buffer_bytes_;
  std::filesystem::path staging_directory_;
  int staging_descriptor_ = -1;  // Holds a flock that marks the staging directory as in use.
  std::vector<std::string> buffers_;
  size_t buffered_bytes_ = 0;
};

}  // namespace zipper::formats
