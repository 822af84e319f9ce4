#include "model/error.h"

#include <algorithm>
#include <array>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "model/utf8.h"

namespace zipper {
namespace {

constexpr absl::string_view kReasonPayload = "zipper/reason";
constexpr absl::string_view kDetailPayloadPrefix = "zipper/detail/";

struct ReasonInfo {
  std::string_view name;
  absl::StatusCode code;
};

using enum absl::StatusCode;

// Indexed by `Reason`.
constexpr auto kReasons = std::to_array<ReasonInfo>({
    {"BAD_REQUEST", kInvalidArgument},
    {"BAD_SCHEMA", kInvalidArgument},
    {"BAD_ROW", kInvalidArgument},
    {"COLUMN_MISMATCH", kInvalidArgument},
    {"CONFLICTING_ROWS", kInvalidArgument},
    {"FUTURE_TIME", kInvalidArgument},
    {"ROW_COUNT_MISMATCH", kInvalidArgument},
    {"TOO_LARGE", kInvalidArgument},
    {"UNKNOWN_TABLE", kNotFound},
    {"UNKNOWN_LOAD", kNotFound},
    {"TABLE_EXISTS", kAlreadyExists},
    {"LOAD_ID_REUSED", kAlreadyExists},
    {"LOAD_UNDONE", kFailedPrecondition},
    {"FIXED_COLUMN_CHANGED", kFailedPrecondition},
    {"MASS_DELETE", kFailedPrecondition},
    {"UNTERMINATED_INPUT", kFailedPrecondition},
    {"AMBIGUOUS_REPLACE", kFailedPrecondition},
    {"PRUNED", kFailedPrecondition},
    {"CLOSES_KEY", kFailedPrecondition},
    {"NOT_CONVERTIBLE", kFailedPrecondition},
    {"UNKNOWN_COMMIT", kNotFound},
    {"RESYNC_REQUIRED", kFailedPrecondition},
    {"NOT_CONFIGURED", kFailedPrecondition},
    {"NEWER_FORMAT", kFailedPrecondition},
    {"CONCURRENT_CHANGE", kAborted},
    {"BUSY", kResourceExhausted},
    {"NO_SPACE", kResourceExhausted},
    {"UNAVAILABLE", kUnavailable},
    {"NOT_OWNER", kUnavailable},
    {"STORAGE_FAILURE", kUnavailable},
    {"DAMAGED", kDataLoss},
    {"UNAUTHENTICATED", kUnauthenticated},
    {"FORBIDDEN", kPermissionDenied},
    {"IDLE", kDeadlineExceeded},
    {"CANCELLED", kCancelled},
    {"INTERNAL", kInternal},
});
static_assert(kReasons.size() == std::to_underlying(Reason::kInternal) + 1);

}  // namespace

std::string_view GetReasonName(Reason reason) {
  return kReasons.at(std::to_underlying(reason)).name;
}

absl::Status MakeErrorWithMessage(Reason reason, std::string_view message) {
  const ReasonInfo& info = kReasons.at(std::to_underlying(reason));
  return AttachReasonName({info.code, ToAbsl(message)}, info.name);
}

std::string ReasonOf(const absl::Status& status) {
  return std::string(status.GetPayload(kReasonPayload).value_or(absl::Cord()));
}

bool HasReason(const absl::Status& status, Reason reason) {
  return ReasonOf(status) == GetReasonName(reason);
}

absl::Status AttachReasonName(absl::Status status, std::string_view name) {
  if (!name.empty()) status.SetPayload(kReasonPayload, absl::Cord(ToAbsl(name)));
  return status;
}

absl::Status WithDetail(absl::Status status, std::string_view key, std::string_view value) {
  status.SetPayload(absl::StrCat(kDetailPayloadPrefix, ToAbsl(key)), absl::Cord(ToAbsl(value)));
  return status;
}

std::optional<std::string> GetDetail(const absl::Status& status, std::string_view key) {
  const auto payload = status.GetPayload(absl::StrCat(kDetailPayloadPrefix, ToAbsl(key)));
  return payload ? std::optional(std::string(*payload)) : std::nullopt;
}

std::vector<std::pair<std::string, std::string>> GetDetails(const absl::Status& status) {
  std::vector<std::pair<std::string, std::string>> details;
  status.ForEachPayload([&](absl::string_view name, const absl::Cord& payload) {
    if (absl::ConsumePrefix(&name, kDetailPayloadPrefix)) {
      details.emplace_back(std::string(name), std::string(payload));
    }
  });
  std::ranges::sort(details);
  return details;
}

absl::Status ReplaceErrorMessage(const absl::Status& status, std::string_view message) {
  absl::Status result(status.code(), ToAbsl(message));
  status.ForEachPayload(
      [&](absl::string_view name, const absl::Cord& payload) { result.SetPayload(name, payload); });
  return result;
}

absl::Status AddErrorContext(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return ReplaceErrorMessage(status, absl::StrCat(ToAbsl(context), ": ", status.message()));
}

std::string ToPrintable(std::string_view text) {
  constexpr size_t kMaxBytes = 80;
  const std::string_view prefix = GetUtf8Prefix(text, kMaxBytes);
  // 0xC2 0x80..0x9F encode the C1 control characters, which terminals interpret.
  bool is_safe_utf8 = IsUtf8(prefix);
  for (size_t i = 0; is_safe_utf8 && i + 1 < prefix.size(); ++i) {
    is_safe_utf8 = prefix[i] != '\xC2' || static_cast<unsigned char>(prefix[i + 1]) > 0x9F;
  }
  return absl::StrCat(
      is_safe_utf8 ? absl::Utf8SafeCHexEscape(ToAbsl(prefix)) : absl::CHexEscape(ToAbsl(prefix)),
      prefix.size() < text.size() ? "..." : "");
}

}  // namespace zipper
