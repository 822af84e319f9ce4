#include "client/cli/common/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/cli/common/report.h"
#include "client/formats/text/terminal_text.h"
#include "model/utf8.h"

namespace zipper::cli {
namespace {

constexpr absl::Duration kInitialDelay = absl::Milliseconds(200);
constexpr absl::Duration kRedrawInterval = absl::Milliseconds(100);
constexpr size_t kBarWidth = 24;

void WriteToStderr(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

// Drops characters from the start of `text` until it fits: a wrapped line cannot be overwritten.
std::string TruncateToTerminalWidth(const std::string& text) {
  winsize window_size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window_size) != 0 || window_size.ws_col == 0) {
    window_size.ws_col = 80;
  }
  std::string line;
  for (size_t offset = 0; offset < text.size(); ++offset) {
    if (IsUtf8Continuation(text[offset])) continue;
    line.clear();
    if (formats::AppendForTerminal(std::string_view(text).substr(offset), line) <
        window_size.ws_col)
      break;
  }
  return line;
}

}  // namespace

ProgressBar::ProgressBar(std::string label, uint64_t total)
    : label_(std::move(label)),
      total_(total),
      enabled_(isatty(STDERR_FILENO) != 0),
      start_time_(absl::Now()),
      next_draw_time_(start_time_ + kInitialDelay) {}

ProgressBar::~ProgressBar() {
  if (has_drawn_) WriteToStderr("\r\x1b[K");
}

void ProgressBar::Update(uint64_t completed, uint64_t row_count) {
  if (!enabled_) return;
  const MutexLock lock(mutex_);
  const absl::Time now = absl::Now();
  if (now < next_draw_time_) return;
  next_draw_time_ = now + kRedrawInterval;
  std::string bar;
  if (total_ > 0) {
    const uint64_t percent = std::min(completed, total_) * 100 / total_;
    for (size_t i = 0; i < kBarWidth; ++i) bar += i < percent * kBarWidth / 100 ? "█" : "░";
    absl::StrAppend(&bar, " ", percent, "%  ");
  }
  DrawLine(absl::StrCat(bar, FormatCount(row_count, "row"), "  ",
                        absl::ToInt64Seconds(now - start_time_), " s"));
}

void ProgressBar::ShowPhase(const std::string& phase) {
  if (!enabled_) return;
  const MutexLock lock(mutex_);
  DrawLine(phase);
}

void ProgressBar::DrawLine(const std::string& text) {
  WriteToStderr(
      absl::StrCat("\r", TruncateToTerminalWidth(absl::StrCat(label_, "  ", text)), "\x1b[K"));
  has_drawn_ = true;
}

}  // namespace zipper::cli
