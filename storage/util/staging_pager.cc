#include "storage/util/staging_pager.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "model/error.h"

namespace zipper::storage {
namespace {

// A file is mapped in multiples of this size, which is a multiple of the page size.
constexpr size_t kMappingBytes = size_t{64} << 20;

}  // namespace

// Writes with pwrite and maps read-only, so that a full disk is an error instead of SIGBUS.
class StagingPager::MappedFile final : public Pager::File {
 public:
  explicit MappedFile(StagingPager& pager)
      : pager_(pager), staging_reservation_(pager.staging_area_.quota()) {}
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  ~MappedFile() override {
    for (const std::span<char> mapping : mappings_) {
      const MutexLock lock(pager_.mutex_);
      std::erase_if(pager_.mappings_,
                    [&](std::span<char> other) { return other.data() == mapping.data(); });
      munmap(mapping.data(), mapping.size());
    }
    if (descriptor_ >= 0) close(descriptor_);
  }

  absl::StatusOr<std::string_view> Append(std::string_view bytes) override {
    ZIPPER_RETURN_IF_ERROR(pager_.staging_area_.Reserve(staging_reservation_, bytes.size()));
    if (descriptor_ < 0) ZIPPER_RETURN_IF_ERROR(Open());
    if (bytes.size() > unused_.size()) ZIPPER_RETURN_IF_ERROR(AddMapping(bytes.size()));
    const size_t offset = mapped_bytes_ - unused_.size();
    for (size_t written = 0; written < bytes.size();) {
      const std::string_view rest = bytes.substr(written);
      const ssize_t count =
          pwrite(descriptor_, rest.data(), rest.size(), static_cast<off_t>(offset + written));
      if (count < 0 && errno != EINTR) return MakeSystemError("write");
      written += std::max<ssize_t>(count, 0);
    }
    const std::string_view copy(unused_.data(), bytes.size());
    unused_ = unused_.subspan(bytes.size());
    return copy;
  }

 private:
  absl::Status Open() {
    const std::string path = pager_.staging_area_.NewPath();
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor_ < 0) return MakeSystemError("create");
    // If this fails, the next start deletes the file.
    unlink(path.c_str());
    return absl::OkStatus();
  }

  absl::Status AddMapping(size_t min_bytes) {
    const size_t size = (min_bytes + kMappingBytes - 1) / kMappingBytes * kMappingBytes;
    void* address =
        mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor_, static_cast<off_t>(mapped_bytes_));
    if (address == MAP_FAILED) return MakeSystemError("map");
    unused_ = mappings_.emplace_back(static_cast<char*>(address), size);
    mapped_bytes_ += size;
    const MutexLock lock(pager_.mutex_);
    pager_.mappings_.push_back(unused_);
    return absl::OkStatus();
  }

  absl::Status MakeSystemError(const char* operation) const {
    const int error = errno;
    return MakeError(
        error == ENOSPC || error == EDQUOT ? Reason::kNoSpace : Reason::kStorageFailure, "cannot ",
        operation, " a file for a large history in ", pager_.staging_area_.directory(), ": ",
        std::generic_category().message(error));
  }

  StagingPager& pager_;
  Quota::Reservation staging_reservation_;
  int descriptor_ = -1;
  std::vector<std::span<char>> mappings_;
  size_t mapped_bytes_ = 0;
  std::span<char> unused_;  // The unwritten end of the last mapping.
};

std::unique_ptr<Pager::File> StagingPager::NewFile() { return std::make_unique<MappedFile>(*this); }

void StagingPager::ReleasePages() {
  const MutexLock lock(mutex_);
  for (const std::span<char> mapping : mappings_) {
    madvise(mapping.data(), mapping.size(), MADV_DONTNEED);
  }
}

}  // namespace zipper::storage
