#include "tests/oracle/read_types.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace zipper::oracle {

using absl::StrCat;

std::string FormatFilter(const Filter& filter) {
  std::string text =
      StrCat(" source ", filter.source.value_or(-1), " key ", filter.key.value_or(-1), " keys ",
             filter.key_from.value_or(-1), "..", filter.key_to.value_or(-1), " first cell ",
             filter.first_cell.value_or(-1));
  for (const ValueFilter& condition : filter.value_filters) {
    absl::StrAppend(&text, condition.is_on_ids ? " id" : " cell", " in {",
                    absl::StrJoin(condition.values, ","), "} prefixes {",
                    absl::StrJoin(condition.prefixes, ","),
                    condition.matches_null ? "} null" : "}");
    if (const auto& lower = condition.lower) {
      absl::StrAppend(&text, lower->inclusive ? " >=" : " >", lower->value);
    }
    if (const auto& upper = condition.upper) {
      absl::StrAppend(&text, upper->inclusive ? " <=" : " <", upper->value);
    }
  }
  return text;
}

std::string FormatSummary(const TableSummary& summary) {
  return StrCat("loads ", summary.load_count, " undone ", summary.undone_load_count, " versions ",
                summary.version_count, " live ", summary.live_key_count, " span ",
                FormatTick(summary.first_time), "..", FormatTick(summary.last_time), " pruned ",
                FormatTick(summary.pruned_before), " archives ", summary.archive_count,
                " checkpoint ", summary.checkpoint, " commit ", summary.commit);
}

std::string FormatVersion(int key, const Version& version, const Row& previous) {
  return StrCat("k", key, " ", FormatRow(version.row), "[", FormatTick(version.start), ",",
                FormatTick(version.end), ") #", version.surrogate_key, " previous ",
                FormatRow(previous));
}

std::string FormatMiss(Miss miss) { return std::string(MissName(miss)); }

std::string FormatCounts(int day, int group, const Counts& counts) {
  return StrCat("day ", day, " group ", group, ": ", absl::StrJoin(counts, " "));
}

std::string FormatChange(const ChangeRecord& change) {
  return StrCat("k", change.key, " [", FormatTick(change.start), ",", FormatTick(change.end), ") ",
                std::string(GetChangeKindName(change.kind)), " ", FormatRow(change.before), " to ",
                FormatRow(change.after), change.restamp ? " restamp" : "");
}

std::string FormatReceipt(const Receipt& receipt) {
  std::string text = StrCat(
      "load ", Number(receipt.load), " rows ", receipt.rows, " inserted ", receipt.inserted,
      " changed ", receipt.changed, " deleted ", receipt.deleted, " unchanged ", receipt.unchanged,
      " withdrawn ", receipt.withdrawn, " dropped ", receipt.dropped, " readded ", receipt.readded,
      receipt.repeated ? " repeated" : "", receipt.dry_run ? " dry-run" : "");
  if (Number(receipt.copy_of) != 0) absl::StrAppend(&text, " copy of ", Number(receipt.copy_of));
  for (const LoadNumber load : receipt.undone) absl::StrAppend(&text, " undone ", Number(load));
  for (const LoadNumber load : receipt.redone) absl::StrAppend(&text, " redone ", Number(load));
  return text;
}

std::string FormatRejection(const std::string& reason) { return "rejected: " + reason; }

}  // namespace zipper::oracle
