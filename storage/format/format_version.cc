#include "storage/format/format_version.h"

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "model/error.h"

namespace zipper::storage {
namespace {

constexpr int kFormatVersion = 2;
constexpr absl::string_view kFormatPrefix = "zipper format ";

}  // namespace

std::string MakeFormatLine() { return absl::StrCat(kFormatPrefix, kFormatVersion, "\n"); }

absl::Status CheckFormatLine(std::string_view line, const std::string& path) {
  absl::string_view version_text = ToAbsl(line);
  int version = 0;
  if (!absl::ConsumePrefix(&version_text, kFormatPrefix) ||
      !absl::SimpleAtoi(version_text, &version) || version < 1) {
    return MakeError(Reason::kDamaged, path, " does not begin with a valid format version");
  }
  if (version <= kFormatVersion) return absl::OkStatus();
  return MakeError(Reason::kNewerFormat, path, " has format ", version, ", but this release reads ",
                   kFormatVersion, "; run a newer release");
}

}  // namespace zipper::storage
