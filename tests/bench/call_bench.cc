// Measures RPC latency and throughput against a running server, like pgbench. scripts/bench runs
// it.
//
//   call_bench SERVER TABLE get|batch|delta|concurrent-delta KEYS DAYS SECONDS
//
// Prints one JSON object: items per second, and the median and 99th percentile latency in
// milliseconds.
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <format>
#include <iostream>
#include <random>
#include <span>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/synchronization/mutex.h"
#include "client/client.h"
#include "model/error.h"
#include "proto/channel.h"
#include "zipper/v1/service.grpc.pb.h"

namespace zipper {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kFirstBenchDay = 18'628;  // 2021-01-01.
constexpr size_t kGetsInFlight = 16;
constexpr size_t kBatchThreadCount = 2;
constexpr size_t kKeysPerBatch = 1000;
constexpr size_t kDeltaThreadCount = 16;
constexpr int64_t kRowsPerDelta = 10;

struct Workload {
  std::string server;
  std::string table;
  int64_t key_count = 0;
  int64_t day_count = 0;
  Clock::time_point deadline;
};

class RequestGenerator {
 public:
  explicit RequestGenerator(const Workload& workload)
      : workload_(workload), random_(std::random_device()()) {}
  // Returns a key from range `range_index` of `range_count` equal ranges of the key space.
  std::string NextKey(int64_t range_index = 0, int64_t range_count = 1) {
    const int64_t range_size = workload_.key_count / range_count;
    return std::format("u{:09}", (range_index * range_size) + (random_() % range_size));
  }
  std::string NextAddress() { return std::format("Room {}, Beijing", random_() % 1'000'000'000); }
  int64_t NextDay() {
    return kFirstBenchDay + static_cast<int64_t>(random_() % workload_.day_count);
  }

 private:
  const Workload& workload_;
  std::mt19937_64 random_;
};

using Latencies = std::vector<Clock::duration>;

std::unique_ptr<v1::ZipperService::Stub> MakeStub(const Workload& workload) {
  return v1::ZipperService::NewStub(
      proto::OpenChannel(workload.server, grpc::InsecureChannelCredentials()));
}

absl::Status RunGetCalls(const Workload& workload, Latencies& latencies) {
  struct Call {
    grpc::ClientContext context;
    v1::GetAsOfResponse response;
    grpc::Status status;
    Clock::time_point start = Clock::now();
  };
  const auto stub = MakeStub(workload);
  grpc::CompletionQueue queue;
  RequestGenerator generator(workload);
  v1::GetAsOfRequest request;
  request.set_table(workload.table);
  google::protobuf::Value& key = *request.mutable_key()->add_values();
  std::array<std::optional<Call>, kGetsInFlight> calls;
  const auto start_call = [&](std::optional<Call>& slot) {
    Call& call = slot.emplace();
    key.set_string_value(generator.NextKey());
    request.set_as_of(Calendar().Format({generator.NextDay()}));
    stub->AsyncGetAsOf(&call.context, request, &queue)->Finish(&call.response, &call.status, &slot);
  };
  std::ranges::for_each(calls, start_call);
  absl::Status status;
  for (size_t in_flight_count = calls.size(); in_flight_count > 0;) {
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    auto& slot = *static_cast<std::optional<Call>*>(tag);
    if (!slot) continue;
    if (!slot->response.has_version()) {
      status = absl::UnknownError("GetAsOf returned no version: " + slot->status.error_message());
    }
    const Clock::time_point now = Clock::now();
    latencies.push_back(now - slot->start);
    if (now < workload.deadline && status.ok()) {
      start_call(slot);
    } else {
      --in_flight_count;
    }
  }
  return status;
}

absl::Status RunBatchCalls(const Workload& workload, Latencies& latencies) {
  ZIPPER_ASSIGN_OR_RETURN(const auto client, Client::Connect({.server = workload.server}));
  RequestGenerator generator(workload);
  for (Clock::time_point start = Clock::now(); start < workload.deadline; start = Clock::now()) {
    bool sent = false;
    size_t hit_count = 0;
    const auto next_keys = [&](KeyBlock& block) {
      if (std::exchange(sent, true)) return false;
      block = {.rows = kKeysPerBatch, .keys = {Column()}, .times = Column(Type::kDate)};
      for (size_t i = 0; i < kKeysPerBatch; ++i) {
        block.keys[0].Append(Value::Text(generator.NextKey()));
        block.times.Append(Value::Int(generator.NextDay()));
      }
      return true;
    };
    ZIPPER_RETURN_IF_ERROR(
        client->AsOf(workload.table, {}, next_keys, [&](const VersionBlock& block) {
          hit_count += block.size() - std::ranges::count(block.surrogate_keys, SurrogateKey{});
          return absl::OkStatus();
        }));
    if (hit_count != kKeysPerBatch) return absl::UnknownError("BatchAsOf returned a miss");
    latencies.push_back(Clock::now() - start);
  }
  return absl::OkStatus();
}

// Each call changes kRowsPerDelta distinct keys, on the day after the last loaded day.
absl::Status RunDeltaCalls(const Workload& workload, Latencies& latencies) {
  const auto stub = MakeStub(workload);
  RequestGenerator generator(workload);
  for (Clock::time_point start = Clock::now(); start < workload.deadline; start = Clock::now()) {
    v1::ApplyDeltaRequest request;
    request.set_table(workload.table);
    request.set_date(Calendar().Format({kFirstBenchDay + workload.day_count}));
    for (int64_t i = 0; i < kRowsPerDelta; ++i) {
      auto& row = *request.add_upserts()->mutable_fields();
      row["userid"].set_string_value(generator.NextKey(i, kRowsPerDelta));
      row["phone"].set_string_value("13000000000");
      row["nick"].set_string_value("anbao1");
      row["addr"].set_string_value(generator.NextAddress());
      for (const char* name : {"gender", "tier"}) row[name].set_number_value(1);
    }
    grpc::ClientContext context;
    v1::ApplyDeltaResponse response;
    const grpc::Status status = stub->ApplyDelta(&context, request, &response);
    if (!status.ok()) return absl::UnknownError(status.error_message());
    latencies.push_back(Clock::now() - start);
  }
  return absl::OkStatus();
}

// Runs `run_calls` on `thread_count` threads, and appends their latencies to `latencies`.
absl::Status RunOnThreads(size_t thread_count,
                          absl::Status (*run_calls)(const Workload&, Latencies&),
                          const Workload& workload, Latencies& latencies) {
  std::vector<Latencies> thread_latencies(thread_count);
  std::vector<absl::Status> statuses(thread_count);
  {
    std::vector<std::jthread> threads(thread_count);
    for (size_t i = 0; i < thread_count; ++i) {
      threads[i] = std::jthread([&, i] { statuses[i] = run_calls(workload, thread_latencies[i]); });
    }
  }
  for (size_t i = 0; i < thread_count; ++i) {
    ZIPPER_RETURN_IF_ERROR(statuses[i]);
    latencies.append_range(thread_latencies[i]);
  }
  return absl::OkStatus();
}

absl::Status RunBenchmark(std::span<char*> arguments) {
  Workload workload;
  double seconds = 0;
  if (arguments.size() != 7 || !absl::SimpleAtoi(arguments[4], &workload.key_count) ||
      !absl::SimpleAtoi(arguments[5], &workload.day_count) ||
      !absl::SimpleAtod(arguments[6], &seconds)) {
    return absl::InvalidArgumentError(
        "usage: SERVER TABLE get|batch|delta|concurrent-delta KEYS DAYS SECONDS");
  }
  if (workload.key_count < kRowsPerDelta || workload.day_count < 1) {
    return absl::InvalidArgumentError(
        std::format("KEYS must be at least {}, and DAYS at least 1", kRowsPerDelta));
  }
  workload.server = arguments[1];
  workload.table = arguments[2];
  const Clock::time_point start = Clock::now();
  workload.deadline = start + absl::ToChronoNanoseconds(absl::Seconds(seconds));
  const std::string_view kind = arguments[3];
  Latencies latencies;
  if (kind == "get") ZIPPER_RETURN_IF_ERROR(RunGetCalls(workload, latencies));
  if (kind == "batch") {
    ZIPPER_RETURN_IF_ERROR(RunOnThreads(kBatchThreadCount, RunBatchCalls, workload, latencies));
  }
  if (kind == "delta") ZIPPER_RETURN_IF_ERROR(RunDeltaCalls(workload, latencies));
  if (kind == "concurrent-delta") {
    ZIPPER_RETURN_IF_ERROR(RunOnThreads(kDeltaThreadCount, RunDeltaCalls, workload, latencies));
  }
  if (latencies.empty()) return absl::InvalidArgumentError("no call was made");

  const std::chrono::duration<double> elapsed = Clock::now() - start;
  std::ranges::sort(latencies);
  const auto get_percentile = [&](size_t percent) {
    return absl::ToDoubleMilliseconds(
        absl::FromChrono(latencies[latencies.size() * percent / 100]));
  };
  const auto item_count =
      static_cast<double>(latencies.size() * (kind == "batch" ? kKeysPerBatch : 1));
  std::cout << std::format(R"({{"rate": {:f}, "p50": {:f}, "p99": {:f}}})",
                           item_count / elapsed.count(), get_percentile(50), get_percentile(99))
            << '\n';
  return absl::OkStatus();
}

}  // namespace
}  // namespace zipper

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As zipperd does.
  const absl::Status status = zipper::RunBenchmark({argv, static_cast<size_t>(argc)});
  if (!status.ok()) std::cerr << "call_bench: " << status.message() << '\n';
  return status.ok() ? 0 : 2;
}
