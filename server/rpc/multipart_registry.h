// The multipart loads of one node, by handle. They are in memory only, so a restart discards them.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/mutex.h"
#include "server/cluster.h"
#include "server/options.h"
#include "server/rpc/multipart_load.h"

namespace zipper::server {

// Keeps a committed or discarded load for --multipart-timeout too, so that a retry learns its
// outcome. The limits are proportional to --memory. Thread-safe.
class MultipartRegistry {
 public:
  static constexpr size_t kMaxSpecBytes = size_t{256} << 10;

  explicit MultipartRegistry(const ServerOptions& options);

  // Returns the load's new handle, or BUSY if too many loads are open.
  absl::StatusOr<std::string> Add(std::shared_ptr<MultipartLoad> load);
  // Fails with UNKNOWN_LOAD unless `handle` names a load of `table`.
  absl::StatusOr<std::shared_ptr<MultipartLoad>> Find(const std::string& table,
                                                      const std::string& handle) const;
  // Fails with NO_SPACE if the open loads have too many parts to add another.
  absl::Status CheckPartLimit() const;
  size_t CountOpenLoads() const;

  // Discards the loads that have timed out, that their table's later commits invalidate, or whose
  // table another node leads. Call it several times per second.
  void DiscardInvalidLoads(Cluster& cluster);
  // Must be called after the last RPC has ended, and before the store closes.
  void Clear();

 private:
  std::vector<std::shared_ptr<MultipartLoad>> ListOpenLoads() const;
  bool HasTimedOut(const MultipartLoad& load) const;
  // Returns the error with which to discard `load`, or OK.
  absl::Status CheckStillValid(MultipartLoad& load, Cluster& cluster) const;

  const absl::Duration timeout_;
  const size_t max_open_loads_;
  const size_t max_parts_;
  mutable Mutex mutex_;
  std::map<std::string, std::shared_ptr<MultipartLoad>> loads_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace zipper::server
