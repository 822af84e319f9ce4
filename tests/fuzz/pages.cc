// Checks that any records survive a round trip through a page, and that a page with any bytes
// overwritten is either rejected or read within bounds.
#include <algorithm>
#include <array>
#include <deque>
#include <string>
#include <vector>

#include "model/row.h"
#include "tests/fuzz/fuzz.h"
#include "tests/storage/page_codec_checker.h"

namespace zipper::storage {
namespace {

// Builds canonical records from arbitrary bytes. They point into `in` and `values`.
std::vector<PageRecord> ConsumeRecords(ByteReader& in, std::deque<std::string>& values) {
  std::vector<PageRecord> records;
  while (!in.done() && records.size() < kMaxPageRecords) {
    const uint8_t options = in.ReadByte();
    const std::string_view key = in.ReadBytes(in.ReadByte() % 40);
    const auto read_time = [&] { return Time{DecodeZigZag(in.ReadVarint())}; };
    StoredVersion stored{
        .version = {.start = read_time(), .end = (options & 1) != 0 ? read_time() : Time::Open()}};
    if ((options & 2) != 0) {
      stored.last_statement = {.time = read_time(),
                               .load = LoadNumber{in.ReadVarint()},
                               .rank = in.ReadBytes(in.ReadByte() % 20)};
    }
    ByteWriter value;
    value.WriteVarint(in.ReadVarint());
    AppendVersionBody(stored, value);
    RowEncoder cells(value);
    for (int count = (options >> 2) % 4; count > 0; --count) {
      const size_t size = in.ReadByte() % 32;
      cells.Add(size == 0 ? EncodedCell() : in.ReadBytes(size - 1));
    }
    // Repetition reaches the encodings that need many rows.
    records.resize(std::min<size_t>(kMaxPageRecords, records.size() + 1 + (options >> 4)),
                   {key, stored.version.start, values.emplace_back(value.view())});
  }
  std::ranges::stable_sort(records, {}, &PageRecord::key);
  return records;
}

void FuzzPage(std::string_view input) {
  ByteReader in(input);
  ByteReader mutations(in.ReadBytes(4 * (in.ReadByte() % 8)));
  std::deque<std::string> values;
  const std::vector<PageRecord> records = ConsumeRecords(in, values);
  if (records.empty()) return;
  const SegmentCodec codec = SegmentCodec::Train(std::span(records).first(records.size() / 2));
  PageBuilder builder(codec);
  EncodedPage page;
  const absl::Status status = CheckRoundTrip(codec, builder, records, page);
  formats::CheckOrAbort(status.ok(), status.ToString());

  ByteWriter codec_bytes;
  codec.AppendTo(codec_bytes);
  std::array parts = {std::string(codec_bytes.view()), page.narrow, page.wide};
  while (!mutations.done()) {
    std::string& part = parts[mutations.ReadByte() % parts.size()];
    size_t offset = mutations.ReadByte();
    offset += mutations.ReadByte() * size_t{256};
    const uint8_t byte = mutations.ReadByte();
    if (!part.empty()) part[offset % part.size()] = static_cast<char>(byte);
  }
  formats::CheckOrAbort(ReadUntrustedPage(parts[0], parts[1], parts[2]),
                        "FindKey returned a row that is out of range");
}

}  // namespace
}  // namespace zipper::storage

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  zipper::storage::FuzzPage({reinterpret_cast<const char*>(data), size});
  return 0;
}
