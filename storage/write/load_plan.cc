#include "storage/write/load_plan.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "model/error.h"
#include "model/future_limit.h"
#include "model/limits.h"
#include "model/scope.h"
#include "model/utf8.h"
#include "storage/format/rank_codec.h"

namespace zipper::storage {
namespace {

constexpr size_t kMaxOrderColumns = 16;

absl::Status CheckLabels(const LoadSpec& spec) {
  const auto is_valid_name = [](const std::string& name) {
    return !name.empty() && name.size() <= kMaxLabelBytes && IsUtf8(name);
  };
  if (spec.order_columns.size() > kMaxOrderColumns ||
      !std::ranges::all_of(spec.order_columns, is_valid_name)) {
    return MakeError(Reason::kBadRequest, "a load can have at most ", kMaxOrderColumns,
                     " order columns, with names of 1 to ", kMaxLabelBytes, " bytes of UTF-8");
  }
  if (spec.load_id.size() > kMaxLabelBytes || !IsUtf8(spec.load_id)) {
    return MakeError(Reason::kBadRequest, "the load id must be valid UTF-8 of at most ",
                     kMaxLabelBytes, " bytes");
  }
  if (spec.checkpoint &&
      (spec.checkpoint->value.size() > kMaxCheckpointBytes ||
       spec.checkpoint->source.size() > kMaxCheckpointBytes || !IsUtf8(spec.checkpoint->source))) {
    return MakeError(Reason::kBadRequest,
                     "the checkpoint's source must be valid UTF-8, and its source and value must "
                     "each have at most ",
                     kMaxCheckpointBytes, " bytes");
  }
  return absl::OkStatus();
}

absl::Status CheckLoadKind(const LoadSpec& spec) {
  if (spec.snapshot && (spec.patch || spec.correct)) {
    return WithDetail(MakeError(Reason::kBadRequest, "a snapshot lists complete rows; do not set `",
                                spec.patch ? "patch" : "correct", "` with `snapshot`"),
                      kFieldDetail, spec.patch ? "patch,snapshot" : "correct,snapshot");
  }
  if (spec.patch && spec.correct) {
    return WithDetail(
        MakeError(Reason::kBadRequest, "a load cannot have both `patch` and `correct`"),
        kFieldDetail, "patch,correct");
  }
  return absl::OkStatus();
}

absl::Status ResolveScope(LoadPlan& plan) {
  const TableLayout& layout = *plan.layout;
  const std::optional<std::vector<NamedValue>> scope =
      SortScopeByKey(layout.schema, plan.spec.scope);
  if (!scope || scope->size() == layout.key_columns.size()) {
    return MakeError(Reason::kBadRequest, "the scope must name leading columns of the key (",
                     absl::StrJoin(layout.schema.key, ", "), "), and omit at least the last");
  }
  for (const auto& [i, scope_value] : std::views::enumerate(*scope)) {
    ByteWriter encoded_value;
    std::string scratch;
    const Value value = scope_value.value ? Value::Text(*scope_value.value) : Value::Null();
    ZIPPER_RETURN_IF_ERROR(AddErrorContext(
        "scope", layout.AppendLoadedKeyColumn(i, value, Type::kString, encoded_value, scratch)));
    plan.scope += plan.scope_parts.emplace_back(encoded_value.view());
  }
  if (plan.scope.size() > kMaxKeyBytes) {
    return MakeError(Reason::kTooLarge, "the scope is longer than ", kMaxKeyBytes, " bytes");
  }
  return absl::OkStatus();
}

absl::Status ResolveColumns(LoadPlan& plan) {
  const TableLayout& layout = *plan.layout;
  const Schema& schema = layout.schema;
  const LoadSpec& spec = plan.spec;
  plan.key_input_indexes.resize(layout.key_columns.size());
  plan.cell_input_indexes.resize(layout.row_rules.slots().size());
  std::vector<bool> is_named(schema.columns.size());
  for (size_t i = 0; i < spec.columns.size() + spec.missing.size(); ++i) {
    const bool is_sent = i < spec.columns.size();
    const std::string& name = is_sent ? spec.columns[i] : spec.missing[i - spec.columns.size()];
    const std::optional<size_t> column_index = schema.Find(name);
    if (!column_index || schema.columns[*column_index].dropped()) {
      return MakeError(Reason::kColumnMismatch, "there is no column \"", ToPrintable(name), "\"",
                       column_index ? " (it was dropped)" : "",
                       "; omit it, or alter the table to add it");
    }
    if (is_named[*column_index]) {
      return MakeError(Reason::kColumnMismatch, "column ", name, " is named twice");
    }
    is_named[*column_index] = true;
    const ColumnLocation location = layout.locations[*column_index];
    if (!location.in_key) plan.named_slots.push_back(location.index);
    if (is_sent) {
      (location.in_key ? plan.key_input_indexes : plan.cell_input_indexes)[location.index] = i;
    }
  }
  for (const size_t column_index : schema.LiveColumns()) {
    const ColumnLocation location = layout.locations[column_index];
    if (location.in_key) continue;
    ++plan.live_slot_count;
    if (is_named[column_index] || spec.patch || spec.correct || !plan.missing_column_error.ok()) {
      continue;
    }
    plan.missing_column_error =
        MakeError(Reason::kColumnMismatch, "column ", schema.columns[column_index].name,
                  " is not sent; send it, or declare it missing to load it as NULL");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LoadPlan> LoadPlan::Make(std::shared_ptr<const TableLayout> layout, LoadSpec spec) {
  ZIPPER_RETURN_IF_ERROR(CheckLabels(spec));
  ZIPPER_RETURN_IF_ERROR(CheckLoadKind(spec));
  if (spec.comment.size() > kMaxLabelBytes || !IsUtf8(spec.comment)) {
    spec.comment = ToPrintable(spec.comment);
  }
  LoadPlan plan{.layout = std::move(layout), .spec = std::move(spec)};
  const Calendar& calendar = plan.layout->calendar;
  ZIPPER_RETURN_IF_ERROR(ResolveScope(plan));
  ZIPPER_RETURN_IF_ERROR(ResolveColumns(plan));
  // The clock never supplies business time; it only guards against mistyped years.
  plan.max_time = plan.spec.allow_future ? Time{calendar.ToTime({kLastDay - 2, false}).ticks}
                                         : GetFutureLimit(calendar, absl::Now());
  if (!plan.spec.date.empty()) {
    Column date;
    date.Append(Value::Text(plan.spec.date));
    const absl::StatusOr<Moment> moment = plan.layout->ReadMoment(date, 0);
    ZIPPER_RETURN_IF_ERROR(AddErrorContext("date", moment.status()));
    ZIPPER_RETURN_IF_ERROR(plan.SetDate(*moment));
  }
  return plan;
}

absl::Status LoadPlan::SetDate(Moment date_moment) {
  moment = date_moment;
  date = layout->calendar.ToTime(date_moment);
  ByteWriter rank;
  AppendRank(layout->calendar, date_moment, /*nanos=*/0, /*order_values=*/"", rank);
  date_rank = rank.view();
  return CheckNotFuture(date, "the date");
}

absl::Status LoadPlan::MakeFutureTimeError(Time time, const char* label) const {
  const std::string text = layout->calendar.Format(time);
  if (spec.allow_future) {
    return MakeError(Reason::kFutureTime, label, " ", text,
                     " is too close to the open end, 9999-12-31");
  }
  return WithDetail(
      MakeError(Reason::kFutureTime, label, " ", text,
                " is more than two days in the future; if that is intended, set `allow_future`"),
      kFieldDetail, "allow_future");
}

}  // namespace zipper::storage
