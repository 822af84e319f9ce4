#include <gmock/gmock.h>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "tests/formats/text_loader.h"

namespace zipper::formats {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kNoon = " @2021-01-02T12:00:00Z\n";

class ChangeFeedTest : public testing::Test, public TextLoader {
 protected:
  explicit ChangeFeedTest(InputFormat format) {
    schema = MakeSchema({"id:int", "name"});
    input_options.format = format;
    row_options = {.values = {.encoded_times = format == InputFormat::kDebezium}};
    include_orders = false;
  }
};

std::string MakeRowJson(int id, const std::string& name) {
  return absl::Substitute(R"({"id":$0,"name":"$1"})", id, name);
}

class DebeziumTest : public ChangeFeedTest {
 protected:
  DebeziumTest() : ChangeFeedTest(InputFormat::kDebezium) {}

  static std::string MakeEvent(const std::string& op, const std::string& before,
                               const std::string& after,
                               const std::string& source = R"("ts_ms":1609588800000,"lsn":1)",
                               const std::string& table = "t") {
    return absl::Substitute(
               R"({"before":$1,"after":$2,"source":{"db":"shop","table":"$4",$3},"op":"$0",)"
               R"("ts_ms":1700000000000})",
               op, before, after, source, table) +
           "\n";
  }

  // Returns the value that a column of `type` gets from an update that sets it to `json`.
  // `field_schema` is the members of the column's schema; if it is empty, the event has no schema.
  std::string DecodeField(const std::string& type, const std::string& field_schema,
                          const std::string& json, const std::string& before = "null") {
    schema.columns[1].type = ParseType(type).value();
    std::string event = MakeEvent("u", before, R"({"id":1,"name":)" + json + "}", source_members);
    if (!field_schema.empty()) {
      event = absl::Substitute(
          R"({"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":[)"
          R"({"type":"int32","field":"id"},{"field":"name",$0})"
          R"(]},{"type":"string","field":"op"}]},"payload":$1})",
          field_schema, event);
    }
    const std::string row = ParseRows(event);
    return row.starts_with("1|") ? row.substr(2, row.find(" @") - 2) : row;
  }

  // Like DecodeField, for the Debezium type `logical_type`, with a scale of 2 or a length of 10.
  std::string DecodeValue(const std::string& type, const std::string& logical_type,
                          const std::string& json) {
    return DecodeField(type, logical_type.empty() ? "" : MakeFieldSchema(logical_type), json);
  }

  static std::string MakeFieldSchema(const std::string& logical_type) {
    return R"("parameters":{"scale":"2","length":"10"},"name":")" + logical_type + '"';
  }
  static std::string MakeArraySchema(const std::string& element_schema) {
    return R"("type":"array","items":{)" + element_schema + "}";
  }

  std::string source_members = R"("ts_ms":1609588800000,"lsn":1)";
};

TEST_F(DebeziumTest, UsesSourceTimeAndSkipsMetadataEvents) {
  EXPECT_EQ(ParseRows(MakeEvent("c", "null", MakeRowJson(1, "a")) +
                      MakeEvent("u", "null", MakeRowJson(1, "b")) +
                      MakeEvent("d", R"({"id":1,"name":null})", "null") + "null\n\n" +
                      R"({"schema":null,"payload":null} {"ts_ms":1} {"status":"BEGIN","id":"7"})" +
                      R"({"source":{"table":"t"},"ddl":"ALTER TABLE t ADD x int"})"),
            absl::StrCat("1|a", kNoon, "1|b", kNoon, "-1|~", kNoon));
}

TEST_F(DebeziumTest, KeyChangeDeletesTheOldKey) {
  EXPECT_EQ(ParseRows(MakeEvent("u", MakeRowJson(1, "a"), MakeRowJson(2, "a"))),
            absl::StrCat("-1|~", kNoon, "2|a", kNoon));
}

TEST_F(DebeziumTest, SnapshotRowWithoutTimeUsesLoadDate) {
  const std::string event =
      MakeEvent("r", "null", MakeRowJson(1, "a"), R"("ts_ms":0,"snapshot":"true")");
  EXPECT_THAT(ParseRows(event), HasSubstr("--date"));
  row_options.has_default_time = true;
  EXPECT_EQ(ParseRows(event), "1|a @~\n");
}

TEST_F(DebeziumTest, EncodedValuesFollowTheSchema) {
  schema.time_zone = "Asia/Shanghai";
  const std::string decimal = "org.apache.kafka.connect.data.Decimal";
  EXPECT_EQ(DecodeValue("decimal", decimal, R"("MDk=")"), "123.45");
  EXPECT_EQ(DecodeValue("string", decimal, R"("/wA=")"), "-2.56");
  EXPECT_EQ(DecodeValue("decimal", decimal, R"("AQAAAAAAAAAA")"), "184467440737095516.16");
  EXPECT_EQ(DecodeValue("decimal", "", R"({"scale":3,"value":"gA=="})"), "-0.128");
  EXPECT_EQ(DecodeValue("string", "io.debezium.time.Date", "-1"), "1969-12-31");
  EXPECT_EQ(DecodeValue("timestamp", "io.debezium.time.MicroTimestamp", "1529507596945104"),
            "2018-06-20T15:13:16.945104+08:00");
  EXPECT_EQ(DecodeValue("string", "io.debezium.time.Timestamp", "-1"), "1969-12-31 23:59:59.999");
  EXPECT_EQ(
      DecodeValue("timestamp", "io.debezium.time.ZonedTimestamp", R"("2018-06-20T13:37:03Z")"),
      "2018-06-20T21:37:03+08:00");
  EXPECT_EQ(DecodeValue("string", "io.debezium.time.MicroTime", "90061500000"), "25:01:01.5");
  EXPECT_THAT(DecodeValue("timestamp", "io.debezium.time.MicroTimestamp", "922337203682520000"),
              HasSubstr("years 1 to 9999"));
}

TEST_F(DebeziumTest, IsoTimesAreLocalDespiteTheirZ) {
  schema.time_zone = "Asia/Shanghai";
  const std::string timestamp = R"("2021-01-02T03:04:05.5Z")";
  EXPECT_EQ(DecodeValue("timestamp", "io.debezium.time.IsoTimestamp", timestamp),
            "2021-01-02T03:04:05.5+08:00");
  EXPECT_EQ(DecodeValue("date", "io.debezium.time.IsoDate", R"("2021-01-02Z")"), "2021-01-02");
  EXPECT_EQ(DecodeValue("string", "io.debezium.time.IsoTime", R"("03:04:05Z")"), "03:04:05");
  input_options.source_types = {{"name", "local-time"}};
  EXPECT_EQ(DecodeValue("timestamp", "", timestamp), "2021-01-02T03:04:05.5+08:00");
}

TEST_F(DebeziumTest, InfinityIsTextOrAnExplicitNull) {
  for (const auto& [type, infinity, negative_infinity] : {
           std::tuple{"Date", "2146033979", "-2147472691"},
           {"Timestamp", "9223372036825200000", "-9223372036832400000"},
           {"MicroTimestamp", "9223372036854775807", "-9223372036854775808"},
           {"IsoDate", R"("+5877611-06-21Z")", R"("-5877611-06-22Z")"},
           {"IsoTimestamp", R"("+292278994-08-16T23:00:00Z")", R"("-292275055-05-16T23:00:00Z")"},
           {"ZonedTimestamp", R"("infinity")", R"("-infinity")"},
       }) {
    const std::string logical_type = absl::StrCat("io.debezium.time.", type);
    input_options.null_texts = {};
    EXPECT_EQ(DecodeValue("string", logical_type, infinity), "infinity");
    EXPECT_EQ(DecodeValue("string", logical_type, negative_infinity), "-infinity");
    EXPECT_THAT(DecodeValue("timestamp", logical_type, infinity), HasSubstr("--null"));
    input_options.null_texts = {"infinity"};
    EXPECT_EQ(DecodeValue("timestamp", logical_type, infinity), "~");
  }
}

TEST_F(DebeziumTest, BinaryAndBitValuesAreThoseOfSync) {
  const std::string bytes = R"("type":"bytes")";
  const std::string bits = "io.debezium.data.Bits";
  EXPECT_EQ(DecodeField("string", bytes, R"("AP8Q")"), "00ff10");
  EXPECT_THAT(DecodeField("string", bytes, R"("?")"), HasSubstr("--source-type COLUMN=raw"));
  EXPECT_EQ(DecodeValue("string", bits, R"("Bg==")"), "0000000110");
  source_members = R"("ts_ms":1609588800000,"file":"binlog.000001","pos":4)";
  EXPECT_EQ(DecodeValue("int", bits, R"("AwI=")"), "515");
  EXPECT_EQ(DecodeValue("decimal", bits, R"("AQAAAAAAAP8=")"), "18374686479671623681");

  input_options.source_types = {{"name", "raw"}};
  EXPECT_EQ(DecodeField("string", bytes, R"("AP8Q")"), "AP8Q");
  for (const auto& [source_type, json, expected] : {std::tuple{"binary", R"("AP8Q")", "00ff10"},
                                                    {"bit", R"("AwI=")", "515"},
                                                    {"bit:4", R"("Bg==")", "0110"},
                                                    {"bit:1", "true", "1"}}) {
    input_options.source_types = {{"name", source_type}};
    EXPECT_EQ(DecodeValue("string", "", json), expected);
  }
}

TEST_F(DebeziumTest, ArrayElementsAreDecoded) {
  const auto decode_array = [&](const std::string& element_schema, const std::string& json) {
    return DecodeField("string", MakeArraySchema(element_schema), json);
  };
  EXPECT_EQ(decode_array(MakeFieldSchema("io.debezium.time.Date"), "[18629,null]"),
            R"(["2021-01-02",null])");
  EXPECT_EQ(decode_array(MakeFieldSchema("io.debezium.data.VariableScaleDecimal"),
                         R"([{"scale":1,"value":"Dw=="},{"scale":0,"value":"Dw=="}])"),
            "[1.5,15]");
  EXPECT_EQ(decode_array(R"("type":"bytes")", R"(["AQ=="])"), R"(["01"])");
  EXPECT_EQ(decode_array(R"("type":"int32")", "[1,2]"), "[1,2]");
}

TEST_F(DebeziumTest, PlaceholdersOfEveryTypeAreUnsent) {
  const std::string text = "__debezium_unavailable_value";
  const std::string codes = absl::StrJoin(std::vector<int>(text.begin(), text.end()), ", ");
  for (const std::string& json : std::vector<std::string>{
           "[" + codes + "]",
           absl::Substitute(R"(["$0"])", text),
           absl::Substitute(R"({"$0":"$0"})", text),
           absl::Substitute(R"("{\"$0\":\"$0\"}")", text),
           R"(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"])",
           R"("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==")",
           R"(["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="])",
           R"("5f5f646562657a69756d5f756e617661696c61626c655f76616c7565")",
       }) {
    EXPECT_EQ(DecodeValue("string", "", json), "?") << json;
  }
  const std::string array = absl::Substitute(R"(["a","$0"])", text);
  EXPECT_EQ(DecodeValue("string", "", array), array);
  EXPECT_EQ(DecodeValue("string", "", "[" + codes + ",1]"), "[" + codes + ",1]");
  EXPECT_EQ(DecodeValue("string", "", '"' + text + " is text\""), text + " is text");
}

TEST_F(DebeziumTest, NullIsAmbiguousInArrayTypesWithoutPlaceholder) {
  const std::string doubles = MakeArraySchema(R"("type":"double")");
  EXPECT_THAT(DecodeField("string", doubles, "null"), HasSubstr("COLUMN=untoasted"));
  EXPECT_EQ(DecodeField("string", doubles, "null", R"({"id":1,"name":[0.5]})"), "~");
  EXPECT_EQ(DecodeField("string", MakeArraySchema(R"("type":"int32")"), "null"), "~");
  input_options.source_types = {{"name", "untoasted"}};
  EXPECT_EQ(DecodeField("string", doubles, "null"), "~");
  input_options.source_types = {{"name", "not-null"}};
  EXPECT_EQ(DecodeField("string", doubles, "null"), "?");
  EXPECT_EQ(DecodeField("string", "", "null", R"({"id":1,"name":null})"), "?");
}

TEST_F(DebeziumTest, KeyChangeTakesUnsentColumnsFromTheBeforeImage) {
  const std::string after = MakeRowJson(2, "__debezium_unavailable_value");
  EXPECT_EQ(ParseRows(MakeEvent("u", MakeRowJson(1, "a"), after)),
            absl::StrCat("-1|~", kNoon, "2|a", kNoon));
  EXPECT_THAT(ParseRows(MakeEvent("u", R"({"id":1})", after)),
              StartsWith("error: f:1: column name: the event has a new key"));
  column_options.missing = {"name"};
  EXPECT_EQ(ParseRows(MakeEvent("u", "null", after)), absl::StrCat("2|?", kNoon));
}

// The events are as Maxwell and Canal write them with binlog_row_image=MINIMAL.
TEST(MinimalRowImageTest, UpdatesArePatchesAndNewKeysNeedEveryColumn) {
  TextLoader loader{.input_options = {.format = InputFormat::kMaxwell}, .include_orders = false};
  const auto parse_event = [&](const std::string& members) {
    return loader.ParseRows(R"({"table":"t","ts":1609588800,"es":1609588800000,)" + members + "}");
  };
  EXPECT_EQ(parse_event(R"("type":"update","data":{"size":5,"id":1})"),
            absl::StrCat("1|?|5", kNoon));
  EXPECT_EQ(parse_event(R"("type":"update","data":{"id":1},"old":{"size":5})"),
            absl::StrCat("1|?|~", kNoon));
  EXPECT_THAT(parse_event(R"("type":"update","data":{"id":2,"size":5},"old":{"id":1})"),
              HasSubstr("changes the key and lacks the column name"));
  const std::string insert = R"("type":"insert","data":{"id":1,"size":5})";
  EXPECT_THAT(parse_event(insert), HasSubstr("the file has no name"));
  loader.column_options.patch = true;
  EXPECT_EQ(parse_event(insert), absl::StrCat("1|?|5", kNoon));
  loader.input_options.format = InputFormat::kCanal;
  EXPECT_EQ(parse_event(R"("type":"UPDATE","data":[{"id":"1","size":"5"}],"old":[{"size":"4"}])"),
            absl::StrCat("1|?|5", kNoon));
  EXPECT_THAT(parse_event(R"("type":"UPDATE","data":[{"size":"5"}],"old":[{}])"),
              HasSubstr("lacks the key column id"));
}

TEST_F(DebeziumTest, RejectsUnknownSourceTypeOrColumn) {
  input_options.source_types = {{"name", "blob"}};
  EXPECT_THAT(DecodeValue("string", "", "1"), HasSubstr("--source-type takes binary"));
  input_options.source_types = {{"nmae", "binary"}};
  EXPECT_THAT(DecodeValue("string", "", "1"), HasSubstr("--source-type names nmae"));
}

TEST_F(DebeziumTest, SourceColumnNamedLikeTheStartColumnIsNotDiscarded) {
  const std::string event = MakeEvent("c", "null", R"({"id":1,"name":"a","start_date":18629})");
  EXPECT_THAT(ParseRows(event), HasSubstr("the table has no start_date"));
  column_options.ignore = {"start_date"};
  EXPECT_EQ(ParseRows(event), absl::StrCat("1|a", kNoon));
}

TEST_F(DebeziumTest, SchemalessValuesAreDecodedOnlyIfUnambiguous) {
  schema.time_zone = "Asia/Shanghai";
  EXPECT_EQ(DecodeValue("date", "", "18629"), "2021-01-02");
  EXPECT_EQ(DecodeValue("decimal", "", R"("123.45")"), "123.45");
  EXPECT_THAT(DecodeValue("decimal", "", R"("MDk=")"), HasSubstr("decimal.handling.mode"));
  EXPECT_THAT(DecodeValue("timestamp", "", "1609588800000"), HasSubstr("--epoch-unit"));
  row_options.values.epoch_unit_nanos = 1'000'000;
  EXPECT_EQ(DecodeValue("timestamp", "", "1609588800000"), "2021-01-02T12:00:00+08:00");
}

TEST_F(DebeziumTest, RejectsTruncatesPlaceholdersAndNonEvents) {
  const std::string first = MakeEvent("c", "null", MakeRowJson(1, "a"));
  EXPECT_THAT(ParseRows(first + MakeEvent("t", "null", "null")),
              AllOf(StartsWith("error: f:2: "), HasSubstr("shop.t was truncated")));
  const std::string placeholder_event =
      MakeEvent("c", "null", MakeRowJson(1, "__debezium_unavailable_value"));
  EXPECT_THAT(ParseRows(placeholder_event),
              AllOf(HasSubstr("column name"), HasSubstr("REPLICA IDENTITY FULL")));
  EXPECT_THAT(ParseRows(MakeRowJson(1, "a")), HasSubstr("not a Debezium event"));
  column_options = {.ignore = {"name"}, .missing = {"name"}};
  EXPECT_EQ(ParseRows(placeholder_event), absl::StrCat("1|~", kNoon));
}

TEST_F(DebeziumTest, EventsOfOtherTablesAreSkippedAndCounted) {
  const auto make_table_event = [](const char* op, const char* table) {
    return MakeEvent(op, "null", MakeRowJson(1, table), R"("ts_ms":1609588800000)", table);
  };
  EXPECT_EQ(ParseRows(make_table_event("c", "x") + make_table_event("t", "x") +
                      make_table_event("c", "t")),
            absl::StrCat("1|t", kNoon));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("2 events of other tables, such as shop.x")));
  EXPECT_THAT(ParseRows(make_table_event("c", "x")), HasSubstr("no event of a table named t"));
  input_options.is_first_load = true;
  EXPECT_EQ(ParseRows(make_table_event("c", "x")), absl::StrCat("1|x", kNoon));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("later loads need --source-table shop.x")));
  EXPECT_THAT(ParseRows(make_table_event("c", "x") + make_table_event("c", "y")),
              HasSubstr("--source-table"));
  input_options.source_table = "shop.y";
  EXPECT_EQ(ParseRows(make_table_event("c", "x") + make_table_event("c", "y")),
            absl::StrCat("1|y", kNoon));
  input_options.source_table = "other.y";
  EXPECT_EQ(ParseRows(make_table_event("c", "y")), "");
}

class CanalTest : public ChangeFeedTest {
 protected:
  CanalTest() : ChangeFeedTest(InputFormat::kCanal) {}

  static std::string MakeEvent(const std::string& type, const std::string& data,
                               const std::string& old = "null",
                               const std::string& name_type = "text") {
    return absl::Substitute(R"({"data":$1,"database":"shop","es":1609588800000,"id":1,)"
                            R"("isDdl":false,"mysqlType":{"id":"int","name":"$3"},"old":$2,)"
                            R"("sql":"","table":"t","ts":1700000000000,"type":"$0"})",
                            type, data, old, name_type) +
           "\n";
  }
};

TEST_F(CanalTest, EventHasMultipleRowsWithBeforeImages) {
  EXPECT_EQ(
      ParseRows(MakeEvent("UPDATE", R"([{"id":"1","name":"b"},{"id":"3","name":null}])",
                          R"([{"name":"a"},{"id":"2"}])") +
                MakeEvent("ALTER", "null") + MakeEvent("DELETE", "[" + MakeRowJson(1, "b") + "]")),
      absl::StrCat("1|b", kNoon, "-2|~", kNoon, "3|~", kNoon, "-1|~", kNoon));
  EXPECT_THAT(ParseRows(MakeEvent("TRUNCATE", "null")), HasSubstr("truncated"));
}

TEST_F(CanalTest, BinaryValuesAreThoseOfSync) {
  const auto parse_value = [&](const std::string& type, const std::string& value) {
    return ParseRows(MakeEvent("INSERT", "[" + MakeRowJson(1, value) + "]", "null", type));
  };
  EXPECT_THAT(parse_value("MEDIUMBLOB", R"(\u0000\u00ffA)"), StartsWith("1|00ff41 "));
  EXPECT_THAT(parse_value("binary(4)", "A"), StartsWith("1|41000000 "));
  EXPECT_THAT(parse_value("varbinary(4)", "A"), StartsWith("1|41 "));
  EXPECT_THAT(parse_value("varchar(4) binary", "A"), StartsWith("1|A "));
  EXPECT_THAT(parse_value("blob", R"(\u0100)"), HasSubstr("COLUMN=raw"));
}

class MaxwellTest : public ChangeFeedTest {
 protected:
  MaxwellTest() : ChangeFeedTest(InputFormat::kMaxwell) {}

  static std::string MakeEvent(const std::string& type, const std::string& data,
                               const std::string& extra_members = "") {
    return absl::Substitute(R"({"database":"shop","table":"t","type":"$0","ts":1609588800,$2)"
                            R"("data":$1})",
                            type, data, extra_members) +
           "\n";
  }
};

TEST_F(MaxwellTest, DecodesBootstrapUpdateAndDeleteEvents) {
  EXPECT_EQ(ParseRows(MakeEvent("bootstrap-start", "{}") +
                      MakeEvent("bootstrap-insert", MakeRowJson(1, "a")) +
                      MakeEvent("bootstrap-complete", "{}") +
                      MakeEvent("update", MakeRowJson(2, "a"), R"("old":{"id":1},)") +
                      MakeEvent("delete", MakeRowJson(2, "a"))),
            absl::StrCat("1|a", kNoon, "-1|~", kNoon, "2|a", kNoon, "-2|~", kNoon));
  EXPECT_THAT(ParseRows(MakeEvent("table-drop", "null")), HasSubstr("dropped"));
  EXPECT_THAT(ParseRows(MakeEvent("UPDATE", "[]")), HasSubstr("not a Maxwell event"));
}

TEST_F(MaxwellTest, SourceTypesDecodeBinaryAndUtcValues) {
  input_options.source_types = {{"name", "binary:4"}};
  EXPECT_THAT(ParseRows(MakeEvent("insert", MakeRowJson(1, "qw=="))), StartsWith("1|ab000000 "));
  schema.time_zone = "Asia/Shanghai";
  schema.columns[1].type = Type::kTimestamp;
  input_options.source_types = {{"name", "utc-time"}};
  EXPECT_THAT(ParseRows(MakeEvent("insert", MakeRowJson(1, "2021-01-02 03:04:05"))),
              StartsWith("1|2021-01-02T11:04:05+08:00 "));
}

}  // namespace
}  // namespace zipper::formats
