// A record's key is the column family and the mutation's key. Its value is empty for a delete, and
// otherwise one byte followed by the mutation's value.
#include "storage/write/mutation_sorter.h"

#include <string>
#include <utility>

#include "model/error.h"

namespace zipper::storage {

absl::Status MutationSorter::Add(const Mutation& mutation) {
  scratch_.Clear();
  scratch_.WriteByte(std::to_underlying(mutation.family));
  scratch_.WriteBytes(mutation.key);
  const size_t key_size = scratch_.size();
  if (mutation.value) {
    scratch_.WriteByte(0);
    scratch_.WriteBytes(*mutation.value);
  }
  return sorter_.Add(scratch_.view().substr(0, key_size), scratch_.GetSuffix(key_size));
}

absl::Status MutationSorter::Drain(MutationVisitor visit) {
  std::string key;
  bool is_delete_pending = false;  // Of `key`. A put of it may still follow.
  const auto visit_key = [&](std::optional<std::string_view> value) {
    is_delete_pending = false;
    return visit({static_cast<ColumnFamily>(key.front()), std::string_view(key).substr(1), value});
  };
  ZIPPER_RETURN_IF_ERROR(sorter_.Drain([&](const ExternalSorter::Record& record) {
    if (record.key != key) {
      if (is_delete_pending) ZIPPER_RETURN_IF_ERROR(visit_key(std::nullopt));
      key = record.key;
      is_delete_pending = true;
    }
    return record.value.empty() ? absl::OkStatus() : visit_key(record.value.substr(1));
  }));
  return is_delete_pending ? visit_key(std::nullopt) : absl::OkStatus();
}

}  // namespace zipper::storage
