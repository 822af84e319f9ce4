// The conversion of stored values when a column's type changes. See docs/schema-changes.md.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "model/schema.h"

namespace zipper {

constexpr bool IsNumberType(Type type) {
  return type == Type::kInt || type == Type::kDecimal || type == Type::kDouble;
}

// Converts canonical values from one type to another. Not thread-safe.
class LosslessConverter {
 public:
  explicit LosslessConverter(absl::TimeZone zone) : zone_(zone) {}

  // Returns the value of the type of `to` that equals `value`, which has type `from`. A string may
  // change its spelling, as from "1.50" to 1.5, but may not lose a leading zero or plus sign. The
  // result points into `value` or this converter, until the next call. Fails with NOT_CONVERTIBLE,
  // naming the value but not its location.
  absl::StatusOr<Value> Convert(Value value, Type from, const ColumnDef& to);
  // Like Convert, but the result must also convert back to `value`. No two values then have the
  // same result.
  absl::StatusOr<Value> ConvertReversibly(Value value, Type from, const ColumnDef& to);

 private:
  absl::StatusOr<Value> ConvertType(Value value, Type from, Type to);

  absl::TimeZone zone_;
  std::string text_;
  std::string scratch_;
};

}  // namespace zipper
