#include "server/rpc/call_limits.h"

#include "model/assert.h"
#include "model/error.h"
#include "proto/status_conversion.h"

#include <grpc/grpc.h>
#include <grpcpp/server_context.h>

namespace zipper::server {

absl::Status ConcurrencyLimiter::TryAcquire() {
  for (uint32_t count = active_count_; count < max_count_;) {
    if (active_count_.compare_exchange_weak(count, count + 1)) return absl::OkStatus();
  }
  return MakeError(Reason::kBusy, "the server is at its limit of ", max_count_,
                   " concurrent calls of this kind (", limit_name_, "); retry later");
}

void ConcurrencyLimiter::Release() {
  ZIPPER_ASSERT(active_count_ > 0);
  --active_count_;
}

void Watchdog::Arm(grpc::ServerContext& context, absl::Duration timeout,
                   std::function<absl::Status()> check) {
  const MutexLock lock(mutex_);
  timers_[&context] = {std::chrono::steady_clock::now(), timeout, std::move(check)};
}

absl::Status Watchdog::Disarm(grpc::ServerContext& context) {
  const MutexLock lock(mutex_);
  const auto timer = timers_.extract(&context);
  return timer.empty() ? absl::OkStatus() : timer.mapped().status;
}

void Watchdog::CancelExpiredCalls() {
  const auto now = std::chrono::steady_clock::now();
  const MutexLock lock(mutex_);
  for (auto& [context, timer] : timers_) {
    if (!timer.status.ok()) continue;
    if (absl::FromChrono(now - timer.start_time) >= timer.timeout) {
      timer.status = MakeError(Reason::kIdle, "the server canceled the stream after waiting ",
                               absl::FormatDuration(timer.timeout), " for the client");
    } else if (timer.check) {
      timer.status = timer.check();
    }
    if (timer.status.ok()) continue;
    // Unlike TryCancel, this sends `status` to the client.
    const grpc::Status status = proto::ToGrpcStatus(timer.status);
    grpc_call_cancel_with_status(context->c_call(),
                                 static_cast<grpc_status_code>(status.error_code()),
                                 status.error_message().c_str(), nullptr);
  }
}

}  // namespace zipper::server
