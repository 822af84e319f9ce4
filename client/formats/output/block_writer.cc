#include "client/formats/output/block_writer.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "model/error.h"

namespace zipper::formats {
namespace {

constexpr auto kFormatNames =
    std::to_array<std::string_view>({"table", "csv", "tsv", "hive", "json", "excel", "parquet"});
constexpr std::string_view kClosedPipe = "CLOSED_PIPE";

}  // namespace

std::vector<std::string> GetOutputFormatNames() {
  return {kFormatNames.begin(), kFormatNames.end()};
}

std::optional<OutputFormat> FindOutputFormat(std::string_view name) {
  const auto* found = std::ranges::find(kFormatNames, name);
  if (found == kFormatNames.end()) return std::nullopt;
  return static_cast<OutputFormat>(found - kFormatNames.begin());
}

TextSink MakeDescriptorSink(int descriptor, std::string name) {
  return [descriptor, name = std::move(name)](std::string_view text) {
    while (!text.empty()) {
      const ssize_t written = write(descriptor, text.data(), text.size());
      const int error = errno;
      if (written >= 0) {
        text.remove_prefix(written);
      } else if (error == EAGAIN) {
        // The parent process may have passed a non-blocking pipe.
        pollfd poll_request = {.fd = descriptor, .events = POLLOUT};
        poll(&poll_request, 1, -1);
      } else if (error == EPIPE) {
        return AttachReasonName(absl::CancelledError("the pipe was closed"), kClosedPipe);
      } else if (error != EINTR) {
        return MakeError(error == ENOSPC ? Reason::kNoSpace : Reason::kStorageFailure,
                         "cannot write ", name, ": ", std::generic_category().message(error));
      }
    }
    return absl::OkStatus();
  };
}

bool IsClosedPipe(const absl::Status& status) { return ReasonOf(status) == kClosedPipe; }

absl::Status BlockWriter::WriteBlock(const Block& block) {
  std::vector<const Column*> columns;
  columns.reserve(block.size());
  for (const Column& column : block) columns.push_back(&column);
  return Write(columns);
}

}  // namespace zipper::formats
