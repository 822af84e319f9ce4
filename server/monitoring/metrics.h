// Prometheus metrics, listed in docs/monitoring.md. Labels never contain text from a row or a
// token.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "model/load.h"
#include "model/mutex.h"
#include "storage/store.h"

namespace prometheus {
class Counter;
class Histogram;
class Registry;
template <typename T>
class Family;
}  // namespace prometheus

namespace zipper::server {

// The state of a node at the time of a scrape.
struct NodeStats {
  bool ready = false;
  uint32_t active_load_count = 0;
  uint32_t active_scan_count = 0;
  uint64_t open_multipart_load_count = 0;
  uint64_t memory_budget_bytes = 0;
};

// The metrics of one RPC method, resolved in advance so that a successful call needs no label
// lookup.
struct MethodMetrics {
  std::string method;
  prometheus::Counter* success_counter = nullptr;
  prometheus::Histogram* latency_histogram = nullptr;
};

// Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  MethodMetrics RegisterMethod(const std::string& method);
  void RecordCall(const MethodMetrics& method, const absl::Status& status, double elapsed_seconds);
  // Counts a load, and its rows if `outcome` is "committed". REQUIRES: `table` exists, which bounds
  // the label cardinality.
  void RecordLoad(const std::string& table, std::string_view outcome, const Receipt& receipt);
  void RecordBackup();

  // Returns all metrics in Prometheus's text format, including those that `add_metrics` adds to the
  // registry of this scrape.
  std::string Scrape(const NodeStats& node,
                     const std::function<void(prometheus::Registry&)>& add_metrics);
  // Adds the metrics of the store and its tables to `registry`, and discards the counts of dropped
  // tables.
  void AddStoreMetrics(const storage::StoreReader& reader,
                       const storage::StoreMaintenance& maintenance,
                       prometheus::Registry& registry);

 private:
  using CountsByOutcome = std::map<std::string, double>;
  struct TableCounts {
    CountsByOutcome loads = {
        {"committed", 0}, {"repeated", 0}, {"dry_run", 0}, {"refused", 0}, {"failed", 0}};
    CountsByOutcome rows = {{"inserted", 0}, {"changed", 0}, {"deleted", 0}, {"unchanged", 0}};
  };

  const std::unique_ptr<prometheus::Registry> registry_;
  prometheus::Family<prometheus::Counter>& call_counters_;
  prometheus::Family<prometheus::Histogram>& latency_histograms_;
  std::atomic<int64_t> last_backup_unix_seconds_ = 0;
  Mutex mutex_;
  std::map<std::string, TableCounts> table_counts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace zipper::server
