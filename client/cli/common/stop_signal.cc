#include "client/cli/common/stop_signal.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <utility>

namespace zipper::cli {

CancellationFlag& InstallStopHandler(unsigned grace_period_seconds) {
  static CancellationFlag stop_flag = false;
  static std::atomic<unsigned> alarm_seconds;
  alarm_seconds = grace_period_seconds;
  static_cast<void>(std::signal(SIGALRM, [](int) { std::_Exit(0); }));
  for (const int signal_number : {SIGINT, SIGTERM}) {
    static_cast<void>(std::signal(signal_number, [](int) {
      if (!stop_flag.exchange(true)) alarm(alarm_seconds);
    }));
  }
  return stop_flag;
}

TerminationCleanup::TerminationCleanup(std::function<void()> clean_up)
    : clean_up_(std::move(clean_up)) {
  instance_ = this;
  for (const int signal_number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (sigaction(signal_number, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    action.sa_handler = HandleSignal;
    action.sa_flags = SA_NODEFER | SA_RESTART;
    sigaction(signal_number, &action, nullptr);
  }
}

void TerminationCleanup::HandleSignal(int signal_number) {
  // On any other thread, `clean_up_` would race with the work that it undoes.
  if (gettid() != getpid()) {
    tgkill(getpid(), getpid(), signal_number);
    return;
  }
  if (const TerminationCleanup* instance = instance_) instance->clean_up_();
  static_cast<void>(std::signal(signal_number, SIG_DFL));
  static_cast<void>(std::raise(signal_number));
  // The default action does not terminate the first process of a container.
  std::_Exit(128 + signal_number);
}

}  // namespace zipper::cli
