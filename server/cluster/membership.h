#pragma once

#include <vector>

#include "server/cluster/replication/node_context.h"

namespace zipper::cluster {

// Makes the data directory a member of the cluster, and returns its saved state for each partition.
// `membership` is the stored one, which is empty for a non-member. Tables that the directory had as
// a single node are written to the log first. Fails without modifying the directory if it belongs
// to another cluster, or if the cluster has a table of the same name.
absl::StatusOr<std::vector<PartitionState>> JoinCluster(const NodeContext& context,
                                                        Membership membership);

}  // namespace zipper::cluster
