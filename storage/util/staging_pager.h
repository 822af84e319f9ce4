#pragma once

#include <memory>
#include <span>
#include <vector>

#include "model/arena.h"
#include "model/mutex.h"
#include "storage/util/staging_area.h"

namespace zipper::storage {

// A Pager whose files are in the staging directory, and count toward its quota. Thread-safe.
class StagingPager final : public Pager {
 public:
  StagingPager(StagingArea& staging_area, size_t max_heap_bytes)
      : staging_area_(staging_area), max_heap_bytes_(max_heap_bytes) {}

  size_t max_heap_bytes() const override { return max_heap_bytes_; }
  std::unique_ptr<File> NewFile() override;
  void ReleasePages() override ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  class MappedFile;

  StagingArea& staging_area_;
  const size_t max_heap_bytes_;
  Mutex mutex_;
  std::vector<std::span<char>> mappings_ ABSL_GUARDED_BY(mutex_);  // Of all files.
};

}  // namespace zipper::storage
