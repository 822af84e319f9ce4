// A call that would compute for hours without sending a response ends when it is cancelled.
#include <csignal>

#include "absl/strings/str_join.h"
#include "absl/time/civil_time.h"
#include "tests/server/helpers.h"

#include <gtest/gtest.h>

namespace zipper::test {
namespace {

class CallCancellationTest : public testing::Test {
 protected:
  static constexpr int kVersionCount = 50'000;

  // Loads one key with kVersionCount versions.
  void SetUp() override {
    const auto client = server_.Connect();
    ASSERT_TRUE(CreateTable(*client).ok());
    RowBlock block{.rows = kVersionCount, .values = Block(2)};
    for (int day = 0; day < kVersionCount; ++day) {
      block.values[0].Append(Value::Text("key"));
      block.values[1].Append(Value::Text(day % 2 == 0 ? "a" : "b"));
      block.times.Append(Value::Text(absl::FormatCivilTime(absl::CivilDay(1800) + day)));
    }
    const auto load = client->BeginLoad("t", {.columns = {"k", "v"}}).value();
    ASSERT_EQ(load->Add(std::move(block)), absl::OkStatus());
    ASSERT_EQ(load->Finish().status(), absl::OkStatus());
  }

  // Each lookup of the oldest version reads the whole chain.
  std::unique_ptr<RawCall> StartLongLookup() {
    auto call = std::make_unique<RawCall>(server_.address(), "BySurrogateKey");
    const std::string prefix =
        R"({"table":"t","projection":{"no_columns":true},"surrogate_keys":[)";
    EXPECT_TRUE(call->Send(prefix + "1]}"));
    EXPECT_TRUE(call->Send(prefix + absl::StrJoin(std::vector(50'000, 1), ",") + "]}"));
    EXPECT_TRUE(call->Receive().has_value());
    return call;
  }

  TestServer server_{{"--stop-timeout", "100ms"}};
};

TEST_F(CallCancellationTest, LookupEndsWhenClientCancels) {
  StartLongLookup().reset();
  EXPECT_TRUE(WaitUntil([&] {
    return !GetMetric(server_, R"(zipper_calls_total{code="CANCELLED",method="BySurrogateKey",)"
                               R"(reason="CANCELLED"})")
                .empty();
  }));
}

TEST_F(CallCancellationTest, LookupEndsWhenServerStops) {
  const std::unique_ptr<RawCall> call = StartLongLookup();
  server_.process().SendSignal(SIGTERM);
  ASSERT_TRUE(WaitUntil([&] { return HttpGet(server_.metrics_address(), "/livez").status == 0; }));
  EXPECT_EQ(server_.process().Wait().exit_code, 0);
  EXPECT_FALSE(call->Wait().status.ok());
}

}  // namespace
}  // namespace zipper::test
