// A table's metadata, and the parsing of flag values that depends on its calendar or schema.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/time/clock.h"
#include "client/cli/common/context.h"
#include "client/formats/text/lenient_time.h"

namespace zipper::cli {

struct DayRange {
  int64_t first = 0;
  int64_t last = 0;  // Inclusive.
};

class TableHandle {
 public:
  static absl::StatusOr<TableHandle> Fetch(Context& context, const std::string& name);
  static absl::StatusOr<TableHandle> Make(TableInfo info);

  const TableInfo& info() const { return info_; }
  const Schema& schema() const { return info_.schema; }
  const Calendar& calendar() const { return calendar_; }
  absl::TimeZone zone() const { return calendar_.zone(); }
  // The time that "now", "today" and "yesterday" are relative to, in every flag of a command.
  absl::Time now() const { return now_; }

  // Parses `text` with formats::ParseTimeArgument, in the table's time zone. Errors name `flag`.
  absl::StatusOr<Moment> ParseTimeFlag(
      std::string_view flag, std::string_view text,
      formats::DateOrder order = formats::DateOrder::kUnknown) const;
  // Like ParseTimeFlag, but returns the time in the format of a request. An empty `text` stays
  // empty.
  absl::StatusOr<std::string> ParseRequestTime(
      std::string_view flag, std::string_view text,
      formats::DateOrder order = formats::DateOrder::kUnknown) const;
  // Parses "FROM..TO" or a single day.
  absl::StatusOr<DayRange> ParseDayRange(std::string_view flag, std::string_view text) const;

  // Checks that `key` has a value for each key column.
  absl::Status CheckKey(const std::vector<std::string>& key) const;
  // For a read of all versions: prints the prune cutoff, if the table has one.
  void PrintPrunedNotice() const;

 private:
  TableHandle(TableInfo info, Calendar calendar) : info_(std::move(info)), calendar_(calendar) {}

  TableInfo info_;
  Calendar calendar_;
  absl::Time now_ = absl::Now();
};

// Formats `key` for a message, with control characters escaped.
std::string FormatKey(const std::vector<std::string>& key);

}  // namespace zipper::cli
