// Describes how a change feed encodes the values of a column.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace zipper::formats {

struct ValueEncoding {
  enum Kind {
    kRaw,
    kDate,       // Days since 1970.
    kTimestamp,  // A local time, as a count of `unit_nanos` since 1970 as if it were UTC.
    kTime,       // A count of `unit_nanos` since midnight.
    kLocalTime,  // A local date or time in ISO 8601, with a Z that does not mean UTC.
    kUtcTime,    // A UTC time without an offset.
    kDecimal,    // A base64 integer that has `scale`, or an object that has both.
    kBinary,     // Bytes, possibly without the trailing zeros of a column of `length` bytes.
    kBitNumber,  // A MySQL BIT, as a little-endian base64 integer.
    kBitString,  // A PostgreSQL string of `length` bits, encoded in the same way.
  };

  Kind kind = kRaw;
  int64_t unit_nanos = 0;
  int scale = 0;
  size_t length = 0;      // 0 if variable.
  bool is_array = false;  // The other members describe the elements.
  // Debezium writes NULL, not its placeholder, for an unchanged TOAST value of this type.
  bool lacks_placeholder = false;
};

// By column name.
using ColumnEncodings = absl::flat_hash_map<std::string, ValueEncoding>;

// Parses a TYPE of --source-type, other than `untoasted` and `not-null`.
absl::StatusOr<ValueEncoding> ParseSourceType(std::string_view type);

}  // namespace zipper::formats
