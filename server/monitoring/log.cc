#include "server/monitoring/log.h"

#include <utility>

#include "absl/strings/escaping.h"
#include "model/error.h"
#include "model/utf8.h"
#include "model/value.h"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/stubs/logging.h>
#include <google/protobuf/util/json_util.h>
#include <grpc/support/log.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

namespace zipper::server {
namespace {

std::string ToJsonString(std::string_view text) {
  google::protobuf::Value value;
  value.set_string_value(IsUtf8(text) ? std::string(text) : absl::CHexEscape(ToAbsl(text)));
  std::string json;
  return google::protobuf::util::MessageToJsonString(value, &json).ok() ? json : "null";
}

}  // namespace

void InitLogging(const std::string& format, const std::string& level) {
  // The logger's name stores `format`, for Log to read.
  spdlog::set_default_logger(spdlog::stderr_logger_mt(format));
  spdlog::set_pattern(
      format == "json" ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l",%v})" : "%Y-%m-%dT%T.%eZ %l %v",
      spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::from_str(level));
  gpr_set_log_function([](gpr_log_func_args* entry) {
    Log(LogLevel::kWarning, "grpc", {{"message", entry->message}});
  });
  google::protobuf::SetLogHandler([](google::protobuf::LogLevel /*level*/, const char* /*file*/,
                                     int /*line*/, const std::string& message) {
    Log(LogLevel::kWarning, "protobuf", {{"message", message}});
  });
}

void Log(LogLevel level, std::string_view event, const std::vector<LogField>& fields) {
  const bool json = spdlog::default_logger_raw()->name() == "json";
  std::string line = json ? "\"event\":" + ToJsonString(event) : std::string(event);
  for (const LogField& field : fields) {
    absl::StrAppend(&line, json ? ",\"" : " ", field.name, json ? "\":" : "=",
                    field.is_text ? ToJsonString(field.value) : field.value);
  }
  const int spdlog_level = spdlog::level::info + std::to_underlying(level);
  spdlog::default_logger_raw()->log(static_cast<spdlog::level::level_enum>(spdlog_level),
                                    spdlog::string_view_t(line));
}

}  // namespace zipper::server
