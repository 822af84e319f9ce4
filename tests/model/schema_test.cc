#include "model/schema.h"

#include "model/column_type.h"
#include "model/error.h"
#include "model/limits.h"
#include "model/lossless_conversion.h"
#include "model/query.h"

#include <gtest/gtest.h>

namespace zipper {
namespace {

Schema MakeSchema() { return {.columns = {{"k"}, {"v"}}, .key = {"k"}}; }

std::string JoinNames(const std::vector<ColumnDef>& columns) {
  std::string names;
  for (const ColumnDef& column : columns) names += (names.empty() ? "" : ",") + column.name;
  return names;
}

TEST(SchemaTest, RejectsInvalidSchemas) {
  EXPECT_EQ(MakeSchema().Validate(), absl::OkStatus());
  const std::vector<Schema> schemas = {
      {.columns = {{"k"}}},
      {.columns = {{"k"}}, .key = {"unknown"}},
      {.columns = {{"k"}}, .key = {"k", "k"}},
      {.columns = {{"k"}, {"K"}}, .key = {"k"}},
      {.columns = {{"k"}, {"a,b"}}, .key = {"k"}},
      {.columns = {{"k"}, {" v"}}, .key = {"k"}},
      {.columns = {{"k"}, {std::string(kMaxNameBytes + 1, 'v')}}, .key = {"k"}},
      {.columns = {{"k"}}, .key = {"k"}, .time_zone = "Unknown"},
      {.columns = {{"k"}}, .key = {"k"}, .mass_delete_share = 1.5},
  };
  for (size_t i = 0; i < schemas.size(); ++i) {
    EXPECT_EQ(ReasonOf(schemas[i].Validate()), "BAD_SCHEMA") << "schema " << i;
  }
}

TEST(SchemaTest, CollisionWithStartColumnReportsRemedyFields) {
  const Schema schema = {.columns = {{"k"}, {"start_date"}}, .key = {"k"}};
  EXPECT_EQ(GetDetail(schema.Validate(), kFieldDetail), "start_column,end_column");
}

TEST(SchemaTest, ValidatesTableNames) {
  EXPECT_EQ(ValidateTableName("_dim.users-2"), absl::OkStatus());
  for (const char* name : {"", ".users", "-users", "a/b", "用户"}) {
    EXPECT_EQ(ReasonOf(ValidateTableName(name)), "BAD_REQUEST") << name;
  }
}

TEST(SchemaTest, AlterationDropsThenRenamesThenAdds) {
  const Schema schema =
      AlterSchema(MakeSchema(),
                  {.drop = {"v"}, .rename = {{"k", "id"}}, .add = {{"v", Type::kInt}}},
                  LoadNumber{4})
          .value();
  EXPECT_EQ(JoinNames(schema.columns), "id,v,v");
  EXPECT_EQ(schema.key, std::vector<std::string>{"id"});
  EXPECT_EQ(schema.columns[1].dropped_from, LoadNumber{4});
  EXPECT_EQ(schema.Find("v"), 2);
  EXPECT_EQ(schema.LiveColumns(), (std::vector<size_t>{0, 2}));
}

TEST(SchemaTest, RejectsInvalidAlterations) {
  for (const Alteration& alteration : {Alteration{.drop = {"k"}},
                                       {.drop = {"unknown"}},
                                       {.rename = {{"v", "k"}}},
                                       {.add = {{"v"}}}}) {
    EXPECT_EQ(ReasonOf(AlterSchema(MakeSchema(), alteration, LoadNumber{1}).status()),
              "BAD_SCHEMA");
  }
}

TEST(SchemaTest, ParsesAndFormatsColumnTypes) {
  EXPECT_EQ(FormatColumnType(ParseColumnType("DECIMAL (10, 2)").value()), "decimal(10,2)");
  EXPECT_EQ(FormatColumnType(ParseColumnType("decimal(7)").value()), "decimal(7,0)");
  EXPECT_EQ(FormatColumnType(ParseColumnType("decimal").value()), "decimal");
  for (const char* text : {"decimal(", "decimal()", "decimal(0)", "decimal(101)", "decimal(2,3)",
                           "decimal(5,)", "decimal(5,-1)", "decimal(5,1,1)", "int(5)", "text"}) {
    EXPECT_EQ(ReasonOf(ParseColumnType(text).status()), "BAD_SCHEMA") << text;
  }
}

TEST(SchemaTest, ConvertsValuesOnlyWithoutLoss) {
  struct Case {
    const char* from;
    const char* text;
    const char* to;
    const char* expected;  // Null if the value does not convert.
  };
  const std::vector<Case> cases = {
      {"int", "-8", "string", "-8"},
      {"string", "8.0", "int", "8"},
      {"string", "0", "int", "0"},
      {"string", "008", "int", nullptr},
      {"string", "-01.5", "decimal", nullptr},
      {"string", "+86", "double", nullptr},
      {"string", "", "int", nullptr},
      {"string", "0.50", "decimal(2,2)", "0.5"},
      {"decimal", "1.5", "int", nullptr},
      {"decimal", "9223372036854775808", "int", nullptr},
      {"decimal", "-99.99", "decimal(4,2)", "-99.99"},
      {"decimal", "0.001", "decimal(4,2)", nullptr},
      {"int", "100", "decimal(4,2)", nullptr},
      {"decimal", "0.1", "double", "0.1"},
      {"decimal", "0.10000000000000000001", "double", nullptr},
      {"int", "9007199254740993", "double", nullptr},
      {"double", "1e6", "int", "1000000"},
      {"double", "NaN", "decimal", nullptr},
      {"string", "NaN", "double", "NaN"},
      {"bool", "true", "int", "1"},
      {"bool", "true", "json", "true"},
      {"decimal", "0", "bool", "false"},
      {"int", "2", "bool", nullptr},
      {"int", "20210101", "date", nullptr},
      {"date", "2021-01-02", "timestamp", "2021-01-02T00:00:00+08:00"},
      {"timestamp", "2021-01-01T16:00:00Z", "date", "2021-01-02"},
      {"timestamp", "2021-01-02T00:00:00Z", "date", nullptr},
      {"string", "2021-01-02 00:00:00.0000001", "timestamp", nullptr},
      {"string", R"({"b": 1, "a": 2})", "json", R"({"a":2,"b":1})"},
      {"string", "text", "json", nullptr},
      {"json", "1.5", "decimal", "1.5"},
  };
  const absl::TimeZone zone = FindTimeZone("Asia/Shanghai").value();
  LosslessConverter converter(zone);
  for (const Case& test_case : cases) {
    SCOPED_TRACE(absl::StrCat(test_case.from, " ", test_case.text, " to ", test_case.to));
    const Type from = ParseType(test_case.from).value();
    const ColumnDef to = ParseColumnType(test_case.to).value();
    std::string scratch;
    const absl::StatusOr<Value> result =
        converter.Convert(ParseValue(from, test_case.text, zone, scratch).value(), from, to);
    EXPECT_EQ(result.ok() ? FormatValue(to.type, *result, zone) : ReasonOf(result.status()),
              test_case.expected != nullptr ? test_case.expected : "NOT_CONVERTIBLE");
  }
}

TEST(SchemaTest, ProjectsColumns) {
  const Schema schema = MakeSchema();
  EXPECT_EQ(JoinNames(GetProjectedColumns(schema, {.previous = {"v"}}).value()), "k,v,v_previous");
  EXPECT_EQ(JoinNames(GetChangeColumns(schema, {}).value()), "v");
  for (const char* name : {"k", "unknown"}) {
    const Projection projection = {.columns = std::vector<std::string>{"k", name}};
    EXPECT_EQ(ReasonOf(GetProjectedColumns(schema, projection).status()), "BAD_REQUEST");
  }
}

}  // namespace
}  // namespace zipper
