// Errors. Each has a canonical status code, a stable machine-readable reason and a human-readable
// message.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace zipper {

// Each reason maps to one canonical code. Reason names are part of the API: never rename one.
enum class Reason {
  kBadRequest,
  kBadSchema,
  kBadRow,
  kColumnMismatch,
  kConflictingRows,
  kFutureTime,
  kRowCountMismatch,
  kTooLarge,
  kUnknownTable,
  kUnknownLoad,
  kTableExists,
  kLoadIdReused,
  kLoadUndone,
  kFixedColumnChanged,
  kMassDelete,
  kUnterminatedInput,
  kAmbiguousReplace,
  kPruned,
  kClosesKey,
  kNotConvertible,
  kUnknownCommit,
  kResyncRequired,
  kNotConfigured,
  kNewerFormat,
  kConcurrentChange,
  kBusy,
  kNoSpace,
  kUnavailable,
  kNotOwner,
  kStorageFailure,
  kDamaged,
  kUnauthenticated,
  kForbidden,
  kIdle,
  kCancelled,
  kInternal,
};

// Returns the name that clients see, such as "MASS_DELETE".
std::string_view GetReasonName(Reason reason);

absl::Status MakeErrorWithMessage(Reason reason, std::string_view message);

// Returns an error whose message is the concatenation of `parts`.
template <typename... Parts>
absl::Status MakeError(Reason reason, const Parts&... parts) {
  return MakeErrorWithMessage(reason, absl::StrCat(parts...));
}

// Returns the name of the reason that `status` carries, or "" if it has none.
std::string ReasonOf(const absl::Status& status);
bool HasReason(const absl::Status& status, Reason reason);
// Returns `status` with the reason called `name`. An empty `name` leaves it unchanged.
absl::Status AttachReasonName(absl::Status status, std::string_view name);

// Details are machine-readable key-value pairs, which reach the client with the error.
//
// The request fields that remedy the error: their proto names, separated by commas.
inline constexpr std::string_view kFieldDetail = "field";
// The server options that remedy the error: names of StoreOptions members, separated by commas.
inline constexpr std::string_view kOptionDetail = "option";
// The kind of a CONFLICTING_ROWS error: "overlap" for overlapping time ranges.
inline constexpr std::string_view kConflictDetail = "conflict";
// The part of a row that a FUTURE_TIME error is about: "end" for its end.
inline constexpr std::string_view kPartDetail = "part";
// The total number of invalid rows, if the message lists several.
inline constexpr std::string_view kRowsDetail = "rows";

// Returns `status` with the detail `key` set to `value`. An OK `status` is returned unchanged.
// REQUIRES: `key` consists of lowercase ASCII letters, and `value` is printable ASCII.
absl::Status WithDetail(absl::Status status, std::string_view key, std::string_view value);
std::optional<std::string> GetDetail(const absl::Status& status, std::string_view key);
// Returns all details of `status`, sorted by key.
std::vector<std::pair<std::string, std::string>> GetDetails(const absl::Status& status);

// Returns an error with `message`, and the code, the reason and the details of `status`. An OK
// `status` is returned unchanged.
absl::Status ReplaceErrorMessage(const absl::Status& status, std::string_view message);

// As ReplaceErrorMessage, but prefixes the existing message with "`context`: ".
absl::Status AddErrorContext(std::string_view context, const absl::Status& status);

// Makes user-supplied `text` safe to include in a message: truncates it to 80 bytes, and escapes
// control characters and invalid UTF-8.
std::string ToPrintable(std::string_view text);

// Debian's Abseil defines absl::string_view as a type distinct from std::string_view.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

}  // namespace zipper

#define ZIPPER_RETURN_IF_ERROR(expression)                                \
  do {                                                                    \
    if (absl::Status zipper_status = (expression); !zipper_status.ok()) { \
      return zipper_status;                                               \
    }                                                                     \
  } while (false)

#define ZIPPER_CONCAT_INNER(a, b) a##b
#define ZIPPER_CONCAT(a, b) ZIPPER_CONCAT_INNER(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ZIPPER_ASSIGN_INNER(result, target, expression) \
  auto result = (expression);                           \
  if (!result.ok()) return std::move(result).status();  \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ZIPPER_ASSIGN_OR_RETURN(target, expression) \
  ZIPPER_ASSIGN_INNER(ZIPPER_CONCAT(zipper_result_, __LINE__), target, expression)
