// A sliding window over the text of a file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/formats/io/byte_source.h"
#include "model/assert.h"

namespace zipper::formats {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Invariant: window() is valid UTF-8 and is followed by kPadding readable bytes.
class TextInput {
 public:
  static constexpr size_t kPadding = 64;

  // `name` identifies the file in error messages. The window is empty until the first ExtendWindow
  // call.
  TextInput(std::unique_ptr<ByteSource> source, std::string name)
      : source_(std::move(source)), name_(std::move(name)), buffer_(kPadding, '\0') {}
  // An input for AssignText, which is at its end until then. Its errors carry no location.
  TextInput() : buffer_(kPadding, '\0'), source_exhausted_(true) {}

  std::string_view window() const { return {buffer_.data() + begin_, valid_end_ - begin_}; }
  // Whether the window extends to the end of the file.
  bool at_eof() const { return source_exhausted_ && valid_end_ == filled_end_; }
  // Whether the text that has been read is empty or ends with a line terminator.
  bool ends_with_terminator() const { return ends_with_terminator_; }
  // The size of the text that has been read, after decompression and transcoding.
  uint64_t text_bytes() const { return text_bytes_; }
  // The 1-based line number at which the window starts.
  uint64_t line() const { return line_; }
  uint64_t position() const { return source_ ? source_->position() : 0; }
  const std::string& name() const { return name_; }

  void Consume(size_t byte_count, uint64_t line_count) {
    ZIPPER_ASSERT(byte_count <= window().size());
    begin_ += byte_count;
    line_ += line_count;
  }
  // Extends the window or detects end of file, and invalidates views into the window. Fails if the
  // window already exceeds kMaxRecordBytes. A read or encoding error is deferred until the window
  // has reached its location.
  absl::Status ExtendWindow();
  // Replaces the window with a copy of `text`. REQUIRES: the input was default-constructed.
  absl::Status AssignText(std::string_view text);

  // Prefixes the message of `status` with the file name and `line`.
  absl::Status AddLocation(uint64_t line, const absl::Status& status) const;

 private:
  void FillBuffer();
  void TrackTerminator(size_t new_byte_count);
  void ValidateUtf8();

  std::unique_ptr<ByteSource> source_;
  std::string name_;
  std::string buffer_;
  size_t begin_ = 0;
  size_t valid_end_ = 0;
  size_t filled_end_ = 0;
  bool source_exhausted_ = false;
  bool has_line_feed_ = false;
  bool ends_with_terminator_ = true;
  uint64_t text_bytes_ = 0;
  uint64_t line_ = 1;
  absl::Status deferred_error_;
};

}  // namespace zipper::formats
