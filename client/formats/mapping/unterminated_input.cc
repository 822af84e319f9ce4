#include "client/formats/mapping/unterminated_input.h"

#include "absl/strings/str_cat.h"

namespace zipper::formats {
namespace {

// A writer that fails leaves a whole number of buffers or disk blocks, which have at least this
// size.
constexpr uint64_t kMinNoticeBytes = 4096;

}  // namespace

std::optional<UnterminatedInput> FindUnterminatedInput(const RecordReader& file,
                                                       const InputOptions& options) {
  if (options.allow_unterminated || !file.IsUnterminated()) return std::nullopt;
  UnterminatedInput input{.location = absl::StrCat(file.input().name(), ":", file.line())};
  if (file.input().text_bytes() >= kMinNoticeBytes) {
    input.notice = absl::StrCat(input.location,
                                ": the last line has no line terminator, so the input may be "
                                "truncated; if it is complete, pass --allow-unterminated");
  }
  return input;
}

}  // namespace zipper::formats
