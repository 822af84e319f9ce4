#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <span>

namespace zipper::storage {

// A zeroed array on huge pages, where the kernel allows, for tables that are accessed at random. It
// is empty if the allocation fails.
// REQUIRES: all-zero bytes are a valid `T`.
template <typename T>
class MappedArray {
 public:
  explicit MappedArray(size_t size) {
    void* data =
        mmap(nullptr, size * sizeof(T), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) return;
    madvise(data, size * sizeof(T), MADV_HUGEPAGE);
    elements_ = {static_cast<T*>(data), size};
  }
  MappedArray(const MappedArray&) = delete;
  MappedArray& operator=(const MappedArray&) = delete;
  ~MappedArray() {
    if (!elements_.empty()) munmap(elements_.data(), elements_.size_bytes());
  }

  std::span<T> elements() const { return elements_; }

 private:
  std::span<T> elements_;
};

}  // namespace zipper::storage
