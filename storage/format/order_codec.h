// Encodes order values as bytes that compare as the values do, and infers their types.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/bytes.h"
#include "model/order_column.h"
#include "model/time.h"
#include "storage/format/records.pb.h"

namespace zipper::storage {

// Appends a value of `type` that is not the last of its row unless `is_last`. Returns false, and
// may leave a partial value in `out`, if `text` is not such a value.
bool AppendOrderValue(OrderType type, std::string_view text, const Calendar& calendar, bool is_last,
                      ByteWriter& out);
// Appends the last value of a row as a number, a time or text: the first type that it has.
void AppendUntypedOrderValue(std::string_view text, const Calendar& calendar, ByteWriter& out);
// Appends NULL, which is below every value.
void AppendNullOrderValue(ByteWriter& out);
// Appends digits 7 to 9 of a time, to follow its microseconds. Appends nothing if `nanos` is 0.
void AppendNanos(int nanos, ByteWriter& out);

// Why a value does not fit its column.
struct OrderTypeConflict {
  std::string cause;
  // Each reads the value and the earlier ones. Empty if no type is likely to order them.
  std::vector<OrderType> suggested_types;
};

// Properties of one load's values of an order column, which tables do not store.
struct OrderValueSummary {
  bool has_only_hex_text = true;   // Each value of type text is also a hexadecimal integer.
  bool has_time_fraction = false;  // A value has fractional seconds, as 10:00:00.25 does.
  bool has_aligned_colons = true;  // The first colon of each text or LSN is at `colon_offset`.
  std::optional<size_t> colon_offset;
};

// Updates `column`, whose type is not declared, so that it describes `text` too. Leaves `column`
// unchanged if that is not possible without ambiguity. Adds `text` to `summary`.
std::optional<OrderTypeConflict> InferOrderType(std::string_view text, const Calendar& calendar,
                                                StoredOrderColumn& column,
                                                OrderValueSummary& summary);

// Adds the order columns of the active `load` to those of the table. Fails if a type differs.
absl::Status MergeOrderColumns(const StoredLoad& load, TableState& state);

}  // namespace zipper::storage
