#include "model/error_list.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "model/assert.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper {

absl::Status CombineRowErrors(std::span<const absl::Status> errors, uint64_t total_count,
                              bool is_lower_bound) {
  ZIPPER_ASSERT(!errors.empty() && errors.size() <= total_count);
  std::string message;
  std::map<std::string, std::vector<std::string>> values_by_detail;
  for (const absl::Status& error : errors) {
    absl::StrAppend(&message, message.empty() ? "" : "\n", error.message());
    for (auto& [key, value] : GetDetails(error)) {
      std::vector<std::string>& values = values_by_detail[key];
      if (!std::ranges::contains(values, value)) values.push_back(std::move(value));
    }
  }
  if (total_count > 1) {
    absl::StrAppend(&message, "\n", is_lower_bound ? "at least " : "", total_count,
                    " rows are invalid");
    if (errors.size() < total_count)
      absl::StrAppend(&message, ", of which ", errors.size(), " are listed");
    values_by_detail[std::string(kRowsDetail)] = {absl::StrCat(total_count)};
  }
  absl::Status status = ReplaceErrorMessage(errors.front(), message);
  for (const auto& [key, values] : values_by_detail) {
    status = WithDetail(status, key, absl::StrJoin(values, ","));
  }
  return status;
}

void RowErrorList::Add(const absl::Status& error) {
  ++total_count_;
  if (errors_.size() < kMaxRowsInError) errors_.push_back(error);
}

void RowErrorList::Add(const RowErrorList& other) {
  for (const absl::Status& error : other.errors_) Add(error);
  total_count_ += other.total_count_ - other.errors_.size();
  is_incomplete_ |= other.is_incomplete_;
}

absl::Status RowErrorList::ToStatus() const {
  return empty() ? absl::OkStatus() : CombineRowErrors(errors_, total_count_, is_incomplete_);
}

}  // namespace zipper
