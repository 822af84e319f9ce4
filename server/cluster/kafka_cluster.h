// The Kafka-based implementation of server::Cluster. docs/cluster.md explains the design.
#pragma once

#include <memory>
#include <string>

#include "server/cluster.h"
#include "server/cluster_options.h"

namespace zipper::cluster {

// Returns a single-node cluster if `options.brokers` is empty. Rejects that if `data_dir` belongs
// to a cluster, because its writes would fork the history.
absl::StatusOr<std::unique_ptr<server::Cluster>> MakeCluster(Options options,
                                                             const std::string& data_dir);

}  // namespace zipper::cluster
