#include "client/formats/cdc/debezium_position.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/formats/cdc/log_position.h"
#include "model/error.h"
#include "model/log_event.h"

namespace zipper::formats {
namespace {

// Returns the first number in `text`, or 0 if it has none.
uint64_t FindFirstNumber(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  text.remove_prefix(std::min(text.find_first_of(kDigits), text.size()));
  uint64_t number = 0;
  return absl::SimpleAtoi(ToAbsl(text.substr(0, text.find_first_not_of(kDigits))), &number) ? number
                                                                                            : 0;
}

void AppendLsn(uint64_t lsn, std::string& position) {
  AppendPosition(ToStd(absl::AlphaNum(lsn).Piece()), position);
}

// `row` is not part of the position: the statements of a compressed transaction share `pos`, and
// each restarts `row`.
void ReadMySqlPosition(const JsonNode& source, ChangeMetadata& change) {
  const std::string_view server_id = source["server_id"].text;
  SetBinlogPosition(source["name"].text, server_id, source["file"].text, source["pos"].text,
                    change.log, change.position);
  if (change.is_snapshot_row && server_id == "0") TruncateToLogPrefix(change.log);
}

// `lsn` is that of the change, not of its commit, so it is below a snapshot's if the transaction
// was open then. `sequence` starts with the LSN of the previous commit, which is not.
void ReadPostgresPosition(const JsonNode& source, ChangeMetadata& change) {
  uint64_t lsn = 0;
  if (!source["lsn"].is_null() && !absl::SimpleAtoi(ToAbsl(source["lsn"].text), &lsn)) return;
  const std::string_view sequence = source["sequence"].text;
  const uint64_t commit_lsn_bound = std::max(lsn, FindFirstNumber(sequence));
  if (change.is_snapshot_row && source["snapshot"].text != "incremental") {
    TruncateToLogPrefix(change.log);
  }
  if (commit_lsn_bound == 0) return;
  AppendLsn(commit_lsn_bound, change.position);
  if (change.is_snapshot_row) return;
  AppendLsn(lsn, change.position);
  // The first transaction after a snapshot has no previous commit.
  if (sequence.starts_with("[null")) change.position += kLowerBoundSuffix;
}

// `scn` is that of the change, and many changes can share one. A snapshot row has no other member.
void ReadOraclePosition(const JsonNode& source, ChangeMetadata& change) {
  const uint64_t scn = FindFirstNumber(source["scn"].text);
  if (scn == 0) return;
  AppendLsn(std::max(scn, FindFirstNumber(source["commit_scn"].text)), change.position);
  if (change.is_snapshot_row) return;
  AppendLsn(scn, change.position);
  for (const char* name : {"lcr_position", "rs_id", "ssn"}) {
    AppendPosition(source[name].text, change.position);
  }
}

// For SQL Server, Db2 and Informix.
void ReadCommitLsnPosition(const JsonNode& source, ChangeMetadata& change) {
  SetLogIdentity(source["name"].text, {source["db"].text}, change.log);
  if (source["commit_lsn"].is_null()) return;
  for (const char* name : {"commit_lsn", "change_lsn", "event_serial_no"}) {
    AppendPosition(source[name].text, change.position);
  }
}

}  // namespace

void ReadDebeziumPosition(const JsonNode& source, ChangeMetadata& change) {
  const auto has_member = [&](const char* name) { return source[name].kind != Cell::kAbsent; };
  if (has_member("file")) return ReadMySqlPosition(source, change);
  SetLogIdentity(source["name"].text, {}, change.log);
  change.position.clear();
  if (has_member("lsn")) return ReadPostgresPosition(source, change);
  if (has_member("scn")) return ReadOraclePosition(source, change);
  if (has_member("commit_lsn")) ReadCommitLsnPosition(source, change);
}

}  // namespace zipper::formats
