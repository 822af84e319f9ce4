// An alias has, for each column, a byte with a type and then a key value of that type.
#include "storage/format/key_aliases.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "model/error.h"
#include "storage/format/key_codec.h"

namespace zipper::storage {
namespace {

// Set in the type byte of a column that was replaced with its reading as that type.
constexpr uint8_t kIsReplacedFlag = 0x80;
// The number of aliases is exponential in that of the columns. Once it has reached this limit,
// further columns are not replaced.
constexpr size_t kMaxAliasCount = 256;

// Returns the key value of type `to` that a load reads for `value`, or nullopt if it is invalid.
std::optional<std::string> ReadValueAsType(Value value, Type from, Type to, absl::TimeZone zone) {
  LosslessConverter converter(zone);
  const std::string text = FormatValue(from, value, zone);
  std::string scratch;
  absl::StatusOr<Value> result = converter.Convert(value, from, {.type = to});
  if (!result.ok()) {
    // A file reader also accepts surrounding spaces, and "08.0" for an int.
    const Type parsed_type = to == Type::kInt ? Type::kDecimal : to;
    result = ParseValue(parsed_type, ToStd(absl::StripAsciiWhitespace(text)), zone, scratch);
    if (result.ok()) result = converter.Convert(*result, parsed_type, {.type = to});
  }
  if (!result.ok()) return std::nullopt;
  ByteWriter out;
  AppendKeyValue(to, *result, out);
  return std::string(out.view());
}

// Builds all combinations of the alternatives of a key's columns.
class AliasBuilder {
 public:
  explicit AliasBuilder(absl::TimeZone zone) : zone_(zone) {}

  // Adds the reading of `value` as type `to`, if there is one, to the next column's alternatives.
  void AddAlternative(Value value, Type from, Type to, bool is_replaced) {
    if (!alternatives_.empty() && aliases_.size() >= kMaxAliasCount) return;
    std::optional<std::string> bytes = ReadValueAsType(value, from, to, zone_);
    if (!bytes) return;
    bytes->insert(0, 1,
                  static_cast<char>(std::to_underlying(to) | (is_replaced ? kIsReplacedFlag : 0)));
    alternatives_.push_back({*std::move(bytes), is_replaced});
  }

  void FinishColumn() {
    std::vector<Part> extended;
    for (const auto& [alias, column] : std::views::cartesian_product(aliases_, alternatives_)) {
      extended.push_back({alias.bytes + column.bytes, alias.is_replaced || column.is_replaced});
    }
    aliases_ = std::move(extended);
    alternatives_.clear();
  }

  std::vector<std::string> Finish() && {
    std::vector<std::string> aliases;
    for (Part& alias : aliases_) {
      if (alias.is_replaced) aliases.push_back(std::move(alias.bytes));
    }
    return aliases;
  }

 private:
  struct Part {
    std::string bytes;
    bool is_replaced = false;
  };

  absl::TimeZone zone_;
  std::vector<Part> aliases_{1};  // Of the finished columns.
  std::vector<Part> alternatives_;
};

}  // namespace

std::vector<std::string> ListKeyAliases(std::string_view key, const KeyTypes& types,
                                        absl::TimeZone zone) {
  AliasBuilder builder(zone);
  LosslessConverter converter(zone);
  ByteReader in(key);
  std::string scratch;
  for (const ColumnDef& column : types) {
    const Value value = ReadKeyValue(column.type, in, scratch);
    builder.AddAlternative(value, column.type, column.type, /*is_replaced=*/false);
    // A decimal represents an int too.
    for (const Type type :
         {Type::kDecimal, Type::kDouble, Type::kBool, Type::kDate, Type::kTimestamp}) {
      if (converter.ConvertReversibly(value, column.type, {.type = type}).ok()) continue;
      builder.AddAlternative(value, column.type, type, /*is_replaced=*/true);
    }
    builder.FinishColumn();
  }
  return std::move(builder).Finish();
}

std::vector<std::string> ListEarlierKeyAliases(std::string_view key, const KeyTypes& types,
                                               const KeyTypes& earlier_types, absl::TimeZone zone) {
  AliasBuilder builder(zone);
  ByteReader in(key);
  std::string scratch;
  for (const auto& [column, earlier_column] : std::views::zip(types, earlier_types)) {
    const Type type = column.type;
    const Value value = ReadKeyValue(type, in, scratch);
    builder.AddAlternative(value, type, earlier_column.type, /*is_replaced=*/false);
    if (type != earlier_column.type && type != Type::kString) {
      builder.AddAlternative(value, type, type == Type::kInt ? Type::kDecimal : type,
                             /*is_replaced=*/true);
    }
    builder.FinishColumn();
  }
  return std::move(builder).Finish();
}

std::optional<std::string> ReadKeyAsTypes(std::string_view key, const KeyTypes& from,
                                          const KeyTypes& to, absl::TimeZone zone) {
  std::string result;
  ByteReader in(key);
  std::string scratch;
  for (const auto& [from_column, to_column] : std::views::zip(from, to)) {
    const std::optional<std::string> value = ReadValueAsType(
        ReadKeyValue(from_column.type, in, scratch), from_column.type, to_column.type, zone);
    if (!value) return std::nullopt;
    result += *value;
  }
  return result;
}

}  // namespace zipper::storage
