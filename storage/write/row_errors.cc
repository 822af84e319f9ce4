#include "storage/write/row_errors.h"

#include <algorithm>

#include "model/error.h"
#include "model/error_list.h"
#include "model/limits.h"
#include "model/utf8.h"

namespace zipper::storage {

uint32_t OriginTable::Add(const std::string& origin_name) {
  // A long path keeps its suffix, which identifies the file better than its prefix.
  constexpr size_t kMaxNameBytes = 72;
  const std::string_view suffix = GetUtf8Suffix(origin_name, kMaxNameBytes);
  const std::string name = (suffix.size() < origin_name.size() ? "..." : "") + ToPrintable(suffix);
  if (names_.empty() || names_.back() != name) names_.push_back(name);
  return static_cast<uint32_t>(names_.size() - 1);
}

std::string OriginTable::FormatLocation(RowLocation location) const {
  const std::string& name = names_.at(location.origin_index);
  return name.empty() ? absl::StrCat("row ", location.line_number)
                      : absl::StrCat(name, ":", location.line_number);
}

std::string OriginTable::FormatRelativeLocation(RowLocation location, RowLocation reference) const {
  const bool same_file =
      location.origin_index == reference.origin_index && !names_.at(location.origin_index).empty();
  return same_file ? absl::StrCat("line ", location.line_number) : FormatLocation(location);
}

void RowErrors::Add(RowLocation location, absl::Status error) {
  ++total_count_;
  const auto position =
      std::ranges::upper_bound(errors_, location, {}, &std::pair<RowLocation, absl::Status>::first);
  errors_.emplace(position, location, std::move(error));
  if (errors_.size() > kMaxRowsInError) errors_.pop_back();
}

void RowErrors::Add(const RowErrors& others) {
  for (const auto& [location, error] : others.errors_) Add(location, error);
  total_count_ += others.total_count_ - others.errors_.size();
}

absl::Status RowErrors::ToStatus(const OriginTable& origins) const {
  if (empty()) return absl::OkStatus();
  std::vector<absl::Status> located_errors;
  located_errors.reserve(errors_.size());
  for (const auto& [location, error] : errors_) {
    located_errors.push_back(AddErrorContext(origins.FormatLocation(location), error));
  }
  return CombineRowErrors(located_errors, total_count_);
}

}  // namespace zipper::storage
