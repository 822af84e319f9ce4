#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/bytes.h"
#include "model/lossless_conversion.h"
#include "storage/format/records.pb.h"

namespace zipper::storage {

// The key columns of a table at some time, most significant first. Only their types matter.
using KeyTypes = std::vector<ColumnDef>;

// Returns the key types that the table with `state` has had since commit `commit_number`, oldest
// first and ending with the current ones. Returns none if they have not changed since.
std::vector<KeyTypes> ListKeyTypes(const TableState& state, uint64_t commit_number = 0);

// Converts encoded keys, or their leading columns, to other key types. Each conversion is
// reversible, so distinct keys stay distinct. Not thread-safe.
class KeyConverter {
 public:
  explicit KeyConverter(absl::TimeZone zone) : values_(zone) {}

  // The result is valid until the next call, to which it may be passed. Fails with NOT_CONVERTIBLE.
  absl::StatusOr<std::string_view> Convert(std::string_view key, const KeyTypes& from,
                                           const KeyTypes& to);
  // Converts `key` from the first of `steps` to each of the others in turn.
  absl::StatusOr<std::string_view> Convert(std::string_view key, std::span<const KeyTypes> steps);

 private:
  LosslessConverter values_;
  std::string scratch_;
  ByteWriter buffer_;
  std::string result_;
};

// Returns the size of each column of `key`, which is an encoded key or its leading columns.
std::vector<size_t> GetKeyColumnSizes(std::string_view key, const KeyTypes& types);

}  // namespace zipper::storage
