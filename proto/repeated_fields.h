// Copies between vectors and protobuf repeated fields.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <google/protobuf/repeated_field.h>

namespace zipper::proto {

template <typename From, typename To, typename Convert>
void AppendToField(const std::vector<From>& from, google::protobuf::RepeatedField<To>* to,
                   Convert convert) {
  if (from.empty()) return;
  const int size = static_cast<int>(from.size());
  to->Reserve(to->size() + size);
  std::ranges::transform(from, to->AddNAlreadyReserved(size), convert);
}

template <typename From, typename To>
void AppendToField(const std::vector<From>& from, google::protobuf::RepeatedField<To>* to) {
  if constexpr (std::is_same_v<From, To>) {
    if (from.empty()) return;
    to->Reserve(to->size() + static_cast<int>(from.size()));
    std::ranges::copy(from, to->AddNAlreadyReserved(static_cast<int>(from.size())));
  } else {
    AppendToField(from, to, [](From value) { return static_cast<To>(value); });
  }
}

inline void AppendToField(const std::vector<std::string>& from,
                          google::protobuf::RepeatedPtrField<std::string>* to) {
  to->Add(from.begin(), from.end());
}

template <typename To, typename From, typename Convert>
std::vector<To> ToVector(const google::protobuf::RepeatedField<From>& from, Convert convert) {
  std::vector<To> to(from.size());
  std::transform(from.begin(), from.end(), to.begin(), convert);
  return to;
}

template <typename To, typename From>
std::vector<To> ToVector(const google::protobuf::RepeatedField<From>& from) {
  if constexpr (std::is_same_v<From, To>) {
    return {from.begin(), from.end()};
  } else {
    return ToVector<To>(from, [](From value) { return static_cast<To>(value); });
  }
}

inline std::vector<std::string> ToVector(
    const google::protobuf::RepeatedPtrField<std::string>& from) {
  return {from.begin(), from.end()};
}

}  // namespace zipper::proto
