// The columns whose values order a key's rows with the same time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace zipper {

// How the values of an order column compare. The values are stored.
enum class OrderType : uint8_t {
  kUnspecified = 0,  // Inferred from the values.
  kNumber = 1,
  kTime = 2,
  kText = 3,    // Bytewise.
  kHex = 4,     // One hexadecimal integer.
  kLsn = 5,     // Hexadecimal integers separated by "/" or ":", such as 16/B374D848.
  kBinlog = 6,  // Text in which runs of digits compare as integers, such as binlog.000007:950.
};

std::string_view GetOrderTypeName(OrderType type);

struct OrderColumn {
  std::string name;
  OrderType type = OrderType::kUnspecified;
};

// Parses NAME[:TYPE]. A suffix that is not the name of a type is part of the name.
OrderColumn ParseOrderColumn(std::string_view text);

}  // namespace zipper
