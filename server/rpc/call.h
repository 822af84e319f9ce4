// The steps common to every RPC: authentication, concurrency limits, read consistency, metrics and
// logging.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "model/mutex.h"
#include "proto/metadata.h"
#include "server/rpc/method_info.h"
#include "server/rpc/node.h"

#include <google/protobuf/message.h>
#include <grpcpp/client_context.h>
#include <grpcpp/server_context.h>

namespace zipper::server {

// The server-side state of one RPC. Not thread-safe, except for IsCancelled.
class Call {
 public:
  Call(Node& node, const MethodInfo& method, grpc::ServerContext& context);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  // Authenticates the caller, checks its role and acquires a concurrency slot. Must be called
  // first.
  absl::Status Admit();
  // Sets the table that the call operates on, and checks that the caller may access it.
  absl::Status SetTable(const std::string& table);

  // Reads

  // Checks that this node has applied the commits named in the request's metadata. If `wait`,
  // blocks until it has, for at most kCommitWaitTimeout.
  absl::Status WaitForRequiredCommits(bool wait);
  // Waits, for at most kCommitWaitTimeout, until this node has applied every commit made so far. A
  // new client starts with the RPCs that call this, so it sees the writes of earlier clients.
  absl::Status WaitForLatestCommit();
  // Returns a view of the call's table. REQUIRES: WaitForRequiredCommits succeeded.
  absl::StatusOr<storage::TableView> OpenView();
  // Like OpenView, at `system_time` unless it is empty. May wait as WaitForLatestCommit does.
  absl::StatusOr<storage::TableView> OpenViewAt(const SystemTime& system_time);

  // Watches

  // Counts the call against the limit on watches. A blocked write then also ends when the server
  // stops. REQUIRES: the method's kind is kLookup.
  absl::Status AcquireWatchSlot();
  // Fails if the call is cancelled, or would no longer be admitted to its table.
  absl::Status CheckStillAdmitted() const;

  // Writes

  // Adds the initial metadata that tells the client of a streamed load to send its rows.
  void MarkAccepted();
  // Returns the author to record in the ledger.
  std::string GetAuthor() const;
  // Sets the receipt that Finish logs and counts.
  void SetReceipt(const Receipt& receipt) { receipt_ = receipt; }

  // Forwarding: see WriteForwarder.

  // Whether another node forwarded this call.
  bool IsForwarded() const;
  // Returns the context for forwarding this call, with its deadline and its caller's identity.
  std::shared_ptr<grpc::ClientContext> MakeForwardingContext() const;
  // If set, Finish leaves the commit trailer and the logging to the leader.
  void set_forwarded_to_leader(bool forwarded) { forwarded_to_leader_ = forwarded; }
  bool accepted() const { return accepted_; }

  // Any call

  // Runs `operation`, a blocking stream read or write, and returns its result. Fails with IDLE if
  // it blocks for longer than --idle-timeout (write RPCs) or --stall-timeout (other RPCs). If the
  // call holds `view`, also fails once that is revoked, so that a slow client cannot retain it.
  absl::StatusOr<bool> RunWithTimeout(absl::FunctionRef<bool()> operation,
                                      const storage::TableView* view = nullptr);

  bool IsCancelled() ABSL_LOCKS_EXCLUDED(cancel_mutex_);
  // Returns the time `timeout` from now, or the call's deadline if that is earlier.
  absl::Time ComputeDeadline(absl::Duration timeout) const;
  void AddCommitTrailer(const proto::CommitToken& token);
  // Ends the call: sets its trailers, updates the metrics and logs it.
  grpc::Status Finish(const absl::Status& status);

  const storage::StoreReader& store_reader() const { return *node_.store_reader; }
  storage::StoreWriter& store_writer() const { return *node_.store_writer; }
  storage::StoreMaintenance& store_maintenance() const { return *node_.store_maintenance; }
  const Caller& caller() const { return *caller_; }
  const std::string& table() const { return table_; }

 private:
  bool IsWrite() const { return method_.kind >= MethodKind::kWrite; }
  std::string_view GetHeader(const char* key) const;
  void LogCompletion(const absl::Status& status, double elapsed_seconds);

  Node& node_;
  const MethodInfo& method_;
  grpc::ServerContext& context_;
  const std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
  std::shared_ptr<const Caller> caller_;
  ConcurrencyLimiter* acquired_limiter_ = nullptr;
  std::unique_ptr<storage::ReadMemory> read_memory_;
  std::string table_;
  std::optional<proto::CommitToken> required_commit_;
  bool forwarded_to_leader_ = false;
  bool accepted_ = false;
  std::optional<Receipt> receipt_;
  Mutex cancel_mutex_;  // Serializes context_.IsCancelled(), which is not thread-safe.
};

absl::Status MakeClientCancelledError();

// Returns TOO_LARGE if `reply` exceeds kMaxReplyBytes, which a default gRPC client would reject.
absl::Status CheckReplySize(const google::protobuf::Message& reply);

}  // namespace zipper::server
