// The state shared by all calls of one client. Internal to the client library.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/client.h"
#include "model/mutex.h"
#include "proto/metadata.h"

#include <google/protobuf/message.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

namespace zipper {

// Holds the channel, the options and the commit tokens for read-your-writes consistency.
// Thread-safe.
class Connection {
 public:
  enum class CallKind { kRead, kWrite };

  static absl::StatusOr<std::shared_ptr<Connection>> Open(const ClientOptions& options);
  Connection(ClientOptions options, std::shared_ptr<grpc::Channel> channel)
      : options_(std::move(options)), channel_(std::move(channel)) {}

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // Validates `request`, and sets the bearer token and the deadline in `context`. For a read, also
  // adds the commit token of this client's last write to `table`, or those of its most recent
  // writes if `table` is empty.
  absl::Status PrepareCall(CallKind kind, std::string_view table,
                           const google::protobuf::Message& request,
                           grpc::ClientContext& context) const;
  // Records the commit token in the trailers of `context`, and converts `result`.
  absl::Status FinishCall(CallKind kind, const grpc::ClientContext& context,
                          const grpc::Status& result);

 private:
  void RecordCommitToken(proto::CommitToken token, bool allow_older);

  const ClientOptions options_;
  const std::shared_ptr<grpc::Channel> channel_;
  mutable Mutex mutex_;
  std::vector<proto::CommitToken> commit_tokens_
      ABSL_GUARDED_BY(mutex_);  // One per table, the most recent last.
};

// Returns TOO_LARGE if `request` exceeds kMaxRequestBytes, which the server would reject.
absl::Status CheckRequestSize(const google::protobuf::Message& request);

}  // namespace zipper
