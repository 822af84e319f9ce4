#include "storage/format/key_converter.h"

#include "model/error.h"
#include "model/limits.h"
#include "storage/format/key_codec.h"
#include "storage/format/record_conversion.h"

namespace zipper::storage {

std::vector<KeyTypes> ListKeyTypes(const TableState& state, uint64_t commit_number) {
  std::vector<KeyTypes> steps;
  const auto add_step = [&](const auto& columns) {
    KeyTypes& types = steps.emplace_back();
    for (const StoredColumn& column : columns) types.push_back(ToColumnDef(column));
  };
  for (const StoredConversion& conversion : state.conversions()) {
    if (conversion.commit() <= commit_number || conversion.key_before().empty()) continue;
    if (steps.empty()) add_step(conversion.key_before());
    add_step(conversion.key_after());
  }
  return steps;
}

absl::StatusOr<std::string_view> KeyConverter::Convert(std::string_view key, const KeyTypes& from,
                                                       const KeyTypes& to) {
  buffer_.Clear();
  ByteReader in(key);
  for (size_t i = 0; i < from.size() && !in.done(); ++i) {
    ZIPPER_ASSIGN_OR_RETURN(
        const Value value,
        values_.ConvertReversibly(ReadKeyValue(from[i].type, in, scratch_), from[i].type, to[i]));
    AppendKeyValue(to[i].type, value, buffer_);
  }
  if (buffer_.size() > kMaxKeyBytes) {
    return MakeError(Reason::kNotConvertible, "the key would be longer than ", kMaxKeyBytes,
                     " bytes");
  }
  result_ = buffer_.view();
  return result_;
}

absl::StatusOr<std::string_view> KeyConverter::Convert(std::string_view key,
                                                       std::span<const KeyTypes> steps) {
  for (size_t i = 1; i < steps.size(); ++i) {
    ZIPPER_ASSIGN_OR_RETURN(key, Convert(key, steps[i - 1], steps[i]));
  }
  return key;
}

std::vector<size_t> GetKeyColumnSizes(std::string_view key, const KeyTypes& types) {
  std::vector<size_t> sizes;
  std::string scratch;
  for (ByteReader in(key); sizes.size() < types.size() && !in.done();) {
    const size_t remaining_size = in.remaining().size();
    ReadKeyValue(types[sizes.size()].type, in, scratch);
    sizes.push_back(remaining_size - in.remaining().size());
  }
  return sizes;
}

}  // namespace zipper::storage
