#include "client/formats/cdc/value_encoding.h"

#include "absl/strings/numbers.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::formats {

absl::StatusOr<ValueEncoding> ParseSourceType(std::string_view type) {
  using enum ValueEncoding::Kind;
  if (type == "raw") return ValueEncoding{kRaw};
  if (type == "local-time") return ValueEncoding{kLocalTime};
  if (type == "utc-time") return ValueEncoding{kUtcTime};
  if (type == "binary") return ValueEncoding{kBinary};
  if (type == "bit") return ValueEncoding{kBitNumber};
  if (size_t length = 0; (type.starts_with("binary:") || type.starts_with("bit:")) &&
                         absl::SimpleAtoi(ToAbsl(type.substr(type.find(':') + 1)), &length) &&
                         length <= kMaxRowBytes) {
    return ValueEncoding{.kind = type.starts_with("bit:") ? kBitString : kBinary, .length = length};
  }
  return MakeError(Reason::kBadRequest,
                   "--source-type takes binary, binary:N, bit, bit:N, local-time, utc-time, "
                   "untoasted, not-null or raw, not \"",
                   ToPrintable(type), "\"");
}

}  // namespace zipper::formats
