#include "client/formats/output/partition_writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "client/formats/io/descriptor.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStagingPrefix = ".zipper-";

absl::Status MakeIoError(const char* operation, const fs::path& path,
                         std::error_code error = {errno, std::generic_category()}) {
  return MakeError(Reason::kStorageFailure, "cannot ", operation, " ", path.string(), ": ",
                   error.message());
}

// Returns no entries if `directory` does not exist.
absl::StatusOr<std::vector<std::string>> ListEntries(const fs::path& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return MakeIoError("read", directory, error);
  }
  return names;
}

absl::Status CheckReplaceable(const fs::path& directory, const std::string& file_name) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListEntries(directory));
  for (const std::string& name : names) {
    if (name == file_name || name.starts_with('.') || name.starts_with('_')) continue;
    return MakeError(
        Reason::kBadRequest, directory.string(), " already contains ", ToPrintable(name),
        ", which this export would not replace; remove it or export to another directory");
  }
  return absl::OkStatus();
}

int OpenDirectory(const fs::path& directory) {
  return open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void RemoveIfAbandoned(const fs::path& staging_directory) {
  const int descriptor = OpenDirectory(staging_directory);
  if (descriptor < 0) return;
  std::error_code ignored;
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) fs::remove_all(staging_directory, ignored);
  close(descriptor);
}

}  // namespace

PartitionWriter::PartitionWriter(Layout layout, size_t max_buffer_bytes)
    : layout_(std::move(layout)),
      max_buffer_bytes_(max_buffer_bytes),
      buffers_(layout_.directories.size()) {}

PartitionWriter::~PartitionWriter() {
  RemoveUnpublishedData();
  if (staging_descriptor_ >= 0) close(staging_descriptor_);
}

void PartitionWriter::RemoveUnpublishedData() const {
  if (staging_directory_.empty()) return;
  for (const std::string& name : layout_.directories) {
    const Descriptor directory(
        openat(staging_descriptor_, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (directory.get() < 0) continue;
    unlinkat(directory.get(), layout_.file_name.c_str(), 0);
    unlinkat(staging_descriptor_, name.c_str(), AT_REMOVEDIR);
  }
  rmdir(staging_directory_.c_str());
}

absl::StatusOr<std::unique_ptr<PartitionWriter>> PartitionWriter::Open(Layout layout,
                                                                       size_t max_buffer_bytes) {
  std::unique_ptr<PartitionWriter> writer(new PartitionWriter(std::move(layout), max_buffer_bytes));
  ZIPPER_RETURN_IF_ERROR(writer->CreateStagingDirectories());
  return writer;
}

absl::Status PartitionWriter::CreateStagingDirectories() {
  const fs::path& root = layout_.root;
  std::error_code error;
  fs::create_directories(root, error);
  if (error) return MakeIoError("create", root, error);
  for (const std::string& directory : layout_.directories) {
    ZIPPER_RETURN_IF_ERROR(CheckReplaceable(root / directory, layout_.file_name));
  }
  std::string pattern = root / absl::StrCat(ToAbsl(kStagingPrefix), "XXXXXX");
  const size_t name_size = fs::path(pattern).filename().native().size();
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListEntries(root));
  for (const std::string& name : names) {
    if (name.starts_with(kStagingPrefix) && name.size() == name_size) {
      RemoveIfAbandoned(root / name);
    }
  }
  if (mkdtemp(pattern.data()) == nullptr) return MakeIoError("write to", root);
  staging_directory_ = pattern;
  staging_descriptor_ = OpenDirectory(staging_directory_);
  if (staging_descriptor_ < 0) return MakeIoError("open", staging_directory_);
  // The result is ignored: if the file system does not support flock, other writers fail to lock
  // the directory too, and do not remove it.
  flock(staging_descriptor_, LOCK_EX);
  for (size_t i = 0; i < buffers_.size(); ++i) {
    fs::create_directory(staging_directory_ / layout_.directories[i], error);
    if (error) return MakeIoError("create", root / layout_.directories[i], error);
    ZIPPER_RETURN_IF_ERROR(Append(i, layout_.header));
  }
  return absl::OkStatus();
}

fs::path PartitionWriter::GetRelativePath(size_t partition_index) const {
  return fs::path(layout_.directories[partition_index]) / layout_.file_name;
}

absl::Status PartitionWriter::AppendToFile(
    size_t partition_index, const std::function<absl::Status(const TextSink&)>& write) {
  const fs::path relative_path = GetRelativePath(partition_index);
  const fs::path display_path = layout_.root / relative_path;
  const int descriptor = openat(staging_descriptor_, relative_path.c_str(),
                                O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) return MakeIoError("write", display_path);
  absl::Status status = write(MakeDescriptorSink(descriptor, display_path));
  if (close(descriptor) != 0) status.Update(MakeIoError("write", display_path));
  return status;
}

absl::Status PartitionWriter::ConvertFile(size_t partition_index, const Converter& convert) {
  const fs::path path = staging_directory_ / GetRelativePath(partition_index);
  const Descriptor input(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (input.get() < 0 || unlink(path.c_str()) != 0) return MakeIoError("convert", path);
  return AppendToFile(partition_index,
                      [&](const TextSink& sink) { return convert(input.get(), sink); });
}

absl::Status PartitionWriter::Flush(bool is_final) {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    std::string& buffer = buffers_[i];
    if (is_final || !buffer.empty()) {
      ZIPPER_RETURN_IF_ERROR(AppendToFile(i, [&](const TextSink& sink) { return sink(buffer); }));
    }
    buffer.clear();
    if (buffer.capacity() > 2 * max_buffer_bytes_ / buffers_.size()) buffer.shrink_to_fit();
  }
  buffered_bytes_ = 0;
  return absl::OkStatus();
}

absl::Status PartitionWriter::Publish(const Converter& convert) {
  ZIPPER_RETURN_IF_ERROR(Flush(/*is_final=*/true));
  for (size_t i = 0; convert && i < buffers_.size(); ++i) {
    ZIPPER_RETURN_IF_ERROR(ConvertFile(i, convert));
  }
  // One syncfs call covers all files; calling fsync on years of daily partitions would take
  // minutes.
  if (syncfs(staging_descriptor_) != 0) return MakeIoError("write to", layout_.root);
  for (const std::string& directory : layout_.directories) {
    const fs::path target = layout_.root / directory;
    std::error_code error;
    if (fs::exists(target, error)) {
      fs::rename(staging_directory_ / directory / layout_.file_name, target / layout_.file_name,
                 error);
    } else {
      fs::rename(staging_directory_ / directory, target, error);
    }
    if (error) return MakeIoError("write", target, error);
  }
  return absl::OkStatus();
}

}  // namespace zipper::formats
