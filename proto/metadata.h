// gRPC headers and trailers of the service. service.proto documents them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <grpcpp/support/string_ref.h>

namespace zipper::proto {

inline constexpr char kAuthorizationKey[] = "authorization";
inline constexpr char kReasonKey[] = "zipper-reason";
// An error's detail KEY is sent in the trailer with this prefix followed by KEY.
inline constexpr std::string_view kDetailKeyPrefix = "zipper-detail-";
inline constexpr char kCommitKey[] = "zipper-commit";
// Sent in the initial metadata of a streamed load, once its spec is accepted.
inline constexpr char kAcceptedKey[] = "zipper-accepted";

using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;

// Returns the first value under `key`, or "".
std::string_view FindMetadataValue(const Metadata& metadata, const char* key);

// Identifies one commit of one table, for read-your-writes consistency. The value of kCommitKey, as
// TABLE:TABLE_ID:COMMIT. A drop is commit 1 of table id 0.
struct CommitToken {
  static std::optional<CommitToken> Parse(std::string_view text);
  std::string Format() const;

  std::string table;
  uint64_t table_id = 0;
  uint64_t commit_number = 0;
};

}  // namespace zipper::proto
