#include "client/cli/common/system_time_flags.h"

#include <array>

#include "client/formats/text/time_argument.h"
#include "model/error.h"

namespace zipper::cli {

void SystemTimeFlags::AddFlags(CLI::App& parser, const char* conflicting_flag) {
  const std::array options = {
      AddOption(parser, "--as-of-load N", &load_number_,
                "Read the table as it was right after this load was applied"),
      AddOption(parser, "--as-of-commit N", &commit_number_,
                "Read the table as it was right after this commit; `zipper loads` lists them")
          ->excludes("--as-of-load"),
      AddOption(parser, "--known-at TIME", &known_at_,
                "Read the table as it was at this wall-clock time, or at the end of this day")
          ->excludes("--as-of-load", "--as-of-commit")};
  if (conflicting_flag == nullptr) return;
  for (CLI::Option* option : options) option->excludes(conflicting_flag);
}

absl::StatusOr<SystemTime> SystemTimeFlags::Resolve(Context& context,
                                                    const TableHandle& table) const {
  if (load_number_ == 0 || commit_number_ == 0) {
    return MakeError(Reason::kBadRequest, load_number_ ? "--as-of-load" : "--as-of-commit",
                     " takes a number from 1 on, as listed by `zipper loads`");
  }
  SystemTime system_time{.load = LoadNumber{load_number_.value_or(0)},
                         .commit = commit_number_.value_or(0)};
  if (!known_at_.empty()) {
    // Commits have exact times, whatever the table's grain.
    const Calendar calendar(Grain::kTimestamp, table.zone());
    ZIPPER_ASSIGN_OR_RETURN(const Moment moment, formats::ParseTimeArgument("--known-at", known_at_,
                                                                            calendar, table.now()));
    system_time.known_at = FormatMoment(moment, table.zone());
  }
  if (system_time.empty()) return system_time;
  ZIPPER_ASSIGN_OR_RETURN(const PastCommit past,
                          context.client().ResolveSystemTime(table.info().name, system_time));
  if (!known_at_.empty()) PrintMessage(absl::StrCat("Reading as of commit ", past.commit, "."));
  if (past.schema_changed) {
    PrintMessage(absl::StrCat("A column's type, policy or default has changed since commit ",
                              past.commit,
                              ". This read uses the current schema, and has no surrogate keys."));
  }
  return SystemTime{.commit = past.commit};
}

}  // namespace zipper::cli
