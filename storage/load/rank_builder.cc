#include "storage/load/rank_builder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "model/error.h"
#include "model/limits.h"
#include "model/log_event.h"
#include "storage/format/rank_codec.h"

namespace zipper::storage {
namespace {

// Returns the order type that the table's own column `name` implies, if there is such a column.
OrderType GetImpliedOrderType(const Schema& schema, const std::string& name) {
  const std::optional<size_t> index = schema.Find(name);
  switch (index ? schema.columns[*index].type : Type::kString) {
    case Type::kInt:
    case Type::kDecimal:
    case Type::kDouble:
      return OrderType::kNumber;
    case Type::kDate:
    case Type::kTimestamp:
      return OrderType::kTime;
    default:
      return OrderType::kUnspecified;
  }
}

}  // namespace

RankBuilder::RankBuilder(LoadPlan& plan, const TableState& state)
    : plan_(plan), calendar_(plan.layout->calendar) {
  for (const std::string& text : plan.spec.order_columns) {
    OrderColumn parsed = ParseOrderColumn(text);
    if (parsed.type == OrderType::kUnspecified) {
      parsed.type = GetImpliedOrderType(plan.layout->schema, parsed.name);
    }
    ColumnState& column = columns_.emplace_back();
    const auto stored =
        std::ranges::find(state.order_columns(), parsed.name, &StoredOrderColumn::name);
    column.has_stored_type =
        parsed.type == OrderType::kUnspecified && stored != state.order_columns().end();
    if (column.has_stored_type) {
      column.description = *stored;
      continue;
    }
    column.description.set_name(parsed.name);
    column.description.set_type(std::to_underlying(parsed.type));
    column.description.set_is_declared(parsed.type != OrderType::kUnspecified);
  }
}

absl::Status RankBuilder::BeginBlock(const RowBlock& block) {
  const size_t extra_column_count = std::max<size_t>(columns_.size(), 1) - 1;
  if (block.extra_orders.size() != (block.orders.empty() ? 0 : extra_column_count)) {
    return MakeError(Reason::kBadRequest, "a block has ", block.extra_orders.size(),
                     " `extra_orders`, but the load names ", columns_.size(), " `order_columns`");
  }
  for (const Column& column : block.extra_orders) {
    ZIPPER_RETURN_IF_ERROR(column.CheckShape(block.rows));
  }
  const bool has_logs = !block.logs.empty();
  if (has_logs_.value_or(has_logs) != has_logs) {
    return MakeError(Reason::kBadRequest, "either all blocks of a load must have `logs`, or none");
  }
  has_logs_ = has_logs;
  if (!has_logs && !(block.snapshot_rows.empty() && block.event_hashes.empty())) {
    return MakeError(Reason::kBadRequest, "snapshot rows and event hashes need a source log");
  }
  if (has_logs && (plan_.spec.snapshot || !block.ends.empty() || !block.created.empty() ||
                   !block.surrogate_keys.empty())) {
    return MakeError(Reason::kBadRequest,
                     "rows with a source log cannot be a snapshot, or have ends, creation times or "
                     "surrogate keys");
  }
  plan_.has_events = has_logs;
  has_only_times_ = !has_logs && block.orders.empty() && block.time_nanos.empty();
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> RankBuilder::BuildRank(const RowBlock& block, size_t row,
                                                        Moment moment) {
  rank_.Clear();
  order_values_.Clear();
  has_lower_bound_ = false;
  if (!block.orders.empty()) ZIPPER_RETURN_IF_ERROR(EncodeOrderValues(block, row));
  if (!plan_.has_events) {
    AppendRank(calendar_, moment, block.time_nanos.empty() ? 0 : block.time_nanos[row],
               order_values_.view(), rank_);
    return rank_.view();
  }
  const absl::StatusOr<std::string_view> log = GetText(block.logs, row);
  if (!log.ok()) return AddErrorContext("source log", log.status());
  const LogEvent event{
      .grain = calendar_.grain(),
      .time = {calendar_.ToTime(moment), calendar_.MicrosOf(moment)},
      .is_snapshot_row = !block.snapshot_rows.empty() && block.snapshot_rows[row] != 0,
      .has_lower_bound = has_lower_bound_,
      .hash = block.event_hashes.empty() ? 0 : block.event_hashes[row],
      .log = *log,
      .position = order_values_.view()};
  AppendLogEventRank(event, event.time.time, rank_);
  return rank_.view();
}

// An order value has the same rank whether it arrives typed or as text, such as from a file.
absl::StatusOr<std::string_view> RankBuilder::GetText(const Column& column, size_t row) {
  Value value = column[row];
  if (!value.null && column.type != Type::kString) {
    ZIPPER_ASSIGN_OR_RETURN(
        value, ConvertValue(value, column.type, column.type, calendar_.zone(), scratch_));
    text_ = FormatValue(column.type, value, calendar_.zone());
    value = Value::Text(text_);
  }
  if (value.text.size() <= kMaxLabelBytes) return value.text;
  return MakeError(Reason::kTooLarge, "its size of ", value.text.size(),
                   " bytes exceeds the limit of ", kMaxLabelBytes);
}

absl::Status RankBuilder::EncodeOrderValues(const RowBlock& block, size_t row) {
  size_t size_without_trailing_nulls = 0;
  for (size_t index = 0; index <= block.extra_orders.size(); ++index) {
    const Column& column = index == 0 ? block.orders : block.extra_orders[index - 1];
    const absl::StatusOr<std::string_view> text = GetText(column, row);
    if (!text.ok()) return AddErrorContext("order value", text.status());
    if (column[row].null || (text->empty() && !columns_.empty())) {
      AppendNullOrderValue(order_values_);
      continue;
    }
    if (!columns_.empty()) {
      ZIPPER_RETURN_IF_ERROR(EncodeOrderValue(index, *text));
    } else if (plan_.has_events && column.type == Type::kString) {
      has_lower_bound_ = text->ends_with(kLowerBoundSuffix);
      order_values_.WriteBytes(text->substr(0, text->size() - (has_lower_bound_ ? 1 : 0)));
    } else {
      AppendUntypedOrderValue(*text, calendar_, order_values_);
    }
    size_without_trailing_nulls = order_values_.size();
  }
  order_values_.Truncate(size_without_trailing_nulls);
  return absl::OkStatus();
}

absl::Status RankBuilder::EncodeOrderValue(size_t index, std::string_view text) {
  StoredOrderColumn& description = columns_[index].description;
  columns_[index].has_value = true;
  if (!description.is_declared()) {
    if (const auto conflict =
            InferOrderType(text, calendar_, description, columns_[index].summary)) {
      return MakeConflictError(index, text, *conflict);
    }
  }
  const auto type = static_cast<OrderType>(description.type());
  if (AppendOrderValue(type, text, calendar_, index + 1 == columns_.size(), order_values_)) {
    return absl::OkStatus();
  }
  return MakeError(Reason::kBadRow, "order column ", ToPrintable(description.name()), " has type ",
                   ToAbsl(GetOrderTypeName(type)), ", but the value is \"", ToPrintable(text),
                   "\"");
}

absl::Status RankBuilder::MakeConflictError(size_t index, std::string_view text,
                                            const OrderTypeConflict& conflict) const {
  const StoredOrderColumn& description = columns_[index].description;
  const std::string cause = absl::StrCat("order column ", ToPrintable(description.name()), ": \"",
                                         ToPrintable(text), "\" ", conflict.cause);
  const auto format_declaration = [&](std::string_view type_name) {
    std::vector<std::string> order_columns = plan_.spec.order_columns;
    order_columns[index] = absl::StrCat(description.name(), ":", ToAbsl(type_name));
    return absl::StrJoin(order_columns, ",");
  };
  const bool has_stored_type = columns_[index].has_stored_type;
  std::vector<std::string> declarations;
  for (const OrderType type : conflict.suggested_types) {
    // A declaration can only change a stored type to one that encodes its values identically.
    if (!has_stored_type || type == static_cast<OrderType>(description.type()) ||
        (type == OrderType::kHex && description.has_only_digits())) {
      declarations.push_back(format_declaration(GetOrderTypeName(type)));
    }
  }
  if (declarations.empty() && has_stored_type) {
    return MakeError(Reason::kBadRow, cause,
                     "; to change its type, undo the earlier loads that use it");
  }
  const std::string remedy =
      declarations.empty()
          ? "; rewrite the values, or set `order_column` " + format_declaration("TYPE")
          : "; to declare the type, set `order_column` " + absl::StrJoin(declarations, " or ");
  return WithDetail(MakeError(Reason::kBadRow, cause, remedy), kFieldDetail, "order_column");
}

void RankBuilder::RecordOrderColumns(StoredLoad& entry) const {
  for (const ColumnState& column : columns_) {
    if (column.has_value) *entry.add_order_columns() = column.description;
  }
}

}  // namespace zipper::storage
