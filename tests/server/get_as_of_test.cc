// Tests of the threads that serve GetAsOf, in a server whose store is slow.
#include "server/rpc/get_as_of.h"

#include <atomic>
#include <thread>

#include "absl/time/clock.h"
#include "server/cluster/kafka_cluster.h"
#include "tests/server/helpers.h"

#include <grpcpp/server.h>
#include <gtest/gtest.h>

namespace zipper::server {
namespace {

// Delays each GetView, as a disk read would, and records how many ran concurrently.
class SlowStoreReader final : public storage::StoreReader {
 public:
  explicit SlowStoreReader(const storage::StoreReader& store) : store_(store) {}

  std::vector<std::string> ListTables() const override { return store_.ListTables(); }

  absl::StatusOr<storage::TableView> GetView(std::string_view table) const override {
    // GetAsOfPoller has at most 8 polling threads.
    if (++active_count_ > 8) exceeded_polling_threads_ = true;
    absl::SleepFor(absl::Milliseconds(100));
    --active_count_;
    return store_.GetView(table);
  }

  bool exceeded_polling_threads() const { return exceeded_polling_threads_; }

 private:
  const storage::StoreReader& store_;
  mutable std::atomic<int> active_count_ = 0;
  mutable std::atomic<bool> exceeded_polling_threads_ = false;
};

TEST(GetAsOfTest, CallsAfterSlowCallDoNotBlockPollingThreads) {
  constexpr int kCallCount = 24;
  test::TestServer loader;
  ASSERT_TRUE(test::CreateTable(*loader.Connect()).ok());
  for (int i = 0; i < kCallCount; ++i) {
    const std::string load = absl::StrCat(R"({"table":"t","date":"2021-01-01","upserts":[{"k":")",
                                          i, R"(","v":"v)", i, "\"}]}");
    ASSERT_EQ(test::CallJson(loader.address(), "ApplyDelta", load).status, absl::OkStatus());
  }
  loader.Stop();

  const ServerOptions options{.store = {.data_dir = loader.data_dir()}};
  const auto store = storage::Store::Open(options.store).value();
  const SlowStoreReader slow_reader(*store);
  const auto cluster = cluster::MakeCluster(options.cluster, options.store.data_dir).value();
  const auto authenticator = TokenAuthenticator::Open("").value();
  Node node{.options = options,
            .cluster = *cluster,
            .authenticator = *authenticator,
            .store_reader = &slow_reader,
            .phase = Node::Phase::kServing};
  Service service(node);
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&service);
  GetAsOfPoller poller(service, builder);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  poller.Start();

  const auto look_up_key = [&](int key) {
    const test::RawReply reply =
        test::CallJson(absl::StrCat("127.0.0.1:", port), "GetAsOf",
                       absl::StrCat(R"({"table":"t","key":[")", key, "\"]}"));
    EXPECT_EQ(test::GetJsonValue(reply.json, "version.row.v"), absl::StrCat("v", key))
        << reply.status;
  };
  // More than 64 calls, so that call states are also reused after a worker thread has used them.
  int round_count = 0;
  EXPECT_TRUE(test::WaitUntil([&] {
    std::vector<std::jthread> clients;
    clients.reserve(kCallCount);
    for (int key = 0; key < kCallCount; ++key) clients.emplace_back(look_up_key, key);
    clients.clear();
    return ++round_count >= 4 && slow_reader.exceeded_polling_threads();
  }));
  server->Shutdown();
  poller.Join();
}

}  // namespace
}  // namespace zipper::server
