#include "proto/status_conversion.h"

#include "model/error.h"
#include "model/utf8.h"

namespace zipper::proto {
namespace {

// By default clients accept 8 KiB of metadata, and discard the whole status if it is larger.
constexpr size_t kMaxEncodedBytes = 6000;

// gRPC percent-encodes bytes outside printable ASCII, so each takes three bytes.
std::string TruncateMessage(std::string text) {
  size_t encoded_bytes = 0;
  for (size_t size = 0; size < text.size(); ++size) {
    const char c = text[size];
    encoded_bytes += c < ' ' || c > '~' || c == '%' ? 3 : 1;
    if (encoded_bytes > kMaxEncodedBytes && !IsUtf8Continuation(c))
      return text.substr(0, size) + "...";
  }
  return text;
}

}  // namespace

std::string GetWireReason(const absl::Status& status) {
  std::string reason = ReasonOf(status);
  return reason.empty() ? std::string(GetReasonName(Reason::kInternal)) : reason;
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  return {static_cast<grpc::StatusCode>(status.code()),
          TruncateMessage(absl::StrCat("[", GetWireReason(status), "] ", status.message()))};
}

std::vector<std::pair<std::string, std::string>> MakeErrorTrailers(const absl::Status& status) {
  std::vector<std::pair<std::string, std::string>> trailers = GetDetails(status);
  for (auto& [key, value] : trailers) key.insert(0, kDetailKeyPrefix);
  trailers.emplace_back(kReasonKey, GetWireReason(status));
  return trailers;
}

// A call that the server cancels has no trailers, so the reason is parsed from the message.
absl::Status FromGrpcStatus(const grpc::Status& status, const Metadata& trailers) {
  if (status.ok()) return absl::OkStatus();
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  const std::string text = status.error_message();
  const size_t bracket_offset = text.find("] ");
  if (!text.starts_with('[') || bracket_offset == std::string::npos) return {code, text};
  absl::Status error =
      AttachReasonName({code, text.substr(bracket_offset + 2)}, text.substr(1, bracket_offset - 1));
  for (const auto& [name, value] : trailers) {
    const std::string_view key(name.data(), name.size());
    if (!key.starts_with(kDetailKeyPrefix)) continue;
    error = WithDetail(std::move(error), key.substr(kDetailKeyPrefix.size()),
                       {value.data(), value.size()});
  }
  return error;
}

}  // namespace zipper::proto
