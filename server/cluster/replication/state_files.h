#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "server/cluster/replication/log.pb.h"

namespace zipper::cluster {

// The files in the data directory's cluster/ subdirectory. Writes are atomic and synced. A missing
// file reads as an empty message.
class StateFiles {
 public:
  explicit StateFiles(const std::filesystem::path& data_dir) : directory_(data_dir / "cluster") {}

  absl::StatusOr<Membership> ReadMembership() const;
  absl::Status WriteMembership(const Membership& membership) const;
  absl::StatusOr<PartitionState> ReadPartitionState(int partition) const;
  absl::Status WritePartitionState(int partition, const PartitionState& state) const;
  // Returns the path of the temporary store in which a table of `partition` is repaired.
  std::filesystem::path GetRepairDirectory(int partition) const {
    return directory_ / ("repair-" + std::to_string(partition));
  }

 private:
  absl::Status ReadMessage(const std::string& name, google::protobuf::MessageLite& message) const;
  absl::Status WriteMessage(const std::string& name,
                            const google::protobuf::MessageLite& message) const;

  std::filesystem::path directory_;
};

}  // namespace zipper::cluster
