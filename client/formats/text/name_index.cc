#include "client/formats/text/name_index.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::formats {

std::string NormalizeText(std::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) return absl::AsciiStrToLower(ToAbsl(text));
  constexpr int kOptions =
      UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  // Reordering combining marks takes quadratic time, and longer text is neither a name nor a date.
  if (text.size() > 4 * kMaxNameBytes) return std::string(text);
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                   &mapped, static_cast<utf8proc_option_t>(kOptions));
  if (size < 0) return std::string(text);
  std::string normalized(reinterpret_cast<const char*>(mapped), size);
  std::free(mapped);
  return normalized;
}

std::string NormalizeName(std::string_view name, NameMatching matching) {
  if (matching == NameMatching::kIdentifier) return absl::AsciiStrToLower(ToAbsl(name));
  std::string normalized = NormalizeText(name);
  std::erase_if(normalized, [](char c) { return absl::ascii_isspace(c) || c == '_' || c == '-'; });
  return normalized;
}

NameIndex::NameIndex(const std::vector<std::string>& names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (!index_by_name_.emplace(names[i], i).second) continue;
    const auto [entry, inserted] =
        index_by_normalized_name_.emplace(NormalizeName(names[i], NameMatching::kHeader), i);
    if (!inserted || entry->first.empty()) entry->second.reset();
  }
}

std::optional<size_t> NameIndex::Find(std::string_view name) const {
  if (const auto exact = index_by_name_.find(ToAbsl(name)); exact != index_by_name_.end()) {
    return exact->second;
  }
  if (index_by_normalized_name_.empty()) return std::nullopt;
  const auto normalized =
      index_by_normalized_name_.find(NormalizeName(name, NameMatching::kHeader));
  return normalized == index_by_normalized_name_.end() ? std::nullopt : normalized->second;
}

std::string FormatNameList(const std::vector<std::string>& names) {
  constexpr size_t kMaxListedNames = 20;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), kMaxListedNames); ++i) {
    absl::StrAppend(&list, i > 0 ? ", " : "", ToPrintable(names[i]));
  }
  if (names.size() > kMaxListedNames) {
    absl::StrAppend(&list, " and ", names.size() - kMaxListedNames, " more");
  }
  return list;
}

}  // namespace zipper::formats
