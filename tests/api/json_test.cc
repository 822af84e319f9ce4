// Tests the JSON methods, pagination, errors and metadata.
#include "tests/api/api_fixture.h"

#include "absl/strings/match.h"
#include "model/limits.h"
#include "model/utf8.h"

namespace zipper::test {
namespace {

class JsonApiTest : public ApiTest {
 protected:
  void CreateTypedTable() {
    CreateTable({.columns = {{"k", Type::kInt},
                             {"n", Type::kDecimal},
                             {"f", Type::kDouble},
                             {"b", Type::kBool},
                             {"s"}},
                 .key = {"k"}});
  }
  // Upserts a row with the JSON `members`. Returns the error message, or "" on success.
  std::string GetUpsertError(const std::string& members, const std::string& missing) {
    const RawReply reply = CallMethod("ApplyDelta", R"("date":"2021-01-01","missing":[)" + missing +
                                                        R"(],"upserts":[{)" + members + "}]");
    return std::string(reply.status.message());
  }
  // Follows the page tokens, and returns the value at `path` in each element of `list`, with a
  // space after each page.
  std::string ReadAllPages(const std::string& method, const std::string& members,
                           const std::string& list, const std::string& path) {
    std::string items;
    for (std::string token; items.empty() || !token.empty(); items += " ") {
      const RawReply page =
          CallMethod(method, absl::StrCat(members, R"(,"page_token":")", token, "\""));
      EXPECT_EQ(page.status, absl::OkStatus());
      for (int i = 0;; ++i) {
        const std::string item = GetJsonValue(page.json, absl::StrCat(list, ".", i, ".", path));
        if (item.empty()) break;
        items += item;
      }
      token = GetJsonValue(page.json, "nextPageToken");
    }
    return items;
  }
};

testing::AssertionResult ContainsText(const std::string& text, const char* part) {
  return testing::AssertionResult(absl::StrContains(text, part)) << text;
}

TEST_F(JsonApiTest, ReturnsIntsAndDecimalsAsStrings) {
  CreateTypedTable();
  const RawReply applied = CallMethod("ApplyDelta", R"("date":"2021-01-01","upserts":[
      {"k":9007199254740991,"n":0.1,"f":1e300,"b":true,"s":null},
      {"k":"9007199254740993","n":"1.2345678901234567890","f":"-Infinity","b":"false","s":""}])");
  EXPECT_EQ(applied.json, R"({"receipt":{"load":"1","rows":"2","inserted":"2"}})");
  EXPECT_EQ(GetJsonValue(CallMethod("GetAsOf", R"("key":[9007199254740991])").json),
            GetJsonValue(
                R"({"version":{"row":{"k":"9007199254740991","n":"0.1","f":1e300,"b":true,"s":null},
                      "start":"2021-01-01","end":"9999-12-31","surrogateKey":"1"}})"));
  EXPECT_EQ(
      GetJsonValue(CallMethod("GetAsOf", R"("key":["9007199254740993"])").json, "version.row"),
      R"({"b":false,"f":"-Infinity","k":"9007199254740993","n":"1.234567890123456789","s":""})");
}

TEST_F(JsonApiTest, RejectsInexactNumbers) {
  CreateTypedTable();
  EXPECT_TRUE(ContainsText(GetUpsertError(R"("k":9007199254740992)", R"("n","f","b","s")"),
                           "upserts:1: column k"));
  EXPECT_TRUE(ContainsText(GetUpsertError(R"("k":1.5)", R"("n","f","b","s")"), "not an int"));
  for (const std::string number : {"1.234567890123456", "1e15", "-1234567890123456"}) {
    EXPECT_TRUE(ContainsText(GetUpsertError(R"("k":1,"n":)" + number, R"("f","b","s")"),
                             "send it as a string"));
  }
  EXPECT_EQ(GetUpsertError(R"("k":1000000,"n":1.23456789012345)", R"("f","b","s")"), "");
  EXPECT_TRUE(ContainsText(GetUpsertError(R"("k":1,"s":8)", R"("n","f","b")"), "put it in quotes"));
  EXPECT_TRUE(
      ContainsText(GetUpsertError(R"("k":1,"s":["a"])", R"("n","f","b")"), "cannot be a value"));
}

TEST_F(JsonApiTest, RejectsMissingAndUnknownColumns) {
  CreateTable();
  EXPECT_TRUE(ContainsText(GetUpsertError(R"("k":"a")", ""), R"(column "v" is missing)"));
  EXPECT_TRUE(ContainsText(GetUpsertError(R"("k":"a","v":"A","w":"B")", ""), R"(no column "w")"));
  EXPECT_TRUE(ContainsText(GetUpsertError(R"("k":"a","v":"A")", R"("v")"), "but the row has it"));
  EXPECT_TRUE(CallMethod("ApplyDelta", R"("time_column":"at","ignore":["w"],
      "upserts":[{"k":"a","v":"A","w":{},"at":"2021-01-02"}],"deletes":[{"k":"a","at":"2021-01-04"}])")
                  .status.ok());
  EXPECT_EQ(ScanVersions(), "a|A[2,4)");
}

TEST_F(JsonApiTest, ImportPreservesEndsAndSurrogateKeys) {
  CreateTable();
  EXPECT_EQ(CallMethod("ApplyDelta", R"("surrogate_key_column":"sk","upserts":[
      {"k":"a","v":"A","start_date":"2021-01-01","end_date":"2021-01-02","sk":70},
      {"k":"a","v":"B","start_date":"2021-01-05","end_date":"9999-12-31","sk":"9"}])")
                .status,
            absl::OkStatus());
  EXPECT_EQ(ScanVersions(), "a|A[1,3) a|B[5,)");
  EXPECT_EQ(ScanSurrogateKeys(), (std::vector<int64_t>{70, 9}));
}

TEST_F(JsonApiTest, ReturnsMissAsResultAndRejectsMalformedKey) {
  CreateTable();
  ASSERT_TRUE(ApplyLoad(LoadMethod::kStream,
                        {{"k|A@" + FormatDay(2), "k|B@" + FormatDay(3)}, {"k@" + FormatDay(5)}})
                  .ok());
  EXPECT_EQ(CallMethod("GetAsOf", R"("key":["j"])").json, R"({"miss":"UNKNOWN_KEY"})");
  EXPECT_EQ(CallMethod("GetAsOf", R"("key":["k"])").json, R"({"miss":"DELETED"})");
  EXPECT_EQ(CallMethod("GetAsOf", R"("key":["k"],"as_of":"2021-01-01")").json,
            R"({"miss":"BEFORE_FIRST"})");
  EXPECT_EQ(
      GetJsonValue(
          CallMethod("GetAsOf", R"("key":["k"],"as_of":"2021-01-01","extend_first":true)").json,
          "version.end"),
      FormatDay(2));
  EXPECT_EQ(GetJsonValue(
                CallMethod("GetAsOf",
                           R"("key":["k"],"as_of":"2021-01-04","columns":["v"],"previous":["v"])")
                    .json,
                "version.row"),
            R"({"v":"B","v_previous":"A"})");
  for (const char* request : {R"("key":[])", R"("key":["k","l"])", R"("key":[null])",
                              R"("key":[8])", R"("key":["k"],"columns":["w"])"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(CallMethod("GetAsOf", request).status)) << request;
    EXPECT_TRUE(absl::IsInvalidArgument(CallMethod("History", request).status)) << request;
  }
  EXPECT_TRUE(
      absl::IsInvalidArgument(CallMethod("GetAsOf", R"("key":["k"],"as_of":"soon")").status));
}

TEST_F(JsonApiTest, PaginatesHistoryAndLedger) {
  for (const Grain grain : {Grain::kDay, Grain::kTimestamp}) {
    client_->Drop(table_).IgnoreError();
    CreateTable(
        {.columns = {{"k"}, {"v"}}, .key = {"k"}, .grain = grain, .time_zone = "America/New_York"});
    for (int day = 1; day <= 5; ++day) {
      ASSERT_TRUE(ApplyLoad(LoadMethod::kStream, {{absl::StrCat("k|", day, "@", FormatDay(day)),
                                                   "kk|X@" + FormatDay(day)}})
                      .ok());
    }
    EXPECT_EQ(ReadAllPages("History", R"("key":["k"])", "versions", "row.v"), "12345 ");
    EXPECT_EQ(ReadAllPages("History", R"("key":["k"],"page_size":2)", "versions", "row.v"),
              "12 34 5 ");
    EXPECT_EQ(
        ReadAllPages("History",
                     R"("key":["k"],"page_size":2,"from_time":"2021-01-02","to_time":"2021-01-04")",
                     "versions", "row.v"),
        "23 4 ");
    EXPECT_EQ(ReadAllPages("ListLoads", R"("page_size":2)", "loads", "receipt.load"), "12 34 5 ");
  }
  EXPECT_EQ(CallMethod("History", R"("key":["j"])").json, "{}");
  EXPECT_TRUE(
      absl::IsInvalidArgument(CallMethod("History", R"("key":["k"],"page_token":"x")").status));
  EXPECT_TRUE(absl::IsInvalidArgument(CallMethod("ListLoads", R"("page_token":"x")").status));
}

TEST_F(JsonApiTest, ResponsesFitDefaultMessageLimit) {
  CreateTable();
  for (int day = 1; day <= 4; ++day) {
    const std::string large_value(kMaxRowBytes - 100, static_cast<char>('a' + day));
    ASSERT_TRUE(
        ApplyLoad(LoadMethod::kStream, {{absl::StrCat("k|", large_value, "@", FormatDay(day))}})
            .ok());
  }
  EXPECT_EQ(ReadAllPages("History", R"("key":["k"],"previous":["v"])", "versions", "surrogateKey"),
            "1 2 3 4 ");
  EXPECT_EQ(CallMethod("GetAsOf", R"("key":["k"],"previous":["v"])").status, absl::OkStatus());
  EXPECT_GT(ScanVersions({.projection = {.previous = {"v"}}}).size(), 6 * kMaxRowBytes);
  EXPECT_EQ(client_->Changes(table_, {.from = FormatDay(1), .to = FormatDay(9)},
                             [](ChangeBlock&) { return absl::OkStatus(); }),
            absl::OkStatus());
}

TEST_F(JsonApiTest, PaginatesTables) {
  CreateTable();
  const std::string next_table = table_ + "-next";
  ASSERT_TRUE(client_->Create(next_table, schema_).ok());
  ASSERT_TRUE(client_->Tables().ok());
  const std::string page =
      CallJson(address_, "ListTables", R"({"page_size":1,"page_token":")" + table_ + "\"}").json;
  EXPECT_EQ(GetJsonValue(page, "tables.0.name"), table_);
  EXPECT_EQ(GetJsonValue(page, "tables.1"), "");
  EXPECT_EQ(GetJsonValue(page, "nextPageToken"), next_table);
  EXPECT_TRUE(client_->Drop(next_table).ok());
  EXPECT_EQ(ReasonOf(client_->Describe(next_table).status()), "UNKNOWN_TABLE");
}

TEST_F(JsonApiTest, AppliesSchemaDefaults) {
  ASSERT_TRUE(
      CallMethod("CreateTable", R"("schema":{"columns":[{"name":"k"},{"name":"v"}],"key":["k"]})")
          .status.ok());
  EXPECT_EQ(client_->Describe(table_).value().schema,
            (Schema{.columns = {{"k"}, {"v"}}, .key = {"k"}}));
  EXPECT_TRUE(absl::IsInvalidArgument(
      CallMethod("CreateTable", R"("schema":{"columns":[{"name":"k","type":99}],"key":["k"]})")
          .status));
}

TEST_F(JsonApiTest, ErrorHasReasonInTrailersAndMessage) {
  RawReply reply = CallMethod("GetAsOf", R"("key":["k"])");
  EXPECT_TRUE(absl::IsNotFound(reply.status));
  EXPECT_EQ(reply.trailers["zipper-reason"], "UNKNOWN_TABLE");
  EXPECT_TRUE(absl::StartsWith(reply.status.message(), "[UNKNOWN_TABLE] ")) << reply.status;
}

TEST_F(JsonApiTest, ErrorDetailsAreSentAsTrailers) {
  RawReply reply =
      CallMethod("CreateTable", R"("schema":{"columns":[{"name":"end_date"}],"key":["end_date"]})");
  EXPECT_EQ(reply.trailers["zipper-reason"], "BAD_SCHEMA");
  EXPECT_EQ(reply.trailers["zipper-detail-field"], "start_column,end_column");

  const absl::Status status =
      client_->Create(table_, {.columns = {{"end_date"}}, .key = {"end_date"}}).status();
  EXPECT_EQ(GetDetail(status, kFieldDetail), "start_column,end_column");
}

TEST_F(JsonApiTest, LongErrorIsTruncatedToValidUtf8) {
  std::string multibyte_text;
  for (int i = 0; i < 40; ++i) multibyte_text += "京";
  CreateTable({.columns = {{"k"}, {multibyte_text, Type::kInt}}, .key = {"k"}});
  const absl::Status status =
      ApplyLoad(
          LoadMethod::kApplyDelta,
          {std::vector(20, multibyte_text + "|" + multibyte_text), {}, {.date = FormatDay(1)}})
          .status();
  EXPECT_EQ(ReasonOf(status), "BAD_ROW") << status;
  EXPECT_TRUE(IsUtf8(ToStd(status.message())));
}

TEST_F(JsonApiTest, ReadOnAnyNodeHonorsCommitToken) {
  CreateTable();
  const std::string table = R"({"table":")" + table_ + "\",";
  std::string commit;
  for (int day = 1; day <= 6; ++day) {
    commit = CallJson(GetNextAddress(), "ApplyDelta",
                      absl::StrCat(table, R"("date":")", FormatDay(day),
                                   R"(","upserts":[{"k":"k","v":")", day, "\"}]}"))
                 .trailers["zipper-commit"];
    const RawReply read = CallJson(GetNextAddress(), "GetAsOf", table + R"("key":["k"]})",
                                   {{"zipper-commit", commit}});
    EXPECT_EQ(GetJsonValue(read.json, "version.row.v"), absl::StrCat(day)) << read.status;
  }
  EXPECT_TRUE(absl::IsUnavailable(
      CallMethod("GetAsOf", R"("key":["k"])", {{"zipper-commit", commit + "0"}}).status));
  EXPECT_TRUE(absl::IsInvalidArgument(
      CallMethod("GetAsOf", R"("key":["k"])", {{"zipper-commit", "7"}}).status));
}

TEST_F(JsonApiTest, OmittedMembersOfPatchesAndCorrectionsAreUnsent) {
  CreateTable({.columns = {{"k"}, {"a"}, {"b"}}, .key = {"k"}});
  for (const char* members : {
           R"("date":"2021-01-01","upserts":[{"k":"k","a":"A","b":"B"}])",
           R"("date":"2021-01-05","patch":true,"upserts":[{"k":"k","a":"C"},{"k":"l","b":"D"}])",
           R"("correct":true,"upserts":[)"
           R"({"k":"k","b":"X","start_date":"2021-01-03","end_date":"2021-01-05"}])",
       }) {
    EXPECT_EQ(CallMethod("ApplyDelta", members).status, absl::OkStatus());
  }
  EXPECT_EQ(ScanVersions(), R"(k|A|B[1,3) k|A|X[3,5) k|C|X[5,6) k|C|B[6,) l|\N|D[5,))");
  const RawReply reply =
      CallMethod("ApplyDelta", R"("date":"2021-01-09","patch":true,"upserts":[{"a":"A"}])");
  EXPECT_TRUE(ContainsText(std::string(reply.status.message()), R"(column "k" is missing)"));
}

TEST_F(JsonApiTest, ClientReadsTableRecreatedByAnotherClient) {
  CreateTable();
  ASSERT_TRUE(ApplyLoad(LoadMethod::kStream, {{"k|A@" + FormatDay(1)}}).ok());
  const auto other_client = Client::Connect({.server = address_}).value();
  ASSERT_TRUE(other_client->Drop(table_).ok());
  ASSERT_TRUE(other_client->Create(table_, schema_).ok());
  ASSERT_TRUE(other_client->Describe(table_).ok());
  EXPECT_EQ(ScanVersions(), "");
}

}  // namespace
}  // namespace zipper::test
