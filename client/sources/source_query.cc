#include "client/sources/source_query.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "client/sources/watermark_tracker.h"
#include "model/error.h"

namespace zipper::sources {
namespace {

// Returns `high_mark` - `overlap` as a literal for comparison with `column` in a UTC session.
std::string FormatLowerBound(const SourceColumn& column, absl::TimeZone source_zone,
                             int64_t high_mark, absl::Duration overlap) {
  const bool is_date = column.type == Type::kDate;
  const bool is_local = is_date || column.format == CellFormat::kLocalTime;
  const absl::CivilSecond local_time =
      std::max(GetMinLocalTime(absl::FromUnixMicros(high_mark) - overlap,
                               is_local ? source_zone : absl::UTCTimeZone()),
               absl::CivilSecond(ToCivilDay(kFirstDay)));
  return absl::FormatTime(is_date ? "%E4Y-%m-%d" : "%E4Y-%m-%d %T",
                          absl::FromCivil(local_time, absl::UTCTimeZone()), absl::UTCTimeZone());
}

}  // namespace

bool HasIdCursor(const SyncPlan& plan) {
  if (!plan.cursor_index) return false;
  const std::optional<Type> type = plan[*plan.cursor_index].type;
  return type == Type::kInt || type == Type::kDecimal;
}

SourceQuery MakeSourceQuery(const Database& database, const SourceTable& source,
                            const SyncPlan& plan, const Watermark& watermark,
                            absl::Duration overlap) {
  SourceQuery query{.description = "every row"};
  const auto bind_parameter = [&](Type type, const absl::AlphaNum& value) {
    query.parameters.emplace_back(value.Piece());
    return database.FormatPlaceholder(query.parameters.size() - 1, type);
  };
  std::vector<std::string> conditions;
  conditions.reserve(plan.scope_filters.size() + 1);
  // These use the column's collation, and therefore its index. RowBlockBuilder compares exactly.
  for (const SyncPlan::ScopeFilter& filter : plan.scope_filters) {
    const SourceColumn& column = plan[filter.cell_index];
    conditions.push_back(column.quoted_name + " = " + bind_parameter(*column.type, filter.value));
  }
  if (plan.cursor_index && watermark.high_mark) {
    const SourceColumn& cursor = plan[*plan.cursor_index];
    // A row with a NULL cursor may have been written at any time, so every run reads it.
    std::string cursor_condition =
        absl::StrCat("(", cursor.null_condition, " OR ", cursor.quoted_name);
    if (HasIdCursor(plan)) {
      absl::StrAppend(&cursor_condition, " > ", bind_parameter(Type::kInt, *watermark.high_mark));
      for (const IdGap& gap : watermark.gaps) {
        absl::StrAppend(&cursor_condition, " OR ", cursor.quoted_name, " BETWEEN ",
                        bind_parameter(Type::kInt, gap.first));
        absl::StrAppend(&cursor_condition, " AND ", bind_parameter(Type::kInt, gap.last));
      }
      query.description = absl::StrCat("rows with ", cursor.name, " > ", *watermark.high_mark,
                                       watermark.gaps.empty() ? "" : " or in a recent gap");
    } else {
      const int64_t high_mark = std::min(*watermark.high_mark, database.clock().now_micros);
      const std::string lower_bound =
          FormatLowerBound(cursor, plan.source_zone, high_mark, overlap);
      absl::StrAppend(&cursor_condition, " >= ", bind_parameter(*cursor.type, lower_bound));
      const bool is_utc = cursor.type != Type::kDate && cursor.format != CellFormat::kLocalTime;
      query.description =
          absl::StrCat("rows with ", cursor.name, " from ", lower_bound, is_utc ? " UTC" : "");
    }
    conditions.push_back(cursor_condition + ")");
  }

  const auto append_select_expression = [](std::string* out, const SourceColumn& column) {
    out->append(column.select_expression);
  };
  query.sql = "SELECT " + absl::StrJoin(plan.selected_columns, ", ", append_select_expression) +
              " FROM " + source.quoted_name;
  if (!conditions.empty()) query.sql += " WHERE " + absl::StrJoin(conditions, " AND ");
  if (HasIdCursor(plan)) query.sql += " ORDER BY " + plan[*plan.cursor_index].quoted_name;
  return query;
}

}  // namespace zipper::sources
