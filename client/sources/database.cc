#include "client/sources/database.h"

#include "absl/strings/numbers.h"
#include "client/formats/text/sql_quoting.h"
#include "model/error.h"
#include "model/time.h"

namespace zipper::sources {

absl::Status Database::ReadClock(const std::string& sql) {
  ZIPPER_ASSIGN_OR_RETURN(const TextRows rows, connection().FetchAllRows(sql));
  if (rows.size() != 1 || rows[0].size() != 3 ||
      !absl::SimpleAtoi(rows[0][1], &clock_.utc_offsets.front()) ||
      !absl::SimpleAtoi(rows[0][2], &clock_.utc_offsets.back())) {
    return MakeError(Reason::kUnavailable,
                     "cannot read the current time and UTC offset of the source");
  }
  ZIPPER_ASSIGN_OR_RETURN(const Moment now, ParseMoment(rows[0][0], absl::UTCTimeZone()));
  clock_.now_micros = now.value;
  return absl::OkStatus();
}

std::string Database::QuoteTableName(std::string_view name, char quote) {
  const size_t dot = name.find('.');
  if (dot == std::string_view::npos) return formats::QuoteSqlText(name, quote);
  return formats::QuoteSqlText(name.substr(0, dot), quote) + "." +
         formats::QuoteSqlText(name.substr(dot + 1), quote);
}

absl::StatusOr<std::unique_ptr<Database>> ConnectToDatabase(const SourceUrl& url,
                                                            const ConnectionOptions& options) {
  return (url.engine == Engine::kMySql ? ConnectToMySql : ConnectToPostgres)(url, options);
}

}  // namespace zipper::sources
