// Tests the byte, row and column encodings, and the arena.
#include <cstdint>
#include <limits>
#include <string>

#include "model/arena.h"
#include "model/block.h"
#include "model/bytes.h"
#include "model/error.h"
#include "model/row.h"

#include <gtest/gtest.h>

namespace zipper {
namespace {

constexpr int64_t kMinInt = std::numeric_limits<int64_t>::min();
constexpr int64_t kMaxInt = std::numeric_limits<int64_t>::max();

std::string EncodeRow(std::initializer_list<EncodedCell> cells) {
  ByteWriter writer;
  RowEncoder encoder(writer);
  for (const EncodedCell& cell : cells) encoder.Add(cell);
  return std::string(writer.view());
}

TEST(BytesTest, ZigZagInterleavesSigns) {
  EXPECT_EQ(EncodeZigZag(0), 0);
  EXPECT_EQ(EncodeZigZag(-1), 1);
  EXPECT_EQ(EncodeZigZag(1), 2);
  for (const int64_t value : {kMinInt, kMaxInt})
    EXPECT_EQ(DecodeZigZag(EncodeZigZag(value)), value);
}

TEST(BytesTest, RoundTripsStoredFormat) {
  ByteWriter writer;
  writer.WriteVarint(300);
  writer.WriteLengthPrefixed("ab");
  writer.WriteBigEndian(0x0102030405060708);
  EXPECT_EQ(writer.view(), "\xAC\x02\002ab\1\2\3\4\5\6\7\10");
  writer.WriteVarint(UINT64_MAX);

  ByteReader reader(writer.view());
  EXPECT_EQ(reader.ReadVarint(), 300);
  EXPECT_EQ(reader.ReadLengthPrefixed(), "ab");
  EXPECT_EQ(reader.ReadBigEndian(), 0x0102030405060708);
  EXPECT_EQ(reader.remaining().size(), kMaxVarintBytes);
  EXPECT_EQ(reader.ReadVarint(), UINT64_MAX);
  EXPECT_TRUE(reader.ok() && reader.done());
}

TEST(BytesTest, TruncatedInputFailsReader) {
  for (const std::string_view input : {"", "\x80", "\003ab"}) {
    ByteReader reader(input);
    EXPECT_EQ(reader.ReadLengthPrefixed(), "");
    EXPECT_FALSE(reader.ok());
  }
}

TEST(ArenaTest, AllocationsSurviveGrowth) {
  Arena arena;
  for (int round = 0; round < 2; ++round, arena.Reset()) {
    const std::string_view first = arena.Copy("first");
    for (size_t size = 0; size < 10'000; size += 500) {
      const std::string bytes(size, 'x');
      EXPECT_EQ(arena.Copy(bytes), bytes);
    }
    EXPECT_EQ(first, "first");
  }
}

TEST(RowTest, OmitsOnlyTrailingNulls) {
  EXPECT_EQ(EncodeRow({"a", std::nullopt}), EncodeRow({"a"}));
  const std::string row = EncodeRow({std::nullopt, "", "b"});
  EXPECT_EQ(GetCell(row, 0), std::nullopt);
  EXPECT_EQ(GetCell(row, 1), "");
  EXPECT_EQ(GetCell(row, 2), "b");
  EXPECT_EQ(GetCell(row, 3), std::nullopt);
}

TEST(RowTest, RoundTripsTypedValues) {
  for (const auto& [type, value] : {std::pair(Type::kInt, Value::Int(0)),
                                    {Type::kInt, Value::Int(kMinInt)},
                                    {Type::kDate, Value::Int(-1)},
                                    {Type::kDouble, Value::Double(-1.5)},
                                    {Type::kDouble, Value::Null()},
                                    {Type::kString, Value::Text("text")}}) {
    ByteWriter writer;
    RowEncoder(writer).Add(type, value);
    EXPECT_EQ(DecodeCell(type, GetCell(writer.view(), 0)), value);
  }
}

TEST(RowTest, ComparesRowsByPolicy) {
  const RowRules rules({.columns = {{"k"},
                                    {"tracked"},
                                    {"overwritten", Type::kString, Policy::kOverwrite},
                                    {"fixed", Type::kString, Policy::kFixed}},
                        .key = {"k"}});
  const std::string row = EncodeRow({"a", "b", "c"});
  EXPECT_TRUE(rules.HaveSameTrackedValues(row, EncodeRow({"a", "x", "x"})));
  EXPECT_FALSE(rules.HaveSameTrackedValues(row, EncodeRow({"x", "b", "c"})));
  EXPECT_EQ(rules.FindFirstDifference(row, EncodeRow({"x", "x", "c"}), Policy::kFixed),
            std::nullopt);
  EXPECT_EQ(rules.FindFirstDifference(row, EncodeRow({"a", "b"}), Policy::kFixed), 2);
}

TEST(RowTest, InheritsCellsOfDroppedColumns) {
  const RowRules rules(
      {.columns = {{"k"}, {.name = "dropped", .dropped_from = LoadNumber{3}}, {"live"}},
       .key = {"k"}});
  EXPECT_FALSE(rules.HasInheritedCells(LoadNumber{2}));
  EXPECT_TRUE(rules.HasInheritedCells(LoadNumber{3}));
  Arena arena;
  EXPECT_EQ(rules.InheritCells(EncodeRow({std::nullopt, "new"}), LoadNumber{3},
                               EncodeRow({"kept", "old"}), arena),
            EncodeRow({"kept", "new"}));
}

TEST(ColumnTest, DistinguishesNullFromEmptyString) {
  Column column;
  for (const Value value : {Value::Text(""), Value::Null(), Value::Text("ab")})
    column.Append(value);
  EXPECT_EQ(column[0], Value::Text(""));
  EXPECT_EQ(column[1], Value::Null());
  EXPECT_EQ(column[2], Value::Text("ab"));
  EXPECT_EQ(column.CheckShape(3), absl::OkStatus());
}

TEST(ColumnTest, RejectsWrongRowCountOrOffsets) {
  Column column;
  column.text = "ab";
  column.ends = {1, 2};
  EXPECT_TRUE(HasReason(column.CheckShape(3), Reason::kBadRequest));
  for (const auto& ends : {std::vector<uint32_t>{3, 2}, {1, 3}, {0, 1}}) {
    column.ends = ends;
    EXPECT_TRUE(HasReason(column.CheckShape(2), Reason::kBadRequest));
  }
}

}  // namespace
}  // namespace zipper
