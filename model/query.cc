#include "model/query.h"

#include <algorithm>
#include <array>

#include "model/error.h"

namespace zipper {
namespace {

absl::StatusOr<ColumnDef> FindColumnDef(const Schema& schema, const std::string& name) {
  if (const std::optional<size_t> column = schema.Find(name)) return schema.columns[*column];
  return MakeError(Reason::kBadRequest, "there is no column \"", ToPrintable(name), "\"");
}

}  // namespace

std::string_view MissName(Miss miss) {
  constexpr std::array<std::string_view, 10> kNames = {
      "",         "UNKNOWN_KEY", "BEFORE_FIRST", "DELETED", "PRUNED",
      "NULL_KEY", "NULL_TIME",   "WITHDRAWN",    "ERASED",  "UNKNOWN_SURROGATE_KEY"};
  return kNames.at(std::to_underlying(miss));
}

std::string_view GetChangeKindName(ChangeKind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"inserted", "changed", "deleted",
                                                      "renumbered"};
  return kNames.at(std::to_underlying(kind));
}

absl::StatusOr<std::vector<ColumnDef>> GetProjectedColumns(const Schema& schema,
                                                           const Projection& projection) {
  std::vector<ColumnDef> columns;
  const auto add_column = [&](const std::string& name, const char* suffix) -> absl::Status {
    ZIPPER_ASSIGN_OR_RETURN(ColumnDef column, FindColumnDef(schema, name));
    column.name += suffix;
    if (std::ranges::contains(columns, column.name, &ColumnDef::name)) {
      return MakeError(Reason::kBadRequest, "column \"", column.name, "\" is selected twice");
    }
    columns.push_back(std::move(column));
    return absl::OkStatus();
  };
  if (projection.columns) {
    for (const std::string& name : *projection.columns)
      ZIPPER_RETURN_IF_ERROR(add_column(name, ""));
  } else {
    columns.reserve(schema.columns.size());
    for (const size_t column : schema.LiveColumns()) columns.push_back(schema.columns[column]);
  }
  for (const std::string& name : projection.previous) {
    ZIPPER_RETURN_IF_ERROR(add_column(name, "_previous"));
  }
  return columns;
}

absl::StatusOr<std::vector<ColumnDef>> GetChangeColumns(const Schema& schema,
                                                        const ChangesSpec& spec) {
  ZIPPER_ASSIGN_OR_RETURN(std::vector<ColumnDef> columns,
                          GetProjectedColumns(schema, {.columns = spec.columns, .previous = {}}));
  std::erase_if(columns, [&](const ColumnDef& column) {
    return std::ranges::contains(schema.key, column.name);
  });
  return columns;
}

}  // namespace zipper
