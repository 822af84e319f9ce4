#include "client/formats/io/text_input.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "client/formats/io/input_limits.h"
#include "model/error.h"
#include "model/utf8.h"
#include "model/value.h"

namespace zipper::formats {
namespace {

// Small enough to stay in the CPU cache between reading, UTF-8 validation and splitting.
constexpr size_t kChunkBytes = size_t{256} << 10;

size_t GetValidUtf8PrefixSize(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  size_t size = 0;
  for (utf8proc_int32_t code_point = 0; size < text.size();) {
    const utf8proc_ssize_t character_size =
        utf8proc_iterate(bytes + size, text.size() - size, &code_point);
    if (character_size <= 0) break;
    size += character_size;
  }
  return size;
}

}  // namespace

absl::Status TextInput::ExtendWindow() {
  const size_t old_window_size = window().size();
  if (old_window_size > kMaxRecordBytes) {
    return AddLocation(
        line_, MakeError(Reason::kTooLarge, "the row is longer than ", kMaxRecordBytes >> 20,
                         " MiB; check for an unclosed quote"));
  }
  if (deferred_error_.ok()) {
    FillBuffer();
    ValidateUtf8();
  }
  if (deferred_error_.ok() || window().size() > old_window_size) return absl::OkStatus();
  return AddLocation(line_ + std::ranges::count(window(), '\n'), deferred_error_);
}

absl::Status TextInput::AssignText(std::string_view text) {
  ZIPPER_ASSERT(source_ == nullptr);
  if (text.size() > kMaxRecordBytes) {
    return MakeError(Reason::kTooLarge, "the message is longer than ", kMaxRecordBytes >> 20,
                     " MiB");
  }
  if (!IsUtf8(text)) {
    return MakeError(Reason::kBadRow, "the message is not UTF-8 text at \"",
                     ToPrintable(text.substr(GetValidUtf8PrefixSize(text), 4)),
                     "\"; only JSON is supported");
  }
  if (buffer_.size() < text.size() + kPadding) buffer_.resize(text.size() + kPadding);
  begin_ = 0;
  valid_end_ = filled_end_ = text.copy(buffer_.data(), text.size());
  return absl::OkStatus();
}

void TextInput::FillBuffer() {
  std::memmove(buffer_.data(), buffer_.data() + begin_, filled_end_ - begin_);
  valid_end_ -= begin_;
  filled_end_ -= std::exchange(begin_, 0);
  // Doubling keeps the cost of rescanning a long row linear in its length.
  const size_t target_size =
      std::max(filled_end_ + kChunkBytes, std::min(filled_end_ * 2, kMaxRecordBytes));
  if (buffer_.size() < target_size + (2 * kPadding)) buffer_.resize(target_size + (2 * kPadding));
  while (!source_exhausted_ && filled_end_ < target_size) {
    const absl::StatusOr<size_t> count =
        source_->Read(&buffer_[filled_end_], target_size + kPadding - filled_end_);
    if (!count.ok()) {
      deferred_error_ = count.status();
      return;
    }
    filled_end_ += *count;
    source_exhausted_ = *count == 0;
    if (*count > 0) TrackTerminator(*count);
  }
}

void TextInput::TrackTerminator(size_t new_byte_count) {
  const std::string_view text(buffer_.data(), filled_end_);
  text_bytes_ += new_byte_count;
  has_line_feed_ = has_line_feed_ || text.substr(text.size() - new_byte_count).contains('\n');
  // In a file with line feeds, a final CR is the first half of a CRLF.
  ends_with_terminator_ = text.ends_with(has_line_feed_ ? '\n' : '\r') || text == kByteOrderMark;
}

void TextInput::ValidateUtf8() {
  std::string_view unvalidated(buffer_.data() + valid_end_, filled_end_ - valid_end_);
  // The last character may be incomplete, so validate it after the next read.
  if (!source_exhausted_ && deferred_error_.ok()) {
    for (int i = 0; i < 3 && IsUtf8Continuation(unvalidated.back()); ++i) {
      unvalidated.remove_suffix(1);
    }
    unvalidated.remove_suffix(1);
  }
  if (IsUtf8(unvalidated)) {
    valid_end_ += unvalidated.size();
    return;
  }
  const size_t valid_size = GetValidUtf8PrefixSize(unvalidated);
  valid_end_ += valid_size;
  if (!deferred_error_.ok()) return;
  deferred_error_ = MakeError(
      Reason::kBadRow, "the text is not valid UTF-8 at \"",
      ToPrintable(unvalidated.substr(valid_size, 4)),
      "\"; specify its encoding with --encoding, such as gbk, big5, utf-16 or windows-1252");
}

absl::Status TextInput::AddLocation(uint64_t line, const absl::Status& status) const {
  return source_ ? AddErrorContext(absl::StrCat(name_, ":", line), status) : status;
}

}  // namespace zipper::formats
