// Owns a file descriptor.
#pragma once

#include <unistd.h>

#include <utility>

#include "absl/status/statusor.h"

namespace zipper::formats {

// Closes its descriptor on destruction. A negative value is no descriptor.
class Descriptor {
 public:
  explicit Descriptor(int value = -1) : value_(value) {}
  Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Descriptor() {
    if (value_ >= 0) close(value_);
  }

  int get() const { return value_; }

 private:
  int value_;
};

// How errors name a file of CreateTemporaryFile.
inline constexpr const char* kTemporaryFileName = "a temporary file in $TMPDIR";

// Creates a file in $TMPDIR that has no name, so that it is removed however the process ends.
absl::StatusOr<Descriptor> CreateTemporaryFile();

}  // namespace zipper::formats
