#include "server/options.h"

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "model/error.h"

namespace zipper::server {
namespace {

std::string GetFlagName(absl::string_view option) {
  if (option == "backup_number") return "--backup";
  if (option == "memory_bytes") return "--memory";
  if (option == "staging_bytes") return "--max-staging";
  return "--" + absl::StrReplaceAll(option, {{"_", "-"}});
}

}  // namespace

absl::Status AddFlagNames(const absl::Status& status) {
  const std::optional<std::string> options = GetDetail(status, kOptionDetail);
  if (!options) return status;
  std::string message(status.message());
  for (const absl::string_view option : absl::StrSplit(*options, ',')) {
    const std::string flag = GetFlagName(option);
    absl::StrReplaceAll({{absl::StrCat("`", option, "`"), flag}}, &message);
    if (!message.contains(" " + flag)) absl::StrAppend(&message, " (set zipperd's ", flag, ")");
  }
  return ReplaceErrorMessage(status, message);
}

}  // namespace zipper::server
