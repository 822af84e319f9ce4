// Routes topics to tables, and runs a consumer for each pair on a thread of its own.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/consume/consume_spec.h"

namespace zipper::consume {

struct Route {
  // Topic names, in which "*" matches any text.
  std::vector<std::string> topics;
  // Its `topic` is ignored. If its `table` is empty, each topic goes to the table named like the
  // topic's last dot-separated part.
  ConsumeSpec spec;
};

struct ConsumerResult {
  std::string table;
  std::string topic;
  ConsumeTotals totals;
  absl::Status status;
};

// Returns when every consumer has ended. One that fails stops no other, and if there are others,
// prints its error as a notice. While any runs, topics that begin to match a pattern are added.
// Fails without starting any if the routes conflict or a pattern matches no topic.
absl::StatusOr<std::vector<ConsumerResult>> RunConsumers(Client& client,
                                                         const std::vector<Route>& routes,
                                                         const std::atomic<bool>& stop);

}  // namespace zipper::consume
