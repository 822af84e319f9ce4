#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::storage {

// Counts the keys that reject an alter, and keeps the errors of the first kMaxRowsInError.
class KeyErrors {
 public:
  bool empty() const { return key_count_ == 0; }

  // `error` names the key.
  void Add(const absl::Status& error) {
    if (++key_count_ <= kMaxRowsInError) errors_.push_back(error);
  }
  void Add(const KeyErrors& other) {
    for (const absl::Status& error : other.errors_) Add(error);
    key_count_ += other.key_count_ - other.errors_.size();
  }

  // Returns OK if empty, and otherwise one line for each error, and one with the count of keys.
  absl::Status ToStatus() const {
    if (empty()) return absl::OkStatus();
    std::string message;
    for (const absl::Status& error : errors_) absl::StrAppend(&message, error.message(), "\n");
    absl::StrAppend(&message, "the table was not altered, because of ", key_count_,
                    key_count_ == 1 ? " key" : " keys",
                    "; undo or replace the loads with these rows, or prune or erase them");
    return WithDetail(ReplaceErrorMessage(errors_.front(), message), kRowsDetail,
                      absl::StrCat(key_count_));
  }

 private:
  std::vector<absl::Status> errors_;
  uint64_t key_count_ = 0;
};

}  // namespace zipper::storage
