// The required role, the concurrency limit and the metrics of each RPC method.
#pragma once

#include <map>
#include <string>

#include "server/auth/token_authenticator.h"
#include "server/monitoring/metrics.h"

namespace zipper::server {

enum class MethodKind {
  kLookup,       // A short read, with no concurrency limit.
  kScan,         // A potentially long read. Counts against --max-scans.
  kMaintenance,  // Runs locally. Counts against --max-loads, as do kWrite and kLoad.
  kWrite,        // Runs on the leader of the table's partition.
  kLoad,         // A write that is logged and counted as a load.
};

struct MethodInfo {
  Role required_role;
  MethodKind kind;
  MethodMetrics metrics;
};

// Every method of the service, by name.
using MethodInfoMap = std::map<std::string, MethodInfo, std::less<>>;
MethodInfoMap MakeMethodInfoMap(Metrics& metrics);

}  // namespace zipper::server
