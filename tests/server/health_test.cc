#include "server/rpc/health.h"

#include <csignal>
#include <deque>

#include "absl/time/clock.h"
#include "proto/channel.h"
#include "tests/server/helpers.h"

#include <grpcpp/security/credentials.h>
#include <gtest/gtest.h>

namespace zipper::test {
namespace {

using Response = server::HealthService::Response;
using Stub = grpc::health::v1::Health::Stub;

server::HealthService::Request MakeRequest(const std::string& service) {
  server::HealthService::Request request;
  request.set_service(service);
  return request;
}

class Watcher {
 public:
  explicit Watcher(Stub& stub, const std::string& service = "")
      : stream_(stub.Watch(&context_, MakeRequest(service))) {}

  // Returns UNKNOWN if the stream has ended.
  Response::ServingStatus ReadStatus() {
    Response response;
    stream_->Read(&response);
    return response.status();
  }
  grpc::StatusCode Finish() { return stream_->Finish().error_code(); }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReader<Response>> stream_;
};

class HealthTest : public testing::Test {
 protected:
  std::pair<grpc::StatusCode, Response::ServingStatus> Check(const std::string& service) {
    grpc::ClientContext context;
    Response response;
    const grpc::StatusCode code =
        stub_.Check(&context, MakeRequest(service), &response).error_code();
    return {code, response.status()};
  }

  TestServer server_{{"--stall-timeout", "1s"}};
  Stub stub_{proto::OpenChannel(server_.address(), grpc::InsecureChannelCredentials())};
};

TEST_F(HealthTest, ReportsServerAndZipperServiceOnly) {
  EXPECT_EQ(Check(""), std::pair(grpc::OK, Response::SERVING));
  EXPECT_EQ(Check("zipper.v1.ZipperService"), std::pair(grpc::OK, Response::SERVING));
  EXPECT_EQ(Check("other").first, grpc::NOT_FOUND);
  EXPECT_EQ(Watcher(stub_, "other").ReadStatus(), Response::SERVICE_UNKNOWN);
}

TEST_F(HealthTest, WatchIgnoresStallTimeoutAndReportsShutdown) {
  Watcher watcher(stub_);
  EXPECT_EQ(watcher.ReadStatus(), Response::SERVING);
  const auto client = server_.Connect();
  ASSERT_TRUE(CreateTable(*client).ok());
  const auto load = client->BeginLoad("t", {.columns = {"k", "v"}, .date = "2021-01-01"}).value();
  absl::SleepFor(absl::Milliseconds(1500));
  server_.process().SendSignal(SIGTERM);
  EXPECT_EQ(watcher.ReadStatus(), Response::NOT_SERVING);
  EXPECT_EQ(Check("").second, Response::NOT_SERVING);
  EXPECT_EQ(load->Finish().status(), absl::OkStatus());
  EXPECT_EQ(server_.process().Wait().exit_code, 0);
}

TEST_F(HealthTest, WatcherLimitIsEnforcedAndSlotsAreReleased) {
  std::deque<Watcher> watchers;
  for (int i = 0; i < server::HealthService::kMaxWatchers; ++i) {
    ASSERT_EQ(watchers.emplace_back(stub_).ReadStatus(), Response::SERVING);
  }
  EXPECT_EQ(Watcher(stub_).Finish(), grpc::UNIMPLEMENTED);
  EXPECT_EQ(CreateTable(*server_.Connect()), absl::OkStatus());
  watchers.pop_back();
  EXPECT_TRUE(WaitUntil([&] { return Watcher(stub_).ReadStatus() == Response::SERVING; }));
}

}  // namespace
}  // namespace zipper::test
