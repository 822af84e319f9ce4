#include "client/consume/consumer_pool.h"

#include <fnmatch.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "absl/time/clock.h"
#include "client/consume/consumer.h"
#include "client/consume/schema_inference.h"
#include "client/consume/topic_client.h"
#include "client/consume/topic_position.h"
#include "model/error.h"

namespace zipper::consume {
namespace {

constexpr uint64_t kMinBatchBytes = uint64_t{4} << 20;
constexpr absl::Duration kMinTopicListInterval = absl::Seconds(1);

bool IsPattern(const std::string& topic) { return topic.contains('*'); }

// Returns the topics of `route`. A pattern matches no dead-letter topic of `routes`, and none of
// Kafka's internal topics.
absl::StatusOr<std::vector<std::string>> ListRouteTopics(const Route& route,
                                                         const std::vector<Route>& routes) {
  std::vector<std::string> candidates;
  if (std::ranges::any_of(route.topics, IsPattern)) {
    ZIPPER_ASSIGN_OR_RETURN(const auto client,
                            TopicClient::Open(route.spec.connection, RD_KAFKA_CONSUMER, {}));
    ZIPPER_ASSIGN_OR_RETURN(candidates, client->ListTopics());
    std::erase_if(candidates, [](const std::string& name) { return name.starts_with("__"); });
    for (const Route& other : routes) std::erase(candidates, other.spec.dead_letter_topic);
  }
  std::vector<std::string> topics;
  for (const std::string& name : route.topics) {
    const size_t old_count = topics.size();
    if (!IsPattern(name)) topics.push_back(name);
    for (const std::string& candidate : candidates) {
      if (fnmatch(name.c_str(), candidate.c_str(), 0) == 0) topics.push_back(candidate);
    }
    if (topics.size() == old_count) {
      return MakeError(Reason::kBadRequest, "no topic matches ", ToPrintable(name));
    }
  }
  std::ranges::sort(topics);
  topics.erase(std::ranges::unique(topics).begin(), topics.end());
  return topics;
}

class ConsumerPool {
 public:
  ConsumerPool(Client& client, const std::vector<Route>& routes, const std::atomic<bool>& stop)
      : client_(client), routes_(routes), stop_(stop) {}

  absl::StatusOr<std::vector<ConsumerResult>> Run() {
    for (const Route& route : routes_) {
      ZIPPER_ASSIGN_OR_RETURN(const auto topics, ListRouteTopics(route, routes_));
      for (const std::string& topic : topics) ZIPPER_RETURN_IF_ERROR(AddWorker(route, topic));
    }
    StartWorkers();
    for (absl::Time last_list_time = absl::Now(); running_count_ > 0;) {
      absl::SleepFor(absl::Milliseconds(10));
      const absl::Duration interval =
          std::max(kMinTopicListInterval, 2 * routes_.front().spec.max_batch_time);
      if (stop_ || absl::Now() < last_list_time + interval) continue;
      AddNewTopics();
      last_list_time = absl::Now();
    }
    std::vector<ConsumerResult> results;
    for (Worker& worker : workers_) {
      worker.thread.join();
      results.push_back({worker.spec.table, worker.spec.topic, worker.totals, worker.status});
    }
    return results;
  }

 private:
  struct Worker {
    const Route* route = nullptr;
    ConsumeSpec spec;
    ConsumeTotals totals;
    absl::Status status;
    std::jthread thread;
  };

  absl::Status AddWorker(const Route& route, const std::string& topic) {
    seen_topics_.emplace_back(&route, topic);
    ConsumeSpec spec = route.spec;
    spec.topic = topic;
    if (spec.table.empty()) spec.table = GetTopicSuffix(topic);
    ZIPPER_RETURN_IF_ERROR(
        AddErrorContext("topic " + ToPrintable(topic), ValidateTableName(spec.table)));
    if (topic == spec.dead_letter_topic) {
      return MakeError(Reason::kBadRequest, "--dead-letter-topic must differ from --topic");
    }
    for (const Worker& other : workers_) {
      if (other.spec.table != spec.table) continue;
      if (MakeCheckpointName(other.spec) == MakeCheckpointName(spec)) {
        return MakeError(Reason::kBadRequest, "topic ", topic, " is routed to table ", spec.table,
                         " twice");
      }
      if (route.spec.table.empty() || other.route->spec.table.empty()) {
        return MakeError(Reason::kBadRequest, "topics ", other.spec.topic, " and ", topic,
                         " both go to table ", spec.table, "; to merge them, name the table");
      }
    }
    workers_.push_back({&route, std::move(spec)});
    return absl::OkStatus();
  }

  void StartWorkers() {
    has_several_workers_ = workers_.size() > 1;
    for (Worker& worker : workers_) {
      if (worker.thread.joinable()) continue;
      uint64_t& batch_bytes = worker.spec.max_batch_bytes;
      batch_bytes = std::max(batch_bytes / workers_.size(), kMinBatchBytes);
      ++running_count_;
      worker.thread = std::jthread([this, &worker] {
        worker.status = ConsumeTopic(client_, worker.spec, stop_, worker.totals);
        if (!worker.status.ok() && has_several_workers_) {
          worker.spec.print_notice(
              absl::StrCat("zipper: table ", worker.spec.table, ": ", worker.status.message()));
        }
        --running_count_;
      });
    }
  }

  void AddNewTopics() {
    for (const Route& route : routes_) {
      if (route.spec.until_end) continue;
      // The consumers report an outage themselves.
      for (const std::string& topic :
           ListRouteTopics(route, routes_).value_or(std::vector<std::string>())) {
        if (std::ranges::contains(seen_topics_, std::pair(&route, topic))) continue;
        const absl::Status status = AddWorker(route, topic);
        if (!status.ok()) route.spec.print_notice(absl::StrCat("zipper: ", status.message()));
      }
    }
    StartWorkers();
  }

  Client& client_;
  const std::vector<Route>& routes_;
  const std::atomic<bool>& stop_;
  std::vector<std::pair<const Route*, std::string>> seen_topics_;
  std::atomic<bool> has_several_workers_ = false;
  std::atomic<int> running_count_ = 0;
  std::deque<Worker> workers_;
};

}  // namespace

absl::StatusOr<std::vector<ConsumerResult>> RunConsumers(Client& client,
                                                         const std::vector<Route>& routes,
                                                         const std::atomic<bool>& stop) {
  return ConsumerPool(client, routes, stop).Run();
}

}  // namespace zipper::consume
