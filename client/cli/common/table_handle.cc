#include "client/cli/common/table_handle.h"

#include "absl/strings/str_join.h"
#include "client/cli/common/report.h"
#include "client/formats/text/time_argument.h"
#include "model/error.h"

namespace zipper::cli {

absl::StatusOr<TableHandle> TableHandle::Fetch(Context& context, const std::string& name) {
  ZIPPER_ASSIGN_OR_RETURN(TableInfo info, context.client().Describe(name));
  return Make(std::move(info));
}

absl::StatusOr<TableHandle> TableHandle::Make(TableInfo info) {
  ZIPPER_ASSIGN_OR_RETURN(const Calendar calendar, info.schema.MakeCalendar());
  return TableHandle(std::move(info), calendar);
}

absl::StatusOr<Moment> TableHandle::ParseTimeFlag(std::string_view flag, std::string_view text,
                                                  formats::DateOrder order) const {
  return formats::ParseTimeArgument(flag, text, calendar_, now_, order);
}

absl::StatusOr<std::string> TableHandle::ParseRequestTime(std::string_view flag,
                                                          std::string_view text,
                                                          formats::DateOrder order) const {
  if (text.empty()) return "";
  ZIPPER_ASSIGN_OR_RETURN(const Moment moment, ParseTimeFlag(flag, text, order));
  return FormatMoment(moment, zone());
}

absl::StatusOr<DayRange> TableHandle::ParseDayRange(std::string_view flag,
                                                    std::string_view text) const {
  const size_t separator_index = text.find("..");
  const std::string_view to =
      separator_index == std::string_view::npos ? text : text.substr(separator_index + 2);
  ZIPPER_ASSIGN_OR_RETURN(const Moment first, ParseTimeFlag(flag, text.substr(0, separator_index)));
  ZIPPER_ASSIGN_OR_RETURN(const Moment last, ParseTimeFlag(flag, to));
  if (first.exact || last.exact || first.value > last.value) {
    return MakeError(Reason::kBadRequest, ToAbsl(flag),
                     " takes two dates, the earlier first, as in ", "2021-01-01..2021-01-31");
  }
  return DayRange{first.value, last.value};
}

absl::Status TableHandle::CheckKey(const std::vector<std::string>& key) const {
  if (key.size() == schema().key.size()) return absl::OkStatus();
  return MakeError(Reason::kBadRequest, "the key of ", info_.name, " is ",
                   absl::StrJoin(schema().key, ", "), "; expected ",
                   FormatCount(schema().key.size(), "value"), ", not ", key.size());
}

std::string FormatKey(const std::vector<std::string>& key) {
  return absl::StrJoin(
      key, ", ", [](std::string* out, const std::string& part) { *out += ToPrintable(part); });
}

void TableHandle::PrintPrunedNotice() const {
  if (!info().pruned_before) return;
  PrintMessage(absl::StrCat(info().name, " is pruned: its history is complete only from ",
                            calendar().Format(*info().pruned_before), "."));
}

}  // namespace zipper::cli
