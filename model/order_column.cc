#include "model/order_column.h"

#include <algorithm>
#include <array>

namespace zipper {
namespace {

struct OrderTypeName {
  std::string_view name;
  OrderType type;
};

// The first name of each type is canonical; the others are the corresponding column types.
constexpr auto kOrderTypeNames = std::to_array<OrderTypeName>({
    {"number", OrderType::kNumber},
    {"time", OrderType::kTime},
    {"text", OrderType::kText},
    {"hex", OrderType::kHex},
    {"lsn", OrderType::kLsn},
    {"binlog", OrderType::kBinlog},
    {"int", OrderType::kNumber},
    {"decimal", OrderType::kNumber},
    {"double", OrderType::kNumber},
    {"date", OrderType::kTime},
    {"timestamp", OrderType::kTime},
    {"string", OrderType::kText},
});

}  // namespace

std::string_view GetOrderTypeName(OrderType type) {
  const auto* entry = std::ranges::find(kOrderTypeNames, type, &OrderTypeName::type);
  return entry == kOrderTypeNames.end() ? "unspecified" : entry->name;
}

OrderColumn ParseOrderColumn(std::string_view text) {
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos) {
    const auto* entry =
        std::ranges::find(kOrderTypeNames, text.substr(colon + 1), &OrderTypeName::name);
    if (entry != kOrderTypeNames.end()) return {std::string(text.substr(0, colon)), entry->type};
  }
  return {std::string(text)};
}

}  // namespace zipper
