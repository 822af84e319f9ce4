// The server's structured log: one line per event, on standard error.
//
// Never log an RPC's error message, a scope or a key: they contain user data. Log the reason.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"

namespace zipper::server {

enum class LogLevel { kInfo, kWarning, kError };

struct LogField {
  LogField(const char* key, std::string_view text) : name(key), value(text) {}
  template <typename Number>
    requires std::integral<Number> || std::floating_point<Number>
  LogField(const char* key, Number number)
      : name(key), value(absl::StrCat(number)), is_text(false) {}

  const char* name;
  std::string value;
  bool is_text = true;
};

// Configures the log and redirects gRPC's and Protobuf's logs to it. REQUIRES: no other thread has
// started.
void InitLogging(const std::string& format, const std::string& level);

void Log(LogLevel level, std::string_view event, const std::vector<LogField>& fields = {});

}  // namespace zipper::server
