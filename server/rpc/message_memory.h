// Bounds the memory that the incoming messages of streamed loads occupy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "model/weighted_semaphore.h"
#include "server/options.h"

#include <google/protobuf/message.h>

namespace zipper::server {

// Returns the flow-control window of one stream: the data that gRPC buffers for a load that waits.
int GetStreamWindowBytes(const ServerOptions& options);
// Returns the memory for the messages that all loads are receiving or processing.
uint64_t GetMessageMemoryBytes(const ServerOptions& options);

// The memory for the current message of one stream. While a stream waits for it, flow control stops
// its client. Not thread-safe.
//
// A synchronous read neither reports a message's size in advance nor can be interrupted. So the
// size is estimated from the stream's earlier messages, and the permit expires if the client is
// slow to send, which keeps an idle client from blocking the others.
class MessagePermit {
 public:
  explicit MessagePermit(WeightedSemaphore& message_memory) : message_memory_(message_memory) {}

  // Releases the memory of the previous message, waits for that of the next, and calls `read`,
  // which must fill `message`. Fails if the call is cancelled.
  absl::Status Receive(google::protobuf::Message& message, absl::FunctionRef<absl::Status()> read);
  // Keeps the permit from expiring. The caller must not wait for another call until it releases it.
  // REQUIRES: Receive has succeeded, or is calling `read`.
  void DisableExpiry();
  void Release() { permit_.reset(); }

 private:
  WeightedSemaphore& message_memory_;
  std::optional<WeightedSemaphore::Permit> permit_;
  size_t max_message_bytes_ = 0;
};

}  // namespace zipper::server
