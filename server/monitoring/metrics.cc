#include "server/monitoring/metrics.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "model/error.h"
#include "server/monitoring/memory.h"
#include "server/monitoring/sampler.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace zipper::server {
namespace {

void AddTableMetrics(const storage::TableStats& stats, const Sampler& sampler) {
  const TableInfo& info = stats.info;
  if (info.last_load_at) {
    sampler.AddGauge("zipper_table_last_load_timestamp_seconds",
                     absl::ToUnixSeconds(*info.last_load_at), "Commit time of the last load.");
  }
  if (const auto calendar = info.schema.MakeCalendar(); calendar.ok() && info.last_time) {
    sampler.AddGauge("zipper_table_last_business_timestamp_seconds",
                     calendar->MicrosOf(calendar->ToMoment(*info.last_time)) / 1e6,
                     "Latest business time of the active loads.");
  }
  sampler.AddGauge("zipper_table_versions", info.versions, "Number of open and closed versions.");
  sampler.AddGauge("zipper_table_live_keys", info.live_keys,
                   "Number of keys with an open version.");
  sampler.AddGauge("zipper_table_disk_bytes", info.disk_bytes, "Size of the table's files.");
  sampler.AddGauge("zipper_table_failed", stats.failed,
                   "1 after a write fails in storage, until a write succeeds.");
  for (const auto& [path, commits] :
       {std::pair("batch", stats.batch_commits), std::pair("ingested", stats.ingested_commits)}) {
    sampler.WithLabel("path", path)
        .AddCounter("zipper_commits_total", commits, "Commits, by write path.");
  }
  sampler.AddGauge("zipper_table_overlay_records", stats.overlay_records,
                   "Approximate number of version records that are not in pages.");
  sampler.AddGauge("zipper_table_pending_page_records", stats.pending_page_records,
                   "Overlay records that page compaction merges once the table is idle.");
  sampler.AddCounter("zipper_page_compactions_total", stats.page_compactions,
                     "Merges of overlay records into pages.");
  sampler.AddGauge("zipper_rocksdb_memtable_bytes", stats.memtable_bytes,
                   "Memory used by memtables.");
  sampler.AddGauge("zipper_rocksdb_pending_compaction_bytes", stats.pending_compaction_bytes,
                   "Bytes that compaction has yet to rewrite.");
  sampler.AddGauge("zipper_rocksdb_stalled", stats.stalled, "1 during a RocksDB write stall.");
  sampler.AddCounter("zipper_rocksdb_background_errors_total", stats.background_errors,
                     "Failed flushes and compactions.");
}

}  // namespace

Metrics::Metrics()
    : registry_(std::make_unique<prometheus::Registry>()),
      call_counters_(prometheus::BuildCounter()
                         .Name("zipper_calls_total")
                         .Help("Completed calls.")
                         .Register(*registry_)),
      latency_histograms_(prometheus::BuildHistogram()
                              .Name("zipper_call_seconds")
                              .Help("Call latency.")
                              .Register(*registry_)) {}

Metrics::~Metrics() = default;

MethodMetrics Metrics::RegisterMethod(const std::string& method) {
  const prometheus::Histogram::BucketBoundaries bounds = {0.0001, 0.0005, 0.002, 0.01, 0.05, 0.25,
                                                          1,      5,      20,    60,   300,  1800};
  return {method, &call_counters_.Add({{"method", method}, {"code", "OK"}, {"reason", ""}}),
          &latency_histograms_.Add({{"method", method}}, bounds)};
}

void Metrics::RecordCall(const MethodMetrics& method, const absl::Status& status,
                         double elapsed_seconds) {
  method.latency_histogram->Observe(elapsed_seconds);
  prometheus::Counter& counter =
      status.ok() ? *method.success_counter
                  : call_counters_.Add({{"method", method.method},
                                        {"code", absl::StatusCodeToString(status.code())},
                                        {"reason", ReasonOf(status)}});
  counter.Increment();
}

void Metrics::RecordLoad(const std::string& table, std::string_view outcome,
                         const Receipt& receipt) {
  const MutexLock lock(mutex_);
  TableCounts& counts = table_counts_[table];
  ++counts.loads[std::string(outcome)];
  if (outcome != "committed") return;
  counts.rows["inserted"] += receipt.inserted;
  counts.rows["changed"] += receipt.changed;
  counts.rows["deleted"] += receipt.deleted;
  counts.rows["unchanged"] += receipt.unchanged;
}

void Metrics::RecordBackup() { last_backup_unix_seconds_ = absl::ToUnixSeconds(absl::Now()); }

void Metrics::AddStoreMetrics(const storage::StoreReader& reader,
                              const storage::StoreMaintenance& maintenance,
                              prometheus::Registry& registry) {
  const Sampler sampler(registry);
  const storage::StoreStats stats = maintenance.GetStats();
  sampler.AddGauge("zipper_cache_bytes", stats.cache_bytes,
                   "Memory used by the cache of pages and blocks.");
  sampler.AddGauge("zipper_staging_bytes", stats.staging_bytes,
                   "Disk space used by running loads.");
  sampler.AddGauge("zipper_disk_free_bytes", stats.free_disk_bytes,
                   "Free space on the data directory's disk.");
  const MutexLock lock(mutex_);
  for (const storage::TableStats& table : stats.tables) {
    const Sampler table_sampler = sampler.WithLabel("table", table.info.name);
    AddTableMetrics(table, table_sampler);
    const TableCounts& counts = table_counts_[table.info.name];
    for (const auto& [outcome, count] : counts.loads) {
      table_sampler.WithLabel("outcome", outcome)
          .AddCounter("zipper_loads_total", count, "Completed loads.");
    }
    for (const auto& [outcome, count] : counts.rows) {
      table_sampler.WithLabel("outcome", outcome)
          .AddCounter("zipper_rows_total", count, "Receipt counts of committed loads.");
    }
  }
  const std::vector<std::string> table_names = reader.ListTables();
  for (const std::string& table : table_names) {
    sampler.WithLabel("table", table)
        .AddGauge("zipper_table_quarantined",
                  HasReason(reader.GetView(table).status(), Reason::kDamaged),
                  "1 if the table's files cannot be opened.");
  }
  std::erase_if(table_counts_,
                [&](auto& entry) { return !std::ranges::binary_search(table_names, entry.first); });
}

std::string Metrics::Scrape(const NodeStats& node,
                            const std::function<void(prometheus::Registry&)>& add_metrics) {
  prometheus::Registry scrape_registry;
  const Sampler sampler(scrape_registry);
  sampler.WithLabel("version", ZIPPER_VERSION)
      .AddGauge("zipper_build_info", 1, "The server's version.");
  sampler.AddGauge("zipper_ready", node.ready, "1 while /readyz succeeds.");
  sampler.AddGauge("zipper_active_loads", node.active_load_count,
                   "Calls that count against --max-loads.");
  sampler.AddGauge("zipper_active_scans", node.active_scan_count,
                   "Calls that count against --max-scans.");
  sampler.AddGauge("zipper_open_multipart_loads", node.open_multipart_load_count,
                   "Multipart loads that are neither committed nor discarded.");
  sampler.AddGauge("zipper_memory_budget_bytes", node.memory_budget_bytes,
                   "The value of --memory.");
  sampler.AddGauge("process_resident_memory_bytes", GetResidentBytes(),
                   "Resident memory of the process.");
  if (last_backup_unix_seconds_ != 0) {
    sampler.AddGauge("zipper_last_backup_timestamp_seconds", last_backup_unix_seconds_,
                     "When this process last finished a backup.");
  }
  add_metrics(scrape_registry);
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(registry_->Collect()) +
         serializer.Serialize(scrape_registry.Collect());
}

}  // namespace zipper::server
