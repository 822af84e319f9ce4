#include "storage/segment/segment_format.h"

#include <utility>

#include "model/bytes.h"
#include "model/error.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {

std::string MakeSegmentRecordKey(SegmentId id, uint32_t record_index) {
  ByteWriter out;
  out.WriteBigEndian(std::to_underlying(id));
  out.WriteBigEndian(uint64_t{record_index} << 32);
  return std::string(out.view().substr(0, sizeof id + sizeof record_index));
}

SegmentId DecodeSegmentId(std::string_view record_key) {
  return SegmentId{ByteReader(record_key).ReadBigEndian()};
}

std::string EncodeSegmentList(std::span<const SegmentId> ids) {
  ByteWriter out;
  for (const SegmentId id : ids) out.WriteBigEndian(std::to_underlying(id));
  return std::string(out.view());
}

absl::StatusOr<std::vector<SegmentId>> DecodeSegmentList(std::string_view bytes) {
  std::vector<SegmentId> ids;
  ByteReader in(bytes);
  while (!in.done()) ids.push_back(SegmentId{in.ReadBigEndian()});
  if (!in.ok()) return MakeCorruptRecordError("list of segments");
  return ids;
}

std::string SegmentDescriptor::Serialize() const {
  ByteWriter codec_bytes;
  codec->AppendTo(codec_bytes);
  ByteWriter out;
  out.WriteLengthPrefixed(codec_bytes.view());
  out.WriteLengthPrefixed(last_key);
  for (const PageInfo& page : pages) {
    out.WriteLengthPrefixed(page.first_key);
    out.WriteVarint(page.version_count);
    out.WriteByte(static_cast<uint8_t>(page.has_wide_part));
    out.WriteVarint(page.record_bytes);
    const PageBounds& bounds = page.bounds;
    for (const Time time :
         {page.first_start, bounds.min_start, bounds.max_start, bounds.min_end, bounds.max_end}) {
      out.WriteVarint(EncodeZigZag(time.ticks));
    }
  }
  return std::string(out.view());
}

absl::StatusOr<SegmentDescriptor> SegmentDescriptor::Parse(std::string_view bytes) {
  ByteReader in(bytes);
  ZIPPER_ASSIGN_OR_RETURN(SegmentCodec codec, SegmentCodec::Parse(in.ReadLengthPrefixed()));
  SegmentDescriptor descriptor{.codec = std::make_shared<SegmentCodec>(std::move(codec)),
                               .last_key = std::string(in.ReadLengthPrefixed())};
  while (!in.done()) {
    PageInfo& page = descriptor.pages.emplace_back();
    page.first_key = in.ReadLengthPrefixed();
    page.version_count = static_cast<uint32_t>(in.ReadVarint());
    page.has_wide_part = in.ReadByte() != 0;
    page.record_bytes = in.ReadVarint();
    PageBounds& bounds = page.bounds;
    for (Time* time : {&page.first_start, &bounds.min_start, &bounds.max_start, &bounds.min_end,
                       &bounds.max_end}) {
      time->ticks = DecodeZigZag(in.ReadVarint());
    }
  }
  if (!in.ok() || descriptor.pages.empty()) return MakeCorruptRecordError("segment descriptor");
  descriptor.pages.shrink_to_fit();
  return descriptor;
}

}  // namespace zipper::storage
