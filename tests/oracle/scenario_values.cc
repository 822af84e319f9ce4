#include "tests/oracle/scenario_values.h"

#include <array>

namespace zipper::oracle {

using std::string_view_literals::operator""sv;

std::string_view GetIdText(Type original_type, int id) {
  using Ids = std::array<std::string_view, kMaxIds>;
  static constexpr Ids kStrings = {"",   "\0"sv, "\0\1"sv, "\1", "008", "56", "6",
                                   "6 ", "8",    "a",      "ab", "b",   "é",  "中"};
  static constexpr Ids kInts = {"-9223372036854775808",
                                "-1",
                                "0",
                                "1",
                                "6",
                                "9",
                                "10",
                                "56",
                                "127",
                                "128",
                                "255",
                                "256",
                                "65536",
                                "9223372036854775807"};
  static constexpr Ids kDecimals = {"-10", "-9.5", "-9",  "-0.05", "0",  "0.05", "0.5",
                                    "1",   "1.05", "1.5", "9",     "10", "10.1", "100"};
  if (original_type == Type::kString) return kStrings.at(id);
  return (original_type == Type::kInt ? kInts : kDecimals).at(id);
}

std::string_view GetCellText(Type original_type, int cell, bool alternate_form) {
  static constexpr std::array<std::array<std::string_view, 3>, 7> kTexts = {{
      {"", "text", ""},
      {"0", "-7", "00"},
      {"1.5", "-20", "1.50"},
      {"NaN", "0.25", "NaN"},
      {"false", "true", "false"},
      {"1970-01-01", "2021-03-04", "1970-01-01"},
      {"1970-01-01T00:00:00Z", "1969-07-20T20:17:40.5Z", "1970-01-01T01:00:00+01:00"},
  }};
  return kTexts.at(static_cast<size_t>(original_type))
      .at(cell == 1 && alternate_form ? 2 : cell - 1);
}

int GetIdSortIndex(Type original_type, Type type, int id) {
  if (type != Type::kString) return id;
  int lower_id_count = 0;
  for (int other_id = 0; other_id < kMaxIds; ++other_id) {
    if (GetIdText(original_type, other_id) < GetIdText(original_type, id)) ++lower_id_count;
  }
  return lower_id_count;
}

// The two cells of each type have the same order by value and as text.
int GetCellSortIndex(Type original_type, int cell) {
  return GetCellText(original_type, cell) < GetCellText(original_type, 3 - cell) ? 0 : 1;
}

std::vector<Type> GetIdTargetTypes(Type original_type) {
  if (original_type == Type::kInt) return {Type::kInt, Type::kDecimal, Type::kString};
  return {original_type, Type::kString};
}

std::vector<Type> GetCellTargetTypes(Type original_type) {
  using enum Type;
  switch (original_type) {
    case kString:
      return {kString, kInt};
    case kInt:
    case kDecimal:
    case kDouble:
      return {kString, kInt, kDecimal, kDouble};
    default:
      return {kString, original_type};
  }
}

bool IsConvertible(Type original_type, Type type, int cell) {
  if (cell == 0 || cell == kUnsent || type == original_type || type == Type::kString) return true;
  if (original_type == Type::kString) return false;
  const std::string_view text = GetCellText(original_type, cell);
  return text != "NaN" && !(type == Type::kInt && text.contains('.'));
}

}  // namespace zipper::oracle
