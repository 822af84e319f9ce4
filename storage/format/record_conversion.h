// Conversions between the model's structs and the protobuf messages that store them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "model/load.h"
#include "model/query.h"
#include "storage/format/records.pb.h"
#include "storage/format/table_layout.h"

namespace zipper::storage {

StoredColumn ToStoredColumn(const ColumnDef& column);
ColumnDef ToColumnDef(const StoredColumn& stored);
StoredSchema ToStoredSchema(const Schema& schema);
Schema ToSchema(const StoredSchema& stored);

Receipt ToReceipt(const StoredLoad& stored);
LedgerEntry ToLedgerEntry(const StoredLoad& stored, const TableLayout& layout);
Erasure ToErasure(const StoredErasure& stored);

// Extends the time span of `message`, a StoredLoad or a TableState, to include [`first`, `last`].
template <typename Message>
void ExtendSpan(Message& message, int64_t first, int64_t last) {
  const bool had_span = message.has_span();
  StoredSpan& span = *message.mutable_span();
  span.set_first(had_span ? std::min(first, span.first()) : first);
  span.set_last(had_span ? std::max(last, span.last()) : last);
}

// Extends the table's time span by that of the active `load`. The date of a load that changed
// nothing counts too.
inline void ExtendTableSpan(const StoredLoad& load, TableState& state) {
  if (load.has_earliest_row_time()) {
    ExtendSpan(state, load.earliest_row_time(), load.earliest_row_time());
  }
  if (load.has_span()) {
    ExtendSpan(state, load.span().first(), load.span().last());
  } else if (load.has_date()) {
    ExtendSpan(state, load.date(), load.date());
  }
}

}  // namespace zipper::storage
