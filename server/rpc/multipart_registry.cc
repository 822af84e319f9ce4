#include "server/rpc/multipart_registry.h"

#include <algorithm>
#include <random>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "model/error.h"
#include "server/monitoring/log.h"

namespace zipper::server {
namespace {

// With these, the specs take at most 1/16 of --memory, and the parts' metadata about as much.
constexpr uint64_t kMemoryPerOpenLoad = 16 * MultipartRegistry::kMaxSpecBytes;
constexpr uint64_t kMemoryPerPart = uint64_t{8} << 10;
constexpr size_t kClosedLoadsPerOpenLoad = 8;

// Random, so that a handle from before a restart or from another node names no other load.
std::string GenerateHandle() {
  std::random_device random;
  std::string handle;
  for (int i = 0; i < 4; ++i) absl::StrAppend(&handle, absl::Hex(random(), absl::kZeroPad8));
  return handle;
}

}  // namespace

MultipartRegistry::MultipartRegistry(const ServerOptions& options)
    : timeout_(options.multipart_timeout),
      max_open_loads_(options.store.memory_bytes / kMemoryPerOpenLoad),
      max_parts_(options.store.memory_bytes / kMemoryPerPart) {}

absl::StatusOr<std::string> MultipartRegistry::Add(std::shared_ptr<MultipartLoad> load) {
  std::string handle = GenerateHandle();
  const MutexLock lock(mutex_);
  const size_t open_count =
      std::ranges::count_if(loads_ | std::views::values, &MultipartLoad::is_open);
  if (open_count >= max_open_loads_) {
    return MakeError(Reason::kBusy, "the server is at its limit of ", max_open_loads_,
                     " open multipart loads (one for each ", kMemoryPerOpenLoad >> 20,
                     " MiB of --memory); retry later");
  }
  if (loads_.size() - open_count >= kClosedLoadsPerOpenLoad * max_open_loads_) {
    loads_.erase(std::ranges::min_element(loads_, {}, [](const auto& entry) {
      return std::pair(entry.second->is_open(), entry.second->last_use_time());
    }));
  }
  loads_[handle] = std::move(load);
  return handle;
}

absl::StatusOr<std::shared_ptr<MultipartLoad>> MultipartRegistry::Find(
    const std::string& table, const std::string& handle) const {
  const MutexLock lock(mutex_);
  const auto entry = loads_.find(handle);
  if (entry == loads_.end() || entry->second->table() != table) {
    return MakeUnknownHandleError(table);
  }
  return entry->second;
}

absl::Status MultipartRegistry::CheckPartLimit() const {
  size_t part_count = 0;
  for (const auto& load : ListOpenLoads()) part_count += load->part_count();
  if (part_count < max_parts_) return absl::OkStatus();
  return MakeError(Reason::kNoSpace, "open multipart loads are at the server's limit of ",
                   max_parts_, " parts (one for each ", kMemoryPerPart >> 10,
                   " KiB of --memory); send fewer and larger parts");
}

size_t MultipartRegistry::CountOpenLoads() const { return ListOpenLoads().size(); }

void MultipartRegistry::DiscardInvalidLoads(Cluster& cluster) {
  for (const auto& load : ListOpenLoads()) {
    const absl::Status status = CheckStillValid(*load, cluster);
    const size_t part_count = load->part_count();
    if (status.ok() || !load->TryDiscard(status)) continue;
    Log(LogLevel::kWarning, "multipart_load_discarded",
        {{"table", load->table()}, {"reason", ReasonOf(status)}, {"parts", part_count}});
  }
  const MutexLock lock(mutex_);
  std::erase_if(loads_, [&](const auto& entry) {
    return !entry.second->is_open() && HasTimedOut(*entry.second);
  });
}

void MultipartRegistry::Clear() {
  const MutexLock lock(mutex_);
  loads_.clear();
}

std::vector<std::shared_ptr<MultipartLoad>> MultipartRegistry::ListOpenLoads() const {
  const MutexLock lock(mutex_);
  std::vector<std::shared_ptr<MultipartLoad>> open_loads;
  for (const auto& [handle, load] : loads_) {
    if (load->is_open()) open_loads.push_back(load);
  }
  return open_loads;
}

bool MultipartRegistry::HasTimedOut(const MultipartLoad& load) const {
  return absl::FromChrono(MultipartLoad::Clock::now() - load.last_use_time()) >= timeout_;
}

absl::Status MultipartRegistry::CheckStillValid(MultipartLoad& load, Cluster& cluster) const {
  if (HasTimedOut(load)) {
    return MakeError(Reason::kUnknownLoad, "the multipart load was discarded after ",
                     absl::FormatDuration(timeout_),
                     " without a call (--multipart-timeout); unless an earlier commit of it took "
                     "effect, nothing was loaded");
  }
  const auto leader_address = cluster.GetLeaderAddress(load.table(), absl::InfinitePast());
  if (leader_address.ok() && !leader_address->empty()) return MakeUnknownHandleError(load.table());
  // Other errors are transient.
  const absl::Status status = load.CheckTable();
  const bool is_permanent =
      HasReason(status, Reason::kConcurrentChange) || HasReason(status, Reason::kDamaged);
  return is_permanent ? status : absl::OkStatus();
}

}  // namespace zipper::server
