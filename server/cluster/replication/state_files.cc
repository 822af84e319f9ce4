#include "server/cluster/replication/state_files.h"

#include <xxhash.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "model/atomic_file.h"
#include "model/error.h"

namespace zipper::cluster {
namespace {

// A file consists of this line, a checksum of 16 hex digits, and a serialized message.
constexpr std::string_view kFormatLine = "zipper cluster state 1\n";
constexpr size_t kChecksumDigits = 16;

std::string EncodeStateFile(std::string_view message) {
  return absl::StrCat(ToAbsl(kFormatLine),
                      absl::Hex(XXH3_64bits(message.data(), message.size()), absl::kZeroPad16),
                      ToAbsl(message));
}

}  // namespace

absl::Status StateFiles::ReadMessage(const std::string& name,
                                     google::protobuf::MessageLite& message) const {
  const std::filesystem::path path = directory_ / name;
  const std::ifstream file(path, std::ios::binary);
  if (!file) return errno == ENOENT ? absl::OkStatus() : MakeIoError(path);
  const std::string bytes = (std::ostringstream() << file.rdbuf()).str();
  const std::string body =
      bytes.substr(std::min(bytes.size(), kFormatLine.size() + kChecksumDigits));
  if (bytes != EncodeStateFile(body) || !message.ParseFromString(body)) {
    return MakeError(
        Reason::kDamaged, path.string(),
        " is corrupt or has a newer format; start this node on an empty data directory");
  }
  return absl::OkStatus();
}

absl::Status StateFiles::WriteMessage(const std::string& name,
                                      const google::protobuf::MessageLite& message) const {
  const PosixFileOperations operations;
  std::error_code error;
  if (std::filesystem::create_directory(directory_, error)) {
    ZIPPER_RETURN_IF_ERROR(operations.SyncDirectory(directory_.parent_path()));
  }
  if (error) return MakeIoError(directory_, error.value());
  return WriteFileAtomically(operations, directory_ / name,
                             EncodeStateFile(message.SerializeAsString()));
}

absl::StatusOr<Membership> StateFiles::ReadMembership() const {
  Membership membership;
  ZIPPER_RETURN_IF_ERROR(ReadMessage("membership", membership));
  return membership;
}

absl::Status StateFiles::WriteMembership(const Membership& membership) const {
  return WriteMessage("membership", membership);
}

absl::StatusOr<PartitionState> StateFiles::ReadPartitionState(int partition) const {
  PartitionState state;
  ZIPPER_RETURN_IF_ERROR(ReadMessage(absl::StrCat("partition-", partition), state));
  return state;
}

absl::Status StateFiles::WritePartitionState(int partition, const PartitionState& state) const {
  return WriteMessage(absl::StrCat("partition-", partition), state);
}

}  // namespace zipper::cluster
