// The page codec: exact round trips, corrupt input, and encoded sizes.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <format>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "model/limits.h"
#include "model/row.h"
#include "tests/storage/page_codec_checker.h"

namespace zipper::storage {
namespace {

using OwnedCell = std::optional<std::string>;
// Each takes the index of a key or a row.
using CellGenerator = std::function<OwnedCell(uint64_t)>;
using KeyGenerator = std::function<std::string(uint64_t)>;

std::string EncodeIntegerCell(uint64_t number) {
  ByteWriter row;
  RowEncoder(row).Add(Type::kInt, Value::Int(static_cast<int64_t>(number)));
  return std::string(row.GetSuffix(1));
}

std::string EncodeBigEndianKey(uint64_t number) {
  ByteWriter key;
  key.WriteBigEndian(number);
  return std::string(key.view());
}

// Generates records, and owns their bytes.
class PageRecordGenerator {
 public:
  explicit PageRecordGenerator(uint64_t seed) : random_(seed) {}

  uint64_t DrawBelow(uint64_t limit) { return random_() % limit; }
  // Every bit width is equally likely, and so are the neighborhoods of 0 and of INT64_MIN.
  uint64_t DrawInteger() {
    const uint64_t magnitude = random_() >> DrawBelow(64) >> DrawBelow(2);
    return (DrawBelow(2) == 0 ? magnitude : ~magnitude) ^ (DrawBelow(4) == 0 ? kSignBit : 0);
  }
  std::string DrawBytes(size_t size, std::string_view alphabet = {}) {
    std::string bytes(size, 0);
    for (char& c : bytes) {
      c = alphabet.empty() ? static_cast<char>(random_()) : alphabet[DrawBelow(alphabet.size())];
    }
    return bytes;
  }
  std::string DrawWords(size_t count) {
    static constexpr std::array kWords = {"north ", "harbor ", "安宝", "street, ", "a", "\xFF"};
    std::string text;
    for (size_t i = 0; i < count; ++i) text += kWords[DrawBelow(kWords.size())];
    return text;
  }

  std::function<uint64_t(uint64_t)> DrawIntegerSequence() {
    const uint64_t base = DrawInteger();
    const uint64_t step = DrawBelow(2) == 0 ? 1 : DrawInteger();
    const uint64_t slope = DrawBelow(3) == 0 ? random_() >> DrawBelow(64) : 0;
    const uint64_t mask = GetLowBitMask(DrawBelow(2) == 0 ? DrawBelow(8) : DrawBelow(65));
    const uint64_t outlier_percent = DrawBelow(2) * DrawBelow(40);
    return [=, this](uint64_t i) {
      if (DrawBelow(100) < outlier_percent) return DrawInteger();
      return base + (slope * i) + ((random_() & mask) * step);
    };
  }

  CellGenerator DrawColumn() {
    const uint64_t size = DrawBelow(22);
    CellGenerator generate;
    switch (DrawBelow(8)) {
      case 0:
        return [](uint64_t) { return OwnedCell(); };
      case 1:
        generate = [=, this](uint64_t) { return DrawBytes(size, "0123456789"); };
        break;
      case 2:
        generate = [=, this](uint64_t) { return DrawBytes(DrawBelow(size + 1), "0019"); };
        break;
      case 3:
        generate = [=, this](uint64_t) { return DrawWords(DrawBelow((size * size / 8) + 2)); };
        break;
      case 4:
        generate = [=, this](uint64_t) { return DrawBytes(DrawBelow(size + 1)); };
        break;
      case 5:
        generate = [=, this](uint64_t) { return DrawBytes(size, {"\0a/:9", 5}); };
        break;
      default:
        generate = [next = DrawIntegerSequence()](uint64_t i) {
          return EncodeIntegerCell(next(i));
        };
    }
    std::vector<OwnedCell> dictionary(DrawBelow(3) == 0 ? 1 + DrawBelow(40) : 0);
    for (OwnedCell& cell : dictionary) cell = generate(0);
    const uint64_t null_percent = DrawBelow(2) * DrawBelow(101);
    return [=, this](uint64_t i) {
      if (DrawBelow(100) < null_percent) return OwnedCell();
      return dictionary.empty() ? generate(i) : dictionary[DrawBelow(dictionary.size())];
    };
  }

  KeyGenerator DrawKeyShape() {
    const std::string prefix = DrawBytes(DrawBelow(8) == 0 ? DrawBelow(300) : DrawBelow(3));
    const uint64_t base = DrawBelow(200'000);
    switch (DrawBelow(6)) {
      case 0:
        return [=](uint64_t i) { return prefix + std::format("u{:09}", base + i) + '\0'; };
      case 1:
        return [=](uint64_t i) { return prefix + std::to_string(i * base) + '\0'; };
      case 2:
        return [next = DrawIntegerSequence()](uint64_t i) { return EncodeBigEndianKey(next(i)); };
      case 3:
        return [=, this](uint64_t) { return prefix + DrawBytes(32, "0123456789abcdef"); };
      case 4:
        return [=, this](uint64_t) { return prefix + DrawWords(DrawBelow(1 + (base % 120))); };
      default:
        return [=, this](uint64_t) { return DrawBytes(DrawBelow(6), {"\0\1\xFF", 3}); };
    }
  }

  // Returns records with a random shape.
  std::vector<PageRecord> DrawRecords(size_t row_count, size_t slot_count) {
    std::vector<CellGenerator> columns(slot_count);
    for (CellGenerator& column : columns) column = DrawColumn();
    const CellGenerator draw_rank = DrawColumn();
    const auto draw_start = DrawIntegerSequence();
    const auto draw_end = DrawIntegerSequence();
    const auto draw_number = DrawIntegerSequence();
    const uint64_t optional_field_percent = DrawBelow(101);
    const auto draw_presence = [&] { return DrawBelow(100) < optional_field_percent; };
    std::string rank;
    return MakeRecords(row_count, DrawKeyShape(), 1 + (DrawBelow(2) * DrawBelow(9)), columns,
                       [&](uint64_t i, StoredVersion& stored) {
                         Version& version = stored.version;
                         version.start.ticks = static_cast<int64_t>(draw_start(i));
                         if (draw_presence()) version.end.ticks = static_cast<int64_t>(draw_end(i));
                         version.surrogate_key = static_cast<SurrogateKey>(draw_number(i));
                         stored.has_no_later_journal_entry = draw_presence();
                         if (!draw_presence()) return;
                         rank = draw_rank(i).value_or("");
                         stored.last_statement = {
                             .time = draw_presence() ? version.end : version.start,
                             .load = LoadNumber{draw_end(i)},
                             .rank = rank};
                       });
  }

  std::vector<PageRecord> MakeRecords(
      size_t row_count, const KeyGenerator& make_key, size_t max_chain_length,
      const std::vector<CellGenerator>& columns,
      const std::function<void(uint64_t, StoredVersion&)>& set_fields = nullptr) {
    std::vector<std::string_view> keys;
    for (uint64_t i = 0; keys.size() < row_count; ++i) {
      keys.resize(std::min(row_count, keys.size() + 1 + DrawBelow(max_chain_length)),
                  strings_.emplace_back(make_key(i)));
    }
    std::ranges::sort(keys);
    std::vector<PageRecord> records;
    for (uint64_t i = 0; i < row_count; ++i) {
      ByteWriter row;
      RowEncoder cells(row);
      for (const CellGenerator& column : columns) cells.Add(EncodedCell(column(i)));
      StoredVersion stored{.version = {.end = Time::Open(), .row = row.view()}};
      if (set_fields) set_fields(i, stored);
      ByteWriter value;
      value.WriteVarint(static_cast<uint64_t>(stored.version.surrogate_key));
      AppendVersionBody(stored, value);
      records.push_back({keys[i], stored.version.start, strings_.emplace_back(value.view())});
    }
    return records;
  }

 private:
  std::mt19937_64 random_;
  std::deque<std::string> strings_;
};

EncodedPage ExpectPageRoundTrip(std::span<const PageRecord> records) {
  const SegmentCodec codec = SegmentCodec::Train(records);
  PageBuilder builder(codec);
  EncodedPage page;
  EXPECT_EQ(CheckRoundTrip(codec, builder, records, page), absl::OkStatus());
  return page;
}

TEST(PageCodecTest, RandomRecordsRoundTripWithAnyCodec) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    PageRecordGenerator generator(seed);
    const size_t row_count =
        seed % 50 == 0 ? kMaxPageRecords : 1 + generator.DrawBelow(seed % 3 == 0 ? 5 : 600);
    const auto records = generator.DrawRecords(row_count, generator.DrawBelow(20));
    const SegmentCodec codec = SegmentCodec::Train(records);
    PageBuilder builder(codec);
    EncodedPage page;
    const auto untrained = generator.DrawRecords(1 + generator.DrawBelow(200), seed % 25);
    ASSERT_EQ(CheckRoundTrip(codec, builder, untrained, page), absl::OkStatus());
    ASSERT_EQ(CheckRoundTrip(codec, builder, records, page), absl::OkStatus());

    PageBounds expected{Time::Open(), Time::Beginning(), Time::Open(), Time::Beginning()};
    for (StoredVersion stored; const PageRecord& record : records) {
      ASSERT_TRUE(DecodeVersion(record.start, record.value, stored));
      expected = {std::min(expected.min_start, record.start),
                  std::max(expected.max_start, record.start),
                  std::min(expected.min_end, stored.version.end),
                  std::max(expected.max_end, stored.version.end)};
    }
    ASSERT_TRUE(page.bounds == expected);
  }
}

TEST(PageCodecTest, LargestKeysAndRowsRoundTrip) {
  PageRecordGenerator generator(1);
  ExpectPageRoundTrip(generator.DrawRecords(20, 3000));
  ExpectPageRoundTrip(generator.MakeRecords(
      3, [&](uint64_t) { return generator.DrawWords(kMaxKeyBytes).substr(0, kMaxKeyBytes); }, 2,
      {[&](uint64_t) { return generator.DrawBytes(kMaxRowBytes / 2); },
       [&](uint64_t) { return generator.DrawWords(kMaxRowBytes / 12); }}));
}

TEST(PageCodecTest, NullIsDistinctFromEveryInteger) {
  PageRecordGenerator generator(1);
  const std::vector<OwnedCell> cells = {std::nullopt, EncodeIntegerCell(INT64_MAX),
                                        EncodeIntegerCell(kSignBit), EncodeIntegerCell(0)};
  ExpectPageRoundTrip(generator.MakeRecords(
      100, EncodeBigEndianKey, 1,
      {[&](uint64_t i) { return cells[i % 2]; }, [&](uint64_t i) { return cells[i % 3]; },
       [&](uint64_t i) { return cells[i % 4]; }}));
}

TEST(PageCodecTest, ValuesThatCannotBeRebuiltExactlyAreRejected) {
  using std::string_view_literals::operator""sv;
  for (const std::string_view value : {
           ""sv,
           "\1"sv,           // No flags.
           "\1\1"sv,         // No end.
           "\1\x40"sv,       // An unknown flag.
           "\x81\0\0"sv,     // An overlong surrogate key.
           "\1\0\5ab"sv,     // A truncated cell.
           "\1\0\2a\0"sv,    // A trailing NULL.
           "\1\0\x82\0a"sv,  // An overlong cell size.
       }) {
    const std::vector<PageRecord> records = {{"a", Time{1}, "\1\0\2a"sv}, {"b", Time{1}, value}};
    const SegmentCodec codec = SegmentCodec::Train(records);
    EncodedPage page;
    EXPECT_EQ(ReasonOf(PageBuilder(codec).Build(records, page)), "DAMAGED") << ToPrintable(value);
  }
}

TEST(PageCodecTest, CorruptBytesAreRejectedOrReadWithinBounds) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    PageRecordGenerator generator(seed);
    const auto records = generator.DrawRecords(1 + generator.DrawBelow(100), 4);
    const SegmentCodec codec = SegmentCodec::Train(records);
    EncodedPage page;
    ASSERT_EQ(PageBuilder(codec).Build(records, page), absl::OkStatus());
    ByteWriter codec_bytes;
    codec.AppendTo(codec_bytes);
    for (int trial = 0; trial < 200; ++trial) {
      std::array inputs = {std::string(codec_bytes.view()), page.narrow, page.wide};
      std::string& input = inputs[trial % inputs.size()];
      for (size_t count = 1 + generator.DrawBelow(4); count > 0 && !input.empty(); --count) {
        input[generator.DrawBelow(input.size())] = static_cast<char>(generator.DrawInteger());
      }
      ASSERT_TRUE(ReadUntrustedPage(inputs[0], inputs[1], inputs[2])) << seed;
    }
    const std::string truncated = page.narrow.substr(0, generator.DrawBelow(page.narrow.size()));
    EXPECT_EQ(ReasonOf(PagePart::Parse(truncated, codec).status()), "DAMAGED");
  }
}

TEST(PageCodecTest, OnlyHighCardinalitySlotsAreWide) {
  PageRecordGenerator generator(1);
  const auto records =
      generator.MakeRecords(1000, EncodeBigEndianKey, 1,
                            {[&](uint64_t) { return generator.DrawWords(10); },
                             [&](uint64_t i) { return std::format("department {}", i % 20); }});
  const SegmentCodec codec = SegmentCodec::Train(records);
  EXPECT_TRUE(codec.IsWide(0));
  EXPECT_FALSE(codec.IsWide(1));
  EXPECT_FALSE(codec.IsWide(2));
  EncodedPage page;
  const auto without_wide_cells = generator.MakeRecords(
      5, EncodeBigEndianKey, 1, {[](uint64_t) { return OwnedCell(); }, EncodeIntegerCell});
  ASSERT_EQ(PageBuilder(codec).Build(without_wide_cells, page), absl::OkStatus());
  EXPECT_EQ(page.wide, "");
}

TEST(PageCodecTest, EachShapeStaysWithinItsBitsPerRow) {
  constexpr size_t kRowCount = 1000;
  PageRecordGenerator generator(1);
  const auto get_bits_per_row = [&](const KeyGenerator& make_key, const CellGenerator& make_cell) {
    const EncodedPage page =
        ExpectPageRoundTrip(generator.MakeRecords(kRowCount, make_key, 1, {make_cell}));
    return 8 * (page.narrow.size() + page.wide.size()) / kRowCount;
  };
  const auto get_key_bits = [&](const KeyGenerator& make_key) {
    return get_bits_per_row(make_key, [](uint64_t) { return "constant"; });
  };
  EXPECT_EQ(get_key_bits([](uint64_t i) { return EncodeBigEndianKey(7 * i); }), 0);
  EXPECT_EQ(get_key_bits([](uint64_t i) { return std::format("u{:09}", i + 99'500); }), 0);
  EXPECT_LE(get_key_bits([&](uint64_t) { return generator.DrawBytes(32, "0123456789abcdef"); }),
            160);

  const auto get_cell_bits = [&](const CellGenerator& make_cell) {
    return get_bits_per_row(EncodeBigEndianKey, make_cell);
  };
  const auto get_integer_bits = [&](const std::function<uint64_t(uint64_t)>& make_integer) {
    return get_cell_bits([&](uint64_t i) { return EncodeIntegerCell(make_integer(i)); });
  };
  EXPECT_EQ(get_integer_bits([&](uint64_t) { return generator.DrawBelow(8) - 4; }), 3);
  EXPECT_EQ(get_integer_bits([&](uint64_t) { return generator.DrawBelow(4096) * 1'000'000; }), 12);
  EXPECT_LE(get_integer_bits([&](uint64_t i) { return (1000 * i) + generator.DrawBelow(8); }), 4);
  EXPECT_LE(get_integer_bits([&](uint64_t i) {
              return i % 20 == 0 ? generator.DrawInteger() : generator.DrawBelow(400);
            }),
            13);
  EXPECT_LE(get_cell_bits([&](uint64_t) { return generator.DrawWords(1); }), 4);
  EXPECT_EQ(get_cell_bits([&](uint64_t) { return generator.DrawBytes(11, "0123456789"); }), 37);
  EXPECT_LE(get_cell_bits([&](uint64_t) { return generator.DrawWords(10); }), 100);
  EXPECT_EQ(get_cell_bits([&](uint64_t) { return generator.DrawBytes(32); }), 256);
}

}  // namespace
}  // namespace zipper::storage
