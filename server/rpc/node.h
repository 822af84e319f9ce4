#pragma once

#include <algorithm>
#include <atomic>
#include <string>

#include "absl/time/clock.h"
#include "model/error.h"
#include "server/auth/token_authenticator.h"
#include "server/cluster.h"
#include "server/monitoring/allocator_purger.h"
#include "server/monitoring/job_registry.h"
#include "server/monitoring/metrics.h"
#include "server/options.h"
#include "server/rpc/call_limits.h"
#include "server/rpc/message_memory.h"
#include "server/rpc/multipart_registry.h"
#include "server/rpc/peers.h"

namespace zipper::server {

// The state shared by all calls of one server.
struct Node {
  enum class Phase { kStarting, kServing, kStopping };

  static constexpr int kMaxTableWatchers = 256;  // Each occupies a thread.

  absl::Status CheckServing() const {
    const Phase current_phase = phase;
    if (current_phase == Phase::kServing) return absl::OkStatus();
    return MakeError(Reason::kUnavailable, "the server is ",
                     current_phase == Phase::kStarting ? "starting" : "stopping");
  }

  absl::Status CheckReady() const {
    ZIPPER_RETURN_IF_ERROR(CheckServing());
    ZIPPER_RETURN_IF_ERROR(store_maintenance->CheckHealth());
    return cluster.CheckReady();
  }

  // Returns the response body of /metrics.
  std::string ScrapeMetrics() {
    const NodeStats stats{.ready = CheckReady().ok(),
                          .active_load_count = load_limiter.active_count(),
                          .active_scan_count = scan_limiter.active_count(),
                          .open_multipart_load_count = multipart_loads.CountOpenLoads(),
                          .memory_budget_bytes = options.store.memory_bytes};
    return metrics.Scrape(stats, [this](prometheus::Registry& registry) {
      if (phase != Phase::kServing) return;
      metrics.AddStoreMetrics(*store_reader, *store_maintenance, registry);
      jobs.AddMetrics(*store_reader, absl::Now(), registry);
      cluster.AddMetrics(registry);
    });
  }

  const ServerOptions& options;
  Cluster& cluster;
  TokenAuthenticator& authenticator;
  // These three are set before `phase` leaves kStarting. In a cluster, the writer is fenced.
  const storage::StoreReader* store_reader = nullptr;
  storage::StoreWriter* store_writer = nullptr;
  storage::StoreMaintenance* store_maintenance = nullptr;
  std::atomic<Phase> phase = Phase::kStarting;
  std::atomic<int64_t> active_call_count = 0;
  std::atomic<int64_t> last_denial_log_time = 0;  // In Unix seconds.
  ConcurrencyLimiter load_limiter{options.max_loads, "--max-loads"};
  // Leaves slots of `load_limiter` for other writes while a job with many tasks sends its parts.
  ConcurrencyLimiter part_limiter{std::max(options.max_loads / 2, 1U), "half of --max-loads"};
  ConcurrencyLimiter scan_limiter{options.max_scans, "--max-scans"};
  ConcurrencyLimiter watch_limiter{kMaxTableWatchers, "watches"};
  WeightedSemaphore message_memory{GetMessageMemoryBytes(options)};
  AllocatorPurger allocator_purger{options.store.memory_bytes};
  Watchdog watchdog;
  Metrics metrics;
  JobRegistry jobs{options.store.data_dir + "/jobs"};
  MultipartRegistry multipart_loads{options};
  PeerConnections peers{options.tls};
};

}  // namespace zipper::server
