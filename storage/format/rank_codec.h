// Encodes a statement's rank as bytes whose order is the rank order among statements of one time.
#pragma once

#include <string_view>

#include "model/bytes.h"
#include "model/time.h"

namespace zipper::storage {

// Appends the rank of a statement made at `nanos` after `moment`. `order_values` are encoded as in
// order_codec.h. Appends nothing if there is neither a time of day nor an order value.
void AppendRank(const Calendar& calendar, Moment moment, int nanos, std::string_view order_values,
                ByteWriter& out);

}  // namespace zipper::storage
