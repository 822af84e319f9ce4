#include "server/rpc/message_memory.h"

#include <algorithm>

#include "model/cancellation.h"
#include "model/limits.h"
#include "proto/channel.h"

namespace zipper::server {
namespace {

constexpr uint64_t kMinStreamWindowBytes = uint64_t{64} << 10;
// A message exists as network buffers, as a parsed message, and as rows.
constexpr uint64_t kCopiesPerMessage = 3;
// A permit expires after kBaseReceiveTime plus the time to receive the message at this rate.
constexpr absl::Duration kBaseReceiveTime = absl::Milliseconds(50);
constexpr double kMinReceiveBytesPerSecond = 16 << 20;

}  // namespace

int GetStreamWindowBytes(const ServerOptions& options) {
  return static_cast<int>(
      std::clamp<uint64_t>(options.store.memory_bytes / 8 / std::max(options.max_loads, 1U),
                           kMinStreamWindowBytes, proto::kStreamWindowBytes));
}

uint64_t GetMessageMemoryBytes(const ServerOptions& options) {
  return options.store.memory_bytes / 16;
}

absl::Status MessagePermit::Receive(google::protobuf::Message& message,
                                    absl::FunctionRef<absl::Status()> read) {
  message.Clear();
  WeightedSemaphore::Permit& permit = permit_.emplace(message_memory_);
  // Before the first message, the size is unknown, so reserve kMaxRequestBytes.
  ZIPPER_RETURN_IF_ERROR(permit.Acquire(
      max_message_bytes_ == 0 ? kMaxRequestBytes : kCopiesPerMessage * max_message_bytes_,
      CheckNotCancelled));
  permit.SetExpiry(kBaseReceiveTime + absl::Seconds(static_cast<double>(max_message_bytes_) /
                                                    kMinReceiveBytesPerSecond));
  ZIPPER_RETURN_IF_ERROR(read());
  max_message_bytes_ = std::max(max_message_bytes_, message.ByteSizeLong());
  return absl::OkStatus();
}

void MessagePermit::DisableExpiry() {
  if (permit_) permit_->SetExpiry(absl::InfiniteDuration());
}

}  // namespace zipper::server
