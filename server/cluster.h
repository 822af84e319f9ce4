// The interface between the server and a cluster implementation.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "storage/store.h"

namespace prometheus {
class Registry;
}  // namespace prometheus

namespace zipper::server {

// The base class implements a single node, which leads every table and never lags. Thread-safe
// after Start.
class Cluster {
 public:
  virtual ~Cluster() = default;

  // The commit log to open the store with, or nullptr.
  virtual storage::CommitLog* commit_log() { return nullptr; }
  // Called once the store is open and the server listens on `address`; RPCs are rejected until it
  // returns. Returns the writer that RPC handlers must use.
  virtual absl::StatusOr<storage::StoreWriter*> Start(storage::Store& store,
                                                      const std::string& /*address*/) {
    return &store;
  }
  // Transfers leadership of this node's tables to other nodes while its last reads finish.
  // Idempotent.
  virtual void ResignLeadership() {}
  // Called after the last RPC has ended and before the store closes, even if Start failed.
  virtual void Stop() {}

  // Called before every write. Returns "" if this node leads `table`, otherwise the address to
  // forward the write to.
  virtual absl::StatusOr<std::string> GetLeaderAddress(std::string_view /*table*/,
                                                       absl::Time /*deadline*/) {
    return "";
  }
  // Called before every read. Returns once this node has applied `commit` of `table`, or everything
  // that was committed before the call. `table_id` and `commit` are 0 if the read requires no
  // particular commit, and `table` is "" for all tables. Does not block if `deadline` has passed.
  virtual absl::Status WaitForCommit(std::string_view /*table*/, uint64_t /*table_id*/,
                                     uint64_t /*commit*/, absl::Time /*deadline*/) {
    return absl::OkStatus();
  }
  // Waits until this node has applied everything committed so far, and fails if it still lags at
  // `deadline`. Succeeds early if the log is unreachable, so that reads outlast its outage.
  virtual absl::Status WaitForLatestCommit(std::string_view /*table*/, absl::Time /*deadline*/) {
    return absl::OkStatus();
  }

  virtual absl::Status CheckReady() const { return absl::OkStatus(); }
  // Adds current metric values to `registry`, which lives for one scrape.
  virtual void AddMetrics(prometheus::Registry& /*registry*/) const {}
};

}  // namespace zipper::server
