#include "model/log_event.h"

#include "model/assert.h"

namespace zipper {
namespace {

constexpr uint8_t kIsDayGrainFlag = 1;
constexpr uint8_t kIsDelayedFlag = 2;
constexpr uint8_t kIsSnapshotRowFlag = 4;
constexpr uint8_t kHasLowerBoundFlag = 8;

// In any time zone, a day lies within the three UTC days around it, whose microseconds fit in five
// bytes.
constexpr int kTimeOfDayBytes = 5;
int64_t GetTimeOfDayOrigin(Time day) {
  return static_cast<int64_t>((static_cast<uint64_t>(day.ticks) - 1) * kMicrosPerDay);
}

void WriteLowBytes(uint64_t number, int byte_count, ByteWriter& out) {
  while (byte_count-- > 0) out.WriteByte(number >> (8 * byte_count));
}

uint64_t ReadLowBytes(int byte_count, ByteReader& in) {
  uint64_t number = 0;
  while (byte_count-- > 0) number = (number << 8) | in.ReadByte();
  return number;
}

}  // namespace

void AppendTimeOfDay(Grain grain, ExactTime time, ByteWriter& out) {
  if (grain != Grain::kDay) return;
  WriteLowBytes(time.micros - GetTimeOfDayOrigin(time.time), kTimeOfDayBytes, out);
}

void AppendLogEventRank(const LogEvent& event, Time start, ByteWriter& out) {
  ZIPPER_ASSERT(start >= event.time.time);
  out.WriteByte(kLogEventRank);
  out.WriteByte((event.grain == Grain::kDay ? kIsDayGrainFlag : 0) |
                (event.is_delayed ? kIsDelayedFlag : 0) |
                (event.is_snapshot_row ? kIsSnapshotRowFlag : 0) |
                (event.has_lower_bound ? kHasLowerBoundFlag : 0));
  out.WriteVarint(start.ticks - event.time.time.ticks);
  AppendTimeOfDay(event.grain, event.time, out);
  out.WriteVarint(event.arrival_index);
  WriteLowBytes(event.hash, sizeof event.hash, out);
  out.WriteLengthPrefixed(event.log);
  out.WriteBytes(event.position);
}

LogEvent DecodeLogEvent(std::string_view rank, Time start) {
  ZIPPER_ASSERT(IsLogEventRank(rank));
  ByteReader in(rank.substr(1));
  const uint8_t flags = in.ReadByte();
  LogEvent event{.grain = (flags & kIsDayGrainFlag) != 0 ? Grain::kDay : Grain::kTimestamp,
                 .is_delayed = (flags & kIsDelayedFlag) != 0,
                 .is_snapshot_row = (flags & kIsSnapshotRowFlag) != 0,
                 .has_lower_bound = (flags & kHasLowerBoundFlag) != 0};
  const Time time{static_cast<int64_t>(static_cast<uint64_t>(start.ticks) - in.ReadVarint())};
  event.time = {time, time.ticks};
  if (event.grain == Grain::kDay) {
    event.time.micros = static_cast<int64_t>(static_cast<uint64_t>(GetTimeOfDayOrigin(time)) +
                                             ReadLowBytes(kTimeOfDayBytes, in));
  }
  event.arrival_index = static_cast<uint32_t>(in.ReadVarint());
  event.hash = static_cast<uint32_t>(ReadLowBytes(sizeof event.hash, in));
  event.log = in.ReadLengthPrefixed();
  event.position = in.remaining();
  return event;
}

}  // namespace zipper
