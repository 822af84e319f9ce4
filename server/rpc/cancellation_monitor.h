#pragma once

#include <list>
#include <thread>

#include "model/cancellation.h"
#include "model/mutex.h"

namespace zipper::server {

class Call;

// Polls the running calls on a thread of its own, and sets the CancellationFlag of each that gRPC
// has cancelled. gRPC cancels all calls when the server shuts down. Thread-safe.
class CancellationMonitor {
 public:
  // Monitors `call`, and attaches its flag to the current thread, until destroyed.
  // REQUIRES: `call` is synchronous.
  class Registration {
   public:
    Registration(CancellationMonitor& monitor, Call& call);
    Registration(const Registration&) = delete;
    Registration& operator=(const Registration&) = delete;
    ~Registration();

   private:
    friend class CancellationMonitor;

    CancellationMonitor& monitor_;
    Call& call_;
    CancellationFlag flag_ = false;
    const CancellationScope scope_{&flag_};
    std::list<Registration*>::iterator position_;
  };

  CancellationMonitor();

 private:
  void PollCalls() ABSL_LOCKS_EXCLUDED(mutex_);

  Mutex mutex_;
  std::list<Registration*> registrations_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace zipper::server
