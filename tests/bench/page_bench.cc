// page_bench [KEY_COUNT [text|integer|uuid]]: measures the page codec alone, on one thread, on data
// with the shape of the benchmark's `users` table after 20 daily deltas. Prints CPU times.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <format>
#include <memory>
#include <print>
#include <random>
#include <string>
#include <vector>

#include "model/arena.h"
#include "model/row.h"
#include "storage/format/history_codec.h"
#include "storage/page/cell_decoder.h"
#include "storage/page/page_builder.h"
#include "storage/page/page_reader.h"

namespace zipper::storage {
namespace {

constexpr size_t kKeysPerSegment = 300'000;
constexpr size_t kRecordsPerPage = 1000;
constexpr int64_t kFirstLoadDay = 18'628;
constexpr uint64_t kDeltaCount = 20;
constexpr std::array kCities = {"Beijing", "Shanghai", "Guangzhou", "Shenzhen",
                                "Chengdu", "Hangzhou", "Wuhan",     "Nanjing",
                                "Tianjin", "Suzhou",   "Xiamen"};
constexpr std::array kSyllables = {
    "an",    "bao", "chang", "chun", "da",   "dong", "feng", "fu",   "guang", "hai",  "he",  "hua",
    "jian",  "jin", "kang",  "lin",  "long", "min",  "nan",  "ning", "ping",  "qing", "ren", "shan",
    "sheng", "tai", "tian",  "wen",  "xi",   "xin",  "yang", "yong", "yuan",  "zhong"};

struct BenchPage {
  std::unique_ptr<PagePart> narrow;
  std::unique_ptr<PagePart> wide;
  const SegmentCodec* codec = nullptr;

  PageReader MakeReader() const { return {*codec, *narrow, wide.get()}; }
};

struct Probe {
  size_t page_index = 0;
  std::string key;
};

template <typename Function>
double MeasureCpuNanos(Function function) {
  const std::clock_t begin = std::clock();
  function();
  return static_cast<double>(std::clock() - begin) * 1e9 / CLOCKS_PER_SEC;
}

class PageBench {
 public:
  PageBench(uint64_t key_count, std::string_view key_shape)
      : key_count_(key_count), key_shape_(key_shape) {}

  void Run() {
    for (uint64_t begin = 0; begin < key_count_; begin += kKeysPerSegment) {
      Arena arena;
      std::vector<PageRecord> records;
      for (uint64_t i = begin; i < std::min(key_count_, begin + kKeysPerSegment); ++i) {
        AppendChain(i, arena, records);
      }
      BuildSegment(records);
    }
    const auto count = static_cast<double>(version_count_);
    std::println("{} versions: narrow {:.2f} and wide {:.2f} bytes per version", version_count_,
                 static_cast<double>(narrow_bytes_) / count,
                 static_cast<double>(wide_bytes_) / count);
    std::println("train: {:.1f} ms per segment",
                 train_nanos_ / 1e6 / static_cast<double>(codecs_.size()));
    std::println("encode: {:.0f} ns per version", encode_nanos_ / count);
    MeasureReads();
  }

 private:
  std::string MakeKey(uint64_t index) {
    ByteWriter key;
    if (key_shape_ == "integer") {
      key.WriteBigEndian((index * 7) ^ kSignBit);
    } else if (key_shape_ == "uuid") {
      const uint64_t stride = UINT32_MAX / key_count_;
      key.WriteBytes(std::format("{:08x}-{:04x}-{:04x}-{:04x}-{:012x}",
                                 (index * stride) + (random_() % stride), random_() >> 48,
                                 random_() >> 48, random_() >> 48, random_() >> 16));
      key.WriteByte(0);
    } else {
      key.WriteBytes(std::format("u{:09}", index));
      key.WriteByte(0);
    }
    return std::string(key.view());
  }

  std::string MakeName() {
    const std::string first = kSyllables[random_() % kSyllables.size()];
    return first + kSyllables[random_() % kSyllables.size()];
  }

  // Each delta changes 0.8% of the keys.
  void AppendChain(uint64_t index, Arena& arena, std::vector<PageRecord>& records) {
    const std::string_view key = arena.Copy(MakeKey(index));
    const std::string phone = std::to_string(13'000'000'000 + (random_() % 6'000'000'000));
    const std::string nick = MakeName() + std::to_string(random_() % 100);
    const auto gender = static_cast<int64_t>(random_() % 2);
    Time end = Time::Open();
    for (uint64_t delta = kDeltaCount + 1; delta-- > 0;) {
      if (delta > 0 && random_() % 1000 >= 8) continue;
      row_.Clear();
      RowEncoder cells(row_);
      cells.Add(phone);
      cells.Add(nick);
      cells.Add(Type::kInt, Value::Int(gender));
      cells.Add(std::format("Room {}, {} {} Rd, {}", 100 + (random_() % 900), 1 + (random_() % 999),
                            MakeName(), kCities[random_() % kCities.size()]));
      cells.Add(Type::kInt, Value::Int(static_cast<int64_t>(random_() % 5)));
      const Time start{kFirstLoadDay + static_cast<int64_t>(delta)};
      value_.Clear();
      value_.WriteVarint(
          1 + (delta == 0 ? index : key_count_ + (((delta * key_count_) + index) / 100)));
      AppendVersionBody({.version = {.start = start, .end = end, .row = row_.view()},
                         .last_statement = Statement{.time = start, .load = LoadNumber{delta + 1}},
                         .has_no_later_journal_entry = end == Time::Open()},
                        value_);
      records.push_back({key, start, arena.Copy(value_.view())});
      end = start;
    }
  }

  void BuildSegment(std::span<const PageRecord> records) {
    train_nanos_ += MeasureCpuNanos([&] { codecs_.push_back(SegmentCodec::Train(records)); });
    const SegmentCodec& codec = codecs_.back();
    PageBuilder builder(codec);
    EncodedPage page;
    version_count_ += records.size();
    while (!records.empty()) {
      const auto page_records = records.first(std::min(records.size(), kRecordsPerPage));
      records = records.subspan(page_records.size());
      encode_nanos_ += MeasureCpuNanos([&] {
        if (!builder.Build(page_records, page).ok()) std::abort();
      });
      narrow_bytes_ += page.narrow.size();
      wide_bytes_ += page.wide.size();
      for (size_t i = 0; i < page_records.size() / 16; ++i) {
        probes_.push_back(
            {pages_.size(), std::string(page_records[random_() % page_records.size()].key)});
      }
      pages_.push_back({PagePart::Parse(page.narrow, codec).value(),
                        PagePart::Parse(page.wide, codec).value(), &codec});
    }
  }

  void MeasureLookups(std::string_view name) {
    ByteWriter buffer;
    StoredVersion stored;
    const double nanos = MeasureCpuNanos([&] {
      for (const Probe& probe : probes_) {
        const PageReader reader = pages_[probe.page_index].MakeReader();
        reader.PrefetchHeaders();
        const auto [row, is_match] = reader.FindKey(probe.key);
        if (!is_match) std::abort();
        reader.PrefetchRow(row);
        reader.ReadVersion(row, buffer, stored);
      }
    });
    std::println("{} look-up of a whole version: {:.0f} ns", name,
                 nanos / static_cast<double>(probes_.size()));
  }

  void MeasureReads() {
    MeasureLookups("sorted");
    std::ranges::shuffle(probes_, random_);
    MeasureLookups("random");
    ByteWriter buffer;
    MeasureScan("records, row by row", [&](const PageReader& reader) {
      for (uint32_t row = 0; row < reader.size(); ++row) {
        buffer.Clear();
        reader.AppendKey(row, buffer);
        reader.AppendRecordValue(row, buffer);
      }
    });
    std::vector<uint32_t> key_ends(kMaxPageRecords);
    MeasureScan("keys", [&](const PageReader& reader) {
      buffer.Clear();
      reader.keys().AppendKeys(GetAllRows(reader.size()), reader.tables(), buffer, key_ends.data());
    });
    CellDecoder cell_decoder;
    for (size_t slot = 0; const std::string_view name : {"phone", "nick", "gender", "addr"}) {
      Column column(name == "gender" ? Type::kInt : Type::kString);
      MeasureScan(name, [&](const PageReader& reader) {
        column.Clear();
        cell_decoder.AppendValues(reader.GetColumn(slot), reader.tables(),
                                  GetAllRows(reader.size()), column);
      });
      ++slot;
    }
  }

  template <typename Function>
  void MeasureScan(std::string_view name, Function decode_page) {
    const double nanos = MeasureCpuNanos([&] {
      for (const BenchPage& page : pages_) decode_page(page.MakeReader());
    });
    std::println("decode {}: {:.1f} ns per version", name,
                 nanos / static_cast<double>(version_count_));
  }

  const uint64_t key_count_;
  const std::string_view key_shape_;
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): reproducible data.
  ByteWriter row_;
  ByteWriter value_;
  std::deque<SegmentCodec> codecs_;
  std::vector<BenchPage> pages_;
  std::vector<Probe> probes_;
  size_t version_count_ = 0;
  size_t narrow_bytes_ = 0;
  size_t wide_bytes_ = 0;
  double train_nanos_ = 0;
  double encode_nanos_ = 0;
};

}  // namespace
}  // namespace zipper::storage

int main(int argc, char** argv) {
  const uint64_t key_count = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 10'400'000;
  const std::string_view key_shape = argc > 2 ? argv[2] : "text";
  if (key_count < 100 || key_count > UINT32_MAX ||
      (key_shape != "text" && key_shape != "integer" && key_shape != "uuid")) {
    std::println(stderr, "usage: page_bench [KEY_COUNT (at least 100) [text|integer|uuid]]");
    return 2;
  }
  zipper::storage::PageBench(key_count, key_shape).Run();
  return 0;
}
