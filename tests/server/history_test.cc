// Tests of the History RPC.
#include "tests/server/helpers.h"

#include <gtest/gtest.h>

namespace zipper::test {
namespace {

TEST(HistoryTest, PagesThroughVersionsThatStartBeforePruneCutoff) {
  const TestServer server;
  const auto client = server.Connect();
  ASSERT_TRUE(CreateTable(*client).ok());
  for (const std::string date : {"2021-01-01", "2021-02-05", "2021-02-10", "2021-04-01"}) {
    const std::string load = absl::StrCat(R"({"table":"t","date":")", date,
                                          R"(","upserts":[{"k":"a","v":")", date, "\"}]}");
    ASSERT_EQ(CallJson(server.address(), "ApplyDelta", load).status, absl::OkStatus());
  }
  ASSERT_TRUE(client->Prune("t", {.before = "2021-03-10", .keep_month_ends = true}).ok());
  std::string starts;
  std::string page_token;
  do {
    const RawReply reply =
        CallJson(server.address(), "History",
                 R"({"table":"t","key":["a"],"page_size":1,"page_token":")" + page_token + "\"}");
    ASSERT_EQ(reply.status, absl::OkStatus());
    starts += GetJsonValue(reply.json, "versions.0.start") + " ";
    page_token = GetJsonValue(reply.json, "nextPageToken");
  } while (!page_token.empty());
  EXPECT_EQ(starts, "2021-01-01 2021-02-10 2021-04-01 ");
}

TEST(HistoryTest, DescribesColumnsOnRequestLikeGetAsOf) {
  const TestServer server;
  ASSERT_TRUE(CreateTable(*server.Connect()).ok());
  const std::string members = R"({"table":"t","key":["a"],"columns":["v"],"previous":["v"])";
  for (const char* method : {"History", "GetAsOf"}) {
    const RawReply reply =
        CallJson(server.address(), method, members + R"(,"describe_columns":true})");
    EXPECT_EQ(GetJsonValue(reply.json, "columns.1.name"), "v_previous");
    EXPECT_EQ(GetJsonValue(reply.json, "columns.1.type"), "TYPE_STRING");
    EXPECT_EQ(GetJsonValue(CallJson(server.address(), method, members + "}").json, "columns"), "");
  }
}

}  // namespace
}  // namespace zipper::test
