// A load reads the texts "+8" and "008" as the int key 8, but as two other string keys. A change of
// a key's type can therefore make a load read an erased key as a key that it does not convert to.
//
// An alias is a key in which at least one column is replaced with such a reading. An erase stores
// the hashes of the key's aliases, because the key itself is gone when its type changes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "storage/format/key_converter.h"

namespace zipper::storage {

// Returns the aliases of the encoded `key`, which has `types`. Most keys have none.
std::vector<std::string> ListKeyAliases(std::string_view key, const KeyTypes& types,
                                        absl::TimeZone zone);

// Returns the aliases of those keys of `earlier_types` that a load reads as `key` of `types`.
std::vector<std::string> ListEarlierKeyAliases(std::string_view key, const KeyTypes& types,
                                               const KeyTypes& earlier_types, absl::TimeZone zone);

// Returns the key of the types `to` that a load reads for `key` of the types `from`, or nullopt if
// the load would reject it. Unlike with KeyConverter, several keys may have the same result.
std::optional<std::string> ReadKeyAsTypes(std::string_view key, const KeyTypes& from,
                                          const KeyTypes& to, absl::TimeZone zone);

}  // namespace zipper::storage
