#include "server/rpc/cancellation_monitor.h"

#include "server/rpc/call.h"

namespace zipper::server {
namespace {

constexpr absl::Duration kCancellationPollInterval = absl::Milliseconds(50);

}  // namespace

CancellationMonitor::Registration::Registration(CancellationMonitor& monitor, Call& call)
    : monitor_(monitor), call_(call) {
  const MutexLock lock(monitor_.mutex_);
  position_ = monitor_.registrations_.insert(monitor_.registrations_.end(), this);
}

CancellationMonitor::Registration::~Registration() {
  const MutexLock lock(monitor_.mutex_);
  monitor_.registrations_.erase(position_);
}

CancellationMonitor::CancellationMonitor()
    : thread_([this](const std::stop_token& stop) {
        while (SleepUnlessStopped(stop, kCancellationPollInterval)) PollCalls();
      }) {}

void CancellationMonitor::PollCalls() {
  const MutexLock lock(mutex_);
  for (Registration* registration : registrations_) {
    if (registration->call_.IsCancelled()) registration->flag_ = true;
  }
}

}  // namespace zipper::server
