// Tests that a read whose client has stalled is aborted by a write that waits for it.
#include <gmock/gmock.h>

#include <thread>

#include "absl/time/clock.h"
#include "tests/server/helpers.h"

namespace zipper::test {
namespace {

class StalledReadTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(CreateTable(*client_), absl::OkStatus()); }

  // Makes `lookups`, a BySurrogateKey stream, open its view of "t".
  static void OpenView(RawCall& lookups) {
    ASSERT_TRUE(lookups.Send(R"({"table":"t","surrogateKeys":[1]})"));
    ASSERT_TRUE(lookups.Receive());
  }

  static void ExpectAborted(RawCall& call) {
    const absl::Status status = call.Wait().status;
    EXPECT_TRUE(absl::IsUnavailable(status)) << status;
    EXPECT_THAT(std::string(status.message()), testing::HasSubstr("the read was aborted"));
  }

  // The stall timeout never ends a read in these tests.
  TestServer server_{{"--stall-timeout", "1h"}};
  std::unique_ptr<Client> client_ = server_.Connect({.timeout = absl::Minutes(1)});
};

TEST_F(StalledReadTest, EraseAbortsIdleAndTricklingStreams) {
  ASSERT_TRUE(LoadRandomRows(*client_, 10, 10).ok());
  RawCall join(server_.address(), "BatchAsOf");
  ASSERT_TRUE(join.Send(R"({"table":"t"})"));
  RawCall idle_lookups(server_.address(), "BySurrogateKey");
  OpenView(idle_lookups);
  std::jthread trickle_thread([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && join.Send("{}")) absl::SleepFor(absl::Milliseconds(50));
  });
  EXPECT_EQ(client_->Erase("t", {"0"}).status(), absl::OkStatus());
  trickle_thread = {};
  ExpectAborted(idle_lookups);
  ExpectAborted(join);
}

TEST_F(StalledReadTest, DropAbortsScanWhoseClientDoesNotRead) {
  // Enough rows to overflow the socket buffers and gRPC's flow-control windows together.
  ASSERT_TRUE(LoadRandomRows(*client_, 40'000, 1000).ok());
  RawCall scan(server_.address(), "Scan");
  ASSERT_TRUE(scan.Send(R"({"table":"t"})"));
  ASSERT_TRUE(scan.Receive());
  EXPECT_EQ(client_->Drop("t"), absl::OkStatus());
  ExpectAborted(scan);
}

}  // namespace
}  // namespace zipper::test
