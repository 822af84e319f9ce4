#include "storage/format/rank_codec.h"

#include "model/log_event.h"
#include "storage/format/order_codec.h"

namespace zipper::storage {

void AppendRank(const Calendar& calendar, Moment moment, int nanos, std::string_view order_values,
                ByteWriter& out) {
  if (!moment.exact && order_values.empty()) return;
  out.WriteByte(moment.exact ? kExactTimeRank : kDateOnlyRank);
  if (moment.exact) {
    AppendTimeOfDay(calendar.grain(), {calendar.ToTime(moment), moment.value}, out);
    AppendNanos(nanos, out);
  }
  out.WriteBytes(order_values);
}

}  // namespace zipper::storage
