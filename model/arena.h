#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace zipper {

// Keeps bytes addressable without keeping them resident: they are written to a file and mapped.
// Thread-safe.
class Pager {
 public:
  // A temporary file, which the destructor unmaps and deletes. Not thread-safe.
  class File {
   public:
    virtual ~File() = default;
    // Returns a mapped copy of `bytes`, which is valid until the file is destroyed.
    virtual absl::StatusOr<std::string_view> Append(std::string_view bytes) = 0;
  };

  virtual ~Pager() = default;

  // The number of bytes that one buffer may keep on the heap before it uses a file.
  virtual size_t max_heap_bytes() const = 0;
  virtual std::unique_ptr<File> NewFile() = 0;
  // Removes the pages of all files from resident memory. A later access maps them again.
  virtual void ReleasePages() = 0;
};

// A bump allocator. Allocations keep their addresses until the next Reset. With a Pager, copies
// beyond its heap limit go to a mapped file. Not thread-safe.
class Arena {
 public:
  // `pager`, if not null, must outlive the arena.
  explicit Arena(Pager* pager) : pager_(pager) {}
  Arena() = default;

  Pager* pager() const { return pager_; }
  void set_pager(Pager* pager) { pager_ = pager; }
  // The first failure of the pager since Reset. Copy then uses the heap, so a caller that copies
  // an unbounded number of rows must check this.
  const absl::Status& status() const { return status_; }

  std::string_view Copy(std::string_view bytes) {
    if (bytes.empty()) return {};
    if (bytes.size() > remaining_bytes_ && pager_ != nullptr &&
        heap_bytes_ + bytes.size() > pager_->max_heap_bytes() && status_.ok()) [[unlikely]] {
      if (file_ == nullptr) file_ = pager_->NewFile();
      const absl::StatusOr<std::string_view> mapped = file_->Append(bytes);
      if (mapped.ok()) return *mapped;
      status_ = mapped.status();
    }
    char* copy = Allocate(bytes.size());
    std::memcpy(copy, bytes.data(), bytes.size());
    return {copy, bytes.size()};
  }

  // Always allocates on the heap.
  char* Allocate(size_t size) {
    if (size > remaining_bytes_) {
      remaining_bytes_ = std::max(size, kPageBytes);
      heap_bytes_ += remaining_bytes_;
      next_ = pages_.emplace_back(remaining_bytes_, '\0').data();
    }
    next_ += size;
    remaining_bytes_ -= size;
    return next_ - size;
  }

  // Reading a mapped copy makes its pages resident. A loop that reads every row of a history must
  // call this for each, so that the pages are released as it advances. `row` stays valid, and may
  // belong to any arena.
  void RecordRead(std::string_view row) {
    read_bytes_ += row.size();
    if (read_bytes_ >= kReleaseIntervalBytes && pager_ != nullptr) [[unlikely]] {
      read_bytes_ = 0;
      pager_->ReleasePages();
    }
  }

  // Invalidates all allocations. Keeps the first page for reuse.
  void Reset() {
    read_bytes_ = 0;
    if (file_ != nullptr) [[unlikely]] {
      file_.reset();
      status_ = absl::OkStatus();
    }
    if (pages_.empty()) return;
    if (pages_.size() > 1) pages_.resize(1);
    next_ = pages_.front().data();
    heap_bytes_ = remaining_bytes_ = pages_.front().size();
  }

 private:
  static constexpr size_t kPageBytes = 4096;
  static constexpr size_t kReleaseIntervalBytes = size_t{1} << 20;

  // Each exceeds the small-string size, so growth does not move its data.
  std::vector<std::string> pages_;
  char* next_ = nullptr;
  size_t remaining_bytes_ = 0;
  size_t heap_bytes_ = 0;
  size_t read_bytes_ = 0;
  Pager* pager_ = nullptr;
  std::unique_ptr<Pager::File> file_;
  absl::Status status_;
};

}  // namespace zipper
